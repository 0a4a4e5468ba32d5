"""Each package, installed far from the checkout, blocks an injection."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.cluster import (
    PRELOAD,
    ROOT,
    Cluster,
    major_version,
    pg_config,
    private_copy,
    temporary_folder,
)
from support import INJECTION, Database, outcome

MAJOR = major_version()
FAULTY = "CREATE FUNCTION f(x text) RETURNS void LANGUAGE plpgsql AS $$BEGIN EXECUTE 'SELECT ' || x; END$$"


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """Those of a release if PACKAGES names them, and otherwise packages of the ordinary build."""
    if "PACKAGES" in os.environ:
        return Path(os.environ["PACKAGES"]).absolute()
    folder = tmp_path_factory.mktemp("packages")
    subprocess.run([ROOT / "scripts/package.sh", "build", folder], check=True)
    return folder


@pytest.fixture(scope="module")
def unpacked(packages, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tarball")
    tarball = newest(packages, f"*-pg{MAJOR}-*.tar.gz")
    subprocess.run(["tar", "-C", folder, "--strip-components=1", "-xzf", tarball], check=True)
    return folder


@pytest.fixture
def elsewhere():
    """A folder that the server can read."""
    folder = temporary_folder()
    yield folder
    shutil.rmtree(folder)


def newest(packages, pattern):
    return max(packages.glob(pattern), key=os.path.getmtime)


def within(root, option):
    return root / pg_config(option).relative_to("/")


def output(*command):
    return subprocess.check_output(command, text=True)


def assert_works(root, command, settings=PRELOAD):
    with Cluster(settings, bindir=within(root, "bindir")) as cluster:
        cluster.sql("CREATE ROLE app LOGIN")
        db = Database(cluster, "shop")
        assert outcome(db.connect(), INJECTION) == "42Q01"
        # The verdict came from the model, and the server found the command too.
        assert db.alerts("cause") == ["model"]
        assert db.admin(FAULTY, "SELECT count(line) FROM sqlguard.audit_functions()") == "1"
    assert subprocess.run([command, "check", INJECTION], cwd="/").returncode == 1


def assert_works_from(folder, command):
    """With the guard in that folder's lib and share, and nothing of it in the server's."""
    root, settings = private_copy(), dict(PRELOAD)
    if MAJOR >= 18:
        settings["dynamic_library_path"] = f"$libdir:{folder}/lib"
        settings["extension_control_path"] = f"$system:{folder}/share"
    else:
        # Older servers look only in their own folders, so links stand in for the settings.
        (within(root, "pkglibdir") / "pg_sqlguard.so").symlink_to(folder / "lib/pg_sqlguard.so")
        for file in (folder / "share/extension").iterdir():
            (within(root, "sharedir") / "extension" / file.name).symlink_to(file)
    assert_works(root, command, settings)


def install(unpacked, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.run(
        [unpacked / "install.sh"], env=environment, umask=0o022, capture_output=True, text=True
    )


def test_the_tarball(unpacked):
    licences = (unpacked / "doc/THIRD-PARTY-LICENCES").read_text()
    assert all(f"\n{crate} " in licences for crate in ("pgrx", "ort", "pg_query", "tree-sitter"))
    root = private_copy()
    assert install(unpacked, DESTDIR=root).returncode == 0
    assert_works(root, within(root, "bindir") / "sqlguard")


def test_the_binaries_need_only_what_is_stated(unpacked):
    binaries = [unpacked / f"pg{MAJOR}/pg_sqlguard.so", *unpacked.glob("*/*_runtime/sqlguard")]
    about = output("readelf", "-dV", *binaries, *unpacked.glob("*/*_runtime/libonnxruntime.so"))
    glibc = max(map(int, re.findall(r"GLIBC_2\.(\d+)", about)))
    assert f"glibc 2.{glibc} or later" in (unpacked / "NEEDS").read_text()
    assert glibc == 28 or "PACKAGES" not in os.environ
    libraries = set(re.findall(r"Shared library: \[lib([^.]+)", about))
    assert libraries - {"c", "m", "dl", "rt", "pthread", "util"} <= {"stdc++", "gcc_s", "pq"}


def test_nothing_is_installed_where_a_library_is_lacking(unpacked, tmp_path):
    copy = shutil.copytree(unpacked, tmp_path / "copy")
    command = copy / f"pg{MAJOR}/pg_sqlguard_runtime/sqlguard"
    command.write_bytes(command.read_bytes().replace(b"libpq.so.5", b"libpq.so.0"))
    done = install(copy, INTO=tmp_path / "target")
    assert done.returncode == 1 and "libpq.so.0 => not found" in done.stderr
    assert not (tmp_path / "target").exists()


def test_a_folder_of_its_own(unpacked, elsewhere):
    folder = elsewhere / "the guard"
    assert install(unpacked, INTO=folder, PG_CONFIG="absent").returncode == 0
    assert_works_from(folder, folder / "bin/sqlguard")


def test_the_debian_package(packages):
    if not pg_config("bindir").is_relative_to("/usr/lib/postgresql"):
        pytest.skip("this server is not Debian's")
    root = private_copy()
    package = newest(packages, f"postgresql-{MAJOR}-sqlguard_*.deb")
    subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
    assert_works(root, within(root, "bindir") / "sqlguard")


def test_the_rpm(packages, elsewhere):
    if not shutil.which("rpmbuild"):
        pytest.skip("rpm is not installed")
    package = newest(packages, f"pg_sqlguard_{MAJOR}-*.rpm")
    query = ["rpm", "--dbpath", elsewhere / "db", "-qp", package]
    required = output(*query, "--requires").splitlines()
    assert {f"postgresql{MAJOR}-server", "libpq.so.5()(64bit)"} <= set(required)
    assert "onnxruntime" not in output(*query, "--requires", "--provides")
    with package.open("rb") as file:
        archive = subprocess.check_output(["rpm2archive", "-n", "-"], stdin=file)
    subprocess.run(["tar", "-C", elsewhere, "-x"], input=archive, check=True, umask=0o022)
    folder = elsewhere / f"usr/pgsql-{MAJOR}"
    assert_works_from(folder, folder / "bin/sqlguard")


def test_the_extension_image(packages, elsewhere, tmp_path):
    if not shutil.which("buildah") or os.geteuid() != 0:
        pytest.skip("this needs buildah, run by root")
    storage = ["--storage-driver=vfs", "--root", tmp_path / "root", "--runroot", tmp_path / "run"]
    recipe = ["-f", ROOT / "packaging/extension.Dockerfile", f"--build-arg=PG_MAJOR={MAJOR}"]
    mount = elsewhere / "pg_sqlguard"
    build = ["build", "--isolation=chroot", *recipe, f"--output={mount}", packages]
    subprocess.run(["buildah", *storage, *build], check=True)
    mount.chmod(0o755)
    assert sorted(os.listdir(mount)) == ["lib", "licenses", "share"]
    assert_works_from(mount, mount / "lib/pg_sqlguard_runtime/sqlguard")
