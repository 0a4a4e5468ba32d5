\echo Use "ALTER EXTENSION pg_sqlguard UPDATE" to load this file. \quit

-- Alerts: their new columns, those that are still queued, and pruning.

ALTER TABLE sqlguard.alerts
    ADD COLUMN point text COLLATE "C",
    ADD COLUMN is_replicated boolean,
    ADD COLUMN failed bigint,
    ADD COLUMN rows bigint,
    ADD COLUMN relations text[],
    ADD COLUMN point_statement text,
    ADD COLUMN tags jsonb,
    ADD COLUMN pid integer,
    ADD COLUMN session_id text,
    ADD COLUMN server text;

-- The parcels that standbys have delivered. A dump leaves it out.
CREATE TABLE sqlguard.deliveries (
    parcel text COLLATE "C" PRIMARY KEY,
    server text NOT NULL,
    received_at timestamptz NOT NULL DEFAULT now()
);

CREATE FUNCTION sqlguard.deliver(parcel bytea) RETURNS void
    STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
    LANGUAGE c AS 'MODULE_PATHNAME', 'deliver_wrapper';

CREATE FUNCTION sqlguard.queued_records()
    RETURNS TABLE (first_seen timestamptz, last_seen timestamptz, count bigint, fields text, parcel text)
    STABLE PARALLEL RESTRICTED ROWS 10 LANGUAGE c AS 'MODULE_PATHNAME', 'queued_records_wrapper';

-- Rows of the table's type, with no id.
CREATE VIEW sqlguard.unwritten_alerts AS
    SELECT alert.* FROM sqlguard.queued_records() queued, jsonb_populate_record(
        NULL::sqlguard.alerts, to_jsonb(queued) || fields::jsonb || (fields::jsonb -> 'incident')) alert
    WHERE NOT EXISTS (SELECT FROM sqlguard.deliveries WHERE parcel = queued.parcel);

CREATE OR REPLACE VIEW sqlguard.queued_alerts AS
    SELECT first_seen, last_seen, count, action, cause, kind, score, login_role::text COLLATE "default",
        effective_role::text COLLATE "default", host(client_addr) AS client_addr, application_name, origin, function,
        fingerprint COLLATE "default", statement, evidence, model, known_statement, specimen,
        point, failed, rows, relations, point_statement, tags, pid, session_id, server
    FROM sqlguard.unwritten_alerts;
DROP FUNCTION sqlguard.queued_alerts();

-- A primary's queue is in its table a moment later. A standby's may never be.
CREATE VIEW sqlguard.standby_alerts AS
    SELECT * FROM sqlguard.unwritten_alerts WHERE (SELECT pg_is_in_recovery());
CREATE VIEW sqlguard.all_alerts AS
    SELECT * FROM sqlguard.alerts UNION ALL SELECT * FROM sqlguard.standby_alerts;

CREATE OR REPLACE VIEW sqlguard.would_block AS
    SELECT grouped.id AS alert_id, grouped.login_role, grouped.fingerprint,
        coalesce(latest.cause, queued.cause) AS cause, coalesce(latest.kind, queued.kind) AS kind,
        grouped.count, grouped.first_seen, grouped.last_seen,
        coalesce(latest.statement, queued.statement) AS statement, coalesce(latest.evidence, queued.evidence) AS evidence
    FROM (
        SELECT login_role, fingerprint, max(id) AS id, sum(count)::bigint AS count,
            min(first_seen) AS first_seen, max(last_seen) AS last_seen
        FROM sqlguard.all_alerts WHERE action = 'logged' AND cause NOT IN ('probe', 'broken_quote')
        GROUP BY fingerprint, login_role
    ) grouped
    LEFT JOIN sqlguard.alerts latest USING (id)
    LEFT JOIN (SELECT DISTINCT ON (fingerprint, login_role) * FROM sqlguard.standby_alerts) queued
        ON (queued.fingerprint, queued.login_role) = (grouped.fingerprint, grouped.login_role)
    WHERE NOT EXISTS (
        SELECT FROM sqlguard.exceptions e
        WHERE (e.login_role, e.fingerprint) = (grouped.login_role, grouped.fingerprint)
            AND coalesce(e.expires_at, 'infinity') > now())
    ORDER BY grouped.count DESC;

CREATE OR REPLACE VIEW sqlguard.top_clients AS
    SELECT client_addr, login_role, application_name, sum(count)::bigint AS count,
        coalesce(sum(count) FILTER (WHERE action = 'blocked'), 0)::bigint AS blocked,
        min(first_seen) AS first_seen, max(last_seen) AS last_seen
    FROM sqlguard.all_alerts GROUP BY 1, 2, 3 ORDER BY 4 DESC;

CREATE OR REPLACE VIEW sqlguard.timeline AS
    SELECT date_bin('1 hour', first_seen, '2000-01-01 00:00+00') AS hour, cause, action, sum(count)::bigint AS count
    FROM sqlguard.all_alerts GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;

CREATE OR REPLACE FUNCTION sqlguard.explain(alert_id bigint) RETURNS sqlguard.explanation
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    alert sqlguard.alerts := sqlguard.alert(alert_id);
    answer sqlguard.explanation;
BEGIN
    IF alert.specimen IS NOT NULL AND alert.cause <> 'unjudged' THEN
        answer := sqlguard.explain(alert.specimen, alert_id);
    END IF;
    IF answer.flagged AND alert.cause IN ('model', 'tamper') THEN
        RETURN answer;
    END IF;
    RETURN ROW(true, alert.score, alert.kind,
        CASE
            WHEN alert.cause = 'baseline' AND alert.known_statement IS NULL THEN
                'The role''s baseline does not hold this statement.'
            WHEN alert.cause = 'baseline' THEN
                format('SQL was spliced into a statement that the role is known to send: %s', alert.known_statement)
            WHEN alert.cause = 'broken_quote' THEN
                format('A stray quote broke a statement that the role is known to send: %s', alert.point_statement)
            WHEN alert.cause = 'probe' THEN
                'Many different statements from this role and client failed within a minute.'
            WHEN alert.cause = 'unjudged' THEN format('The statement could not be judged: %s.', alert.evidence)
            WHEN alert.cause = 'tamper' THEN
                'The statement changes a setting of the guard, and was not sent on its own.'
            WHEN alert.specimen IS NULL THEN
                'The statement was too long to keep, so the parts of its evidence cannot be scored.'
            ELSE format('Model %s flagged it; the current model and threshold do not.', alert.model)
        END,
        CASE WHEN alert.evidence IS NULL OR alert.cause IN ('probe', 'unjudged') THEN '[]'::jsonb
            ELSE jsonb_build_array(jsonb_build_object('token', alert.evidence, 'contribution', NULL)) END,
        coalesce(answer.similar_cases, '[]'));
END $$;

-- Deletes unmarked alerts until their number, or their size in bytes, is at most `most`. Every role
-- may keep the same amount, so a flood pushes out only its own.
CREATE FUNCTION sqlguard.prune_to(most bigint, by_size boolean) RETURNS bigint
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET enable_seqscan = on AS $$
    WITH weighed AS MATERIALIZED (
        SELECT id, login_role, CASE WHEN by_size THEN 300 + coalesce(pg_column_size(statement), 0)
            + coalesce(pg_column_size(specimen), 0) + coalesce(pg_column_size(known_statement), 0)
            + coalesce(pg_column_size(point_statement), 0) + coalesce(pg_column_size(evidence), 0)
            + coalesce(pg_column_size(relations), 0) + coalesce(pg_column_size(tags), 0) ELSE 1 END AS weight
        FROM sqlguard.alerts WHERE is_injection IS NULL
    ), held AS (
        SELECT login_role, sum(weight) AS amount FROM weighed GROUP BY 1
    ), even AS (
        SELECT amount, floor((most - sum(amount) OVER smaller + amount)
            / (count(*) OVER () - row_number() OVER smaller + 1)) AS share
        FROM held WINDOW smaller AS (ORDER BY amount ROWS UNBOUNDED PRECEDING)
    ), cap AS (
        SELECT share FROM even WHERE amount > share ORDER BY amount, share DESC LIMIT 1
    ), newest_first AS (
        SELECT id, share, sum(weight) OVER (PARTITION BY login_role ORDER BY id DESC) AS kept
        FROM cap, held JOIN weighed USING (login_role) WHERE amount > share
    ), removed AS (
        DELETE FROM sqlguard.alerts WHERE id = ANY (ARRAY(SELECT id FROM newest_first WHERE kept > share))
        RETURNING 1
    )
    SELECT count(*) FROM removed
$$;

CREATE FUNCTION sqlguard.prune_alerts() RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = on AS $$
DECLARE
    days integer := current_setting('sqlguard.retention_days');
    most bigint := current_setting('sqlguard.max_alerts');
    most_bytes bigint := pg_size_bytes(current_setting('sqlguard.max_alerts_size'));
    removed bigint := 0;
BEGIN
    IF days > 0 THEN
        DELETE FROM sqlguard.alerts
        WHERE first_seen < now() - make_interval(days => days)
            AND last_seen < now() - make_interval(days => days) AND is_injection IS NULL;
        GET DIAGNOSTICS removed = ROW_COUNT;
    END IF;
    IF most > 0 AND (SELECT max(id) - min(id) FROM sqlguard.alerts) >= most THEN
        removed := removed + sqlguard.prune_to(most, by_size => false);
    END IF;
    IF most_bytes > 0 AND pg_table_size('sqlguard.alerts') > most_bytes THEN
        removed := removed + sqlguard.prune_to(most_bytes, by_size => true);
    END IF;
    IF removed > 0 THEN
        PERFORM sqlguard.note_change('alerts', 'prune', removed);
    END IF;
    RETURN removed;
END $$;

CREATE OR REPLACE FUNCTION sqlguard.prune() RETURNS bigint
    SECURITY DEFINER SET search_path = pg_catalog, pg_temp LANGUAGE c AS 'MODULE_PATHNAME', 'prune_wrapper';
