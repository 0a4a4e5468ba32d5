\i pg_test/prelude.sql
CREATE ROLE regress_sqlguard_auditor;
SET ROLE regress_sqlguard_auditor;
SELECT * FROM sqlguard.alerts;
SELECT * FROM sqlguard.status;
SELECT sqlguard.score('SELECT 1');
-- The wording differs between versions.
\set VERBOSITY sqlstate
SHOW sqlguard.mode;
\set VERBOSITY terse
SET sqlguard.mode = off;
SELECT count(*) AS visible_settings FROM pg_settings WHERE name LIKE 'sqlguard%';
RESET ROLE;
-- An auditor reads after ordinary grants, and can still change nothing.
GRANT USAGE ON SCHEMA sqlguard TO regress_sqlguard_auditor;
GRANT SELECT ON ALL TABLES IN SCHEMA sqlguard TO regress_sqlguard_auditor;
SET ROLE regress_sqlguard_auditor;
SELECT count(*) FROM sqlguard.alerts;
SELECT guarding FROM sqlguard.status;
SELECT judged > 0 AS judging FROM sqlguard.stats;
DELETE FROM sqlguard.alerts;
SELECT sqlguard.allow(1);
SELECT sqlguard.load_model('model.onnx');
SELECT sqlguard.score('SELECT 1');
RESET ROLE;
DROP OWNED BY regress_sqlguard_auditor;
DROP ROLE regress_sqlguard_auditor;
