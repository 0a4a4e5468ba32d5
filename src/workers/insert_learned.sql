INSERT INTO sqlguard.baselines (login_role, fingerprint, statement, first_seen, specimen, shape_version)
SELECT login_role, fingerprint, statement, $2, specimen, shape_version
FROM jsonb_populate_record(NULL::sqlguard.baselines, $1::jsonb)
ON CONFLICT DO NOTHING
