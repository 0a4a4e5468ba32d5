
-- Baselines, exceptions and seals. src/guard/loader.rs reads these tables by their columns' names.

ALTER TABLE sqlguard.baselines DROP COLUMN stem;
DROP FUNCTION sqlguard.stem(text);

CREATE TABLE sqlguard.seals (
    login_role name NOT NULL,
    point text COLLATE "C" NOT NULL,
    statement text NOT NULL,
    proof text NOT NULL,
    sealed_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (login_role, point)
);
SELECT pg_extension_config_dump('sqlguard.seals', '');

CREATE TRIGGER note_role AFTER INSERT OR UPDATE OF login_role ON sqlguard.seals
    FOR EACH ROW EXECUTE FUNCTION sqlguard.note_role();
CREATE TRIGGER announce_change AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON sqlguard.seals
    EXECUTE FUNCTION sqlguard.announce_change();

-- Moves the entries of renamed roles. Roles may have swapped names, so all leave before any arrives.
CREATE OR REPLACE FUNCTION sqlguard.follow_renames() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    new_names jsonb;
    entries regclass;
BEGIN
    DELETE FROM sqlguard.role_names WHERE NOT EXISTS (SELECT FROM pg_roles WHERE oid = role);
    WITH renamed AS (
        DELETE FROM sqlguard.role_names USING pg_roles WHERE oid = role AND rolname <> login_role
        RETURNING login_role, rolname)
    SELECT jsonb_object_agg(login_role, rolname) INTO new_names FROM renamed;
    IF new_names IS NULL THEN
        RETURN;
    END IF;

    FOREACH entries IN ARRAY '{sqlguard.baselines, sqlguard.exceptions, sqlguard.seals}'::regclass[] LOOP
        EXECUTE format($move$
            WITH moved AS (DELETE FROM %1$s entry WHERE $1 ? login_role RETURNING entry, login_role)
            INSERT INTO %1$s
            SELECT renamed.* FROM moved,
                jsonb_populate_record(entry, jsonb_build_object('login_role', $1 ->> login_role::text)) renamed
            ORDER BY moved.login_role ON CONFLICT DO NOTHING
        $move$, entries) USING new_names;
    END LOOP;
END $$;

-- Gives entries from another shape version their fingerprint under this one. A body that is known
-- only by its hash cannot be read again, so its entry stays as it is.
CREATE OR REPLACE FUNCTION sqlguard.carry_over() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    entries regclass;
BEGIN
    FOREACH entries IN ARRAY '{sqlguard.baselines, sqlguard.exceptions}'::regclass[] LOOP
        EXECUTE format($carry$
            WITH carried AS (
                DELETE FROM %1$s entry
                WHERE shape_version <> sqlguard.shape_version() AND specimen IS NOT NULL
                    AND strpos(coalesce(statement, ''), '?#') = 0
                RETURNING entry)
            INSERT INTO %1$s
            SELECT renewed.* FROM carried, sqlguard.reshape((entry).specimen) anew,
                jsonb_populate_record(entry, jsonb_build_object('fingerprint', anew.fingerprint,
                    'statement', anew.shape, 'shape_version', sqlguard.shape_version())) renewed
            ORDER BY anew.fingerprint <> (entry).fingerprint ON CONFLICT DO NOTHING
        $carry$, entries);
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION sqlguard.export_policy(of_role name DEFAULT NULL) RETURNS json
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT json_build_object(
        'format', 1,
        'baselines', (
            SELECT coalesce(json_agg(to_jsonb(b) ORDER BY login_role, fingerprint), '[]')
            FROM sqlguard.baselines b WHERE login_role = coalesce(of_role, login_role)),
        'exceptions', (
            SELECT coalesce(json_agg(to_jsonb(e) - 'id' ORDER BY login_role, fingerprint), '[]')
            FROM sqlguard.exceptions e WHERE login_role = coalesce(of_role, login_role)),
        'seals', (
            SELECT coalesce(json_agg(to_jsonb(s) ORDER BY login_role, point), '[]')
            FROM sqlguard.seals s WHERE login_role = coalesce(of_role, login_role)))
$$;

CREATE OR REPLACE FUNCTION sqlguard.import_policy(
        policy json, as_role name DEFAULT NULL, OUT baselines bigint, OUT exceptions bigint)
    SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    seals bigint;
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

    -- 0.1.0 exported none.
    INSERT INTO sqlguard.seals (login_role, point, statement, proof, sealed_at)
    SELECT coalesce(as_role, login_role), point, statement, proof, sealed_at
    FROM json_populate_recordset(NULL::sqlguard.seals, policy -> 'seals')
    ON CONFLICT DO NOTHING;
    GET DIAGNOSTICS seals = ROW_COUNT;

    PERFORM sqlguard.carry_over();
    PERFORM sqlguard.note_change('policy', 'import', baselines + exceptions + seals, as_role,
        after => jsonb_build_object('baselines', baselines, 'exceptions', exceptions, 'seals', seals)::text);
END $$;

SELECT sqlguard.carry_over();
