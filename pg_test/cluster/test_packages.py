"""Each package, installed far from the checkout, blocks an injection."""

import os
import subprocess

import pytest

from harness.cluster import ROOT, Cluster, major_version, pg_config, private_copy
from support import INJECTION, Database, outcome


@pytest.fixture(scope="module")
def packages():
    subprocess.run([ROOT / "scripts/package.sh"], check=True)
    return ROOT / "build/packages"


def assert_works(bindir):
    with Cluster(bindir=bindir) as cluster:
        cluster.sql("CREATE ROLE app LOGIN")
        assert outcome(Database(cluster, "shop").connect(), INJECTION) == "42Q01"
    assert subprocess.run([bindir / "sqlguard", "check", INJECTION], cwd="/").returncode == 1


def test_the_tarball(packages, tmp_path):
    tarball = max(packages.glob(f"*-pg{major_version()}-*.tar.gz"), key=os.path.getmtime)
    subprocess.run(["tar", "-C", tmp_path, "--strip-components=1", "-xzf", tarball], check=True)
    licences = (tmp_path / "doc/THIRD-PARTY-LICENCES").read_text()
    assert all(f"\n{crate} " in licences for crate in ("pgrx", "ort", "pg_query", "tree-sitter"))
    bindir = private_copy() / pg_config("bindir").relative_to("/")
    root = str(bindir).removesuffix(str(pg_config("bindir")))
    subprocess.run(
        [tmp_path / "install.sh"], env=os.environ | {"DESTDIR": root}, check=True, umask=0o022
    )
    assert_works(bindir)


def test_the_debian_package(packages):
    if not pg_config("bindir").is_relative_to("/usr/lib/postgresql"):
        pytest.skip("this server is not Debian's")
    root = private_copy()
    package = max(
        packages.glob(f"postgresql-{major_version()}-sqlguard_*.deb"), key=os.path.getmtime
    )
    subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
    assert_works(root / pg_config("bindir").relative_to("/"))
