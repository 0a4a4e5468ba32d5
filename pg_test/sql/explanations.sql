\i pg_test/prelude.sql
SELECT name FROM users WHERE id = 0 UNION SELECT password FROM users WHERE id = 0;
SELECT role FROM users WHERE id = 0 UNION SELECT password FROM users WHERE id = 0;
SELECT count(*) AS alerts FROM alerts();
SELECT flagged, kind, summary, jsonb_array_length(similar_cases) <= 3 AS has_few_cases FROM sqlguard.explain(1);
-- The contributions add up to what the evidence adds to the score.
SELECT round(sum(contribution)) AS total, bool_or(token LIKE '%password%' AND contribution > 0) AS names_password
FROM sqlguard.explain(1), jsonb_to_recordset(tokens) AS part (token text, contribution numeric);
-- An alert that an auditor has marked becomes a case for others.
SELECT sqlguard.mark(2, true);
SELECT similar_cases -> 0 ->> 'alert_id' AS nearest, similar_cases -> 0 ->> 'is_injection' AS is_injection FROM sqlguard.explain(1);
SELECT flagged, kind, summary, tokens FROM sqlguard.explain('SELECT name FROM users WHERE id = 1');
SELECT kind, summary FROM sqlguard.explain('SELECT name FROM users WHERE id = 1 AND 1 = (SELECT 1 FROM pg_sleep(5))');
SELECT * FROM sqlguard.explain(999);
