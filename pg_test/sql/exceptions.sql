\i pg_test/prelude.sql
SELECT count(*) FROM users WHERE role = 'user' OR 1 = 1;
SELECT count(*) AS alerts FROM alerts();
SELECT alert_id, count, statement FROM sqlguard.would_block;
SET sqlguard.mode = block;
SELECT sqlguard.allow(1, 'an empty NOT IN');
SELECT statement, reason, allowed_by = session_user AS by_me, expires_at FROM sqlguard.exceptions;
SELECT count(*) AS still_listed FROM sqlguard.would_block;
SELECT count(*) FROM users WHERE role = 'other' OR 1 = 1;
-- It covers that fingerprint alone.
SELECT count(*) FROM users WHERE name = 'other' OR 1 = 1;
SELECT sqlguard.revoke(1);
SELECT count(*) FROM users WHERE role = 'other' OR 1 = 1;
-- One that was rolled back leaves nothing behind.
BEGIN;
SELECT sqlguard.allow(1) > 0 AS allowed;
SELECT count(*) FROM users WHERE role = 'other' OR 1 = 1;
ROLLBACK;
SELECT count(*) FROM users WHERE role = 'other' OR 1 = 1;
SELECT sqlguard.allow(1, 'too late', now() - interval '1 day');
SELECT sqlguard.allow(999);
SELECT sqlguard.revoke(999);
