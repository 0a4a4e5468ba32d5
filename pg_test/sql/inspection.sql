\i pg_test/prelude.sql
SET sqlguard.mode = block;
SELECT flagged, kind, shape, evidence FROM sqlguard.inspect($$SELECT * FROM users WHERE name = 'admin'--' AND password = 'x'$$);
SELECT flagged, kind, shape, evidence FROM sqlguard.inspect($$SELECT * FROM users WHERE id IN (1, 2, 3)$$);
SELECT flagged, kind, score FROM sqlguard.inspect($$SELECT 1; SET sqlguard.mode = off$$);
SELECT count(DISTINCT fingerprint) FROM unnest(ARRAY[
    'SELECT * FROM t WHERE a IN (1, 2) AND b = ''x''',
    'select *  from "t" where A in (3) and b = 7; ']) statement, sqlguard.inspect(statement);
SELECT sqlguard.score('SELECT 1') < 0.5 AS low, sqlguard.score('SELECT * FROM t WHERE a = 1 OR 1=1') > 0.5 AS high;
SELECT sqlguard.score('') AS empty, sqlguard.score(NULL) AS "null", sqlguard.score('''/* $$') < 1 AS broken;
SELECT sqlguard.score(repeat('(', 10001));
SELECT count(*) AS alerts FROM alerts();
SELECT guarding, mode, dry_run, scorer, length(model), device, problem FROM sqlguard.status;
