
-- The places in the application's statements that take SQL.

-- What people have decided about them. src/guard/loader.rs reads this table by its columns' names.
CREATE TABLE sqlguard.point_reviews (
    login_role name NOT NULL,
    point text COLLATE "C" NOT NULL,
    fixed_at timestamptz,
    allowed_at timestamptz,
    unsealed_at timestamptz,
    note text,
    PRIMARY KEY (login_role, point)
);
SELECT pg_extension_config_dump('sqlguard.point_reviews', '');

-- The view below adds up its figures from this index alone. The hash lets it step from one list of
-- tables to the next, and so read one row for each.
CREATE INDEX alerts_points ON sqlguard.alerts (point, login_role, hash_array(array_append(relations, function)))
    INCLUDE (id, first_seen, last_seen, count, action, cause, failed, rows)
    WHERE point IS NOT NULL AND is_injection IS NOT FALSE;

CREATE VIEW sqlguard.injection_points AS
    WITH queued AS MATERIALIZED (
        SELECT * FROM sqlguard.standby_alerts WHERE point IS NOT NULL
    ), parts AS (
        SELECT point, login_role, max(id) AS latest, min(first_seen) AS first_seen, max(last_seen) AS last_seen,
            sum(count) AS attempts, sum(count) FILTER (WHERE action = 'logged' AND cause <> 'broken_quote') AS ran,
            sum(failed) AS failed, sum(rows) AS rows
        FROM sqlguard.alerts WHERE point IS NOT NULL AND is_injection IS NOT FALSE GROUP BY point, login_role
        UNION ALL
        SELECT point, login_role, NULL, first_seen, last_seen, count,
            CASE WHEN action = 'logged' AND cause <> 'broken_quote' THEN count END, failed, rows
        FROM queued
        UNION ALL
        -- A seal outlasts its alerts.
        SELECT point, login_role, NULL, sealed_at, sealed_at, 0, 0, 0, 0 FROM sqlguard.seals
    ), totals AS (
        SELECT point, login_role, max(latest) AS latest, min(first_seen) AS first_seen, max(last_seen) AS last_seen,
            sum(attempts)::bigint AS attempts, coalesce(sum(ran), 0)::bigint AS ran,
            coalesce(sum(failed), 0)::bigint AS failed, coalesce(sum(rows), 0)::bigint AS rows
        FROM parts GROUP BY point, login_role
    )
    SELECT point, login_role, example.statement, used.functions, example.tags, totals.first_seen, totals.last_seen,
        attempts, ran, totals.failed, totals.rows, used.relations, seal.point IS NOT NULL AS is_sealed, review.fixed_at,
        CASE
            WHEN example.statement ~ '(order|group) by <<input>>' THEN
                'A parameter cannot stand for a sort key. Choose the key from a fixed list in the code.'
            WHEN example.statement ~ '(from|join|into|update|table|select|returning|as) <<input>>' THEN
                'A parameter cannot stand for a name. Choose the name from a fixed list in the code, or quote it as an identifier.'
            WHEN example.statement ~ '^(explain|vacuum|analyze|copy) .*\( ?<<input>>' THEN
                'A parameter cannot stand for an option. Choose the options from a fixed list in the code.'
            WHEN example.origin = 'dynamic' THEN
                'Write $1 at this place, and pass the value with EXECUTE ... USING.'
            WHEN example.statement ~ ' in \( ?<<input>>' THEN
                'Write = ANY ($1) in place of the list, and bind the values as one array.'
            ELSE 'Write a parameter at this place, and bind the value to it.'
        END AS fix
    FROM totals
    LEFT JOIN sqlguard.seals seal USING (login_role, point)
    LEFT JOIN sqlguard.point_reviews review USING (login_role, point)
    CROSS JOIN LATERAL (
        SELECT point_statement, tags, origin, 1 FROM sqlguard.alerts WHERE id = totals.latest
        UNION ALL
        SELECT point_statement, tags, origin, 2 FROM queued
        WHERE (queued.point, queued.login_role) = (totals.point, totals.login_role)
        UNION ALL
        SELECT seal.statement, NULL, NULL, 3
        ORDER BY 4 LIMIT 1
    ) example (statement, tags, origin, rank)
    CROSS JOIN LATERAL (
        WITH RECURSIVE lists (hash, relations, function) AS (
            SELECT -2147483649, NULL::text[], NULL::text
            UNION ALL
            -- There is one row at each step. Saying so keeps the estimate low, and with it JIT compilation away.
            SELECT next.* FROM (SELECT hash FROM lists LIMIT 1) last, LATERAL (
                SELECT hash_array(array_append(relations, function))::bigint, relations, function FROM sqlguard.alerts
                WHERE alerts.point = totals.point AND alerts.login_role = totals.login_role AND is_injection IS NOT FALSE
                    AND hash_array(array_append(relations, function)) > last.hash
                ORDER BY hash_array(array_append(relations, function)) LIMIT 1) next
        ), all_lists AS (
            SELECT relations, function FROM lists
            UNION ALL
            SELECT relations, function FROM queued
            WHERE (queued.point, queued.login_role) = (totals.point, totals.login_role)
        )
        SELECT ARRAY(SELECT DISTINCT unnest(relations) FROM all_lists ORDER BY 1) AS relations,
            ARRAY(SELECT DISTINCT function FROM all_lists WHERE function IS NOT NULL ORDER BY 1) AS functions
    ) used
    WHERE totals.last_seen > coalesce(greatest(review.fixed_at, review.allowed_at), '-infinity')
    ORDER BY ran > 0 DESC, attempts DESC, point;

CREATE FUNCTION sqlguard.require_key(login_role name, fingerprint text) RETURNS void
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
BEGIN
    -- What only a standby has seen has no row here, so only the form can be checked.
    IF fingerprint IS NULL OR fingerprint !~ '^[0-9a-f]{32}$' THEN
        RAISE invalid_parameter_value USING MESSAGE = format('%L is not a fingerprint of 32 hex digits', fingerprint);
    ELSIF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = login_role)
        AND NOT EXISTS (SELECT FROM sqlguard.alerts known WHERE known.login_role = login_role)
    THEN
        RAISE undefined_object USING MESSAGE = format('role "%s" does not exist', login_role);
    END IF;
END $$;

CREATE FUNCTION sqlguard.mark_fixed(login_role name, point text, note text DEFAULT NULL) RETURNS void
    SECURITY DEFINER LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT sqlguard.require_key($1, $2);
    INSERT INTO sqlguard.point_reviews (login_role, point) VALUES ($1, $2) ON CONFLICT DO NOTHING;
    UPDATE sqlguard.point_reviews SET fixed_at = clock_timestamp(), note = coalesce($3, note)
    WHERE login_role = $1 AND point = $2;
$$;
