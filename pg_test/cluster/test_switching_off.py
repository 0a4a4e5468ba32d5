"""Ways of switching the guard off, beyond those in pg_test/sql/tampering.sql."""

import psycopg
import pytest

from support import HONEST, INJECTION, assert_taught, outcome


def test_an_ordinary_role_has_no_way(db):
    app = db.connect()
    for statement in [
        "SET sqlguard.mode = off",
        "ALTER ROLE app SET sqlguard.mode = off",
        "ALTER SYSTEM SET sqlguard.dry_run = on",
        "DROP EXTENSION pg_sqlguard",
    ]:
        assert outcome(app, statement) == "42501", statement
    assert outcome(app, "ALTER ROLE app RESET ALL") == outcome(app, "RESET ALL") == "ok"
    with pytest.raises(psycopg.OperationalError, match="permission denied"):
        db.connect(options="-c sqlguard.mode=off")
    assert outcome(app, INJECTION) == outcome(db.connect(), INJECTION) == "42Q01"


def test_a_granted_setting_still_cannot_change_in_passing(db):
    app = db.connect()
    if app.info.server_version < 150000:
        pytest.skip("GRANT SET came with version 15")
    db.admin("GRANT SET ON PARAMETER sqlguard.mode TO app")
    try:
        assert outcome(app, "SELECT set_config(%s, 'off', false)", "sqlguard.mode") == "42Q01"
        assert outcome(app, "SET sqlguard.mode = off") == outcome(app, INJECTION) == "ok"
    finally:
        db.admin("REVOKE SET ON PARAMETER sqlguard.mode FROM app")


@pytest.mark.parametrize(
    "added",
    [
        "; COMMIT; ALTER SYSTEM SET sqlguard.dry_run = on",
        "; ALTER DATABASE postgres SET sqlguard.mode = off",
        "; ALTER ROLE postgres RESET ALL",
        "; DROP EXTENSION pg_sqlguard",
        "; DROP SCHEMA sqlguard CASCADE",
        "; DELETE FROM sqlguard.alerts",
        "; INSERT INTO sqlguard.exceptions (login_role, fingerprint) VALUES ('postgres', 'x')",
        "; COPY (SELECT 'sqlguard.dry_run = on') TO '/nonexistent/postgresql.auto.conf'",
        "; COPY users TO PROGRAM 'false'",
        " AND lo_export(1, '/nonexistent/postgresql.auto.conf') = 1",
        " AND dblink_exec('host=/nonexistent', 'ALTER SYSTEM SET sqlguard.dry_run = on') = ''",
        " AND set_config('sqlguard.dry_run', 'on', false) = ''",
        " AND set_config('sqlguard.threshold', '1', false) = ''",
        " AND sqlguard.allow(1) = 1",
    ],
)
def test_an_injection_into_a_superusers_statement_is_rejected(db, added):
    db.admin("CREATE EXTENSION dblink")
    admin = db.connect("postgres")
    assert outcome(admin, HONEST + added) == "42Q01"
    assert outcome(admin, INJECTION) == "42Q01"


@pytest.mark.parametrize("setting", ["role", "session_authorization"])
def test_a_change_of_identity_brings_no_other_roles_exceptions(db, setting):
    db.teach()
    assert_taught(db.connect())
    admin = db.connect("postgres")
    admin.execute(f"SET {setting} = app")
    assert outcome(admin, INJECTION) == "42Q01"
    assert db.alerts("login_role, effective_role")[-1] == "postgres|app"


def test_a_security_definer_brings_none_either(db):
    db.teach()
    db.admin(
        "CREATE FUNCTION run(text) RETURNS void SECURITY DEFINER LANGUAGE plpgsql AS $$ BEGIN EXECUTE $1; END $$",
        "ALTER FUNCTION run OWNER TO app",
    )
    assert outcome(db.connect("other"), "SELECT run(%s)", INJECTION) == "42Q01"


def test_every_function_that_runs_sql_fixes_its_search_path(db):
    query = """SELECT count(*), count(*) FILTER (WHERE 'search_path=pg_catalog, pg_temp' = ANY (proconfig))
        FROM pg_proc WHERE pronamespace = 'sqlguard'::regnamespace AND probin IS NULL"""
    total, fixed = db.admin(query).split("|")
    assert total == fixed != "0"
