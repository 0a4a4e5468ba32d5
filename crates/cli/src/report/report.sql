WITH grouped AS (
    SELECT fingerprint, max(id) AS id, sum(count) AS count,
        coalesce(sum(count) FILTER (WHERE action = 'blocked'), 0) AS blocked,
        min(first_seen) AS first_seen, max(last_seen) AS last_seen,
        string_agg(DISTINCT login_role::text, ', ') AS roles
    FROM sqlguard.alerts GROUP BY fingerprint
), findings AS (
    SELECT top.fingerprint, coalesce(latest.kind, latest.cause) AS kind, top.count, top.blocked, latest.score,
        to_char(top.first_seen, 'YYYY-MM-DD HH24:MI:SS') AS first_seen,
        to_char(top.last_seen, 'YYYY-MM-DD HH24:MI:SS') AS last_seen,
        top.roles, latest.statement, latest.evidence, why.summary, why.tokens, why.similar_cases
    FROM (SELECT * FROM grouped ORDER BY count DESC, id LIMIT :limit) top
    JOIN sqlguard.alerts latest ON latest.id = top.id
    CROSS JOIN sqlguard.explain(top.id) why
), counts AS (
    SELECT facet.name AS facet, facet.value, sum(alert.count) AS count
    FROM (
        SELECT date_trunc('hour', first_seen) AS hour, coalesce(kind, cause) AS kind, login_role, client_addr,
            sum(count) AS count
        FROM sqlguard.alerts GROUP BY 1, 2, 3, 4
    ) alert,
    unnest(
        ARRAY['timeline', 'kinds', 'roles', 'clients'],
        ARRAY[to_char(hour, 'YYYY-MM-DD HH24'), kind, login_role::text, coalesce(host(client_addr), '[local]')]
    ) facet (name, value)
    GROUP BY 1, 2
), facets AS (
    SELECT jsonb_object_agg(facet, pairs) AS lists
    FROM (SELECT facet, jsonb_agg(jsonb_build_array(value, count) ORDER BY count DESC) AS pairs FROM counts GROUP BY facet) listed
)
SELECT '{"timeline": [], "kinds": [], "roles": [], "clients": []}'::jsonb || coalesce(lists, '{}') || jsonb_build_object(
    'source', format('Alerts of database %s. Times are in %s.', current_database(), current_setting('TimeZone')),
    'judged', judged,
    'judged_scope', 'in the whole cluster, since it started',
    'flagged', totals.flagged,
    'blocked', totals.blocked,
    'fingerprints', totals.fingerprints,
    'findings', coalesce(described.list, '[]'))
FROM facets, sqlguard.stats,
    (SELECT coalesce(sum(count), 0) AS flagged, coalesce(sum(blocked), 0) AS blocked, count(*) AS fingerprints FROM grouped) totals,
    (SELECT jsonb_agg(findings ORDER BY count DESC, first_seen) AS list FROM findings) described
