INSERT INTO sqlguard.seals (login_role, point, statement, proof, sealed_at)
SELECT rolname, point, statement, proof, $2
FROM jsonb_populate_record(NULL::sqlguard.seals, $1::jsonb)
JOIN pg_roles ON oid = ($1::jsonb ->> 'role')::oid
ON CONFLICT DO NOTHING
