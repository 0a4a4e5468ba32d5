
-- Who is guarded, and how the guard is doing.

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

CREATE FUNCTION sqlguard.server_settings() RETURNS TABLE (name text, value text)
    STABLE ROWS 3 LANGUAGE c AS 'MODULE_PATHNAME', 'server_settings_wrapper';
CREATE FUNCTION sqlguard.unguarded_databases() RETURNS oid[]
    STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'unguarded_databases_wrapper';
CREATE FUNCTION sqlguard.server_name() RETURNS text
    STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'server_name_wrapper';

-- Every value that a new connection could get. A 0 stands for all, and the lowest rank wins.
CREATE VIEW sqlguard.setting_sources AS
    SELECT setrole AS role, setdatabase AS database, lower(split_part(entry, '=', 1)) AS name,
        lower(split_part(entry, '=', 2)) AS value, rank,
        (ARRAY['role in database', 'role', 'database', 'all roles'])[rank] AS source
    FROM pg_db_role_setting, unnest(setconfig) entry,
        LATERAL (SELECT 1 + (setdatabase = 0)::int + 2 * (setrole = 0)::int) ranked (rank)
    WHERE entry ILIKE 'sqlguard.%'
    UNION ALL
    SELECT 0, 0, name, value, 5, 'server' FROM sqlguard.server_settings();

CREATE VIEW sqlguard.coverage AS
    WITH sources AS MATERIALIZED (
        TABLE sqlguard.setting_sources
    ), places AS MATERIALIZED (
        SELECT login.oid AS role, rolname, place.oid AS database, datname
        FROM pg_roles login, pg_database place
        WHERE rolcanlogin AND datallowconn AND has_database_privilege(login.oid, place.oid, 'CONNECT')
            AND (datname = current_database() OR (NOT datistemplate AND place.oid = ANY (sqlguard.unguarded_databases())))
    ), effective AS MATERIALIZED (
        SELECT DISTINCT ON (places.role, places.database, name) places.role, rolname, datname, name, value, source
        FROM places CROSS JOIN unnest(ARRAY[places.role, 0]) holder
        JOIN sources ON sources.role = holder AND sources.database IN (places.database, 0)
        ORDER BY places.role, places.database, name, rank
    ), here AS (
        SELECT role, rolname,
            min(value) FILTER (WHERE name = 'sqlguard.mode') AS mode,
            min(source) FILTER (WHERE name = 'sqlguard.mode') AS mode_source,
            min(value) FILTER (WHERE name = 'sqlguard.baseline') AS baseline,
            min(source) FILTER (WHERE name = 'sqlguard.baseline') AS baseline_source,
            min(value) FILTER (WHERE name = 'sqlguard.threshold')::double precision AS threshold,
            min(source) FILTER (WHERE name = 'sqlguard.threshold') AS threshold_source
        FROM effective WHERE datname = current_database() GROUP BY role, rolname
    ), memberships AS (
        -- pg_has_role() would make a superuser a member of every role.
        WITH RECURSIVE up (member, "group") AS (
            SELECT member, roleid FROM pg_auth_members
            UNION SELECT up.member, roleid FROM up JOIN pg_auth_members link ON link.member = up."group")
        TABLE up
    ), ignored AS (
        SELECT member AS role, array_agg(DISTINCT format('%s = %s on %s', name, value, pg_get_userbyid("group"))) AS settings
        FROM memberships JOIN sources ON sources.role = "group"
        WHERE sources.database IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
            AND (member, name, value) NOT IN (SELECT role, name, value FROM effective WHERE datname = current_database())
        GROUP BY member
    ), elsewhere AS (
        SELECT role, array_agg(datname ORDER BY datname) AS databases FROM effective
        WHERE datname <> current_database() AND name = 'sqlguard.mode' AND value = 'block' GROUP BY role
    )
    SELECT rolname AS login_role, mode, mode_source, baseline, baseline_source, threshold, threshold_source,
        coalesce(ignored.settings, '{}') AS ignored_settings, coalesce(elsewhere.databases, '{}') AS unguarded_in
    FROM here LEFT JOIN ignored USING (role) LEFT JOIN elsewhere USING (role)
    ORDER BY rolname;

-- How many connected standbys have not been heard from. One that sends its alerts calls each minute.
CREATE FUNCTION sqlguard.silent_standbys() RETURNS bigint
    STABLE SECURITY DEFINER LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT greatest(0, count(*) - (
        SELECT count(DISTINCT server) FROM sqlguard.deliveries
        WHERE received_at > now() - interval '3 minutes' AND server <> sqlguard.server_name()))
    FROM pg_stat_replication JOIN pg_stat_activity USING (pid)
    -- A subscriber has a database, and a program that only archives replays nothing.
    WHERE datid IS NULL AND replay_lsn IS NOT NULL AND NOT pg_is_in_recovery()
$$;

CREATE OR REPLACE VIEW sqlguard.status AS
    SELECT guarding AND roles_off = 0 AS guarding,
        (SELECT value FROM sqlguard.setting_sources
         WHERE name = 'sqlguard.mode' AND role = 0
            AND database IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
         ORDER BY rank LIMIT 1) COLLATE "default" AS mode,
        dry_run, scorer, recorder, model, device,
        coalesce(problem, CASE
            WHEN roles_off > 0 THEN 'sqlguard.mode is off for a login role; see sqlguard.coverage'
            WHEN silent_standbys > 0 THEN
                'the alerts of a standby are missing here; set or check sqlguard.primary_conninfo on each'
        END) AS problem,
        roles_blocking, roles_logging, roles_off, silent_standbys
    FROM sqlguard.status(), sqlguard.silent_standbys(), (
        SELECT count(*) FILTER (WHERE mode = 'block') AS roles_blocking,
            count(*) FILTER (WHERE mode = 'log') AS roles_logging, count(*) FILTER (WHERE mode = 'off') AS roles_off
        FROM sqlguard.coverage) roles;

-- Numbers for an exporter, in one row. It holds no statement and no name.
CREATE VIEW sqlguard.metrics AS
    SELECT guarding::int, dry_run::int, (scorer = 'ready')::int AS scorer_ready,
        (recorder = 'behind')::int AS recorder_behind, roles_blocking, roles_logging, roles_off, silent_standbys,
        (SELECT count(*) FROM sqlguard.coverage WHERE ignored_settings <> '{}') AS roles_with_ignored_settings,
        points.*,
        (SELECT count(*) FROM sqlguard.changes
         WHERE changed_at > now() - interval '10 minutes' AND action <> 'prune' AND subject <> 'verdicts') AS recent_changes,
        stats.*
    FROM sqlguard.status, sqlguard.stats, (
        SELECT count(*) AS injection_points, count(*) FILTER (WHERE ran > 0) AS injection_points_that_ran
        FROM sqlguard.injection_points) points;
