# Contrib modules and maintenance scripts, with the statements that they run in turn.
shop_schema
PGOPTIONS='-c auto_explain.log_min_duration=0' psql -Xq -o /dev/null -v url="$URL" <<'SQL'
SELECT format('CREATE EXTENSION IF NOT EXISTS %I CASCADE', e) FROM unnest(string_to_array(
  'dblink tablefunc pg_trgm hstore ltree pgcrypto pg_stat_statements fuzzystrmatch unaccent earthdistance intarray pgstattuple pg_buffercache amcheck pg_prewarm pageinspect uuid-ossp', ' ')) e \gexec
SELECT dblink_connect('shop', :'url');
SELECT * FROM dblink('shop', 'SELECT id, name FROM customers WHERE city = ''Oslo''') AS t(id int, name text) WHERE name LIKE 'c%';
SELECT dblink_exec('shop', format('UPDATE orders SET note = %L WHERE id = %s', 'it''s late', 4));
SELECT id FROM orders UNION ALL SELECT id FROM dblink('shop', $$SELECT id FROM orders WHERE state = 'sent'$$) AS archive(id int);
SELECT dblink_open('shop', 'c', 'SELECT name FROM customers ORDER BY 1'), dblink_close('shop', 'c'), dblink_disconnect('shop');
SELECT * FROM crosstab('SELECT city::text, state, count(*) FROM orders o JOIN customers c ON c.id = customer_id GROUP BY 1, 2 ORDER BY 1, 2', $$VALUES ('new'), ('paid')$$) AS t(city text, new int, paid int);
CREATE TABLE nodes AS SELECT n::text AS id, nullif(n / 2, 0)::text AS parent, ('top.n' || n)::ltree AS path, hstore('n', n::text) AS attrs FROM generate_series(1, 7) n;
SELECT * FROM connectby('nodes', 'id', 'parent', '1', 0, '~') AS t(id text, parent text, level int, branch text);
SELECT subpath(path, 0, 1), nlevel(path) FROM nodes WHERE path <@ 'top' OR path ~ '*.n1.*';
SELECT key, count(*) FROM (SELECT (each(attrs)).key FROM nodes WHERE attrs ? 'n' AND attrs -> 'n' <> '2') s GROUP BY 1 ORDER BY 2 DESC;
UPDATE nodes SET attrs = attrs || 'seen=>yes'::hstore - 'old'::text WHERE attrs @> 'n=>1';
SELECT name, similarity(name, 'custmer') FROM customers WHERE name % 'custmer' ORDER BY name <-> 'custmer' LIMIT 5;
SELECT name FROM customers WHERE soundex(name) = soundex('kustomer') OR levenshtein(lower(unaccent(name)), 'zoe') <= 2;
CREATE TABLE logins AS SELECT 'ann' AS login, crypt('example', gen_salt('bf', 4)) AS password, uuid_generate_v4() AS token;
SELECT token FROM logins WHERE login = 'ann' AND password = crypt('example', password);
SELECT encode(digest(name, 'sha256'), 'hex'), pgp_sym_decrypt(pgp_sym_encrypt(name, 'key'), 'key') FROM customers LIMIT 1;
SELECT earth_distance(ll_to_earth(59.9, 10.7), ll_to_earth(45.7, 4.8)) / 1000 AS km;
SELECT left(query, 60), calls, 100.0 * shared_blks_hit / nullif(shared_blks_hit + shared_blks_read, 0) FROM pg_stat_statements WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database()) ORDER BY total_exec_time DESC LIMIT 10;
SELECT relname, count(*) FROM pg_buffercache b JOIN pg_class c ON b.relfilenode = pg_relation_filenode(c.oid) GROUP BY 1 ORDER BY 2 DESC LIMIT 10;
SELECT dead_tuple_percent, pg_prewarm('orders'), bt_index_check('orders_pkey') FROM pgstattuple('orders');
SELECT lp, t_xmin FROM heap_page_items(get_raw_page('orders', 0)) WHERE t_infomask & 256 = 0;
SELECT word, ndoc FROM ts_stat('SELECT to_tsvector(name) FROM customers') ORDER BY ndoc DESC;
SELECT table_name, (xpath('/row/n/text()', query_to_xml(format('SELECT count(*) AS n FROM %I.%I', table_schema, table_name), false, true, '')))[1]::text::int FROM information_schema.tables WHERE table_schema = 'public';
SELECT string_agg(format('SELECT %L AS name, count(*) FROM %I', tablename, tablename), ' UNION ALL ') FROM pg_tables WHERE schemaname = 'public' \gexec
DO $$ DECLARE r record; BEGIN
  FOR r IN SELECT table_name t, column_name c, pg_get_serial_sequence(table_name, column_name) s FROM information_schema.columns WHERE table_schema = 'public' AND column_default LIKE 'nextval%' LOOP
    EXECUTE format('SELECT setval(%L, coalesce(max(%I), 0) + 1, false) FROM %I', r.s, r.c, r.t);
  END LOOP;
END $$;
DO $$ BEGIN
  IF NOT EXISTS (SELECT 1 FROM pg_roles WHERE rolname = 'reporting') THEN CREATE ROLE reporting; END IF;
  EXECUTE 'GRANT CONNECT ON DATABASE ' || quote_ident(current_database()) || ' TO reporting';
END $$;
DO $$ DECLARE n int; BEGIN LOOP
  DELETE FROM orders WHERE ctid = ANY (ARRAY(SELECT ctid FROM orders WHERE total > 300 LIMIT 10));
  GET DIAGNOSTICS n = ROW_COUNT; EXIT WHEN n = 0; COMMIT; PERFORM pg_sleep(0.1);
END LOOP; END $$;
CREATE FUNCTION find_customers(wanted_name text, wanted_city text, since date) RETURNS SETOF customers LANGUAGE plpgsql AS $$
DECLARE query text := 'SELECT * FROM customers WHERE 1=1';
BEGIN
  IF wanted_name IS NOT NULL THEN query := query || ' AND name ILIKE ' || quote_literal(wanted_name || '%'); END IF;
  IF wanted_city IS NOT NULL THEN query := query || format(' AND (%L = ''any'' OR city = %1$L)', wanted_city); END IF;
  RETURN QUERY EXECUTE query || ' AND ($1 IS NULL OR joined >= $1)' USING since;
END $$;
SELECT find_customers(n, c, NULL) FROM unnest(ARRAY['O''N', NULL]) n, unnest(ARRAY['Oslo', NULL]) c;
SQL
pg_amcheck postgres
vacuumlo --dry-run postgres
oid2name -H "$PGHOST" -d postgres -x -i >/dev/null
