
-- Privileges

-- ALTER DEFAULT PRIVILEGES may have granted the new objects to others. Older ones keep their grants.
DO $$
DECLARE
    grantee text;
BEGIN
    FOR grantee IN
        SELECT 'PUBLIC' UNION
        SELECT acl.grantee::regrole::text FROM pg_default_acl, aclexplode(defaclacl) acl
        WHERE acl.grantee NOT IN (0, (SELECT oid FROM pg_roles WHERE rolname = current_user))
    LOOP
        EXECUTE format('REVOKE ALL ON sqlguard.all_alerts, sqlguard.changes, sqlguard.coverage, sqlguard.deliveries,
                sqlguard.injection_points, sqlguard.metrics, sqlguard.point_reviews, sqlguard.seals,
                sqlguard.setting_sources, sqlguard.standby_alerts, sqlguard.unwritten_alerts FROM %1$s;
            REVOKE ALL ON FUNCTION sqlguard.add_exception, sqlguard.allow_fingerprint, sqlguard.allow_point,
                sqlguard.allow_statement, sqlguard.deliver, sqlguard.identify, sqlguard.mark_all, sqlguard.mark_fixed,
                sqlguard.note_change, sqlguard.outline, sqlguard.prune_alerts, sqlguard.prune_to, sqlguard.receive,
                sqlguard.record_row, sqlguard.record_rows, sqlguard.record_truncation, sqlguard.record_updates,
                sqlguard.replace_exceptions, sqlguard.require_key, sqlguard.share_exceptions, sqlguard.unseal FROM %1$s', grantee);
    END LOOP;
END $$;

-- The functions of views and triggers run with the user's rights. The schema stays closed. Only
-- queued_records() holds alerts, and it asks for the right to read those.
GRANT EXECUTE ON FUNCTION sqlguard.counts, sqlguard.is_writer, sqlguard.queued_records, sqlguard.server_name,
    sqlguard.server_settings, sqlguard.silent_standbys, sqlguard.unguarded_databases TO PUBLIC;

-- Roles belong to the cluster, so another database may have made these. So may a stranger.
DO $$
DECLARE
    ready name;
    holders text;
BEGIN
    FOREACH ready IN ARRAY '{sqlguard_monitor, sqlguard_reader, sqlguard_reviewer, sqlguard_admin, sqlguard_standby}'::name[] LOOP
        IF to_regrole(ready::text) IS NULL THEN
            EXECUTE format('CREATE ROLE %I', ready);
        END IF;
        SELECT string_agg(quote_ident(rolname), ', ' ORDER BY rolname) INTO holders FROM pg_roles
        WHERE (rolname = ready AND rolcanlogin)
            OR oid IN (SELECT member FROM pg_auth_members WHERE roleid = to_regrole(ready::text));
        IF holders IS NOT NULL THEN
            RAISE WARNING 'the role % exists, so these roles get its rights in this database too: %', ready, holders;
        END IF;
    END LOOP;
END $$;

-- Each is granted its rights directly, so that no membership has to be made or trusted.
GRANT USAGE ON SCHEMA sqlguard TO sqlguard_monitor, sqlguard_reader, sqlguard_reviewer, sqlguard_admin, sqlguard_standby;

GRANT SELECT ON sqlguard.status, sqlguard.stats, sqlguard.metrics TO sqlguard_monitor;

GRANT SELECT ON ALL TABLES IN SCHEMA sqlguard TO sqlguard_reader, sqlguard_reviewer, sqlguard_admin;
GRANT SELECT ON ALL SEQUENCES IN SCHEMA sqlguard TO sqlguard_reader, sqlguard_reviewer, sqlguard_admin;
GRANT EXECUTE ON FUNCTION sqlguard.flush, sqlguard.inspect, sqlguard.score, sqlguard.score_input, sqlguard.alert,
    sqlguard.explanation_rows, sqlguard.explain(bigint), sqlguard.explain(text, bigint), sqlguard.export_policy,
    sqlguard.audit_functions, sqlguard.audit_definitions
    TO sqlguard_reader, sqlguard_reviewer, sqlguard_admin;

GRANT UPDATE (is_injection) ON sqlguard.alerts TO sqlguard_reviewer, sqlguard_admin;
GRANT EXECUTE ON FUNCTION sqlguard.mark, sqlguard.mark_all, sqlguard.mark_fixed TO sqlguard_reviewer, sqlguard_admin;

GRANT DELETE ON sqlguard.baselines, sqlguard.exceptions, sqlguard.seals TO sqlguard_admin;
GRANT EXECUTE ON FUNCTION sqlguard.allow, sqlguard.allow_fingerprint, sqlguard.allow_statement, sqlguard.allow_point,
    sqlguard.revoke, sqlguard.import_policy, sqlguard.prune, sqlguard.share_exceptions TO sqlguard_admin;

GRANT EXECUTE ON FUNCTION sqlguard.deliver TO sqlguard_standby;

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
