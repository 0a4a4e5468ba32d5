"""Baselines and exceptions across connections, restarts, dumps, upgrades, standbys and poolers."""

import os
import shutil
import subprocess

import psycopg
import pytest

from harness.cluster import AS_OWNER, PRELOAD, Cluster
from support import HONEST, INJECTION, SPLICED, Database, assert_taught, eventually, outcome


def test_they_belong_to_the_login_role(db):
    db.teach()
    db.admin(
        "GRANT other TO app",
        f"ALTER ROLE other IN DATABASE {db.name} SET sqlguard.baseline = strict",
    )
    app, other = db.connect(), db.connect("other")
    app.execute("SET ROLE other")
    assert_taught(app)
    assert db.alerts("login_role, effective_role", "cause = 'baseline'") == ["app|other"]
    assert (outcome(other, HONEST), outcome(other, INJECTION)) == ("42Q01", "42Q01")


def test_changes_reach_prepared_statements_at_once(db):
    db.teach()
    app = db.connect()
    assert [outcome(app, sql, prepare=True) for sql in (INJECTION, HONEST)] == ["ok", "ok"]
    db.admin("SELECT sqlguard.revoke(id) FROM sqlguard.exceptions")
    assert outcome(app, INJECTION, prepare=True) == "42Q01"
    db.admin("SELECT sqlguard.allow(1, 'briefly', now() + interval '3 seconds')")
    assert outcome(app, INJECTION, prepare=True) == "ok"
    eventually(lambda: outcome(app, INJECTION, prepare=True) == "42Q01")


def test_foreign_key_checks_need_no_learning(db):
    db.admin("CREATE TABLE notes (owner int REFERENCES users)", "GRANT ALL ON notes TO app")
    db.set_for_app("baseline = learn")
    db.connect().execute("INSERT INTO notes VALUES (NULL)")
    db.admin("SELECT sqlguard.flush()")
    db.set_for_app("baseline = strict")
    assert outcome(db.connect(), "INSERT INTO notes VALUES (1)") == "ok"


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_they_survive_a_restart_and_a_crash(own_db, mode):
    db = own_db()
    db.teach()
    db.cluster.restart(mode)
    assert_taught(db.connect())


def test_they_move_by_dump_and_by_export(db, tmp_path):
    db.teach()
    restored, imported = (
        Database(db.cluster, f"{db.name}_{name}") for name in ("restored", "imported")
    )
    restored.admin("DROP TABLE users", "DROP EXTENSION pg_sqlguard")
    db.cluster.client("pg_dump", "-Fc", "-f", tmp_path / "dump", database=db.name)
    db.cluster.client("pg_restore", "--exit-on-error", "-d", restored.name, tmp_path / "dump")
    policy = db.admin("SELECT sqlguard.export_policy('app')")
    assert imported.admin(f"SELECT sqlguard.import_policy($json${policy}$json$)") == "(1,1)"
    for copy in (restored, imported):
        copy.set_for_app("baseline = compare")
        assert_taught(copy.connect())
        copy.close()
    assert restored.alerts("id, cause") == ["1|model", "2|baseline"]


def test_what_is_recorded_during_a_restore_loses_nothing(db, tmp_path):
    db.teach()
    db.cluster.client(
        "pg_dump", "--data-only", "-T", "users", "-f", tmp_path / "dump", database=db.name
    )
    target = Database(db.cluster, f"{db.name}_target")
    target.teach()
    target.admin("DELETE FROM sqlguard.exceptions")
    db.cluster.client(
        "psql", "-v", "ON_ERROR_STOP=1", "-f", tmp_path / "dump", database=target.name
    )
    assert target.alerts("id") == ["-1", "1"]
    assert_taught(target.connect())


def test_they_follow_a_renamed_role_and_outlast_a_dropped_one(own_db):
    db = own_db()
    db.teach()
    db.cluster.sql(
        "ALTER ROLE app RENAME TO swap",
        "ALTER ROLE other RENAME TO app",
        "ALTER ROLE swap RENAME TO other",
    )
    assert_taught(db.connect("other"))
    owners = "SELECT login_role FROM sqlguard.baselines UNION ALL SELECT login_role FROM sqlguard.exceptions"
    assert db.admin("SELECT sqlguard.flush()", owners).split() == ["other", "other"]
    renamed = db.connect("other")
    assert_taught(renamed)
    assert outcome(db.connect("app"), INJECTION) == "42Q01"

    db.cluster.sql("DROP ROLE other")
    assert outcome(renamed, SPLICED + " OR 1=1") == "42Q01"
    assert db.admin("SELECT sqlguard.flush()", owners).split() == ["other", "other"]
    assert "COPY sqlguard.exceptions" in db.cluster.client("pg_dump", database=db.name)


def test_a_standby_follows_the_primary_and_keeps_its_own_alerts(own_db):
    db = own_db()
    db.teach()
    with Cluster(PRELOAD, standby_of=db.cluster) as standby:
        app = db.connect(cluster=standby)
        assert_taught(app)
        assert (
            standby.sql("SELECT cause, count FROM sqlguard.queued_alerts", database=db.name)
            == "baseline|1"
        )
        assert '"cause":"baseline"' in standby.log()
        assert outcome(app, INJECTION, prepare=True) == "ok"
        db.admin("SELECT sqlguard.revoke(id) FROM sqlguard.exceptions")
        eventually(lambda: outcome(app, INJECTION, prepare=True) == "42Q01")
        standby.pg_ctl("promote")
        promoted = "SELECT count(*) FROM sqlguard.alerts WHERE cause = 'baseline'"
        assert standby.sql("SELECT sqlguard.flush()", promoted, database=db.name) == "1"


def test_behind_pgbouncer_in_transaction_mode(db):
    db.teach()
    folder = db.cluster.folder
    (folder / "users.txt").write_text('"app" ""\n')
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host={folder} port={db.cluster.port}\n[pgbouncer]\nunix_socket_dir = {folder}\n"
        f"listen_port = 6432\nauth_type = trust\nauth_file = {folder}/users.txt\n"
        "pool_mode = transaction\ndefault_pool_size = 1\n"
    )
    for name in ("users.txt", "pgbouncer.ini"):
        (folder / name).chmod(0o644)
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    with subprocess.Popen([program, "-q", folder / "pgbouncer.ini"], **AS_OWNER) as pooler:
        try:
            eventually((folder / ".s.PGSQL.6432").exists)
            dsn = db.cluster.dsn(db.name, "app")
            clients = [
                psycopg.connect(dsn, port=6432, autocommit=True, application_name=name)
                for name in ("one", "two")
            ]
            for client in clients * 2:
                assert_taught(client)
        finally:
            pooler.terminate()
    assert db.alerts("application_name, count", "cause = 'baseline'") == ["one|2", "two|2"]
