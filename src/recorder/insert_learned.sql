INSERT INTO sqlguard.baselines (login_role, fingerprint, statement, first_seen, specimen, shape_version)
VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT DO NOTHING
