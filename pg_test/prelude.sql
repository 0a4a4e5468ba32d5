-- A fresh start for each pg_regress case.
\set ECHO none
-- psql 14 shows only the last result of a text, so the later ones must too.
\set SHOW_ALL_RESULTS off
\set VERBOSITY terse
\pset format unaligned
\pset footer off
SET client_min_messages = warning;
SELECT sqlguard.flush() \g /dev/null
TRUNCATE sqlguard.alerts, sqlguard.baselines, sqlguard.exceptions, sqlguard.seals, sqlguard.point_reviews
    RESTART IDENTITY;
DROP SCHEMA IF EXISTS app CASCADE;
CREATE SCHEMA app;
SET search_path = app;
CREATE TABLE users (id int CONSTRAINT users_id_key PRIMARY KEY, name text, password text, role text);
INSERT INTO users VALUES (1, 'alice', 'hunter2', 'admin'), (2, 'bob', 'swordfish', 'user');
CREATE FUNCTION find(wanted text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    found bigint;
BEGIN
    EXECUTE 'SELECT count(*) FROM users WHERE name = ''' || wanted || '''' INTO found;
    RETURN found;
END $$;
CREATE FUNCTION alerts() RETURNS SETOF sqlguard.alerts LANGUAGE sql AS $$
    SELECT sqlguard.flush();
    SELECT * FROM sqlguard.alerts ORDER BY id;
$$;
RESET client_min_messages;
\set ECHO all
