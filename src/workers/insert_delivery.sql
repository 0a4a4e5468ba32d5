-- Says whether the parcel is new. A standby sends its next one only when it has replayed the last, so
-- older rows can go. They are kept for an hour in case two standbys have one name.
WITH added AS (
    INSERT INTO sqlguard.deliveries (parcel, server) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING 1
), tidied AS (
    DELETE FROM sqlguard.deliveries
    WHERE received_at < now() - CASE WHEN server = $2 THEN interval '1 hour' ELSE interval '1 year' END
        AND EXISTS (SELECT FROM added)
)
SELECT EXISTS (SELECT FROM added)
