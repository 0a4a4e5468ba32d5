
-- Excusing statements and marking alerts. The allow functions run as their owner, so that the right to
-- call one is enough to lift a seal too.

CREATE FUNCTION sqlguard.add_exception(
        of_role name, of_fingerprint text, its_specimen text, its_version integer, why text, expiry timestamptz)
    RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    exception_id bigint;
BEGIN
    IF expiry <= now() THEN
        RAISE invalid_parameter_value USING MESSAGE = 'the expiry is in the past';
    END IF;
    UPDATE sqlguard.exceptions SET reason = why, expires_at = expiry, allowed_by = DEFAULT, allowed_at = DEFAULT
    WHERE login_role = of_role AND fingerprint = of_fingerprint
    RETURNING id INTO exception_id;
    IF NOT FOUND THEN
        INSERT INTO sqlguard.exceptions (login_role, fingerprint, statement, reason, expires_at, specimen, shape_version)
        VALUES (
            of_role, of_fingerprint, (SELECT shape FROM sqlguard.reshape(its_specimen)), why, expiry, its_specimen,
            coalesce(its_version, sqlguard.shape_version()))
        RETURNING id INTO exception_id;
    END IF;
    RETURN exception_id;
END $$;

-- The application itself puts SQL at this point. It is no fault once nothing there is left unexcused.
CREATE FUNCTION sqlguard.unseal(of_role name, at_point text) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- Even if this finds no row, it has standbys read the tables, and so lifts their own seals.
    DELETE FROM sqlguard.seals WHERE login_role = of_role AND point = at_point;
    INSERT INTO sqlguard.point_reviews (login_role, point) VALUES (of_role, at_point) ON CONFLICT DO NOTHING;
    UPDATE sqlguard.point_reviews
    SET unsealed_at = clock_timestamp(), allowed_at = CASE
        WHEN EXISTS (
            SELECT FROM sqlguard.alerts alert
            WHERE point = at_point AND login_role = of_role AND is_injection IS NOT FALSE AND NOT EXISTS (
                SELECT FROM sqlguard.exceptions WHERE login_role = of_role AND fingerprint = alert.fingerprint))
        THEN allowed_at ELSE clock_timestamp() END
    WHERE login_role = of_role AND point = at_point;
$$;

CREATE OR REPLACE FUNCTION sqlguard.allow(alert_id bigint, reason text DEFAULT NULL, expires_at timestamptz DEFAULT NULL)
    RETURNS bigint SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    alert sqlguard.alerts := sqlguard.alert(alert_id);
    exception_id bigint;
BEGIN
    IF alert.cause IN ('model', 'baseline') THEN
        exception_id := sqlguard.add_exception(
            alert.login_role, alert.fingerprint, alert.specimen, alert.shape_version, reason, expires_at);
    ELSIF alert.cause <> 'broken_quote' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('alert %s has cause "%s", which cannot be allowed', alert_id, alert.cause);
    END IF;
    PERFORM sqlguard.unseal(alert.login_role, alert.point) WHERE alert.point IS NOT NULL;
    RETURN exception_id;
END $$;

CREATE FUNCTION sqlguard.allow_fingerprint(
        login_role name, fingerprint text, reason text DEFAULT NULL, expires_at timestamptz DEFAULT NULL)
    RETURNS bigint SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    latest bigint := (
        SELECT max(alert.id) FROM sqlguard.alerts alert
        WHERE coalesce(alert.fingerprint, '') = fingerprint AND alert.login_role = login_role
            AND alert.cause <> 'unjudged');
BEGIN
    PERFORM sqlguard.require_key(login_role, fingerprint);
    IF latest IS NOT NULL THEN
        RETURN sqlguard.allow(latest, reason, expires_at);
    END IF;
    RETURN sqlguard.add_exception(login_role, fingerprint, NULL, NULL, reason, expires_at);
END $$;

CREATE FUNCTION sqlguard.identify(statement text) RETURNS TABLE (fingerprint text, specimen text)
    STRICT STABLE ROWS 1 LANGUAGE c AS 'MODULE_PATHNAME', 'identify_wrapper';

CREATE FUNCTION sqlguard.allow_statement(
        login_role name, statement text, reason text DEFAULT NULL, expires_at timestamptz DEFAULT NULL)
    RETURNS bigint SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    identity record;
BEGIN
    SELECT * INTO identity FROM sqlguard.identify(statement);
    PERFORM sqlguard.require_key(login_role, identity.fingerprint);
    -- The specimen lets a later release give the exception its new fingerprint.
    PERFORM sqlguard.add_exception(login_role, identity.fingerprint, identity.specimen, NULL, reason, expires_at);
    RETURN sqlguard.allow_fingerprint(login_role, identity.fingerprint, reason, expires_at);
END $$;

-- Returns how many fingerprints it allowed.
CREATE FUNCTION sqlguard.allow_point(
        login_role name, point text, reason text DEFAULT NULL, expires_at timestamptz DEFAULT NULL)
    RETURNS bigint SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    allowed bigint;
BEGIN
    PERFORM sqlguard.require_key(login_role, point);
    SELECT count(sqlguard.add_exception(login_role, latest.fingerprint, latest.specimen, latest.shape_version, reason, expires_at))
    INTO allowed
    FROM sqlguard.alerts latest
    WHERE latest.id IN (
        SELECT max(alert.id) FROM sqlguard.alerts alert
        WHERE alert.point = point AND alert.login_role = login_role AND alert.cause IN ('model', 'baseline')
        GROUP BY alert.fingerprint HAVING bool_or(alert.is_injection) IS NOT TRUE);
    PERFORM sqlguard.unseal(login_role, point);
    RETURN allowed;
END $$;

-- Returns how many it marked.
CREATE FUNCTION sqlguard.mark_all(alert_ids bigint[], is_injection boolean) RETURNS bigint
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH marked AS (UPDATE sqlguard.alerts SET is_injection = $2 WHERE id = ANY ($1) RETURNING 1)
    SELECT count(*) FROM marked
$$;

-- Makes this database's exceptions those in the list, and leaves alone the ones that agree.
CREATE FUNCTION sqlguard.replace_exceptions(wanted jsonb) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    DELETE FROM sqlguard.exceptions
    WHERE (login_role, fingerprint, allowed_at, coalesce(expires_at, 'infinity')) NOT IN (
        SELECT login_role, fingerprint, allowed_at, coalesce(expires_at, 'infinity')
        FROM jsonb_populate_recordset(NULL::sqlguard.exceptions, wanted));
    SELECT sqlguard.import_policy(json_build_object('format', 1, 'baselines', '[]'::json, 'exceptions', wanted));
$$;

-- For a Citus coordinator.
CREATE FUNCTION sqlguard.share_exceptions() RETURNS void
    SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    failures text;
BEGIN
    IF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus') THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = 'this database does not have the extension citus';
    END IF;
    SELECT string_agg(format('%s:%s: %s', nodename, nodeport, result), '; ') INTO failures
    FROM run_command_on_workers(format(
        'SELECT sqlguard.replace_exceptions(%L)', (SELECT coalesce(jsonb_agg(e), '[]') FROM sqlguard.exceptions e)))
    WHERE NOT success;
    IF failures IS NOT NULL THEN
        RAISE connection_exception USING MESSAGE = format('could not share the exceptions with %s', failures);
    END IF;
END $$;
