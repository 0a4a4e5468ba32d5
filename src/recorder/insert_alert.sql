-- A repeat folds into a row for an hour from that row's first sighting.
WITH folded AS (
    UPDATE sqlguard.alerts
    SET count = count + $3, last_seen = greatest(last_seen, $2)
    WHERE id = (
        SELECT id FROM sqlguard.alerts
        WHERE coalesce(fingerprint, '') = coalesce($14, '') AND application_name = $11
            AND first_seen > $1 - interval '1 hour'
            AND (action, cause, login_role, effective_role, origin) = ($4, $5, $8::name, $9::name, $12)
            AND (client_addr, function) IS NOT DISTINCT FROM ($10::inet, $13)
        LIMIT 1
        -- An auditor's open transaction must not hold up the queue.
        FOR NO KEY UPDATE SKIP LOCKED)
    RETURNING id
), added AS (
    INSERT INTO sqlguard.alerts (
        first_seen, last_seen, count, action, cause, kind, score, login_role, effective_role,
        client_addr, application_name, origin, function, fingerprint, statement, evidence, model,
        known_statement, specimen, shape_version)
    SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10::inet, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20
    WHERE NOT EXISTS (SELECT FROM folded)
    RETURNING id
)
SELECT count(pg_notify('sqlguard_alerts', id::text)) FROM added
