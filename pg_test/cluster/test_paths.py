"""Each way in which SQL reaches the server, beyond those in pg_test/sql/statement_paths.sql."""

import subprocess

import psycopg
import pytest

from harness.cluster import AS_OWNER, PRELOAD, Cluster
from support import HONEST, INJECTION, eventually, outcome

# A fault that no reading of the calling text reveals.
SCHEMA = [
    "CREATE TABLE stored (sql text)",
    f"INSERT INTO stored VALUES ($${INJECTION}$$)",
    """CREATE FUNCTION run_stored(int DEFAULT 0) RETURNS int LANGUAGE plpgsql AS $$
       BEGIN EXECUTE (SELECT sql FROM public.stored); RETURN 1; END $$""",
    "CREATE PROCEDURE take(text) LANGUAGE sql AS 'SELECT 1'",
]
STORED = "(SELECT sql FROM stored)"


@pytest.fixture
def admin(db):
    db.admin(*SCHEMA)
    return db.connect("postgres")


@pytest.mark.parametrize(
    "statement",
    [
        f"; {INJECTION}",
        f"/* first */ \n {HONEST}; {INJECTION}",
        f"PREPARE one AS {HONEST}; PREPARE two AS {INJECTION}",
        "CALL take('x'); DROP TABLE users; --')",
        f"EXPLAIN ANALYZE {INJECTION}",
        f"CREATE VIEW v AS {INJECTION}",
        f"CREATE MATERIALIZED VIEW v AS {INJECTION}",
        f"CREATE FUNCTION f() RETURNS text LANGUAGE sql AS $$ {INJECTION} $$",
        f"CREATE FUNCTION f() RETURNS SETOF text STABLE LANGUAGE sql AS $$ {INJECTION} $$",
        f"CREATE FUNCTION f() RETURNS text BEGIN ATOMIC {INJECTION}; END",
        f"CREATE FUNCTION f() RETURNS text RETURN ({INJECTION})",
        f"CREATE FUNCTION f() RETURNS void LANGUAGE plpgsql AS $$ BEGIN PERFORM {INJECTION[7:]}; END $$",
    ],
)
def test_a_clients_text_is_judged_whole(admin, db, statement):
    assert outcome(admin, statement) == "42Q01"
    assert db.alerts("origin, count") == ["client|1"]


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT run_stored()",
        f"DO $$ BEGIN EXECUTE {STORED} USING 1; END $$",
        f"DO $$ DECLARE r record; BEGIN FOR r IN EXECUTE {STORED} LOOP END LOOP; END $$",
        f"DO $$ DECLARE c refcursor; BEGIN OPEN c FOR EXECUTE {STORED}; END $$",
        "SELECT query_to_xml(sql, true, true, '') FROM stored",
        "SELECT ts_stat(sql) FROM stored",
        "SELECT ts_rewrite('a'::tsquery, sql) FROM stored",
        f"SELECT * FROM crosstab({STORED}) AS t (a text, b text)",
    ],
)
def test_sql_that_is_built_in_the_server_is_judged(admin, db, statement):
    db.admin("CREATE EXTENSION tablefunc")
    assert outcome(admin, statement) == "42Q01"
    assert db.alerts("origin, kind") == ["dynamic|tautology"]


def test_each_run_of_a_loop_is_judged_though_its_text_has_the_same_address(admin):
    texts = f"ARRAY[rpad('{HONEST}', {len(INJECTION)}), {STORED}]"
    loop = (
        f"DO $$ DECLARE s text; BEGIN FOREACH s IN ARRAY {texts} LOOP EXECUTE s; END LOOP; END $$"
    )
    assert outcome(admin, loop) == "42Q01"


def test_a_script_is_judged_once(admin):
    judged = "SELECT judged FROM sqlguard.stats"
    before = admin.execute(judged).fetchone()[0]
    admin.execute(" ;" + "UPDATE users SET name = 'x' WHERE id = 9; " * 500)
    assert admin.execute(judged).fetchone()[0] - before == 2


def test_the_arguments_of_execute_are_judged_and_ddl_keeps_a_plan_working(admin, db):
    admin.execute("PREPARE saved (text) AS SELECT id FROM users WHERE name = $1")
    db.admin("ALTER TABLE users ADD COLUMN extra int")
    assert outcome(admin, "EXECUTE saved('alice')") == "ok"
    assert outcome(admin, "EXECUTE saved('x'); DROP TABLE users; --')") == "42Q01"


def test_data_is_never_judged(admin, db):
    with admin.cursor().copy("COPY stored FROM STDIN") as copy:
        copy.write_row([INJECTION])
    # psql makes large objects by fast-path calls, which have no text.
    db.cluster.client("psql", "-c", f"\\lo_import {__file__}", database=db.name)
    assert db.admin("SELECT count(*) FROM pg_largeobject_metadata") == "1"
    assert db.alerts("statement") == []


def test_the_servers_own_sql_passes(admin, db):
    for statement in [
        "CREATE TABLE notes (owner int REFERENCES users ON UPDATE CASCADE ON DELETE SET NULL)",
        "INSERT INTO notes VALUES (1), (2)",
        "ALTER TABLE notes ADD FOREIGN KEY (owner) REFERENCES users ON UPDATE CASCADE ON DELETE CASCADE",
        "UPDATE users SET id = 3 WHERE id = 1",
        "DELETE FROM users WHERE id = 2",
        "CREATE MATERIALIZED VIEW names AS SELECT id, name FROM users",
        "CREATE UNIQUE INDEX ON names (id)",
        "REFRESH MATERIALIZED VIEW CONCURRENTLY names",
        "SELECT pg_get_viewdef('names')",
        "CREATE EXTENSION earthdistance CASCADE",
    ]:
        assert outcome(admin, statement) == "ok", statement
    assert db.alerts("statement") == []


def test_sql_sent_to_another_server(admin, db):
    remote = f"host '{db.cluster.folder}', dbname '{db.name}'"
    db.admin(
        "CREATE EXTENSION dblink",
        "CREATE EXTENSION postgres_fdw",
        f"CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw OPTIONS ({remote})",
        "CREATE USER MAPPING FOR postgres SERVER far OPTIONS (user 'postgres')",
        "CREATE FOREIGN TABLE far_users (id int, name text) SERVER far OPTIONS (table_name 'users')",
    )
    assert outcome(admin, "SELECT name FROM far_users WHERE id = 1") == "ok"
    for sql in (f"$${INJECTION}$$", STORED):
        assert (
            outcome(
                admin, f"SELECT * FROM dblink('{db.cluster.dsn(db.name)}', {sql}) AS t (name text)"
            )
            == "42Q01"
        )
    assert len(db.alerts("id")) == 2


def test_autovacuum_runs_dynamic_sql_through_the_guard(own_db):
    db = own_db({"autovacuum_naptime": 1})
    db.admin(
        *SCHEMA,
        "ALTER FUNCTION run_stored IMMUTABLE SET search_path = public",
        "CREATE TABLE busy (n int)",
        "CREATE INDEX ON busy (run_stored(n))",
        "INSERT INTO busy SELECT generate_series(1, 100)",
    )
    assert eventually(lambda: db.alerts("origin, function"))[0].startswith("dynamic|")


def test_logical_replication_works_and_its_triggers_are_judged(own_db):
    source, db = own_db({"wal_level": "logical"}), own_db()
    source.admin("CREATE PUBLICATION changes FOR TABLE users")
    db.admin(
        *SCHEMA,
        "TRUNCATE users",
        """CREATE FUNCTION faulty() RETURNS trigger SET search_path = public LANGUAGE plpgsql AS $$
           BEGIN PERFORM run_stored(); RETURN new; END $$""",
        "CREATE TRIGGER faulty BEFORE DELETE ON users FOR EACH ROW EXECUTE FUNCTION faulty()",
        "ALTER TABLE users ENABLE REPLICA TRIGGER faulty",
    )
    subscribe = f"CREATE SUBSCRIPTION changes CONNECTION '{source.cluster.dsn(source.name)}' PUBLICATION changes"
    db.cluster.sql(subscribe, database=db.name)
    eventually(lambda: db.admin("SELECT count(*) FROM users") == "2")
    assert source.alerts("statement") == db.alerts("statement") == []
    source.admin("DELETE FROM users")
    assert eventually(lambda: db.alerts("origin, action"))[0] == "dynamic|blocked"


def test_single_user_mode_is_the_way_back_in(own_db):
    db = own_db({"sqlguard.baseline": "strict"})
    db.cluster.stop()
    command = [db.cluster.bindir / "postgres", "--single", "-D", db.cluster.data, db.name]
    script = f"{INJECTION}\nDROP EXTENSION pg_sqlguard\n"
    done = subprocess.run(
        command, input=script, capture_output=True, text=True, cwd="/", **AS_OWNER
    )
    assert done.returncode == 0 and "bob" in done.stdout and "ERROR" not in done.stderr
    db.cluster.start()
    assert outcome(db.connect(), INJECTION) == "ok"


def test_a_database_copied_from_a_guarded_template_is_guarded():
    with Cluster(PRELOAD | {"sqlguard.mode": "block"}) as cluster:
        cluster.sql(
            "CREATE EXTENSION pg_sqlguard",
            "CREATE TABLE users (id int, name text)",
            database="template1",
        )
        cluster.sql("CREATE DATABASE fresh")
        with psycopg.connect(cluster.dsn("fresh"), autocommit=True) as connection:
            assert outcome(connection, INJECTION) == "42Q01"


@pytest.mark.parametrize(
    ("probe", "code"),
    [
        ("ORDER BY {}0", "42P10"),
        ("UNION SELECT {}, 2", "42601"),
        ("UNION SELECT {}", "42804"),
        ("UNION SELECT name FROM guess{}", "42P01"),
        ("AND guess{} = 1", "42703"),
        ("AND guess{}() = 1", "42883"),
        ("AND id = 'x{}'", "22P02"),
        ("AND 'guess{}'::regclass IS NULL", "42P01"),
        ("AND 'guess{}'::regrole IS NULL", "42704"),
    ],
)
def test_what_fails_analysis_keeps_its_error_and_counts_as_a_probe(db, probe, code):
    app = db.connect()
    app.execute(HONEST)
    assert {outcome(app, f"{HONEST} {probe.format(n)}") for n in range(1, 11)} == {code}
    assert db.alerts("cause") == ["probe"]


def test_analysis_has_its_effects_before_the_verdict(db):
    """The manual promises "before execution", and no more."""
    db.admin(
        "CREATE SEQUENCE checks",
        "CREATE DOMAIN counted AS int CHECK (nextval('checks') > 0)",
    )
    admin = db.connect("postgres")
    assert outcome(admin, "SELECT '{1}'::counted[] FROM users WHERE id = 0 OR 1=1") == "42Q01"
    assert db.admin("SELECT is_called FROM checks") == "t"
    assert "1=1" in db.admin(
        f"SELECT query FROM pg_stat_activity WHERE pid = {admin.info.backend_pid}"
    )
