-- A repeat folds into a row for an hour from that row's first sighting.
WITH new AS MATERIALIZED (
    SELECT * FROM jsonb_populate_record(NULL::sqlguard.alerts, $1::jsonb || ($1::jsonb -> 'incident')
        || jsonb_build_object('first_seen', $2, 'last_seen', $3, 'count', $4))
), folded AS (
    UPDATE sqlguard.alerts
    SET count = count + $4, last_seen = greatest(last_seen, $3)
    WHERE id = (
        SELECT old.id FROM new, LATERAL (
            SELECT id FROM sqlguard.alerts
            WHERE coalesce(fingerprint, '') = coalesce(new.fingerprint, '')
                AND application_name = new.application_name AND first_seen > $2 - interval '1 hour'
                AND (action, cause, login_role, effective_role, origin)
                    = (new.action, new.cause, new.login_role, new.effective_role, new.origin)
                AND (client_addr, function) IS NOT DISTINCT FROM (new.client_addr, new.function)
                -- A row that a subscription brought would be overwritten by its publisher.
                AND (to_jsonb(alerts) ->> 'is_replicated') IS DISTINCT FROM 'true'
            LIMIT 1
            -- An auditor's open transaction must not hold up the queue.
            FOR NO KEY UPDATE SKIP LOCKED) old)
    RETURNING id
)
INSERT INTO sqlguard.alerts
SELECT numbered.* FROM new,
    jsonb_populate_record(ROW(new.*)::sqlguard.alerts, jsonb_build_object('id', nextval('sqlguard.alerts_id_seq'))) numbered
WHERE NOT EXISTS (SELECT FROM folded)
RETURNING id
