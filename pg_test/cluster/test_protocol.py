"""The extended protocol, saved plans, and living beside the application and other extensions."""

import psycopg
import pytest

from harness.cluster import Cluster
from support import HONEST, INJECTION, eventually, outcome, require


def test_a_parse_message_is_judged_and_bind_values_are_not(db):
    app = db.connect()
    assert outcome(app, "SELECT name FROM users WHERE name = %s OR 1=1", "x") == "42Q01"
    assert outcome(app, "SELECT name FROM users WHERE name = %s", "' OR 1=1 --") == "ok"
    assert db.alerts("action, login_role, origin") == ["blocked|app|client"]


def test_a_rejection_gives_a_reference_and_nothing_to_steer_by(db):
    app, notices = db.connect(options="-c client_min_messages=debug5"), []
    app.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    with pytest.raises(psycopg.Error) as error:
        app.execute(INJECTION)
    assert error.value.diag.message_detail == f"Reference: {db.alerts('fingerprint')[0]}."
    assert "tautology" not in str(error.value) + "".join(notices)


@pytest.mark.parametrize("statement", [INJECTION, f"DO $$ BEGIN PERFORM {INJECTION[7:]}; END $$"])
def test_dry_run_reaches_open_connections_and_their_prepared_statements(own_db, statement):
    db = own_db({"sqlguard.dry_run": "on"})
    app = db.connect()
    assert [outcome(app, statement, prepare=True) for _ in range(3)] == ["ok"] * 3
    assert db.alerts("action") == ["logged"]
    db.admin("ALTER SYSTEM SET sqlguard.dry_run = off", "SELECT pg_reload_conf()")
    eventually(lambda: outcome(app, statement, prepare=True) == "42Q01")
    db.admin("ALTER SYSTEM SET sqlguard.dry_run = on", "SELECT pg_reload_conf()")
    eventually(lambda: outcome(app, statement) == "ok")


def test_the_extension_switches_open_connections_on_and_off(db):
    app = db.connect()
    db.admin("DROP EXTENSION pg_sqlguard")
    assert outcome(app, INJECTION, prepare=True) == "ok"
    db.admin("CREATE EXTENSION pg_sqlguard")
    assert outcome(app, INJECTION, prepare=True) == "42Q01"


def test_errors_keep_their_fields(db):
    app = db.connect()
    for statement in [
        "INSERT INTO users VALUES (1)",
        "DO $$ BEGIN INSERT INTO users VALUES (1); END $$",
    ]:
        with pytest.raises(psycopg.errors.UniqueViolation) as error:
            app.execute(statement)
        assert (error.value.diag.constraint_name, error.value.diag.table_name) == (
            "users_pkey",
            "users",
        )


def test_judging_takes_no_snapshot(db):
    db.set_for_app("baseline = compare")
    app = db.connect()
    for statement in [
        "BEGIN",
        "SET LOCAL work_mem = 1000",
        "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE",
        "COMMIT",
    ]:
        assert outcome(app, statement) == "ok"


def test_a_saved_statement_is_read_as_it_was_parsed(db):
    app = db.connect(options="-c standard_conforming_strings=off -c escape_string_warning=off")
    statement = r"SELECT name FROM users WHERE name = 'x\' OR 1=1 AND role = '"
    assert outcome(app, f"PREPARE saved AS {statement}") == "ok"
    app.execute("SET standard_conforming_strings = on")
    db.admin("ALTER TABLE users ADD COLUMN extra int")
    assert outcome(app, "EXECUTE saved") == "ok"


def test_dynamic_sql_is_judged_in_parallel_workers_and_in_cascades(db):
    body = "BEGIN EXECUTE 'SELECT 1 FROM users WHERE id = 0 O' || 'R 1=1'; RETURN NULL; END"
    db.admin(
        f"CREATE FUNCTION faulty() RETURNS int PARALLEL SAFE LANGUAGE plpgsql AS $$ {body} $$",
        f"CREATE FUNCTION faulty_trigger() RETURNS trigger LANGUAGE plpgsql AS $$ {body} $$",
        "CREATE TABLE notes (owner int REFERENCES users ON DELETE CASCADE)",
        "INSERT INTO notes VALUES (1)",
        "CREATE TRIGGER faulty BEFORE DELETE ON notes FOR EACH ROW EXECUTE FUNCTION faulty_trigger()",
    )
    admin = db.connect("postgres")
    admin.execute("SET sqlguard.threshold = 0.6")
    admin.execute(
        f"SET {'force_parallel_mode' if admin.info.server_version < 160000 else 'debug_parallel_query'} = on"
    )
    assert outcome(admin, "SELECT faulty()") == "42Q01"
    assert outcome(admin, "DELETE FROM users WHERE id = 1") == "42Q01"
    assert db.alerts("function") == ["faulty()", "faulty_trigger()"]


def test_a_replication_connection_is_judged(db):
    assert outcome(db.connect("postgres", replication="database"), INJECTION) == "42Q01"


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "others", ["pg_stat_statements auto_explain", "pg_stat_statements auto_explain pgaudit"]
)
def test_other_extensions_keep_working_in_either_order(own_db, others, order):
    libraries = ["pg_sqlguard", *others.split()][::order]
    require(others.split()[-1])
    db = own_db(
        {
            "shared_preload_libraries": ", ".join(libraries),
            "auto_explain.log_min_duration": 0,
            "pgaudit.log": "read",
        }
    )
    db.admin("CREATE EXTENSION pg_stat_statements")
    app = db.connect()
    assert (outcome(app, HONEST), outcome(app, INJECTION)) == ("ok", "42Q01")
    kept = db.admin("SELECT query FROM pg_stat_statements WHERE userid = 'app'::regrole")
    assert kept == "SELECT name FROM users WHERE id = $1"
    assert f"Query Text: {HONEST}" in db.cluster.log()
    assert (f"READ,SELECT,,,{HONEST}" in db.cluster.log()) == ("pgaudit" in others)


def test_create_extension_without_the_preload_gives_a_hint():
    with (
        Cluster({}) as cluster,
        pytest.raises(RuntimeError, match=r"not preloaded\nHINT: .*shared_preload_libraries"),
    ):
        cluster.sql("CREATE EXTENSION pg_sqlguard")
