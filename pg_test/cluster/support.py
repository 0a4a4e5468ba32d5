import itertools
import time

import psycopg

INJECTION = "SELECT name FROM users WHERE id = 0 OR 1=1"
HONEST = "SELECT name FROM users WHERE id = 1"
lengths = itertools.count(1)


def unseen_statement():
    """A harmless statement that no cache can know."""
    return "SELECT id" + ", name" * next(lengths) + " FROM users"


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
        return self.admin("SELECT sqlguard.flush()", query).splitlines()

    def set_for_app(self, setting):
        self.admin(f"ALTER ROLE app IN DATABASE {self.name} SET sqlguard.{setting}")

    def worker(self, role):
        query = (
            f"SELECT pid FROM pg_stat_activity WHERE backend_type = 'pg_sqlguard {role}' LIMIT 1"
        )
        return int(eventually(lambda: self.admin(query)))

    def close(self):
        for connection in self.connections:
            connection.close()
