"""sqlguard.changes, the ready roles, and sqlguard.coverage."""

import pytest

from harness.cluster import ROOT
from support import (
    HONEST,
    INJECTION,
    Database,
    distinct_injection,
    eventually,
    log_lines,
    make_known,
    outcome,
)


def changes(db, columns, where="subject <> 'setting'"):
    return db.recorded(f"SELECT {columns} FROM sqlguard.changes WHERE {where} ORDER BY changed_at")


def member_of(db, role):
    name = f"{db.name}_{role}"
    db.admin(f"CREATE ROLE {name} LOGIN IN ROLE sqlguard_{role}")
    return db.connect(name)


def raise_alerts(db, count):
    app = db.connect()
    assert {outcome(app, distinct_injection(n)) for n in range(count)} == {"42Q01"}
    db.admin("SELECT sqlguard.flush()")


def test_an_exception_is_recorded_with_who_before_and_after(db):
    raise_alerts(db, 1)
    admin, start = member_of(db, "admin"), len(db.cluster.log())
    admin.execute("SELECT sqlguard.allow(1, 'first')")
    admin.execute("SELECT sqlguard.allow(1, %s)", ["second\nLOG: forged"])
    admin.execute("SELECT sqlguard.revoke(1)")
    with admin.transaction(force_rollback=True):
        admin.execute("SELECT sqlguard.allow(1)")
    columns = (
        "changed_by, subject, action, left(before ->> 'reason', 6), left(after ->> 'reason', 6)"
    )
    assert changes(db, columns) == [
        f"{admin.info.user}|exceptions|{rest}" for rest in ("insert||first", "update|first|second", "delete|second|")
    ]  # fmt: skip
    log = db.cluster.log()[start:]
    first = log_lines(log, "change")[0]
    assert (first["database"], first["changed_by"], first["after"]["reason"]) == (
        db.name,
        admin.info.user,
        "first",
    )
    assert "\nLOG: forged" not in log


@pytest.mark.parametrize("replication_role", ["origin", "replica"])
def test_changes_to_the_evidence_are_recorded_and_the_guards_own_work_is_not(db, replication_role):
    raise_alerts(db, 3)
    make_known(db.connect(), HONEST)
    assert changes(db, "subject") == []
    db.admin(
        f"SET session_replication_role = {replication_role}",
        "SELECT sqlguard.mark_all('{1, 2}', false)",
        "UPDATE sqlguard.alerts SET login_role = 'other' WHERE id = 3",
        "DELETE FROM sqlguard.alerts WHERE id = 3",
        "DELETE FROM sqlguard.baselines",
        "TRUNCATE sqlguard.alerts",
    )
    columns = "subject, action, count, before -> 0 ->> 'login_role', after -> 0 ->> 'login_role'"
    assert changes(db, columns) == [
        "verdicts|update|2|app|app" if replication_role == "origin" else "alerts|update|2|app|app",
        "alerts|update|1|app|other",
        "alerts|delete|1|other|",
        "baselines|delete|1|app|",
        "alerts|truncate|2||",
    ]


@pytest.mark.parametrize(
    "command", ["DELETE FROM {}", "UPDATE {} SET changed_by = 'other'", "TRUNCATE {}"]
)
def test_a_change_to_the_record_is_recorded(db, command):
    db.recorded(command.format("sqlguard.changes"))
    assert changes(db, "action", "subject = 'changes'") == [command.split()[0].lower()]


def test_an_import_a_pruning_and_a_model_are_recorded(own_db):
    db = own_db({"sqlguard.max_alerts": 0})
    other = Database(db.cluster, "other")
    db.teach()
    policy = db.admin("SELECT sqlguard.export_policy('app')")
    other.admin(f"SELECT sqlguard.import_policy($json${policy}$json$)")
    assert changes(other, "subject, action, count") == [
        "baselines|insert|1",
        "exceptions|insert|1",
        "policy|import|2",
    ]

    raise_alerts(db, 5)
    db.cluster.reload({"sqlguard.max_alerts": 2})
    db.admin("SELECT sqlguard.prune()")
    assert changes(db, "action, count, before", "subject = 'alerts'") == ["prune|4|"]

    model, shipped = db.cluster.folder / "site.onnx", db.status("model")
    model.write_bytes((ROOT / "model/statement.onnx").read_bytes() + b"\x32\x04site")
    model.chmod(0o644)
    loaded = db.admin(f"SELECT sqlguard.load_model('{model}')")
    assert changes(other, "changed_by, action, before, after", "subject = 'model'") == [
        f'postgres|load|"{shipped}"|"{loaded}"'
    ]


def test_a_setting_is_recorded_by_every_route(own_db):
    db = own_db()
    # These come from a database that is not guarded.
    db.cluster.sql(
        "ALTER ROLE app SET sqlguard.threshold = 0.6",
        "ALTER ROLE app RESET ALL",
        "BEGIN",
        "ALTER ROLE app SET sqlguard.threshold = 0.1",
        "ROLLBACK",
        "ALTER DATABASE postgres SET sqlguard.threshold = 0.2",
        "ALTER DATABASE guarded SET sqlguard.threshold = 0.7",
        "UPDATE pg_db_role_setting SET setconfig = array_replace(setconfig, 'sqlguard.threshold=0.7', 'sqlguard.threshold=1')",
        "ALTER DATABASE guarded RESET sqlguard.threshold",
    )
    db.cluster.sql("SET sqlguard.threshold = 0.8", "RESET sqlguard.threshold", database=db.name)
    for _ in range(2):
        db.connect("postgres", options="-c sqlguard.threshold=0.5")
    db.cluster.sql("ALTER SYSTEM SET sqlguard.threshold = 0.9", "SELECT pg_reload_conf()")
    eventually(lambda: changes(db, "1", "action = 'reload'"))
    db.cluster.stop()
    (db.cluster.data / "postgresql.auto.conf").write_text("")
    db.cluster.start()
    eventually(lambda: changes(db, "1", "action = 'restart'"))

    columns = "changed_by, action, substr(target, 20), before #>> '{}', after #>> '{}', count"
    assert changes(db, columns, "target LIKE 'sqlguard.threshold%'") == [
        "postgres|alter|for role app||0.6|1",
        "postgres|alter|for role app|0.6||1",
        "postgres|alter|for all roles in database guarded||0.7|1",
        "postgres|alter|for all roles in database guarded|0.7|1|1",
        "postgres|alter|for all roles in database guarded|1||1",
        "postgres|set||0.5|0.8|1",
        "postgres|set||0.8|0.5|1",
        "postgres|connect|||0.5|2",
        "postgres|alter system|||0.9|1",
        "|reload||0.5|0.9|1",
        "|restart||0.9|0.5|1",
    ]
    logged = {line["action"] for line in log_lines(db.cluster.log(), "change")}
    assert logged == {"alter", "set", "connect", "alter system", "reload", "restart"}


def test_a_password_is_never_recorded(own_db):
    db = own_db()
    db.admin(
        "ALTER SYSTEM SET sqlguard.primary_conninfo = 'password=topsecret'",
        "SELECT pg_reload_conf()",
    )
    eventually(lambda: len(changes(db, "1", "target = 'sqlguard.primary_conninfo'")) == 2)
    saved = (db.cluster.data / "pg_sqlguard/settings.json").read_text()
    # The server's own line about the reload has it, as it has that of primary_conninfo.
    written = changes(db, "*", "true") + log_lines(db.cluster.log(), "change")
    assert "topsecret" not in f"{written} {saved}"


def test_dropping_the_extension_is_logged(db):
    start = len(db.cluster.log())
    db.recorded("DROP EXTENSION pg_sqlguard")
    last = log_lines(db.cluster.log()[start:], "change")[-1]
    assert (last["subject"], last["action"], last["database"]) == ("extension", "drop", db.name)


POINT = f"'app', '{'0' * 32}'"
DUTIES = {
    "monitor": ["TABLE sqlguard.metrics", "TABLE sqlguard.status"],
    "reader": [
        *(f"TABLE sqlguard.{view}" for view in ("injection_points", "changes", "coverage", "would_block", "queued_alerts")),
        "SELECT sqlguard.explain(1)",
        "SELECT * FROM sqlguard.queued_records()",
    ],
    "reviewer": [f"SELECT sqlguard.{call}" for call in ("mark(1, true)", "mark_all('{1}', true)", f"mark_fixed({POINT})")],
    "admin": [
        "SELECT sqlguard.revoke(sqlguard.allow(1))",
        f"SELECT sqlguard.allow_point({POINT})",
        "SELECT sqlguard.import_policy(sqlguard.export_policy())",
        "DELETE FROM sqlguard.baselines",
        "SELECT sqlguard.prune()",
    ],
    "nobody": [
        "DELETE FROM sqlguard.changes",
        "DELETE FROM sqlguard.alerts",
        "UPDATE sqlguard.alerts SET count = 0",
        "SELECT sqlguard.note_change('alerts', 'prune', 1)",
        "SELECT sqlguard.deliver('')",
    ],
}  # fmt: skip


@pytest.mark.parametrize("role", list(DUTIES)[:-1])
def test_each_ready_role_can_do_its_work_and_no_more(db, role):
    raise_alerts(db, 1)
    db.admin(f"ALTER DATABASE {db.name} SET sqlguard.mode = log")
    member, rank = member_of(db, role), list(DUTIES).index(role)
    for needed, statements in enumerate(DUTIES.values()):
        for statement in statements:
            assert outcome(member, statement) == ("ok" if needed <= rank else "42501"), statement


def notices_of(connection, statement):
    notices = []
    connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    connection.execute(statement)
    return " ".join(notices)


def test_a_ready_role_that_someone_prepared_is_warned_of(db):
    reader = member_of(db, "reader").info.user
    db.recorded("DROP EXTENSION pg_sqlguard")
    assert reader in notices_of(db.connect("postgres"), "CREATE EXTENSION pg_sqlguard")


def test_coverage_agrees_with_what_each_role_gets(own_db):
    db = own_db({"sqlguard.threshold": 0.7})
    db.admin("GRANT pg_read_all_settings TO app, other")
    names = ("mode", "baseline", "threshold")
    for command, sources in [
        ("SELECT", "database|server|server"),
        ("ALTER ROLE ALL SET sqlguard.baseline = 'LEARN'", "database|all roles|server"),
        ("ALTER DATABASE guarded SET sqlguard.baseline = off", "database|database|server"),
        ("ALTER ROLE app SET sqlguard.mode = log", "role|database|server"),
        ("ALTER ROLE app IN DATABASE postgres SET sqlguard.threshold = 1", "role|database|server"),
        ("ALTER ROLE app IN DATABASE guarded SET sqlguard.mode = off", "role in database|database|server"),
    ]:  # fmt: skip
        db.admin(command)
        real = db.cluster.sql(
            *(f"SHOW sqlguard.{name}" for name in names), database=db.name, user="app"
        )
        columns = ", ".join([*names, *(f"{name}_source" for name in names)])
        query = f"SELECT {columns} FROM sqlguard.coverage WHERE login_role = 'app'"
        assert db.admin("SET sqlguard.threshold = 0.1", query) == "|".join([*real.split(), sources])


def test_status_tells_of_the_roles_and_not_of_its_viewer(own_db):
    db = own_db()
    status = "SELECT guarding, mode, roles_blocking, roles_off, problem FROM sqlguard.status"
    assert db.admin(status) == "t|block|3|0|"
    db.set_for_app("mode = off")
    assert outcome(db.connect(), INJECTION) == "ok"
    assert db.admin(status).startswith("f|block|2|1|sqlguard.mode is off")
    # A role that cannot connect here needs no guard here.
    db.admin("REVOKE CONNECT ON DATABASE guarded FROM PUBLIC")
    assert db.admin(status) == "t|block|1|0|"


def test_settings_that_do_nothing_are_shown(own_db):
    db = own_db()
    db.admin(
        "ALTER DATABASE guarded RESET ALL",
        "CREATE ROLE team ROLE app",
        "CREATE ROLE staff ROLE team",
    )
    warning = notices_of(db.connect("postgres"), "ALTER ROLE staff SET sqlguard.mode = block")
    assert "does not apply to its members" in warning
    assert notices_of(db.connect("postgres"), "ALTER ROLE other SET sqlguard.mode = block") == ""
    query = "SELECT login_role, mode, ignored_settings, unguarded_in FROM sqlguard.coverage"
    expected = [
        'app|log|{"sqlguard.mode = block on staff"}|{}',
        "other|block|{}|{postgres}",
        "postgres|log|{}|{}",
    ]
    eventually(lambda: db.recorded(query) == expected)
    db.cluster.sql("SET sqlguard.mode = off", "CREATE EXTENSION pg_sqlguard")
    assert db.recorded(query)[1] == "other|block|{}|{}"
