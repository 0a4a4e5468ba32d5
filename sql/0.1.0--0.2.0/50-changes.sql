
-- The record of who changed the policy or the evidence.

-- Its key is random, so rows from a restore or a publisher never meet this server's.
CREATE TABLE sqlguard.changes (
    changed_at timestamptz NOT NULL,
    changed_by name,
    subject text NOT NULL,
    action text NOT NULL,
    target text,
    count bigint NOT NULL,
    before jsonb,
    after jsonb,
    client_addr inet,
    application_name text,
    server text,
    id uuid PRIMARY KEY DEFAULT gen_random_uuid()
);
CREATE INDEX changes_changed_at ON sqlguard.changes (changed_at);
SELECT pg_extension_config_dump('sqlguard.changes', '');

CREATE FUNCTION sqlguard.is_writer() RETURNS boolean
    STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'is_writer_wrapper';

CREATE FUNCTION sqlguard.note_change(
        subject text, action text, count bigint, target text DEFAULT NULL, before text DEFAULT NULL, after text DEFAULT NULL)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'note_change_wrapper';

-- For the tables of which each row matters.
CREATE FUNCTION sqlguard.record_row() RETURNS trigger
    SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    before jsonb := jsonb_strip_nulls(to_jsonb(old)) - 'specimen';
    after jsonb := jsonb_strip_nulls(to_jsonb(new)) - 'specimen';
    entry jsonb := coalesce(after, before);
BEGIN
    -- A review begins as an empty row, which says nothing yet.
    IF before IS DISTINCT FROM after AND (before IS NOT NULL OR after - '{login_role, point}'::text[] <> '{}') THEN
        PERFORM sqlguard.note_change(TG_TABLE_NAME, lower(TG_OP), 1,
            format('%s for role %s', coalesce(entry ->> 'fingerprint', entry ->> 'point'), entry ->> 'login_role'),
            before::text, after::text);
    END IF;
    RETURN NULL;
END $$;

-- What names an entry of a large table.
CREATE FUNCTION sqlguard.outline(entry jsonb) RETURNS jsonb
    IMMUTABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT jsonb_object_agg(key, CASE key WHEN 'statement' THEN to_jsonb(left(value #>> '{}', 200)) ELSE value END)
    FROM jsonb_each(jsonb_strip_nulls(entry))
    WHERE key IN ('id', 'login_role', 'fingerprint', 'statement', 'first_seen', 'count', 'action', 'cause', 'point',
        'is_injection', 'changed_at', 'changed_by', 'subject', 'target')
$$;

-- For the tables that change in bulk: one change for each statement, with its first 100 rows.
CREATE FUNCTION sqlguard.record_rows() RETURNS trigger
    SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    amount bigint;
    before jsonb;
    after jsonb;
BEGIN
    IF TG_OP = 'DELETE' THEN
        amount := (SELECT count(*) FROM old_rows);
        before := (SELECT jsonb_agg(sqlguard.outline(to_jsonb(entry))) FROM (TABLE old_rows LIMIT 100) entry);
    ELSE
        amount := (SELECT count(*) FROM new_rows);
        after := (SELECT jsonb_agg(sqlguard.outline(to_jsonb(entry))) FROM (TABLE new_rows LIMIT 100) entry);
    END IF;
    IF amount > 0 THEN
        PERFORM sqlguard.note_change(TG_TABLE_NAME, lower(TG_OP), amount, NULL, before::text, after::text);
    END IF;
    RETURN NULL;
END $$;

-- Keeps the columns that differ. Rows that changed only in is_injection are verdicts.
CREATE FUNCTION sqlguard.record_updates() RETURNS trigger
    SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off AS $$
BEGIN
    PERFORM sqlguard.note_change(subject, 'update', count(*), NULL,
        (jsonb_agg(differences.before) FILTER (WHERE rank <= 100))::text,
        (jsonb_agg(differences.after) FILTER (WHERE rank <= 100))::text)
    FROM (
        SELECT *, row_number() OVER (PARTITION BY subject ORDER BY number) AS rank
        FROM (SELECT row_number() OVER () AS number, to_jsonb(entry) AS was FROM old_rows entry) earlier
        JOIN (SELECT row_number() OVER () AS number, to_jsonb(entry) AS is_now FROM new_rows entry) later USING (number),
        LATERAL (
            SELECT CASE WHEN was - 'is_injection' = is_now - 'is_injection' THEN 'verdicts' ELSE TG_TABLE_NAME::text END
        ) kind (subject)
        WHERE was <> is_now
    ) pairs
    LEFT JOIN LATERAL (
        SELECT jsonb_object_agg(key, value) AS before, jsonb_object_agg(key, is_now -> key) AS after
        FROM jsonb_each(was) WHERE rank <= 100 AND (key IN ('id', 'login_role', 'fingerprint') OR value <> is_now -> key)
    ) differences ON true
    GROUP BY subject;
    RETURN NULL;
END $$;

CREATE FUNCTION sqlguard.record_truncation() RETURNS trigger
    SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    amount bigint := CASE TG_TABLE_NAME
        WHEN 'alerts' THEN (SELECT count(*) FROM sqlguard.alerts)
        WHEN 'baselines' THEN (SELECT count(*) FROM sqlguard.baselines)
        WHEN 'exceptions' THEN (SELECT count(*) FROM sqlguard.exceptions)
        WHEN 'seals' THEN (SELECT count(*) FROM sqlguard.seals)
        WHEN 'point_reviews' THEN (SELECT count(*) FROM sqlguard.point_reviews)
    END;
BEGIN
    -- A truncation of this record is noted when it is over, or the note would go with the rest.
    IF amount > 0 OR TG_TABLE_NAME = 'changes' THEN
        PERFORM sqlguard.note_change(TG_TABLE_NAME, 'truncate', coalesce(amount, 1));
    END IF;
    RETURN NULL;
END $$;

DO $$
DECLARE
    watched text;
    name text;
    event text;
    rest text;
BEGIN
    FOR watched, name, event, rest IN
        SELECT unnest(tables), triggers.name, triggers.event, triggers.rest FROM (VALUES
            ('{exceptions, seals, point_reviews}'::text[], 'record_row', 'AFTER INSERT OR UPDATE OR DELETE', 'FOR EACH ROW'),
            ('{alerts, baselines, changes}', 'record_rows', 'AFTER INSERT', 'REFERENCING NEW TABLE new_rows'),
            ('{alerts, baselines, changes}', 'record_rows', 'AFTER DELETE', 'REFERENCING OLD TABLE old_rows'),
            ('{alerts, baselines, changes}', 'record_updates', 'AFTER UPDATE', 'REFERENCING OLD TABLE old_rows NEW TABLE new_rows'),
            ('{alerts, baselines, exceptions, seals, point_reviews}', 'record_truncation', 'BEFORE TRUNCATE', ''),
            ('{changes}', 'record_truncation', 'AFTER TRUNCATE', '')
        ) triggers (tables, name, event, rest)
    LOOP
        EXECUTE format(
            'CREATE TRIGGER %1$s %3$s ON sqlguard.%2$s %4$s WHEN (NOT sqlguard.is_writer()) EXECUTE FUNCTION sqlguard.%5$s();
            ALTER TABLE sqlguard.%2$s ENABLE ALWAYS TRIGGER %1$s',
            'record_' || lower(split_part(event, ' ', 2)), watched, event, rest, name);
    END LOOP;
END $$;
