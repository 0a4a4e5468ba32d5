
-- Rows from elsewhere: a restore, or a logical subscription.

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
        IF EXISTS (SELECT FROM sqlguard.alerts WHERE id = new.id) THEN
            UPDATE sqlguard.alerts SET id = (SELECT least(min(id), 0) - 1 FROM sqlguard.alerts) WHERE id = new.id;
        END IF;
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
    WHEN 'point_reviews' THEN
        PERFORM FROM sqlguard.point_reviews WHERE login_role = new.login_role AND point = new.point;
    WHEN 'changes' THEN
        PERFORM FROM sqlguard.changes WHERE id = new.id;
    END CASE;
    RETURN CASE WHEN NOT FOUND THEN new END;
END $$;

CREATE TRIGGER make_way BEFORE INSERT ON sqlguard.exceptions FOR EACH ROW EXECUTE FUNCTION sqlguard.make_way();
CREATE TRIGGER make_way BEFORE INSERT ON sqlguard.seals FOR EACH ROW EXECUTE FUNCTION sqlguard.make_way();
CREATE TRIGGER make_way BEFORE INSERT ON sqlguard.point_reviews FOR EACH ROW EXECUTE FUNCTION sqlguard.make_way();
CREATE TRIGGER make_way BEFORE INSERT ON sqlguard.changes FOR EACH ROW EXECUTE FUNCTION sqlguard.make_way();
ALTER TABLE sqlguard.point_reviews ENABLE ALWAYS TRIGGER make_way;
ALTER TABLE sqlguard.changes ENABLE ALWAYS TRIGGER make_way;

-- A publisher's alerts are marked as such. Its OIDs and its standbys mean nothing here.
CREATE FUNCTION sqlguard.receive() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF TG_TABLE_NAME <> 'alerts' THEN
        RETURN NULL;
    END IF;
    new.is_replicated := true;
    RETURN new;
END $$;

CREATE TRIGGER receive BEFORE INSERT OR UPDATE ON sqlguard.alerts
    FOR EACH ROW WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION sqlguard.receive();
CREATE TRIGGER receive BEFORE INSERT OR UPDATE OR DELETE ON sqlguard.role_names
    FOR EACH ROW WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION sqlguard.receive();
CREATE TRIGGER receive BEFORE INSERT ON sqlguard.deliveries
    FOR EACH ROW WHEN (NOT sqlguard.is_writer()) EXECUTE FUNCTION sqlguard.receive();
ALTER TABLE sqlguard.deliveries ENABLE REPLICA TRIGGER receive;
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
