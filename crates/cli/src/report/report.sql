-- $1 and $2 are the range. With $3 another server has given the stored rows, so only the queue is read.
WITH asked AS (
    SELECT $1::text::timestamptz AS since, $2::text::timestamptz AS until, $3::boolean AS only_queued
), alerts AS NOT MATERIALIZED (
    SELECT *, CASE WHEN action = 'logged' AND cause NOT IN ('probe', 'broken_quote') THEN count ELSE 0 END AS ran,
        CASE WHEN action = 'blocked' THEN count ELSE 0 END AS blocked
    FROM sqlguard.all_alerts
    WHERE last_seen >= (SELECT since FROM asked) AND first_seen < (SELECT until FROM asked)
        AND (id IS NULL OR NOT (SELECT only_queued FROM asked))
), grouped AS (
    SELECT point, login_role, fingerprint, max(id) AS id, sum(count) AS count, sum(blocked) AS blocked, sum(ran) AS ran,
        sum(failed) AS failed, sum(rows) AS rows, min(first_seen) AS first_seen, max(last_seen) AS last_seen
    FROM alerts GROUP BY point, login_role, fingerprint
), listed AS MATERIALIZED (
    SELECT * FROM sqlguard.injection_points, asked WHERE last_seen >= since AND first_seen < until
), points AS (
    SELECT current_database() AS database, point, login_role AS role, statement, functions, coalesce(tags, '{}') AS tags,
        relations, is_sealed, fixed_at IS NOT NULL AS has_come_back, fix,
        to_char(coalesce(seen.first_seen, listed.first_seen), 'YYYY-MM-DD HH24:MI:SS') AS first_seen,
        to_char(coalesce(seen.last_seen, listed.last_seen), 'YYYY-MM-DD HH24:MI:SS') AS last_seen,
        coalesce(shapes, 0) AS shapes, json_build_object(
            'count', coalesce(seen.count, 0), 'blocked', coalesce(seen.blocked, 0), 'ran', coalesce(seen.ran, 0),
            'failed', coalesce(seen.failed, 0), 'rows', coalesce(seen.rows, 0)) AS tally
    FROM listed LEFT JOIN (
        SELECT point, login_role, count(*) AS shapes, sum(count) AS count, sum(blocked) AS blocked, sum(ran) AS ran,
            sum(failed) AS failed, sum(rows) AS rows, min(first_seen) AS first_seen, max(last_seen) AS last_seen
        FROM grouped GROUP BY 1, 2) seen USING (point, login_role)
), top AS (
    -- Each point gets its turn, and what returned rows comes first.
    SELECT * FROM grouped
    ORDER BY row_number() OVER (PARTITION BY point, login_role ORDER BY coalesce(rows, 0) > 0 DESC, count DESC, id)
    LIMIT $4::integer
), examples AS MATERIALIZED (
    SELECT top.*, example.kind, example.score, example.statement, example.evidence, example.relations, CASE
            WHEN top.id IS NOT NULL THEN sqlguard.explain(top.id)
            WHEN example.cause = 'model' AND example.specimen IS NOT NULL THEN sqlguard.explain(example.specimen)
        END AS why
    FROM top, LATERAL (
        SELECT coalesce(kind, cause) AS kind, cause, score, statement, evidence, relations, specimen
        FROM sqlguard.alerts WHERE id = top.id
        UNION ALL
        SELECT coalesce(kind, cause), cause, score, statement, evidence, relations, specimen FROM sqlguard.standby_alerts
        WHERE top.id IS NULL
            AND (point, login_role, fingerprint) IS NOT DISTINCT FROM (top.point, top.login_role, top.fingerprint)
        LIMIT 1) example
), findings AS (
    SELECT current_database() AS database, point, fingerprint, kind, score, login_role AS roles, statement, evidence,
        coalesce(relations, '{}') AS relations, (why).summary, coalesce((why).tokens, '[]') AS tokens,
        coalesce((why).similar_cases, '[]') AS similar_cases,
        to_char(first_seen, 'YYYY-MM-DD HH24:MI:SS') AS first_seen, to_char(last_seen, 'YYYY-MM-DD HH24:MI:SS') AS last_seen,
        json_build_object('count', count, 'blocked', blocked, 'ran', ran, 'failed', coalesce(failed, 0), 'rows', coalesce(rows, 0)) AS tally
    FROM examples
), reached AS (
    SELECT current_database() AS database, relation, json_build_object(
        'count', sum(ran), 'blocked', 0, 'ran', sum(ran), 'failed', coalesce(sum(failed), 0), 'rows', coalesce(sum(rows), 0)) AS tally
    FROM (
        SELECT relations, sum(ran) AS ran, sum(failed) AS failed, sum(rows) AS rows
        FROM alerts WHERE relations IS NOT NULL AND is_injection IS NOT FALSE GROUP BY 1
    ) lists, unnest(relations) relation
    GROUP BY relation
), totals AS (
    SELECT coalesce(sum(count), 0) AS count, coalesce(sum(blocked), 0) AS blocked, coalesce(sum(ran), 0) AS ran,
        coalesce(sum(failed), 0) AS failed, coalesce(sum(rows), 0) AS rows, count(*) AS fingerprints,
        greatest(interval '1 second', date_trunc('second', make_interval(secs => extract(epoch FROM max(last_seen) - min(first_seen)) / 2000))) AS grain
    FROM grouped
), moments AS (
    SELECT extract(epoch FROM date_bin((SELECT grain FROM totals), first_seen, '2000-01-01'))::bigint AS at,
        sum(count) AS count, sum(ran) AS ran
    FROM alerts GROUP BY 1
), facets AS (
    SELECT facet.name, json_agg(json_build_array(facet.value, count)) AS pairs
    FROM (SELECT coalesce(kind, cause) AS kind, login_role, client_addr, server, sum(count) AS count FROM alerts GROUP BY 1, 2, 3, 4) alert,
        unnest(
            ARRAY['kinds', 'roles', 'clients', 'servers'],
            ARRAY[kind, login_role::text, coalesce(host(client_addr), '[local]'), coalesce(server, '[not recorded]')]
        ) facet (name, value)
    GROUP BY 1
), changes AS (
    SELECT current_database() AS database, to_char(changed_at, 'YYYY-MM-DD HH24:MI:SS') AS changed_at, changed_by,
        subject, action, target, count, left(before::text, 1000) AS before, left(after::text, 1000) AS after
    FROM sqlguard.changes, asked WHERE changed_at >= since AND changed_at < until AND NOT only_queued
    ORDER BY changes.changed_at DESC LIMIT $4::integer + 1
)
SELECT jsonb_build_object(
    'sources', json_build_array(json_build_object(
        'name', format('%s on %s', current_database(), sqlguard.server_name()),
        'problem', (SELECT coalesce(problem, CASE WHEN dry_run THEN 'sqlguard.dry_run is on, so nothing is blocked' END) FROM sqlguard.status),
        'coverage', (SELECT coalesce(json_agg(coverage), '[]') FROM sqlguard.coverage))),
    'tally', to_json(totals),
    'fingerprints', fingerprints,
    'points', (SELECT coalesce(json_agg(points), '[]') FROM points),
    'reached', (SELECT coalesce(json_agg(reached), '[]') FROM reached),
    'changes', (SELECT coalesce(json_agg(changes), '[]') FROM changes),
    'timeline', (SELECT coalesce(json_agg(moments), '[]') FROM moments),
    'findings', (SELECT coalesce(json_agg(findings), '[]') FROM findings)
) || (SELECT coalesce(jsonb_object_agg(name, pairs), '{}') FROM facets)
FROM totals
