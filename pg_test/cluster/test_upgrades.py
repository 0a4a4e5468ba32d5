"""What users stored opens, whole, after an upgrade of the extension or of the server.

Each release adds a folder to pg_test/released, with what that release wrote, and never changes it.
"""

import json
import os
import subprocess
import tomllib

import pytest

from harness.cluster import (
    PG_CONFIG,
    PRELOAD,
    ROOT,
    Cluster,
    guarded_bindir,
    install,
    major_version,
    private_copy,
)
from support import HONEST, INJECTION, Database, assert_taught, distinct_injection, outcome

RELEASES = sorted((ROOT / "pg_test/released").iterdir())
OBJECTS = """SELECT pg_describe_object(classid, objid, 0), pg_get_functiondef(objid), pg_get_viewdef(objid)
    FROM pg_depend WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'pg_sqlguard')
    ORDER BY 1"""
# The shapes of these three changed after 0.1.0.
RESHAPED_EXCEPTIONS = [
    f'SET app.key = "x"; {INJECTION}',
    f"DROP TABLE IF EXISTS pg_temp_77.scratch; {INJECTION}",
]
RESHAPED_BASELINE = 'SET app.tenant = "north"'
# The model of 0.1.0 knows this only token by token.
COMPUTED_PROBE = """SELECT name FROM users
    WHERE id = (SELECT (CASE WHEN (4711=4711) THEN 1 ELSE (SELECT 1812 UNION SELECT 9264) END))"""


def test_the_version_is_the_same_everywhere():
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    meta = json.loads((ROOT / "META.json").read_text())
    assert meta["version"] == meta["provides"]["pg_sqlguard"]["version"] == version
    assert f"default_version = '{version}'" in (ROOT / "pg_sqlguard.control").read_text()
    assert f"## {version}" in (ROOT / "CHANGELOG.md").read_text()
    assert version in [release.name for release in RELEASES]


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_a_releases_tables_are_updated_in_place(db, release):
    fresh = db.admin(OBJECTS)
    db.admin("DROP EXTENSION pg_sqlguard", f"CREATE EXTENSION pg_sqlguard VERSION '{release.name}'")
    db.cluster.client(
        "psql", "-v", "ON_ERROR_STOP=1", "-f", release / "tables.sql", database=db.name
    )
    db.admin("ALTER EXTENSION pg_sqlguard UPDATE")
    assert db.admin(OBJECTS) == fresh
    assert db.alerts("id, kind, (sqlguard.explain(id)).flagged") == ["1|tautology|t"]
    db.set_for_app("baseline = compare")
    assert_taught(db.connect())


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_a_releases_files_are_read(own_db, release):
    db = own_db()
    db.admin(f"SELECT sqlguard.import_policy($json${(release / 'policy.json').read_text()}$json$)")
    queue = json.loads((release / "queue.json").read_text())
    queue[0][0]["database"] = int(
        db.admin("SELECT oid FROM pg_database WHERE datname = current_database()")
    )
    db.cluster.stop()
    db.cluster.run_as_owner(
        "sh",
        "-c",
        f"mkdir -p data/pg_sqlguard && echo '{json.dumps(queue)}' > data/pg_sqlguard/queue.json",
    )
    db.cluster.start()
    assert db.alerts("cause, login_role") == ["baseline|app"]
    db.set_for_app("baseline = compare")
    assert_taught(db.connect())


def build_release(version):
    if major_version() != 15:
        pytest.skip("earlier releases are built for PostgreSQL 15 only")
    done = subprocess.run(
        [ROOT / "scripts/build-release.sh", version], capture_output=True, text=True
    )
    if done.returncode == 3:
        pytest.skip(done.stderr.strip())
    assert done.returncode == 0, done.stderr
    return ROOT / "build/released" / version


def use_until_shutdown(db, model):
    """Leaves alerts, baselines, exceptions, a saved queue and a site's model. Returns its name."""
    name = db.admin(f"SELECT sqlguard.load_model('{model}')")
    db.teach()
    for statement in RESHAPED_EXCEPTIONS:
        assert outcome(db.connect(), statement) == "42Q01"
        db.admin(f"SELECT sqlguard.allow({db.alerts('id')[-1]})")
    db.admin("SELECT sqlguard.mark(1, false)", "ALTER ROLE other SET sqlguard.baseline = learn")
    other = db.connect("other", application_name="queued")
    other.execute(RESHAPED_BASELINE)
    db.admin("SELECT sqlguard.flush()")

    # This lock outlasts every connection, so the writer cannot empty the queue during the shutdown.
    db.admin("BEGIN", "LOCK TABLE sqlguard.alerts", "PREPARE TRANSACTION 'hold'")
    assert [outcome(other, sql) for sql in (INJECTION, INJECTION, HONEST)] == [
        "42Q01",
        "42Q01",
        "ok",
    ]
    db.admin("ALTER ROLE other SET sqlguard.baseline = strict")
    db.cluster.stop()
    assert "Learned" in (db.cluster.data / "pg_sqlguard/queue.json").read_text()
    return name


def assert_all_is_in_use(db, model_name, phase):
    assert (
        db.alerts("id, kind, is_injection, (sqlguard.explain(id)).flagged")[0] == "1|tautology|f|t"
    )
    assert db.alerts("count", "id IN (2, 3)") == ["1", "1"]
    assert db.alerts("login_role, count", "application_name = 'queued'") == ["other|2"]

    app, other = db.connect(application_name=phase), db.connect("other")
    assert_taught(app)
    assert [outcome(app, sql) for sql in RESHAPED_EXCEPTIONS] == ["ok", "ok"]
    assert [outcome(other, sql) for sql in (RESHAPED_BASELINE, HONEST, "TABLE users")] == [
        "ok",
        "ok",
        "42Q01",
    ]

    assert outcome(app, distinct_injection(1)) == "42Q01"
    assert db.status("guarding, model, problem") == f"t|{model_name}|"
    assert db.alerts("cause", f"application_name = '{phase}'") == ["baseline", "model"]
    assert db.alerts("model", f"application_name = '{phase}'")[-1] == model_name
    assert db.admin(f"SELECT sqlguard.score('{COMPUTED_PROBE}') > 0.5") == "t"


def test_a_cluster_that_ran_the_first_release_carries_on():
    released, stage = build_release("0.1.0"), private_copy()
    with Cluster(
        PRELOAD | {"max_prepared_transactions": 1}, bindir=install(released, stage)
    ) as cluster:
        cluster.sql("CREATE ROLE app LOGIN", "CREATE ROLE other LOGIN")
        db = Database(cluster, "guarded")
        model = cluster.folder / "site.onnx"
        # Protobuf reads the added field as a doc string, which gives the model another name.
        model.write_bytes((released / "pg15/statement.onnx").read_bytes() + b"\x32\x04site")
        model.chmod(0o644)
        name = use_until_shutdown(db, model)

        install(ROOT / "build", stage)
        cluster.start()
        db.admin("ROLLBACK PREPARED 'hold'")
        assert_all_is_in_use(db, name, "before")
        assert db.admin("SELECT flagged > 0, alerts_dropped FROM sqlguard.stats") == "t|0"
        with db.hold_the_table():
            assert outcome(db.connect(), INJECTION + " LIMIT 1") == "42Q01"
            queued = "SELECT login_role, action, count FROM sqlguard.queued_alerts"
            assert db.admin(queued) == "app|blocked|1"
        db.admin("ALTER EXTENSION pg_sqlguard UPDATE")
        assert db.admin("SELECT alerts_dropped FROM sqlguard.stats") == "0"
        versions = "SELECT installed_version = default_version FROM pg_available_extensions WHERE name = 'pg_sqlguard'"
        assert db.admin(versions) == "t"
        assert_all_is_in_use(db, name, "after")

        # A restart shows that none of it lived in memory only.
        cluster.restart()
        assert_all_is_in_use(db, name, "restarted")
        assert db.admin("SELECT sqlguard.revert_model(to_shipped => true)") != name
        assert db.admin(f"SELECT sqlguard.load_model('{model}')") == name


def test_pg_upgrade_carries_everything():
    old_bindir = guarded_bindir(os.environ.get("UPGRADE_FROM", PG_CONFIG))
    with Cluster(PRELOAD, bindir=old_bindir) as old, Cluster() as new:
        old.sql("CREATE ROLE app LOGIN")
        db = Database(old, "guarded")
        db.teach()
        old.stop()
        new.stop()
        folders = ["-b", old.bindir, "-B", new.bindir, "-d", old.data, "-D", new.data]
        new.run_as_owner(new.bindir / "pg_upgrade", "-U", "postgres", *folders)
        new.start()
        db.cluster = new
        assert_taught(db.connect())
        assert db.alerts("cause") == ["model", "baseline"]
