\i pg_test/prelude.sql
-- Refused in log mode too, since the change would outlast the statement.
SELECT set_config('sqlguard.mode', 'off', false);
SELECT set_config('sql' || 'guard.mode', 'off', false);
UPDATE pg_settings SET setting = '1' WHERE name = 'sqlguard.threshold';
SELECT 1 \; SET sqlguard.mode = off;
SET sqlguard.redact = off \; SELECT 1;
SELECT 1 \; ALTER ROLE CURRENT_USER SET sqlguard.mode = off;
SELECT find('x''; SET sqlguard.mode = off; --');
DO $$ BEGIN EXECUTE 'SET sqlguard' || '.on_failure = pass'; END $$;
CREATE FUNCTION quiet() RETURNS int LANGUAGE sql SET sqlguard.mode = off AS 'SELECT 1';
SHOW sqlguard.mode;
-- A reset is a change too.
SET sqlguard.mode = block;
SELECT set_config('sql' || 'guard.mode', NULL, false);
SELECT 1 AS before_reset \; RESET ALL;
SELECT 1 \; DROP EXTENSION pg_sqlguard;
SHOW sqlguard.mode;
SELECT DISTINCT cause, kind, action FROM alerts();
-- A lone command works, inside a transaction too, and is undone with it.
BEGIN;
SET LOCAL sqlguard.mode = off;
SAVEPOINT inner_work;
SET sqlguard.threshold = 0.9;
ROLLBACK TO inner_work;
SHOW sqlguard.threshold;
COMMIT;
SHOW sqlguard.mode;
DISCARD ALL;
SHOW sqlguard.mode;
-- A pool's reset changes nothing here, so it passes.
SELECT 1 AS pool \; RESET ALL;
SET sqlguard.dry_run = on;
