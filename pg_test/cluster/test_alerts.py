"""Alerts on their way to the table and the log."""

import pytest

from harness.cluster import major_version
from support import INJECTION, Database, distinct_injection, eventually, log_lines, outcome


@pytest.mark.parametrize("destination", ["stderr", "csvlog", "jsonlog"])
def test_no_literal_reaches_the_log(own_db, destination):
    if destination == "jsonlog" and major_version() < 15:
        pytest.skip("jsonlog came with version 15")
    db = own_db(
        {
            "logging_collector": "on",
            "log_destination": destination,
            "log_error_verbosity": "verbose",
        }
    )
    db.admin(
        "CREATE FUNCTION run(text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE $1; END $$"
    )
    app = db.connect()
    injection = "SELECT 1 FROM users WHERE password = 'topsecret' /* topsecret */ OR 1=1"
    assert outcome(app, injection) == "42Q01"
    assert outcome(app, "SELECT run(%s)", injection) == "42Q01"
    assert outcome(app, f"SELECT run($x${injection}$x$)") == "42Q01"

    def log():
        return "".join(path.read_text() for path in (db.cluster.data / "log").iterdir())

    eventually(lambda: log().count("statement rejected") == 3)
    assert log().count("pg_sqlguard: alert") == 3
    assert "topsecret" not in log()


def test_the_log_line_is_one_line_of_json(db):
    start = len(db.cluster.log())
    outcome(
        db.connect(application_name="shop"),
        'SELECT 1 AS "a\nLOG: forged" FROM users WHERE id = 0 OR 1=1',
    )
    log = db.cluster.log()[start:]
    (line,) = log_lines(log)
    assert (line["action"], line["kind"], line["application_name"]) == (
        "blocked",
        "tautology",
        "shop",
    )
    assert "\nLOG: forged" not in log


def test_a_new_alert_is_announced_by_its_id_alone(db):
    listener = db.connect("postgres")
    listener.execute("LISTEN sqlguard_alerts")
    outcome(db.connect(), INJECTION)
    (notice,) = listener.notifies(timeout=20, stop_after=1)
    assert [notice.payload] == db.alerts("id")


def test_a_flood_is_counted_and_shuts_nobody_out(own_db):
    db = own_db()
    app, holder = db.connect(), db.hold_the_table()
    assert {outcome(app, distinct_injection(n)) for n in range(5000)} == {"42Q01"}
    assert outcome(db.connect("other"), INJECTION) == "42Q01"
    holder.execute("COMMIT")
    assert db.alerts("count", "login_role = 'other'") == ["1"]
    recorded, dropped, suppressed = map(
        int,
        db.admin(
            "SELECT alerts_recorded, alerts_dropped, log_lines_suppressed FROM sqlguard.stats"
        ).split("|"),
    )
    assert dropped > 0 and recorded + dropped == 5001 == len(db.alerts("id")) + dropped
    assert (
        len(log_lines(db.cluster.log()))
        == db.cluster.log().count("statement rejected")
        == 5001 - suppressed
    )


def test_alerts_outlast_a_killed_writer_and_a_clean_shutdown(own_db):
    db = own_db()
    db.hold_the_table()
    outcome(db.connect(), INJECTION)
    db.admin(
        f"SELECT pg_terminate_backend({db.worker('writer')}), pg_terminate_backend({db.worker('recorder')})"
    )
    db.cluster.restart()
    assert db.alerts("action, count") == ["blocked|1"]


def test_fifty_databases_are_served_and_can_be_dropped_or_copied(own_db):
    first = own_db()
    databases = [first, *(Database(first.cluster, f"more{n}") for n in range(49))]
    for db in databases:
        outcome(db.connect(), INJECTION)
        db.close()
    first.cluster.sql("DROP DATABASE more0", "CREATE DATABASE copied TEMPLATE more1")
    assert [db.alerts("count") for db in databases[2:]] == [["1"]] * 48


def test_a_database_owner_cannot_steer_the_recorder(db):
    db.admin(f"ALTER DATABASE {db.name} OWNER TO app")
    owner = db.connect()
    for statement in [
        "CREATE SCHEMA trap",
        "CREATE FUNCTION trap.pg_notify(text, text) RETURNS int LANGUAGE sql AS 'SELECT 1 / 0'",
        f"ALTER DATABASE {db.name} SET search_path = trap, pg_catalog",
        f"ALTER DATABASE {db.name} SET default_transaction_read_only = on",
        f"ALTER DATABASE {db.name} SET role = app",
    ]:
        owner.execute(statement)
    assert outcome(owner, INJECTION) == "42Q01"
    admin = db.connect("postgres", options="-c role=none")
    admin.execute("SELECT sqlguard.flush()")
    assert admin.execute("SELECT count(*) FROM sqlguard.alerts").fetchone() == (1,)


def test_default_privileges_open_nothing(db):
    db.admin(
        "DROP EXTENSION pg_sqlguard",
        "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO app",
        "ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO app, PUBLIC",
        "CREATE EXTENSION pg_sqlguard",
    )
    rights = "has_schema_privilege('app', 'sqlguard', 'usage'), has_table_privilege('app', 'sqlguard.exceptions', 'insert')"
    assert db.admin(f"SELECT {rights}") == "f|f"


def test_retention_keeps_marked_alerts_and_each_roles_share(own_db):
    db = own_db({"sqlguard.max_alerts": 100})
    db.admin(
        """INSERT INTO sqlguard.alerts (first_seen, last_seen, count, action, cause, login_role, is_injection)
           SELECT seen, seen, 1, 'logged', 'model', role, marked
           FROM (VALUES ('old', 40, NULL, 5), ('marked', 40, true, 1), ('quiet', 2, NULL, 10), ('flood', 1, NULL, 500))
               AS roles (role, age, marked, rows),
               generate_series(1, rows), LATERAL (SELECT now() - age * interval '1 day') AS at (seen)""",
        "ALTER SYSTEM SET sqlguard.retention_days = 30",
    )
    db.connect().execute("SELECT 1")
    db.admin("SELECT pg_reload_conf()")
    counts = "SELECT login_role, count(*) FROM sqlguard.alerts GROUP BY 1 ORDER BY 1"
    eventually(lambda: db.admin(counts).split() == ["flood|90", "marked|1", "quiet|10"])


def test_a_burst_of_failures_is_one_probe_alert_without_secrets(db):
    db.connect().execute("SELECT 1")
    for number in range(12):
        # Each fails before anything in its connection has been analysed.
        probe = f"SELECT id FROM users WHERE name = 'x{number}'' AND password = 'top#secret word' AND role = '"
        assert outcome(db.connect(), probe) == "42601"
    (alert,) = db.alerts("cause, count, login_role, statement")
    assert alert.startswith("probe|12|app|select ? from ? where")
    assert not any(part in alert for part in ("top", "#", "secret", "word"))


def test_typos_a_repeated_fault_and_a_failing_script_are_no_probe(db):
    app = db.connect()
    for statement in [
        "SELEC 1",
        "SELECT nmae FROM users",
        "SELECT * FROM user_s",
        *["SELECT bug FROM users"] * 50,
    ]:
        assert outcome(app, statement) != "ok"
    for number in range(50):
        assert outcome(app, f"DROP TABLE missing{number}") != "ok"
    assert db.alerts("cause") == []
