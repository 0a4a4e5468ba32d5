import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager

import psycopg
import pytest

from harness.cluster import PG_CONFIG, guarded_bindir, pg_config

INJECTION = "SELECT name FROM users WHERE id = 0 OR 1=1"
HONEST = "SELECT name FROM users WHERE id = 1"
SPLICED = f"{HONEST} OR role = 'admin'"
numbers = itertools.count(1)


def unseen_statement():
    """A harmless statement that no cache can know."""
    digits = f"{next(numbers):b}"
    return f"SELECT {', '.join(('1 + id', 'abs(id)')[int(digit)] for digit in digits)} FROM users"


def distinct_injection(number):
    return f"SELECT name AS n{number} FROM users WHERE id = 0 OR 1=1"


def log_lines(log, sort="alert"):
    parts = (line.partition(f"pg_sqlguard: {sort} ")[2] for line in log.splitlines())
    return [json.loads(part) for part in parts if part]


def program(name):
    """Its path. Skips the test if it is not installed."""
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return found or pytest.skip(f"{name} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def make_known(connection, *statements):
    assert {outcome(connection, sql) for sql in statements * 3} == {"ok"}


def require(module):
    if not (pg_config("pkglibdir") / f"{module}.so").exists():
        pytest.skip(f"this server has no {module}")


def sqlguard(*arguments, **options):
    """Runs the installed command."""
    command = [guarded_bindir(PG_CONFIG) / "sqlguard", *arguments]
    return subprocess.run(command, capture_output=True, text=True, **options)


def findings(*arguments, **options):
    done = sqlguard(*arguments, "--format=json", **options)
    assert done.returncode == bool(done.stdout), done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


@contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def outcome(connection, sql, *parameters, **options):
    """The SQLSTATE of the statement's error, or "ok"."""
    try:
        connection.execute(sql, parameters or None, **options)
    except psycopg.Error as error:
        return error.sqlstate
    return "ok"


def eventually(probe, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def assert_taught(connection):
    outcomes = [outcome(connection, sql) for sql in (HONEST, INJECTION, SPLICED)]
    assert outcomes == ["ok", "ok", "42Q01"]


class Database:
    def __init__(self, cluster, name, options=""):
        self.cluster, self.name, self.connections = cluster, name, []
        cluster.sql(
            f"CREATE DATABASE {name} {options}", f"ALTER DATABASE {name} SET sqlguard.mode = block"
        )
        self.admin(
            "CREATE EXTENSION pg_sqlguard",
            "CREATE TABLE users (id int PRIMARY KEY, name text, password text, role text)",
            "INSERT INTO users VALUES (1, 'alice', 'hunter2', 'admin'), (2, 'bob', 'swordfish', 'user')",
            "GRANT ALL ON users TO PUBLIC",
        )

    def admin(self, *statements):
        """Runs them unjudged, as a superuser."""
        return self.cluster.sql("SET sqlguard.mode = off", *statements, database=self.name)

    def connect(self, user="app", cluster=None, **options):
        dsn = (cluster or self.cluster).dsn(self.name, user)
        self.connections.append(
            psycopg.connect(dsn, autocommit=True, prepare_threshold=1000, **options)
        )
        return self.connections[-1]

    def alerts(self, columns, where="true"):
        query = f"SELECT {columns} FROM sqlguard.alerts WHERE {where} ORDER BY id"
        return self.recorded(query)

    def recorded(self, query):
        """Its rows, once all that is queued has been written."""
        return self.admin("SELECT sqlguard.flush()", query).splitlines()

    def set_for_app(self, setting):
        self.admin(f"ALTER ROLE app IN DATABASE {self.name} SET sqlguard.{setting}")

    def status(self, columns):
        return self.admin("SET sqlguard.mode = log", f"SELECT {columns} FROM sqlguard.status")

    def hold_the_table(self):
        holder = self.connect("postgres")
        holder.execute("BEGIN")
        holder.execute("LOCK TABLE sqlguard.alerts")
        return holder

    def teach(self):
        """Leaves the role app with one learned statement and one exception, under compare."""
        self.set_for_app("baseline = learn")
        app = self.connect()
        assert (outcome(app, HONEST), outcome(app, INJECTION)) == ("ok", "42Q01")
        self.admin(f"SELECT sqlguard.allow({self.alerts('id')[0]}, 'known')")
        self.set_for_app("baseline = compare")
        app.close()

    def worker(self, role):
        query = (
            f"SELECT pid FROM pg_stat_activity WHERE backend_type = 'pg_sqlguard {role}' LIMIT 1"
        )
        return int(eventually(lambda: self.admin(query)))

    def close(self):
        for connection in self.connections:
            connection.close()
