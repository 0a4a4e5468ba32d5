-- Model-labelled cases for the audit. Each name says whether input can reach SQL unquoted.

CREATE TABLE items (id integer, name text);
CREATE TYPE direction AS ENUM ('asc', 'desc');

CREATE PROCEDURE faulty_concatenation(wanted text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'SELECT 1 FROM items WHERE name = ''' || wanted || '''';
END $$;

CREATE PROCEDURE faulty_format_s(wanted text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT 1 FROM items WHERE name = ''%s''', wanted);
END $$;

CREATE PROCEDURE faulty_format_position(tab text, wanted text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT %2$L FROM %1$s', tab, wanted);
END $$;

CREATE PROCEDURE faulty_concat(tab varchar) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE concat('TRUNCATE ', tab);
END $$;

CREATE PROCEDURE faulty_variable(wanted text) LANGUAGE plpgsql AS $$
DECLARE query text;
BEGIN
    query := 'DELETE FROM items WHERE ' || wanted;
    EXECUTE query;
END $$;

CREATE PROCEDURE faulty_default_value(wanted text) LANGUAGE plpgsql AS $$
DECLARE query text := 'DELETE FROM items WHERE ' || wanted;
BEGIN
    EXECUTE query;
END $$;

CREATE PROCEDURE faulty_one_branch(wanted text) LANGUAGE plpgsql AS $$
DECLARE query text := 'SELECT 1 FROM items';
BEGIN
    IF wanted <> '' THEN
        query := query || ' ORDER BY ' || wanted;
    ELSE
        query := query || ' ORDER BY id';
    END IF;
    EXECUTE query;
END $$;

CREATE PROCEDURE faulty_beside_using(wanted text, sort text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'SELECT 1 FROM items WHERE name = $1 ORDER BY ' || sort USING wanted;
END $$;

CREATE PROCEDURE faulty_loop(wanted text) LANGUAGE plpgsql AS $$
DECLARE item record;
BEGIN
    FOR item IN EXECUTE 'SELECT * FROM items WHERE ' || wanted LOOP
        NULL;
    END LOOP;
END $$;

CREATE PROCEDURE faulty_cursor(wanted text) LANGUAGE plpgsql AS $$
DECLARE result refcursor;
BEGIN
    OPEN result FOR EXECUTE 'SELECT * FROM items WHERE ' || wanted;
END $$;

CREATE PROCEDURE faulty_array(ids text[]) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'DELETE FROM items WHERE id IN (' || array_to_string(ids, ',') || ')';
END $$;

CREATE PROCEDURE faulty_foreach(columns text[]) LANGUAGE plpgsql AS $$
DECLARE one text;
BEGIN
    FOREACH one IN ARRAY columns LOOP
        EXECUTE 'ALTER TABLE items DROP ' || one;
    END LOOP;
END $$;

CREATE PROCEDURE faulty_json(filter jsonb) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'SELECT 1 FROM items WHERE id = ' || (filter ->> 'id');
END $$;

CREATE PROCEDURE faulty_stored() LANGUAGE plpgsql AS $$
DECLARE kept text;
BEGIN
    SELECT name INTO kept FROM items LIMIT 1;
    EXECUTE 'SELECT 1 FROM items WHERE name = ''' || kept || '''';
END $$;

CREATE PROCEDURE faulty_stored_record() LANGUAGE plpgsql AS $$
DECLARE item record;
BEGIN
    FOR item IN SELECT name FROM items LOOP
        EXECUTE 'CREATE ROLE ' || item.name;
    END LOOP;
END $$;

CREATE PROCEDURE faulty_identifier_in_quotes(wanted text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT 1 FROM items WHERE name = ''%I''', wanted);
END $$;

CREATE PROCEDURE faulty_literal_in_quotes(wanted text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'SELECT 1 FROM items WHERE name = ''' || quote_literal(wanted) || '''';
END $$;

CREATE PROCEDURE faulty_doubled_outside_quotes(wanted text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'SELECT 1 FROM items WHERE id = ' || replace(wanted, '''', '''''');
END $$;

CREATE PROCEDURE faulty_own_double_quotes(tab text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'DROP TABLE "' || tab || '"';
END $$;

CREATE PROCEDURE faulty_template(wanted text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE replace('SELECT 1 FROM items WHERE name = ''@name''', '@name', wanted);
END $$;

CREATE PROCEDURE faulty_lowered(tab text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'ANALYZE ' || lower(trim(tab));
END $$;

CREATE PROCEDURE faulty_coalesced(sort text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'SELECT 1 FROM items ORDER BY ' || coalesce(sort, 'id');
END $$;

CREATE PROCEDURE faulty_whole(query text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE query;
END $$;

CREATE PROCEDURE faulty_unnamed(text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'ANALYZE ' || $1;
END $$;

CREATE PROCEDURE faulty_query_to_xml(wanted text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM query_to_xml('SELECT 1 FROM items WHERE ' || wanted, true, true, '');
END $$;

CREATE PROCEDURE faulty_check_that_only_warns(sort text) LANGUAGE plpgsql AS $$
BEGIN
    IF sort NOT IN ('id', 'name') THEN
        RAISE NOTICE 'odd';
    END IF;
    EXECUTE 'SELECT 1 FROM items ORDER BY ' || sort;
END $$;

CREATE PROCEDURE faulty_handler(tab text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM 1;
EXCEPTION WHEN OTHERS THEN
    EXECUTE 'ANALYZE ' || tab;
END $$;

CREATE PROCEDURE safe_using(wanted text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'SELECT 1 FROM items WHERE name = $1' USING wanted;
END $$;

CREATE PROCEDURE safe_format(tab text, wanted text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT 1 FROM %I WHERE name = %L', tab, wanted);
END $$;

CREATE PROCEDURE safe_quoting(tab text, wanted text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'SELECT 1 FROM ' || quote_ident(tab) || ' WHERE name = ' || quote_nullable(wanted);
END $$;

CREATE PROCEDURE safe_quoted_earlier(tab text) LANGUAGE plpgsql AS $$
DECLARE quoted text := quote_ident(tab);
BEGIN
    EXECUTE 'ANALYZE ' || quoted;
END $$;

CREATE PROCEDURE safe_built_in_steps(wanted text) LANGUAGE plpgsql AS $$
DECLARE query text := 'SELECT 1 FROM items';
BEGIN
    IF wanted IS NOT NULL THEN
        query := query || format(' WHERE name = %L', wanted);
    END IF;
    EXECUTE query;
END $$;

CREATE PROCEDURE safe_number(most integer) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'SELECT 1 FROM items LIMIT ' || most;
END $$;

CREATE PROCEDURE safe_cast(most text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'SELECT 1 FROM items LIMIT ' || most::integer;
END $$;

CREATE PROCEDURE safe_date(day date) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'CREATE TABLE items_' || to_char(day, 'YYYYMM') || ' (LIKE items)';
END $$;

CREATE PROCEDURE safe_regclass(tab regclass) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('ANALYZE %s', tab);
END $$;

CREATE PROCEDURE safe_enum(sort direction) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'SELECT 1 FROM items ORDER BY id ' || sort;
END $$;

CREATE PROCEDURE safe_case(sort text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'SELECT 1 FROM items ORDER BY ' || CASE sort WHEN 'name' THEN 'name' ELSE 'id' END;
END $$;

CREATE PROCEDURE safe_listed(sort text) LANGUAGE plpgsql AS $$
BEGIN
    IF sort NOT IN ('id', 'name') THEN
        RAISE 'unknown order';
    END IF;
    EXECUTE 'SELECT 1 FROM items ORDER BY ' || sort;
END $$;

CREATE PROCEDURE safe_matched(tab text) LANGUAGE plpgsql AS $$
BEGIN
    IF tab !~ '^[a-z_]+$' THEN
        RAISE 'bad name';
    END IF;
    EXECUTE 'ANALYZE ' || tab;
END $$;

CREATE PROCEDURE safe_stripped(tab text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'ANALYZE ' || regexp_replace(tab, '[^a-z_]', '', 'g');
END $$;

CREATE PROCEDURE safe_doubled(wanted text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'SELECT 1 FROM items WHERE name = ''' || replace(wanted, '''', '''''') || '''';
END $$;

CREATE PROCEDURE safe_overwritten(sort text) LANGUAGE plpgsql AS $$
BEGIN
    sort := 'id';
    EXECUTE 'SELECT 1 FROM items ORDER BY ' || sort;
END $$;

CREATE PROCEDURE safe_aggregated(columns text[]) LANGUAGE plpgsql AS $$
DECLARE list text;
BEGIN
    SELECT string_agg(quote_ident(one), ', ') INTO list FROM unnest(columns) one;
    EXECUTE 'SELECT ' || list || ' FROM items';
END $$;

CREATE PROCEDURE safe_constants() LANGUAGE plpgsql AS $$
DECLARE tab text;
BEGIN
    FOREACH tab IN ARRAY ARRAY['a', 'b'] LOOP
        EXECUTE 'ANALYZE ' || tab;
    END LOOP;
END $$;

CREATE PROCEDURE safe_hashed(wanted text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'CREATE TABLE cache_' || md5(wanted) || ' ()';
END $$;

CREATE PROCEDURE safe_static(wanted text) LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM items WHERE name = wanted || '%';
END $$;

CREATE FUNCTION faulty_definer(sort text) RETURNS SETOF items SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE 'SELECT * FROM items ORDER BY ' || sort;
END $$;

CREATE FUNCTION faulty_trigger() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'NOTIFY changes, ''' || new.name || '''';
    RETURN new;
END $$;

CREATE FUNCTION safe_trigger() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('INSERT INTO %I SELECT ($1).*', TG_TABLE_NAME || '_history') USING new;
    RETURN new;
END $$;

CREATE SCHEMA shop;
CREATE TYPE shop.filter AS (name text);

CREATE FUNCTION faulty_own_types(wanted shop.filter) RETURNS shop.filter LANGUAGE plpgsql AS $$
DECLARE copied shop.filter; result shop.filter;
BEGIN
    copied.name := wanted.name;
    EXECUTE 'SELECT name FROM items WHERE ' || copied.name INTO result;
    RETURN result;
END $$;

CREATE FUNCTION faulty_beside_rowtype(wanted text) RETURNS items LANGUAGE plpgsql AS $$
DECLARE item items%ROWTYPE;
BEGIN
    item.name := wanted;
    EXECUTE 'SELECT id FROM items WHERE name = ''' || wanted || '''' INTO item.id;
    RETURN item;
END $$;

CREATE PROCEDURE safe_equal_to_constant(grantee text) LANGUAGE plpgsql AS $$
DECLARE template text;
BEGIN
    IF grantee = 'PUBLIC' THEN
        template := 'GRANT SELECT ON items TO %s';
    ELSE
        template := 'GRANT SELECT ON items TO %I';
    END IF;
    EXECUTE format(template, grantee);
END $$;

CREATE PROCEDURE safe_rest_of_constant_array(spared text[]) LANGUAGE plpgsql AS $$
DECLARE tables text[] := ARRAY['items', 'orders']; list text;
BEGIN
    SELECT string_agg(tab, ', ') INTO list
    FROM (SELECT unnest(tables) AS tab EXCEPT SELECT unnest(spared)) rest;
    EXECUTE 'TRUNCATE ' || list;
END $$;

CREATE PROCEDURE safe_quoted_by_helper(tab text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'ANALYZE ' || safe_helper(tab);
END $$;

CREATE FUNCTION safe_helper(tab text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN 'public.' || quote_ident(tab);
END $$;

CREATE PROCEDURE faulty_run_by_helper(tab text) LANGUAGE plpgsql AS $$
BEGIN
    CALL faulty_whole('ANALYZE ' || tab);
END $$;
