"""What users stored opens, whole, after an upgrade of the extension or of the server.

Each release adds a folder to pg_test/released, with what that release wrote, and never changes it.
"""

import json
import os
import tomllib

import pytest

from harness.cluster import PG_CONFIG, PRELOAD, ROOT, Cluster, guarded_bindir
from support import Database, assert_taught

RELEASES = sorted((ROOT / "pg_test/released").iterdir())
OBJECTS = """SELECT pg_describe_object(classid, objid, 0), pg_get_functiondef(objid), pg_get_viewdef(objid)
    FROM pg_depend WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'pg_sqlguard')
    ORDER BY 1"""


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
