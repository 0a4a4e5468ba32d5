"""Dumps and restores that take more than one plain pg_restore."""

import pytest

from support import HONEST, INJECTION, SPLICED, assert_taught, distinct_injection, outcome

SETTINGS = """SELECT datname, setrole::regrole, setconfig FROM pg_db_role_setting
    LEFT JOIN pg_database d ON d.oid = setdatabase ORDER BY 1, setrole"""


def drop_the_guard(db):
    # A writer that is still at work could deadlock with the drop.
    db.admin("SELECT sqlguard.flush()", "DROP EXTENSION pg_sqlguard")


@pytest.mark.parametrize("archive", ["custom", "plain"])
def test_a_database_is_created_again_with_its_settings(db, tmp_path, archive):
    db.teach()
    db.admin(
        f"ALTER DATABASE {db.name} SET work_mem = '7MB'",
        f"ALTER DATABASE {db.name} SET sqlguard.threshold = 0.6",
        f"ALTER DATABASE {db.name} CONNECTION LIMIT 50",
        f"ALTER ROLE other IN DATABASE {db.name} SET search_path = '$user', public",
    )
    before, dump = db.cluster.sql(SETTINGS), tmp_path / "dump"
    db.cluster.client("pg_dump", "--create", f"--format={archive}", "-f", dump, database=db.name)
    db.cluster.sql(f"DROP DATABASE {db.name} (FORCE)")
    if archive == "custom":
        db.cluster.client("pg_restore", "--create", "--exit-on-error", "-d", "postgres", dump)
    else:
        db.cluster.client("psql", "-X", "-v", "ON_ERROR_STOP=1", "-f", dump)
    assert db.cluster.sql(SETTINGS) == before
    assert_taught(db.connect())


def attempt(connection, statements):
    """Undoes each, since role settings belong to the whole cluster."""
    outcomes = {}
    for statement in statements:
        with connection.transaction(force_rollback=True):
            outcomes[statement] = outcome(connection, f"SELECT 1; {statement}")
    return outcomes


def own_settings(db):
    return [
        f"ALTER DATABASE {db.name} SET sqlguard.mode = off",
        f"ALTER ROLE app IN DATABASE {db.name} SET sqlguard.mode = off",
    ]


def test_a_databases_settings_can_be_stacked_only_while_it_has_no_guard(db):
    admin, statements = db.connect("postgres"), own_settings(db)
    assert attempt(admin, statements) == dict.fromkeys(statements, "42Q01")
    drop_the_guard(db)
    assert attempt(admin, statements) == dict.fromkeys(statements, "ok")
    db.admin("CREATE EXTENSION pg_sqlguard")
    assert attempt(admin, statements) == dict.fromkeys(statements, "42Q01")


def test_a_database_without_the_guard_is_no_way_to_other_settings(db):
    drop_the_guard(db)
    statements = [
        "ALTER DATABASE postgres SET sqlguard.mode = off",
        "ALTER ROLE app IN DATABASE postgres SET sqlguard.mode = off",
        "ALTER ROLE app SET sqlguard.mode = off",
        "ALTER ROLE ALL SET sqlguard.mode = off",
        "SET sqlguard.mode = off",
        "SELECT set_config('sqlguard.mode', 'off', false)",
    ]
    statements += [f"{own_settings(db)[0]}; {statement}" for statement in statements]
    assert attempt(db.connect("postgres"), statements) == dict.fromkeys(statements, "42Q01")


def test_schema_and_data_are_restored_in_two_steps(db, tmp_path):
    also_known = "SELECT role FROM users WHERE name = 'alice'"
    db.teach()
    db.set_for_app("baseline = learn")
    app = db.connect(application_name="dumped")
    assert [outcome(app, sql) for sql in (also_known, distinct_injection(1))] == ["ok", "42Q01"]
    columns = "first_seen, application_name, fingerprint, count"
    dumped, dump = db.alerts(columns), tmp_path / "dump"
    policy = "SELECT fingerprint FROM sqlguard.{} WHERE login_role = 'app' ORDER BY 1"
    policies = [policy.format(table) for table in ("baselines", "exceptions")]
    entries = db.admin(*policies)
    db.cluster.client("pg_dump", "-Fc", "-f", dump, database=db.name)

    db.admin("DROP TABLE users")
    drop_the_guard(db)
    restore = ["pg_restore", "--exit-on-error", "-d", db.name, dump]
    db.cluster.client(*restore, "--schema-only")
    app = db.connect(application_name="between")
    assert [outcome(app, sql) for sql in (also_known, INJECTION)] == ["ok", "42Q01"]
    between = db.alerts(columns)
    db.set_for_app("baseline = compare")
    app = db.connect()
    assert [outcome(app, sql, prepare=True) for sql in (HONEST, SPLICED)] == ["ok", "ok"]
    db.cluster.client(*restore, "--data-only", "--disable-triggers")

    assert set(dumped + between) <= set(db.alerts(columns))
    assert db.admin(*policies) == entries
    assert outcome(app, SPLICED, prepare=True) == "42Q01"
    assert_taught(app)
    assert_taught(db.connect())
    assert db.alerts("count", "cause = 'baseline'") == ["3"]


@pytest.mark.parametrize(
    ("owner", "warned"), [("", True), ("SUPERUSER", False), ("IN ROLE pg_read_all_data", False)]
)
def test_an_owner_whose_dump_would_fail_is_warned_of_at_once(db, owner, warned):
    role = f"{db.name}_owner"
    drop_the_guard(db)
    db.admin(
        f"CREATE ROLE {role} LOGIN {owner}",
        f"ALTER DATABASE {db.name} OWNER TO {role}",
    )
    admin, notices = db.connect("postgres"), []
    admin.add_notice_handler(
        lambda notice: notices.append(
            f"{notice.severity} {notice.message_primary} {notice.message_detail} {notice.message_hint}"
        )
    )
    admin.execute("CREATE EXTENSION pg_sqlguard")
    assert any(text.startswith("WARNING") and "pg_dump" in text for text in notices) == warned
    if warned:
        with pytest.raises(RuntimeError, match=r"permission denied|may lack SELECT"):
            db.cluster.client("pg_dump", database=db.name, user=role)
    else:
        assert "COPY sqlguard.alerts" in db.cluster.client("pg_dump", database=db.name, user=role)
