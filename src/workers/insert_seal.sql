-- A standby's seal may have been lifted before it got here.
INSERT INTO sqlguard.seals (login_role, point, statement, proof, sealed_at)
SELECT rolname, point, statement, proof, $2
FROM jsonb_populate_record(NULL::sqlguard.seals, $1::jsonb) seal
JOIN pg_roles ON oid = ($1::jsonb ->> 'role')::oid
WHERE NOT EXISTS (
    SELECT FROM sqlguard.point_reviews review
    WHERE (review.login_role, review.point) = (rolname, seal.point) AND unsealed_at > $2)
ON CONFLICT DO NOTHING
