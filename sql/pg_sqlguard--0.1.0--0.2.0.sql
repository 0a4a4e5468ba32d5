\echo Use "ALTER EXTENSION pg_sqlguard UPDATE" to load this file. \quit

-- Alerts

ALTER TABLE sqlguard.alerts ADD COLUMN point text COLLATE "C", ADD COLUMN is_replicated boolean;

CREATE FUNCTION sqlguard.queued_records()
    RETURNS TABLE (first_seen timestamptz, last_seen timestamptz, count bigint, fields text)
    LANGUAGE c AS 'MODULE_PATHNAME', 'queued_records_wrapper';

CREATE OR REPLACE FUNCTION sqlguard.queued_alerts()
    RETURNS TABLE (
        first_seen timestamptz, last_seen timestamptz, count bigint, action text, cause text, kind text,
        score double precision, login_role text, effective_role text, client_addr text,
        application_name text, origin text, function text, fingerprint text, statement text,
        evidence text, model text, known_statement text, specimen text)
    SECURITY DEFINER LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT alert.* FROM sqlguard.queued_records() queued, jsonb_populate_record(
        NULL::sqlguard.queued_alerts, to_jsonb(queued) || fields::jsonb || (fields::jsonb -> 'incident')) alert
$$;

-- Deletes unmarked alerts until their number, or their size in bytes, is at most `most`. Every role
-- may keep the same amount, so a flood pushes out only its own.
CREATE FUNCTION sqlguard.prune_to(most bigint, by_size boolean) RETURNS bigint
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET enable_seqscan = on AS $$
    WITH weighed AS MATERIALIZED (
        SELECT id, login_role, CASE WHEN by_size THEN 300 + coalesce(pg_column_size(statement), 0)
            + coalesce(pg_column_size(specimen), 0) + coalesce(pg_column_size(known_statement), 0)
            + coalesce(pg_column_size(evidence), 0) ELSE 1 END AS weight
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

CREATE OR REPLACE FUNCTION sqlguard.prune() RETURNS bigint
    SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = on AS $$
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
    RETURN removed;
END $$;

CREATE FUNCTION sqlguard.counts() RETURNS TABLE (name text, count bigint)
    LANGUAGE c AS 'MODULE_PATHNAME', 'counts_wrapper';
CREATE OR REPLACE VIEW sqlguard.stats AS
    SELECT cache_hits + cache_misses AS judged, cache_hits, model_runs, flagged, unjudged, logged, blocked,
        alerts_queued, alerts_recorded, alerts_dropped, log_lines_suppressed, learning_deferred
    FROM json_to_record((SELECT json_object_agg(name, count) FROM sqlguard.counts())) AS counts (
        cache_hits bigint, cache_misses bigint, model_runs bigint, flagged bigint, unjudged bigint,
        logged bigint, blocked bigint, alerts_queued bigint, alerts_recorded bigint, alerts_dropped bigint,
        log_lines_suppressed bigint, learning_deferred bigint);
DROP FUNCTION sqlguard.counters();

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

-- It runs as its owner, so that the right to call it is enough to lift a seal too.
CREATE OR REPLACE FUNCTION sqlguard.allow(alert_id bigint, reason text DEFAULT NULL, expires_at timestamptz DEFAULT NULL)
    RETURNS bigint SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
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
    UPDATE sqlguard.exceptions
    SET reason = allow.reason, expires_at = allow.expires_at, allowed_by = DEFAULT, allowed_at = DEFAULT
    WHERE login_role = alert.login_role AND fingerprint = alert.fingerprint
    RETURNING id INTO exception_id;
    IF NOT FOUND THEN
        INSERT INTO sqlguard.exceptions (login_role, fingerprint, statement, reason, expires_at, specimen, shape_version)
        VALUES (
            alert.login_role, alert.fingerprint, (SELECT shape FROM sqlguard.reshape(alert.specimen)),
            allow.reason, allow.expires_at, alert.specimen, coalesce(alert.shape_version, sqlguard.shape_version()))
        RETURNING id INTO exception_id;
    END IF;
    -- The application itself puts SQL at that point.
    DELETE FROM sqlguard.seals WHERE login_role = alert.login_role AND point = alert.point;
    RETURN exception_id;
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

-- Rows from elsewhere

CREATE FUNCTION sqlguard.is_writer() RETURNS boolean
    STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'is_writer_wrapper';

-- The guard is at work while a dump is restored or a subscription applied. What it has recorded
-- here must not make their rows fail, so a row of its own gives up its id, and a repeat is left out.
CREATE OR REPLACE FUNCTION sqlguard.make_way() RETURNS trigger
    SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
    is_replicated boolean := current_setting('session_replication_role') = 'replica';
BEGIN
    IF sqlguard.is_writer() THEN
        RETURN new;
    END IF;
    -- Each batch of the writer's begins with this table, so this keeps it out until the commit.
    LOCK TABLE sqlguard.role_names IN SHARE ROW EXCLUSIVE MODE;
    CASE TG_TABLE_NAME
    WHEN 'alerts' THEN
        UPDATE sqlguard.alerts SET id = (SELECT least(min(id), 0) - 1 FROM sqlguard.alerts) WHERE id = new.id;
        RETURN new;
    WHEN 'exceptions' THEN
        IF is_replicated THEN
            -- The publisher will change its row by its id, so that row must be the one to stay.
            DELETE FROM sqlguard.exceptions WHERE login_role = new.login_role AND fingerprint = new.fingerprint;
            PERFORM setval('sqlguard.exceptions_id_seq', greatest(new.id, last_value)) FROM sqlguard.exceptions_id_seq;
        END IF;
        PERFORM FROM sqlguard.exceptions WHERE login_role = new.login_role AND fingerprint = new.fingerprint;
        IF NOT FOUND THEN
            UPDATE sqlguard.exceptions SET id = (SELECT least(min(id), 0) - 1 FROM sqlguard.exceptions) WHERE id = new.id;
            RETURN new;
        END IF;
    WHEN 'baselines' THEN
        PERFORM FROM sqlguard.baselines WHERE login_role = new.login_role AND fingerprint = new.fingerprint;
    WHEN 'seals' THEN
        PERFORM FROM sqlguard.seals WHERE login_role = new.login_role AND point = new.point;
    END CASE;
    RETURN CASE WHEN NOT FOUND THEN new END;
END $$;

CREATE TRIGGER make_way BEFORE INSERT ON sqlguard.exceptions FOR EACH ROW EXECUTE FUNCTION sqlguard.make_way();
CREATE TRIGGER make_way BEFORE INSERT ON sqlguard.seals FOR EACH ROW EXECUTE FUNCTION sqlguard.make_way();

-- A publisher's alerts are marked as such. Its OIDs mean nothing here.
CREATE FUNCTION sqlguard.receive() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF TG_TABLE_NAME = 'role_names' THEN
        RETURN NULL;
    END IF;
    new.is_replicated := true;
    RETURN new;
END $$;

CREATE TRIGGER receive BEFORE INSERT OR UPDATE ON sqlguard.alerts
    FOR EACH ROW WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION sqlguard.receive();
CREATE TRIGGER receive BEFORE INSERT OR UPDATE OR DELETE ON sqlguard.role_names
    FOR EACH ROW WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION sqlguard.receive();
ALTER TABLE sqlguard.alerts ENABLE REPLICA TRIGGER receive, ENABLE ALWAYS TRIGGER make_way;
ALTER TABLE sqlguard.role_names ENABLE REPLICA TRIGGER receive;

DO $$
DECLARE
    entries regclass;
BEGIN
    FOREACH entries IN ARRAY '{sqlguard.baselines, sqlguard.exceptions, sqlguard.seals}'::regclass[] LOOP
        -- A subscription fires only the triggers for rows.
        EXECUTE format('CREATE TRIGGER announce_row AFTER INSERT OR UPDATE OR DELETE ON %1$s
                FOR EACH ROW EXECUTE FUNCTION sqlguard.announce_change();
            ALTER TABLE %1$s ENABLE REPLICA TRIGGER announce_row, ENABLE ALWAYS TRIGGER announce_change,
                ENABLE ALWAYS TRIGGER make_way, ENABLE ALWAYS TRIGGER note_role', entries);
    END LOOP;
END $$;

SELECT sqlguard.carry_over();

-- Privileges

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
        EXECUTE format('REVOKE ALL ON sqlguard.seals FROM %1$s;
            REVOKE ALL ON FUNCTION sqlguard.queued_records, sqlguard.prune_to, sqlguard.is_writer,
                sqlguard.receive FROM %1$s', grantee);
    END LOOP;
END $$;

-- A view's functions run with the reader's rights. The schema stays closed, and this holds no alert.
GRANT EXECUTE ON FUNCTION sqlguard.counts() TO PUBLIC;

-- The guard's tables are part of the database, which two kinds of job must allow for.
DO $$
DECLARE
    owner regrole := (SELECT datdba FROM pg_database WHERE datname = current_database());
BEGIN
    IF EXISTS (SELECT FROM pg_publication WHERE puballtables) THEN
        RAISE WARNING 'a publication FOR ALL TABLES includes the tables of pg_sqlguard' USING
            DETAIL = 'A subscriber that lacks one of them stops at its first row.',
            HINT = 'Install the same version of pg_sqlguard on each subscriber, or publish by table or schema.';
    END IF;
    IF NOT has_table_privilege(owner, 'sqlguard.seals', 'SELECT') THEN
        RAISE WARNING 'pg_dump will fail for %, who owns this database but may not read the tables of pg_sqlguard', owner
            USING HINT = 'Give pg_dump --exclude-schema=sqlguard, or grant that role pg_read_all_data.';
    END IF;
END $$;
