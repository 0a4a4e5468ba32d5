-- Sessions' settings and prunings come again and again, so a repeat adds to its row's count for an hour.
WITH new AS MATERIALIZED (
    SELECT changed_by, client_addr, application_name, server, subject, action, target,
        ($1::jsonb ->> 'before')::jsonb AS before, ($1::jsonb ->> 'after')::jsonb AS after
    FROM jsonb_populate_record(NULL::sqlguard.changes, $1::jsonb)
), folded AS (
    UPDATE sqlguard.changes SET count = count + $4
    WHERE id = (
        SELECT old.id FROM new, LATERAL (
            SELECT id FROM sqlguard.changes
            WHERE action IN ('set', 'connect', 'prune') AND action = new.action
                AND changed_at > $2 - interval '1 hour'
                AND (changed_by, client_addr, application_name, server, target, before, after) IS NOT DISTINCT FROM
                    (new.changed_by, new.client_addr, new.application_name, new.server, new.target, new.before, new.after)
            LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED) old)
    RETURNING id
)
INSERT INTO sqlguard.changes (
    changed_by, client_addr, application_name, server, subject, action, target, before, after, changed_at, count)
SELECT *, $2, $4 FROM new WHERE NOT EXISTS (SELECT FROM folded)
