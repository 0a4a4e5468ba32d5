-- A repeat folds into a row for an hour from that row's first sighting.
WITH given AS MATERIALIZED (
    SELECT $1::jsonb || ($1::jsonb -> 'incident')
        || jsonb_build_object('first_seen', $2, 'last_seen', $3, 'count', $4) AS fields
), new AS MATERIALIZED (
    SELECT alert.*, $2 - interval '1 hour' AS since
    FROM given, jsonb_populate_record(NULL::sqlguard.alerts, fields) alert
), folded AS (
    UPDATE sqlguard.alerts SET count = count + $4, last_seen = greatest(last_seen, $3)
    WHERE id = (:latest_row)
    RETURNING id
)
INSERT INTO sqlguard.alerts
SELECT numbered.* FROM given,
    jsonb_populate_record(NULL::sqlguard.alerts, fields || jsonb_build_object('id', nextval('sqlguard.alerts_id_seq'))) numbered
WHERE NOT EXISTS (SELECT FROM folded)
RETURNING id
