\i pg_test/prelude.sql
BEGIN;
SELECT count(*) AS rolled_back FROM users WHERE id = 1 OR 1=1;
ROLLBACK;
BEGIN READ ONLY;
SELECT count(*) AS read_only FROM users WHERE id = 1 OR 1=1;
COMMIT;
SET sqlguard.mode = block;
DO $$
BEGIN
    FOR attempt IN 1..3 LOOP
        BEGIN
            PERFORM find(attempt || ''' OR ''a''=''a');
        EXCEPTION WHEN OTHERS THEN
            RAISE NOTICE 'swallowed %', SQLSTATE;
        END;
    END LOOP;
END $$;
SELECT action, count, statement FROM alerts();
-- A repeat folds into the row that is already written.
SELECT find('other'' OR ''b''=''b');
SELECT action, count, first_seen < last_seen AS spans FROM alerts() WHERE origin = 'dynamic';
-- A text counts once, however many times the server analyses it.
SET sqlguard.mode = log;
SELECT 1 AS stacked FROM users WHERE id = 1 OR 1=1 LIMIT 0 \; CREATE VIEW v AS SELECT 1 \; DROP VIEW v;
SELECT count FROM alerts() WHERE statement LIKE '%stacked%';
