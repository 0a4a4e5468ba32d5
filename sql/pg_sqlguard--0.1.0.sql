\echo Use "CREATE EXTENSION pg_sqlguard" to load this file. \quit

CREATE SCHEMA sqlguard;

CREATE FUNCTION sqlguard.require_preload() RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'require_preload_wrapper';
-- pg_upgrade does not run this script.
SELECT sqlguard.require_preload();
DROP FUNCTION sqlguard.require_preload();

-- Judging a text

CREATE FUNCTION sqlguard.score(statement text) RETURNS double precision
    STRICT STABLE PARALLEL SAFE COST 1000 LANGUAGE c AS 'MODULE_PATHNAME', 'score_wrapper';

CREATE FUNCTION sqlguard.score_input(value text) RETURNS double precision
    STRICT STABLE PARALLEL SAFE COST 1000 LANGUAGE c AS 'MODULE_PATHNAME', 'score_input_wrapper';

CREATE FUNCTION sqlguard.inspect(statement text)
    RETURNS TABLE (
        flagged boolean, score double precision, kind text, shape text, fingerprint text, evidence text)
    STRICT STABLE PARALLEL SAFE COST 1000 ROWS 1 LANGUAGE c AS 'MODULE_PATHNAME', 'inspect_wrapper';

-- Alerts

CREATE FUNCTION sqlguard.shape_version() RETURNS integer
    STABLE PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'shape_version_wrapper';

CREATE TABLE sqlguard.alerts (
    id bigserial PRIMARY KEY,
    first_seen timestamptz NOT NULL,
    last_seen timestamptz NOT NULL,
    count bigint NOT NULL,
    action text NOT NULL,
    cause text NOT NULL,
    kind text,
    score double precision,
    login_role name NOT NULL,
    effective_role name,
    client_addr inet,
    application_name text,
    origin text,
    function text,
    fingerprint text COLLATE "C",
    statement text,
    evidence text,
    model text,
    known_statement text,
    is_injection boolean,
    specimen text,
    shape_version integer
);
CREATE INDEX alerts_fold ON sqlguard.alerts ((coalesce(fingerprint, '')), application_name, first_seen);
CREATE INDEX alerts_first_seen ON sqlguard.alerts (first_seen);
CREATE INDEX alerts_marked ON sqlguard.alerts (id) WHERE is_injection IS NOT NULL;

CREATE FUNCTION sqlguard.flush() RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'flush_wrapper';

CREATE FUNCTION sqlguard.queued_alerts()
    RETURNS TABLE (
        first_seen timestamptz, last_seen timestamptz, count bigint, action text, cause text, kind text,
        score double precision, login_role text, effective_role text, client_addr text,
        application_name text, origin text, function text, fingerprint text, statement text,
        evidence text, model text, known_statement text, specimen text)
    LANGUAGE c AS 'MODULE_PATHNAME', 'queued_alerts_wrapper';
CREATE VIEW sqlguard.queued_alerts AS SELECT * FROM sqlguard.queued_alerts();

CREATE FUNCTION sqlguard.alert(alert_id bigint) RETURNS sqlguard.alerts
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    alert sqlguard.alerts;
BEGIN
    SELECT * INTO alert FROM sqlguard.alerts WHERE id = alert_id;
    IF NOT FOUND THEN
        RAISE no_data_found USING MESSAGE = format('alert %s does not exist', alert_id);
    END IF;
    RETURN alert;
END $$;

CREATE FUNCTION sqlguard.mark(alert_id bigint, is_injection boolean) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT sqlguard.alert(alert_id);
    UPDATE sqlguard.alerts SET is_injection = mark.is_injection WHERE id = alert_id;
$$;

CREATE FUNCTION sqlguard.prune() RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = on AS $$
DECLARE
    days integer := current_setting('sqlguard.retention_days');
    most bigint := current_setting('sqlguard.max_alerts');
    expired bigint := 0;
    surplus bigint := 0;
    share bigint;
    one_role name;
    removed bigint;
BEGIN
    IF days > 0 THEN
        DELETE FROM sqlguard.alerts
        WHERE first_seen < now() - make_interval(days => days)
            AND last_seen < now() - make_interval(days => days) AND is_injection IS NULL;
        GET DIAGNOSTICS expired = ROW_COUNT;
    END IF;
    IF most = 0 OR (SELECT max(id) - min(id) FROM sqlguard.alerts) < most THEN
        RETURN expired;
    END IF;
    -- Every role may keep the same number of rows, so a flood pushes out only its own.
    FOR one_role, share IN
        WITH held AS (
            SELECT login_role, count(*) AS rows FROM sqlguard.alerts WHERE is_injection IS NULL GROUP BY 1
        ), even AS (
            SELECT rows, floor((most - sum(rows) OVER smaller + rows)
                / (count(*) OVER () - row_number() OVER smaller + 1)) AS share
            FROM held WINDOW smaller AS (ORDER BY rows ROWS UNBOUNDED PRECEDING)
        ), cap AS (
            SELECT even.share FROM even WHERE rows > even.share ORDER BY rows, even.share DESC LIMIT 1
        )
        SELECT login_role, rows - cap.share FROM held, cap WHERE rows > cap.share
    LOOP
        DELETE FROM sqlguard.alerts WHERE id = ANY (ARRAY(
            SELECT id FROM sqlguard.alerts WHERE login_role = one_role AND is_injection IS NULL
            ORDER BY id LIMIT share));
        GET DIAGNOSTICS removed = ROW_COUNT;
        surplus := surplus + removed;
    END LOOP;
    RETURN expired + surplus;
END $$;

-- Baselines and exceptions

CREATE FUNCTION sqlguard.stem(statement text) RETURNS bigint
    STRICT IMMUTABLE PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'stem_wrapper';
CREATE FUNCTION sqlguard.reshape(specimen text) RETURNS TABLE (shape text, fingerprint text)
    STRICT STABLE PARALLEL SAFE ROWS 1 LANGUAGE c AS 'MODULE_PATHNAME', 'reshape_wrapper';
CREATE FUNCTION sqlguard.announce_change() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'announce_change_wrapper';

-- src/rules.rs reads these three tables by their column and index names, and relies on their types.
CREATE TABLE sqlguard.baselines (
    login_role name NOT NULL,
    fingerprint text COLLATE "C" NOT NULL,
    statement text NOT NULL,
    first_seen timestamptz NOT NULL DEFAULT now(),
    specimen text,
    shape_version integer NOT NULL DEFAULT sqlguard.shape_version(),
    stem bigint GENERATED ALWAYS AS (sqlguard.stem(statement)) STORED,
    CONSTRAINT baselines_pkey PRIMARY KEY (login_role, fingerprint)
);
CREATE INDEX baselines_stem ON sqlguard.baselines (login_role, stem);

CREATE TABLE sqlguard.exceptions (
    id bigserial PRIMARY KEY,
    login_role name NOT NULL,
    fingerprint text COLLATE "C" NOT NULL,
    statement text,
    reason text,
    allowed_by name NOT NULL DEFAULT session_user,
    allowed_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz,
    specimen text,
    shape_version integer NOT NULL DEFAULT sqlguard.shape_version(),
    CONSTRAINT exceptions_match UNIQUE (login_role, fingerprint)
);

-- The name under which each role's entries are stored. A dump leaves it out, since OIDs do not carry over.
CREATE TABLE sqlguard.role_names (role oid CONSTRAINT role_names_pkey PRIMARY KEY, login_role name NOT NULL);

CREATE FUNCTION sqlguard.note_role() RETURNS trigger
    SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO sqlguard.role_names SELECT oid, rolname FROM pg_roles WHERE rolname = new.login_role
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;

CREATE TRIGGER note_role AFTER INSERT OR UPDATE OF login_role ON sqlguard.baselines
    FOR EACH ROW EXECUTE FUNCTION sqlguard.note_role();
CREATE TRIGGER note_role AFTER INSERT OR UPDATE OF login_role ON sqlguard.exceptions
    FOR EACH ROW EXECUTE FUNCTION sqlguard.note_role();

-- Moves the entries of renamed roles. Roles may have swapped names, so all leave before any arrives.
CREATE FUNCTION sqlguard.follow_renames() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    new_names jsonb;
BEGIN
    DELETE FROM sqlguard.role_names WHERE NOT EXISTS (SELECT FROM pg_roles WHERE oid = role);
    WITH renamed AS (
        DELETE FROM sqlguard.role_names USING pg_roles WHERE oid = role AND rolname <> login_role
        RETURNING login_role, rolname)
    SELECT jsonb_object_agg(login_role, rolname) INTO new_names FROM renamed;
    IF new_names IS NULL THEN
        RETURN;
    END IF;

    WITH moved AS (DELETE FROM sqlguard.baselines WHERE new_names ? login_role RETURNING *)
    INSERT INTO sqlguard.baselines (login_role, fingerprint, statement, first_seen, specimen, shape_version)
    SELECT new_names ->> login_role::text, fingerprint, statement, first_seen, specimen, shape_version
    FROM moved ORDER BY fingerprint ON CONFLICT DO NOTHING;

    WITH moved AS (DELETE FROM sqlguard.exceptions WHERE new_names ? login_role RETURNING *)
    INSERT INTO sqlguard.exceptions
    SELECT id, new_names ->> login_role::text, fingerprint, statement, reason, allowed_by, allowed_at, expires_at,
        specimen, shape_version
    FROM moved ORDER BY fingerprint ON CONFLICT DO NOTHING;
END $$;

CREATE TRIGGER announce_change AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON sqlguard.baselines
    EXECUTE FUNCTION sqlguard.announce_change();
CREATE TRIGGER announce_change AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON sqlguard.exceptions
    EXECUTE FUNCTION sqlguard.announce_change();
ALTER TABLE sqlguard.baselines ENABLE ALWAYS TRIGGER announce_change;
ALTER TABLE sqlguard.exceptions ENABLE ALWAYS TRIGGER announce_change;

CREATE FUNCTION sqlguard.allow(alert_id bigint, reason text DEFAULT NULL, expires_at timestamptz DEFAULT NULL)
    RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    alert sqlguard.alerts := sqlguard.alert(alert_id);
    exception_id bigint;
BEGIN
    IF alert.cause NOT IN ('model', 'baseline') THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('alert %s has cause "%s", which cannot be allowed', alert_id, alert.cause);
    ELSIF expires_at <= now() THEN
        RAISE invalid_parameter_value USING MESSAGE = 'the expiry is in the past';
    END IF;
    INSERT INTO sqlguard.exceptions AS old
        (login_role, fingerprint, statement, reason, expires_at, specimen, shape_version)
    VALUES (
        alert.login_role, alert.fingerprint, (SELECT shape FROM sqlguard.reshape(alert.specimen)),
        allow.reason, allow.expires_at, alert.specimen, coalesce(alert.shape_version, sqlguard.shape_version()))
    ON CONFLICT ON CONSTRAINT exceptions_match DO UPDATE
        SET reason = excluded.reason, expires_at = excluded.expires_at,
            allowed_by = excluded.allowed_by, allowed_at = excluded.allowed_at
    RETURNING old.id INTO exception_id;
    RETURN exception_id;
END $$;

CREATE FUNCTION sqlguard.revoke(exception_id bigint) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM sqlguard.exceptions WHERE id = exception_id;
    IF NOT FOUND THEN
        RAISE no_data_found USING MESSAGE = format('exception %s does not exist', exception_id);
    END IF;
END $$;

-- Gives entries from another shape version their fingerprint under this one. The old rows stay.
CREATE FUNCTION sqlguard.carry_over() RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    INSERT INTO sqlguard.baselines (login_role, fingerprint, statement, first_seen, specimen)
    SELECT login_role, anew.fingerprint, anew.shape, first_seen, specimen
    FROM sqlguard.baselines, sqlguard.reshape(specimen) anew
    WHERE shape_version <> sqlguard.shape_version()
    ON CONFLICT DO NOTHING;

    INSERT INTO sqlguard.exceptions
        (login_role, fingerprint, statement, reason, allowed_by, allowed_at, expires_at, specimen)
    SELECT login_role, anew.fingerprint, anew.shape, reason, allowed_by, allowed_at, expires_at, specimen
    FROM sqlguard.exceptions, sqlguard.reshape(specimen) anew
    WHERE shape_version <> sqlguard.shape_version()
    ON CONFLICT DO NOTHING;
$$;

CREATE FUNCTION sqlguard.export_policy(of_role name DEFAULT NULL) RETURNS json
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT json_build_object(
        'format', 1,
        'baselines', (
            SELECT coalesce(json_agg(to_jsonb(b) - 'stem' ORDER BY login_role, fingerprint), '[]')
            FROM sqlguard.baselines b WHERE login_role = coalesce(of_role, login_role)),
        'exceptions', (
            SELECT coalesce(json_agg(to_jsonb(e) - 'id' ORDER BY login_role, fingerprint), '[]')
            FROM sqlguard.exceptions e WHERE login_role = coalesce(of_role, login_role)))
$$;

CREATE FUNCTION sqlguard.import_policy(policy json, as_role name DEFAULT NULL, OUT baselines bigint, OUT exceptions bigint)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF (policy ->> 'format', json_typeof(policy -> 'baselines'), json_typeof(policy -> 'exceptions'))
        IS DISTINCT FROM ('1', 'array', 'array')
    THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'the policy needs "format": 1 and the arrays "baselines" and "exceptions"',
            HINT = 'sqlguard.export_policy() writes this format.';
    END IF;

    INSERT INTO sqlguard.baselines (login_role, fingerprint, statement, first_seen, specimen, shape_version)
    SELECT coalesce(as_role, login_role), fingerprint, statement, first_seen, specimen, shape_version
    FROM json_populate_recordset(NULL::sqlguard.baselines, policy -> 'baselines')
    ON CONFLICT DO NOTHING;
    GET DIAGNOSTICS baselines = ROW_COUNT;

    INSERT INTO sqlguard.exceptions
        (login_role, fingerprint, statement, reason, allowed_by, allowed_at, expires_at, specimen, shape_version)
    SELECT coalesce(as_role, login_role), fingerprint, statement, reason, allowed_by, allowed_at, expires_at,
        specimen, shape_version
    FROM json_populate_recordset(NULL::sqlguard.exceptions, policy -> 'exceptions')
    ON CONFLICT DO NOTHING;
    GET DIAGNOSTICS exceptions = ROW_COUNT;

    PERFORM sqlguard.carry_over();
END $$;

-- Explanations

CREATE FUNCTION sqlguard.explanation_rows(statement text, alerts bigint[], verdicts boolean[], specimens text[])
    RETURNS TABLE (item text, content text, weight double precision, kind text, is_injection boolean, alert_id bigint)
    STRICT STABLE ROWS 15 LANGUAGE c AS 'MODULE_PATHNAME', 'explanation_rows_wrapper';

CREATE TYPE sqlguard.explanation AS (
    flagged boolean, score double precision, kind text, summary text, tokens jsonb, similar_cases jsonb);

CREATE FUNCTION sqlguard.explain(statement text, except_alert bigint DEFAULT NULL) RETURNS sqlguard.explanation
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH marked AS (
        SELECT id, is_injection, left(specimen, 2000) AS specimen FROM sqlguard.alerts
        WHERE is_injection IS NOT NULL AND specimen IS NOT NULL AND id IS DISTINCT FROM except_alert
        ORDER BY id DESC LIMIT 500
    ), items AS (
        SELECT items.*
        FROM (
            SELECT coalesce(array_agg(id), '{}'), coalesce(array_agg(is_injection), '{}'),
                coalesce(array_agg(specimen), '{}')
            FROM marked
        ) cases (ids, verdicts, specimens),
        sqlguard.explanation_rows(statement, ids, verdicts, specimens) WITH ORDINALITY items
    )
    SELECT is_injection, weight, kind, content,
        (SELECT coalesce(jsonb_agg(jsonb_build_object(
                'token', content, 'contribution', round(weight::numeric, 3)) ORDER BY ordinality), '[]')
         FROM items WHERE item = 'part'),
        (SELECT jsonb_agg(jsonb_build_object(
                'statement', content, 'is_injection', is_injection, 'alert_id', alert_id,
                'similarity', round(weight::numeric, 3)) ORDER BY ordinality)
         FROM items WHERE item = 'case')
    FROM items WHERE item = 'verdict'
$$;

CREATE FUNCTION sqlguard.explain(alert_id bigint) RETURNS sqlguard.explanation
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
            WHEN alert.cause = 'probe' THEN
                'Many different statements from this role and client failed within a minute.'
            WHEN alert.cause = 'unjudged' THEN format('The statement could not be judged: %s.', alert.evidence)
            WHEN alert.cause = 'tamper' THEN 'The statement changes a setting of the guard in passing.'
            WHEN alert.specimen IS NULL THEN 'The statement was too long to keep; its evidence is not weighed.'
            ELSE format('Model %s flagged it; the current model and threshold do not.', alert.model)
        END,
        CASE WHEN alert.evidence IS NULL OR alert.cause IN ('probe', 'unjudged') THEN '[]'::jsonb
            ELSE jsonb_build_array(jsonb_build_object('token', alert.evidence, 'contribution', NULL)) END,
        coalesce(answer.similar_cases, '[]'));
END $$;

-- Stored functions that paste their input into SQL

CREATE FUNCTION sqlguard.audit_definitions(definitions bytea) RETURNS bytea
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'audit_definitions_wrapper';

CREATE FUNCTION sqlguard.audit_functions()
    RETURNS TABLE (function regprocedure, language name, security_definer boolean, line integer, path text, fix text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH definitions AS (
        SELECT row_number() OVER (ORDER BY oid NULLS FIRST) AS number, *
        FROM (
            SELECT p.oid, lanname, prosecdef, pg_get_functiondef(p.oid)
            FROM pg_proc p JOIN pg_language l ON l.oid = prolang
            WHERE (lanname = 'plpgsql' OR lanname LIKE 'plpython%') AND pronamespace <> 'sqlguard'::regnamespace
            UNION ALL
            -- No stranger can choose the text of an enum's value.
            SELECT NULL, NULL, NULL, format('CREATE TYPE %I AS ENUM ()', typname) FROM pg_type WHERE typtype = 'e'
        ) AS found (oid, lanname, prosecdef, definition)
    ), answer AS (
        SELECT sqlguard.audit_definitions(string_agg(convert_to(definition, 'UTF8'), '\x00' ORDER BY number)) AS bytes
        FROM definitions
    )
    SELECT oid::regprocedure, lanname, prosecdef, line, path, fix
    FROM answer,
        json_to_recordset(convert_from(bytes, 'UTF8')::json) AS findings (number bigint, line integer, path text, fix text)
        JOIN definitions USING (number)
    ORDER BY line IS NULL, prosecdef DESC, oid::regprocedure::text, line
$$;

-- Views for auditors

CREATE VIEW sqlguard.would_block AS
    SELECT latest.id AS alert_id, grouped.login_role, grouped.fingerprint, latest.cause, latest.kind,
        grouped.count, grouped.first_seen, grouped.last_seen, latest.statement, latest.evidence
    FROM (
        SELECT login_role, fingerprint, max(id) AS id, sum(count)::bigint AS count,
            min(first_seen) AS first_seen, max(last_seen) AS last_seen
        FROM sqlguard.alerts WHERE action = 'logged' AND cause <> 'probe' GROUP BY fingerprint, login_role
    ) grouped
    LEFT JOIN sqlguard.alerts latest USING (id)
    WHERE NOT EXISTS (
        SELECT FROM sqlguard.exceptions e
        WHERE (e.login_role, e.fingerprint) = (grouped.login_role, grouped.fingerprint)
            AND coalesce(e.expires_at, 'infinity') > now())
    ORDER BY grouped.count DESC;

CREATE VIEW sqlguard.top_clients AS
    SELECT client_addr, login_role, application_name, sum(count)::bigint AS count,
        coalesce(sum(count) FILTER (WHERE action = 'blocked'), 0)::bigint AS blocked,
        min(first_seen) AS first_seen, max(last_seen) AS last_seen
    FROM sqlguard.alerts GROUP BY 1, 2, 3 ORDER BY 4 DESC;

CREATE VIEW sqlguard.timeline AS
    SELECT date_bin('1 hour', first_seen, '2000-01-01 00:00+00') AS hour, cause, action, sum(count)::bigint AS count
    FROM sqlguard.alerts GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;

CREATE VIEW sqlguard.learning AS
    SELECT login_role, count(*) AS fingerprints, min(first_seen) AS first_learned, max(first_seen) AS last_learned,
        count(*) FILTER (WHERE first_seen > now() - interval '1 hour') AS new_last_hour,
        count(*) FILTER (WHERE first_seen > now() - interval '1 day') AS new_last_day,
        count(*) FILTER (WHERE first_seen > now() - interval '7 days') AS new_last_week,
        now() - max(first_seen) > greatest(interval '1 day', (max(first_seen) - min(first_seen)) / 4) AS settled
    FROM sqlguard.baselines GROUP BY login_role;

-- State and models

CREATE FUNCTION sqlguard.status()
    RETURNS TABLE (
        guarding boolean, mode text, dry_run boolean, scorer text, recorder text, model text, device text, problem text)
    ROWS 1 LANGUAGE c AS 'MODULE_PATHNAME', 'status_wrapper';
CREATE VIEW sqlguard.status AS SELECT * FROM sqlguard.status();

CREATE FUNCTION sqlguard.counters() RETURNS bigint[] LANGUAGE c AS 'MODULE_PATHNAME', 'counters_wrapper';
CREATE VIEW sqlguard.stats AS
    SELECT n[1] + n[2] AS judged, n[1] AS cache_hits, n[3] AS model_runs, n[4] AS flagged, n[5] AS unjudged,
        n[6] AS logged, n[7] AS blocked, n[12] AS alerts_queued, n[8] AS alerts_recorded,
        n[9] AS alerts_dropped, n[10] AS log_lines_suppressed, n[11] AS learning_deferred
    FROM sqlguard.counters() n;

CREATE FUNCTION sqlguard.load_model(path text) RETURNS text
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'load_model_wrapper';
CREATE FUNCTION sqlguard.revert_model(to_shipped boolean DEFAULT false) RETURNS text
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'revert_model_wrapper';

-- Dumps and privileges

-- The guard is at work while a dump is restored, and what it records must not make COPY fail.
CREATE FUNCTION sqlguard.make_way() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
BEGIN
    IF TG_TABLE_NAME = 'alerts' THEN
        UPDATE sqlguard.alerts SET id = (SELECT least(min(id), 0) - 1 FROM sqlguard.alerts) WHERE id = new.id;
    ELSIF EXISTS (
        SELECT FROM sqlguard.baselines WHERE login_role = new.login_role AND fingerprint = new.fingerprint)
    THEN
        RETURN NULL;
    END IF;
    RETURN new;
END $$;

CREATE TRIGGER make_way BEFORE INSERT ON sqlguard.alerts FOR EACH ROW EXECUTE FUNCTION sqlguard.make_way();
CREATE TRIGGER make_way BEFORE INSERT ON sqlguard.baselines FOR EACH ROW EXECUTE FUNCTION sqlguard.make_way();

SELECT pg_extension_config_dump('sqlguard.alerts', '');
SELECT pg_extension_config_dump('sqlguard.alerts_id_seq', '');
SELECT pg_extension_config_dump('sqlguard.baselines', '');
SELECT pg_extension_config_dump('sqlguard.exceptions', '');
SELECT pg_extension_config_dump('sqlguard.exceptions_id_seq', '');

-- ALTER DEFAULT PRIVILEGES may have granted the new objects to others.
DO $$
DECLARE
    grantee text;
BEGIN
    FOR grantee IN
        SELECT 'PUBLIC' UNION
        SELECT acl.grantee::regrole::text FROM pg_default_acl, aclexplode(defaclacl) acl
        WHERE acl.grantee NOT IN (0, (SELECT oid FROM pg_roles WHERE rolname = current_user))
    LOOP
        EXECUTE format('REVOKE ALL ON SCHEMA sqlguard FROM %1$s;
            REVOKE ALL ON ALL TABLES IN SCHEMA sqlguard FROM %1$s;
            REVOKE ALL ON ALL SEQUENCES IN SCHEMA sqlguard FROM %1$s;
            REVOKE ALL ON ALL FUNCTIONS IN SCHEMA sqlguard FROM %1$s', grantee);
    END LOOP;
END $$;

-- A view's functions run with the reader's rights, and a grant on the view should be enough. The
-- schema stays closed to PUBLIC, and these two hold no alert.
GRANT EXECUTE ON FUNCTION sqlguard.status(), sqlguard.counters() TO PUBLIC;
