\i pg_test/prelude.sql
-- The default logs and lets the statement run.
SHOW sqlguard.mode;
SELECT name FROM users WHERE name = '' OR '1'='1';
SET sqlguard.mode = block;
\set VERBOSITY default
SELECT name FROM users WHERE name = '' OR '1'='1';
\set VERBOSITY terse
\echo :LAST_ERROR_SQLSTATE
-- Quoted properly, the same input is data.
SELECT name FROM users WHERE name = ''' OR ''1''=''1';
SET sqlguard.mode = off;
SELECT name FROM users WHERE name = '' OR '1'='1';
SELECT action, cause, kind, count, origin, fingerprint FROM alerts();
-- The cache holds scores, so a new threshold applies at once, even to a known statement.
SET sqlguard.mode = block;
SELECT name FROM users WHERE id = 1;
SET sqlguard.threshold = 0;
SELECT name FROM users WHERE id = 1;
RESET sqlguard.threshold;
SELECT name FROM users WHERE id = 1;
