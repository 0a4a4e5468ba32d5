"""A throwaway cluster that needs no privileges and leaves the system's PostgreSQL untouched.

The server finds its libraries and extensions relative to its own binary, so a copy of the binaries
in a temporary folder gives the guard a private place to be installed.
"""

from __future__ import annotations

import atexit
import functools
import os
import pwd
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PG_CONFIG = os.environ.get("PG_CONFIG", "pg_config")
PRELOAD = {"shared_preload_libraries": "pg_sqlguard"}

# The server refuses to run as root.
OWNER = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
AS_OWNER: dict[str, Any] = (
    {"user": OWNER.pw_uid, "group": OWNER.pw_gid, "extra_groups": []} if os.geteuid() == 0 else {}
)


@functools.cache
def pg_config(option: str, server: str = PG_CONFIG) -> Path:
    return Path(subprocess.check_output([server, f"--{option}"], text=True).strip())


def major_version() -> int:
    return int(re.findall(r"\d+", str(pg_config("version")))[0])


def temporary_folder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="sqlguard-"))
    os.chown(folder, OWNER.pw_uid, -1)
    return folder


def move_prefix(program: Path, prefix: Path, stage: Path) -> None:
    """conda's builds do not look beside themselves. Their paths are padded, so that they can be rewritten."""
    padded = b"(%s[^\0]*)\0{%d}(?=\0)" % (re.escape(bytes(prefix)), len(bytes(stage)))
    program.write_bytes(re.sub(padded, lambda path: bytes(stage) + path[1], program.read_bytes()))


def private_copy(server: str = PG_CONFIG) -> Path:
    """Copies PostgreSQL, without any installed guard, and returns the copy's root."""
    stage = temporary_folder()
    atexit.register(shutil.rmtree, stage)
    folders = [pg_config(option, server) for option in ("bindir", "pkglibdir", "sharedir")]
    bindir, libdir, sharedir = (stage / folder.relative_to("/") for folder in folders)
    shutil.copytree(
        folders[2], sharedir, symlinks=True, ignore=shutil.ignore_patterns("*sqlguard*")
    )
    for original, copy in zip(folders, (bindir, libdir), strict=False):
        copy.mkdir(parents=True, exist_ok=True)
        for file in original.iterdir():
            if file.name in ("postgres", "initdb", "pg_ctl", "pg_upgrade", "pg_config"):
                shutil.copy(file, copy)
                if (original.parent / "conda-meta").exists():
                    move_prefix(copy / file.name, original.parent, stage)
            elif "sqlguard" not in file.name and not (copy / file.name).exists():
                (copy / file.name).symlink_to(file)
    subprocess.run(["chmod", "-R", "go+rX", stage], check=True)
    return stage


def install(build: Path, stage: Path, server: str = PG_CONFIG) -> Path:
    """Installs a build into a private copy of PostgreSQL, and returns the copy's bindir."""
    subprocess.run(
        [ROOT / "scripts/install.sh", build],
        env={**os.environ, "DESTDIR": str(stage), "PG_CONFIG": server},
        stdout=subprocess.DEVNULL,
        check=True,
        umask=0o022,
    )
    return stage / pg_config("bindir", server).relative_to("/")


@functools.cache
def guarded_bindir(server: str = PG_CONFIG) -> Path:
    """The programs of a private copy of PostgreSQL that holds the current build."""
    return install(ROOT / "build", private_copy(server), server)


class Cluster:
    """Listens on a socket in its own folder only. Use it in a `with` statement."""

    def __init__(
        self,
        settings: Mapping[str, object] = PRELOAD,
        *,
        bindir: Path | None = None,
        standby_of: Cluster | None = None,
    ) -> None:
        self.bindir = bindir or guarded_bindir(PG_CONFIG)
        self.folder = temporary_folder()
        self.data = self.folder / "data"
        self.log_file = self.folder / "server.log"
        self.port = 5432
        if standby_of:
            options = ["-R", "-c", "fast", "--no-sync"]
            self.run_as_owner(
                pg_config("bindir") / "pg_basebackup",
                *options,
                "-d",
                standby_of.dsn(),
                "-D",
                self.data,
            )
        else:
            options = ["-Upostgres", "-Atrust", "-EUTF8", "--locale=C", "-k", "--no-sync"]
            self.run_as_owner(self.bindir / "initdb", *options, self.data)
        self.configure(
            {"listen_addresses": "", "unix_socket_directories": self.folder, "fsync": "off"}
        )
        self.configure(settings)

    def __enter__(self) -> Cluster:
        try:
            self.start()
        except BaseException:
            shutil.rmtree(self.folder)
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if (self.data / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.folder)

    def run_as_owner(self, *command: str | Path) -> None:
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **AS_OWNER)
        if done.returncode:
            said = done.stdout + done.stderr
            raise RuntimeError(f"{command[0]} failed: {said}{self.log()[-2000:]}")

    def configure(self, settings: Mapping[str, object]) -> None:
        """Takes effect at the next start or reload."""
        self.port = int(str(settings.get("port", self.port)))
        with (self.data / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())

    def pg_ctl(self, *arguments: str | Path) -> None:
        self.run_as_owner(self.bindir / "pg_ctl", "-D", self.data, *arguments)

    def start(self) -> None:
        self.pg_ctl("-l", self.log_file, "start")

    def stop(self, mode: str = "fast") -> None:
        self.pg_ctl("-m", mode, "stop")

    def restart(self, mode: str = "fast") -> None:
        self.stop(mode)
        self.start()

    def reload(self, settings: Mapping[str, object]) -> None:
        """Returns once new connections have the settings, and open ones have been signalled."""
        loaded_at = "SELECT pg_conf_load_time()"
        before, deadline = self.sql(loaded_at), time.monotonic() + 20
        self.configure(settings)
        self.pg_ctl("reload")
        while self.sql(loaded_at) == before:
            if time.monotonic() > deadline:
                raise RuntimeError(f"the server did not reload: {self.log()[-2000:]}")

    def log(self) -> str:
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""

    def dsn(self, database: str = "postgres", user: str = "postgres") -> str:
        return f"host={self.folder} port={self.port} dbname={database} user={user}"

    def environment(self, database: str = "postgres", user: str = "postgres") -> dict[str, str]:
        """Points libpq's programs at this cluster."""
        inherited = {name: value for name, value in os.environ.items() if name[:2] != "PG"}
        return inherited | {
            "PGHOST": str(self.folder),
            "PGPORT": str(self.port),
            "PGDATABASE": database,
            "PGUSER": user,
            "PATH": f"{pg_config('bindir')}:{os.environ['PATH']}",
        }

    def client(
        self, *command: str | Path, database: str = "postgres", user: str = "postgres"
    ) -> str:
        """Runs psql, pgbench or the like, and returns what it printed."""
        environment = self.environment(database, user)
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{command[0]} failed: {done.stderr}")
        return done.stdout

    def sql(self, *statements: str, database: str = "postgres", user: str = "postgres") -> str:
        """Sends each statement as a query of its own."""
        commands = [word for statement in statements for word in ("-c", statement)]
        psql = ["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", *commands]
        return self.client(*psql, database=database, user=user).strip()
