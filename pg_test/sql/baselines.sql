\i pg_test/prelude.sql
SET sqlguard.baseline = learn;
SELECT name FROM users WHERE id = 1;
SELECT name FROM users WHERE id = 2 AND role = 'user';
SELECT name FROM users WHERE id = 0 OR 1=1;
SET sqlguard.baseline = off;
SELECT count(*) AS alerts FROM alerts();
SELECT statement FROM sqlguard.baselines ORDER BY first_seen;
SELECT fingerprints, new_last_hour, settled FROM sqlguard.learning;
SET sqlguard.mode = block;
SET sqlguard.baseline = compare;
-- Known statements pass, and so do new ones that the model passes.
SELECT name FROM users WHERE id = 2;
SELECT id, role FROM users ORDER BY id;
-- No model could tell this from ordinary SQL.
SELECT name FROM users WHERE id = 9 OR role = 'admin';
SELECT cause, statement, known_statement, evidence FROM alerts() WHERE action = 'blocked';
SET sqlguard.baseline = strict;
SELECT name FROM users WHERE id = 1;
SELECT id, role FROM users ORDER BY id;
-- Removing an entry reaches statements that have already passed.
SET sqlguard.baseline = off;
SELECT sqlguard.export_policy() AS policy \gset
DELETE FROM sqlguard.baselines;
SET sqlguard.baseline = strict;
SELECT name FROM users WHERE id = 1;
SET sqlguard.baseline = off;
SELECT * FROM sqlguard.import_policy(:'policy');
SELECT * FROM sqlguard.import_policy('{"baselines": []}');
-- An entry from another shape version gets its fingerprint anew from its specimen.
UPDATE sqlguard.baselines SET shape_version = 0, fingerprint = md5(fingerprint);
SELECT sqlguard.carry_over();
SET sqlguard.baseline = strict;
SELECT name FROM users WHERE id = 1;
