\i pg_test/prelude.sql
CREATE SEQUENCE ran;
SET sqlguard.mode = block;
-- No part of a stacked text runs.
SELECT nextval('ran') FROM users WHERE name = 'alice' \; DROP TABLE users;
SELECT is_called FROM ran;
-- Nor does one that follows the ROLLBACK of a failed transaction.
BEGIN;
SELECT 1 / 0;
ROLLBACK \; SELECT name FROM users WHERE id = 1 OR 1=1;
-- Utility statements.
EXPLAIN SELECT * FROM users WHERE id = 1 OR 1=1;
COPY (SELECT * FROM users WHERE id = 1 OR 1=1) TO STDOUT;
CREATE TABLE copied AS SELECT * FROM users WHERE id = 1 OR 1=1;
DECLARE c CURSOR WITH HOLD FOR SELECT * FROM users WHERE id = 1 OR 1=1;
PREPARE p AS SELECT * FROM users WHERE id = 1 OR 1=1;
-- A body is judged before its first statement runs.
DO $$ BEGIN PERFORM nextval('ran'); DELETE FROM users WHERE id = 1 OR 1=1; END $$;
SELECT is_called FROM ran;
SELECT query_to_xml('SELECT * FROM users WHERE id = 1 OR 1=1', true, true, '');
-- Dynamic SQL, each time that it runs.
SELECT find('alice');
SELECT find(''' OR ''1''=''1');
SELECT find(name) FROM (VALUES ('bob'), (''' OR ''a''=''a')) AS stored (name);
SELECT find('x''; DELETE FROM users; --');
SELECT count(*) FROM users;
SELECT function, count, evidence FROM alerts() WHERE origin = 'dynamic';
-- A plan saved in log mode is judged again under the new policy.
SET sqlguard.mode = log;
PREPARE saved AS SELECT name FROM users WHERE id = 9 OR 2 > 1;
EXECUTE saved;
SET sqlguard.mode = block;
EXECUTE saved;
