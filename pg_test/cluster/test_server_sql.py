"""The server's own SQL and a function's static SQL are not judged. Dynamic SQL beside them is."""

import pytest

from harness.cluster import major_version
from support import HONEST, INJECTION, outcome

KEY_CHECK = (
    'SELECT 1 FROM ONLY "public"."users" x WHERE "id" OPERATOR(pg_catalog.=) $1 FOR KEY SHARE OF x'
)
STORED = [
    "CREATE TABLE stored (sql text)",
    "GRANT ALL ON stored TO app",
    """CREATE FUNCTION run_stored() RETURNS int PARALLEL SAFE LANGUAGE plpgsql AS $$
       BEGIN EXECUTE (SELECT sql FROM public.stored) USING 1; RETURN pg_backend_pid(); END $$""",
]
CASCADE = [
    *STORED,
    "CREATE TABLE notes (owner int REFERENCES users ON DELETE CASCADE ON UPDATE CASCADE)",
    "INSERT INTO notes VALUES (1), (2)",
    """CREATE FUNCTION on_change() RETURNS trigger LANGUAGE plpgsql AS $$
       BEGIN PERFORM run_stored(); RETURN coalesce(new, old); END $$""",
    "CREATE TRIGGER on_change BEFORE DELETE OR UPDATE ON notes FOR EACH ROW EXECUTE FUNCTION on_change()",
]
CASCADING = ["DELETE FROM users WHERE id = 2", "UPDATE users SET id = 3 WHERE id = 1"]


def store(db, sql):
    db.admin("DELETE FROM stored", f"INSERT INTO stored VALUES ($sql${sql}$sql$)")


def permit_only(db, statements):
    """Learning would also record the SQL that the statements cause."""
    for sql in statements:
        db.admin(
            f"""INSERT INTO sqlguard.baselines (login_role, fingerprint, statement)
                SELECT 'app', fingerprint, shape FROM sqlguard.inspect($sql${sql}$sql$) ON CONFLICT DO NOTHING"""
        )
    db.set_for_app("baseline = strict")


@pytest.mark.parametrize(
    "sql",
    [
        'SELECT 1 FROM "users" WHERE id = 0 OR 1=1 /* OPERATOR( */',
        'UPDATE "users" SET role = name WHERE id = 0 OR 1=1 -- OPERATOR(',
        'DELETE FROM ONLY "public"."stored" WHERE sql OPERATOR(pg_catalog.=) $$x$$ OR 1=1',
        KEY_CHECK.replace("$1", "$1 OR 1=1"),
        f"{KEY_CHECK}; {INJECTION}",
    ],
)
def test_an_injection_under_a_cascade_cannot_pass_for_a_key_check(db, sql):
    db.admin(*CASCADE)
    store(db, sql)
    app = db.connect()
    assert [outcome(app, statement) for statement in CASCADING] == ["42Q01", "42Q01"]
    assert set(db.alerts("origin")) == {"dynamic"}
    store(db, HONEST)
    assert [outcome(app, statement) for statement in CASCADING] == ["ok", "ok"]


@pytest.mark.parametrize("value", ["abs($1)", "$1 OR false", "(SELECT $1)"])
def test_a_copy_of_a_key_check_that_could_do_more_is_judged(db, value):
    """An exact copy cannot be told from the checks that the trigger's own writes cause."""
    db.admin(*CASCADE)
    store(db, KEY_CHECK.replace("$1", value))
    permit_only(db, CASCADING)
    assert outcome(db.connect(), CASCADING[0]) == "42Q01"
    assert db.alerts("origin") == ["dynamic"]


def assert_pass_under_strict(db, statements):
    db.admin("GRANT ALL ON ALL TABLES IN SCHEMA public TO app")
    permit_only(db, statements)
    app = db.connect()
    assert {sql: outcome(app, sql) for sql in statements} == dict.fromkeys(statements, "ok")
    assert db.alerts("statement") == []


@pytest.mark.parametrize("parent", ["parent", '"it\'s"'], ids=["plain", "apostrophe"])
def test_key_checks_of_every_kind_need_no_learning(db, parent):
    actions = ["NO ACTION", "RESTRICT", "CASCADE", "SET NULL", "SET DEFAULT"]
    db.admin(
        f'CREATE TABLE {parent} (id int, code text COLLATE "C", PRIMARY KEY (id, code)) PARTITION BY HASH (id)',
        f"CREATE TABLE whole PARTITION OF {parent} FOR VALUES WITH (MODULUS 1, REMAINDER 0)",
        "INSERT INTO whole VALUES (1, 'a'), (2, 'b')",
        *(
            f"""CREATE TABLE child{number} (id bigint, code varchar(5),
                FOREIGN KEY (id, code) REFERENCES {parent} ON DELETE {action} ON UPDATE {action})"""
            for number, action in enumerate(actions)
        ),
    )
    inserts = [f"INSERT INTO child{n} VALUES (1, 'a')" for n in range(len(actions))]
    changes = ["UPDATE whole SET id = 3 WHERE id = 2", "DELETE FROM whole WHERE id = 3"]
    assert_pass_under_strict(db, inserts + changes)


def test_key_checks_that_a_function_or_a_cascades_trigger_causes_need_none_either(db):
    db.admin(
        "CREATE TABLE notes (owner int REFERENCES users ON DELETE CASCADE)",
        "CREATE TABLE history (heir int REFERENCES users)",
        "CREATE FUNCTION add_note() RETURNS void LANGUAGE plpgsql AS 'BEGIN INSERT INTO notes VALUES (2); END'",
        "CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO history VALUES (1); RETURN old; END'",
        "CREATE TRIGGER keep BEFORE DELETE ON notes FOR EACH ROW EXECUTE FUNCTION keep()",
    )
    assert_pass_under_strict(db, ["SELECT add_note()", CASCADING[0]])
    assert db.admin("TABLE history") == "1"


@pytest.mark.skipif(major_version() < 18, reason="temporal keys came with version 18")
def test_temporal_key_checks_need_no_learning(db):
    db.admin(
        "CREATE TABLE rooms (id int4range, open daterange, PRIMARY KEY (id, open WITHOUT OVERLAPS))",
        "CREATE TABLE stays (room int4range, during daterange, FOREIGN KEY (room, PERIOD during) REFERENCES rooms)",
        "INSERT INTO rooms VALUES ('[1,2)', '[2020-01-01,2021-01-01)'), ('[2,3)', '[2020-01-01,2021-01-01)')",
    )
    assert_pass_under_strict(
        db,
        [
            "INSERT INTO stays VALUES ('[1,2)', '[2020-03-01,2020-04-01)')",
            "UPDATE rooms SET open = '[2020-02-01,2021-01-01)' WHERE id = '[1,2)'",
            "DELETE FROM rooms WHERE id = '[2,3)'",
        ],
    )


def parallel_session(db):
    setting = "force_parallel_mode" if major_version() < 16 else "debug_parallel_query"
    return db.connect(options=f"-c {setting}=on")


@pytest.mark.parametrize(
    "body",
    [
        "LANGUAGE plpgsql AS $$ BEGIN RETURN QUERY {}; END $$",
        "LANGUAGE plpgsql AS $$ BEGIN CREATE TEMP TABLE pids AS {}; RETURN QUERY TABLE pids; END $$",
        "LANGUAGE sql AS $$ {} $$",
    ],
    ids=["plpgsql", "create table as", "sql"],
)
def test_a_parallel_worker_does_not_judge_a_functions_static_statement(db, body):
    query = "SELECT own_pid() FROM users WHERE password = 'topsecret' OR 1=1"
    db.admin(
        "CREATE FUNCTION own_pid() RETURNS int PARALLEL SAFE LANGUAGE plpgsql AS 'BEGIN RETURN pg_backend_pid(); END'",
        f"CREATE FUNCTION pids() RETURNS SETOF int {body.format(query)}",
    )
    app = parallel_session(db)
    (pid,) = app.execute("SELECT * FROM pids()").fetchone()
    assert pid != app.info.backend_pid
    assert db.alerts("statement") == []


def test_a_parallel_worker_judges_dynamic_sql(db):
    db.admin(*STORED)
    app = parallel_session(db)
    store(db, HONEST)
    assert app.execute("SELECT run_stored()").fetchone() != (app.info.backend_pid,)
    store(db, INJECTION)
    assert outcome(app, "SELECT run_stored()") == "42Q01"
    assert db.alerts("origin, login_role, count") == ["dynamic|app|1"]


@pytest.mark.parametrize("language", ["plpgsql", "sql"])
@pytest.mark.parametrize(
    "statement",
    [f"CREATE TEMP VIEW everyone AS {INJECTION}", f"COPY ({INJECTION}) TO '/dev/null'"],
    ids=["view", "copy"],
)
def test_a_statement_that_is_analysed_twice_is_judged_only_if_dynamic(db, language, statement):
    body = f"BEGIN {statement}; END" if language == "plpgsql" else statement
    db.admin(*STORED, f"CREATE FUNCTION fixed() RETURNS void LANGUAGE {language} AS $$ {body} $$")
    admin = db.connect("postgres")
    assert outcome(admin, "SELECT fixed()") == "ok"
    store(db, statement.replace("1=1", "2=2"))
    assert outcome(admin, "SELECT run_stored()") == "42Q01"
    assert db.alerts("origin, count") == ["dynamic|1"]


REFRESH = "REFRESH MATERIALIZED VIEW CONCURRENTLY names"


def make_view(db, column):
    db.admin(
        f"CREATE MATERIALIZED VIEW names AS SELECT id, {column} FROM users",
        "CREATE UNIQUE INDEX ON names (id)",
        "ALTER MATERIALIZED VIEW names OWNER TO app",
    )


def test_a_concurrent_refresh_is_learned_once_for_all_sessions(db):
    make_view(db, "name")
    db.set_for_app("baseline = learn")
    db.connect().execute(REFRESH)
    db.admin("SELECT sqlguard.flush()", "UPDATE users SET name = 'carol' WHERE id = 2")
    db.set_for_app("baseline = strict")
    # Open sessions have different temporary schemas.
    sessions = [db.connect() for _ in range(3)]
    assert [outcome(session, REFRESH) for session in sessions * 2] == ["ok"] * 6
    assert db.admin("SELECT name FROM names WHERE id = 2") == "carol"
    assert db.alerts("statement") == []


def test_dynamic_sql_under_a_concurrent_refresh_is_judged(db):
    # From version 17 a refresh empties the search path.
    db.admin(*STORED, "ALTER FUNCTION run_stored SET search_path = public")
    store(db, HONEST)
    make_view(db, "public.run_stored()")
    store(db, INJECTION)
    assert outcome(db.connect(), REFRESH) == "42Q01"
    assert db.alerts("origin, kind") == ["dynamic|tautology"]
