-- A prepared statement may run long after its alert. The limit is MAX_RELATIONS.
WITH new AS MATERIALIZED (
    SELECT *, timestamptz '-infinity' AS since
    FROM jsonb_populate_record(NULL::sqlguard.alerts, $1::jsonb -> 'incident')
)
UPDATE sqlguard.alerts
SET failed = least(count, failed + outcome.has_failed::int * $4),
    rows = coalesce(alerts.rows + outcome.rows * $4, outcome.rows * $4, alerts.rows),
    relations = ARRAY(SELECT DISTINCT unnest(alerts.relations || outcome.relations) COLLATE "C" ORDER BY 1 LIMIT 200)
FROM jsonb_to_record($1::jsonb) AS outcome (has_failed boolean, rows bigint, relations text[])
WHERE id = (:latest_row)
