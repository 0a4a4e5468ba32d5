\i pg_test/prelude.sql
SELECT id FROM users WHERE password = 'hunter2' AND id = 4242 /* secret note */ AND name = '' OR 'x'='x';
SELECT statement, substring(evidence FROM 'or .*') AS evidence, specimen FROM alerts();
SELECT count(*) AS leaks FROM alerts() a WHERE (a.statement, a.evidence, a.specimen)::text ~ 'hunter2|4242|secret';
SET sqlguard.redact = off;
SELECT id FROM users WHERE name = 'carol' OR 'x'='x';
SELECT statement, evidence FROM alerts() WHERE id = 2;
