"""A failover under Patroni, and a Citus coordinator with two workers. Each is skipped without its program."""

import json
import shutil
import subprocess
from contextlib import ExitStack, suppress

import psycopg
import pytest

from harness.cluster import AS_OWNER, PG_CONFIG, Cluster, guarded_bindir, temporary_folder
from support import (
    HONEST,
    INJECTION,
    Database,
    distinct_injection,
    eventually,
    free_port,
    make_known,
    outcome,
    program,
    require,
    sqlguard,
)


class Member:
    """One of Patroni's servers. The members agree through Patroni's own Raft."""

    def __init__(self, folder, number, ports, rafts):
        self.name, self.port = f"member{number}", ports[number]
        api, own = f"127.0.0.1:{free_port()}", f"127.0.0.1:{self.port}"
        everyone = f"host={','.join(['127.0.0.1'] * len(ports))} port={','.join(map(str, ports))}"
        parameters = {
            "shared_preload_libraries": "pg_sqlguard",
            "sqlguard.mode": "block",
            "fsync": "off",
        }
        parameters |= {
            "unix_socket_directories": "",
            "sqlguard.primary_conninfo": f"{everyone} user=courier",
        }
        settings = {
            "scope": "guarded",
            "name": self.name,
            "restapi": {"listen": api, "connect_address": api},
            "raft": {
                "data_dir": f"{folder}/raft{number}",
                "self_addr": rafts[number],
                "partner_addrs": [other for other in rafts if other != rafts[number]],
            },
            "bootstrap": {"dcs": {"ttl": 20, "loop_wait": 1, "retry_timeout": 9}, "initdb": ["no-sync", {"locale": "C"}]},
            "postgresql": {
                "listen": own,
                "connect_address": own,
                "data_dir": f"{folder}/data{number}",
                "bin_dir": str(guarded_bindir(PG_CONFIG)),
                "pgpass": f"{folder}/pgpass{number}",
                "authentication": {"superuser": {"username": "postgres"}, "replication": {"username": "replicator"}},
                "basebackup": [{"checkpoint": "fast"}, "no-sync"],
                "pg_hba": ["host all all 127.0.0.1/32 trust", "host replication all 127.0.0.1/32 trust"],
                "parameters": parameters,
            },
        }  # fmt: skip
        self.settings, self.data = folder / f"{self.name}.yml", folder / f"data{number}"
        self.settings.write_text(json.dumps(settings))
        self.settings.chmod(0o644)
        self.process = subprocess.Popen([program("patroni"), self.settings], cwd=folder, **AS_OWNER)

    def connect(self, user="postgres"):
        return psycopg.connect(
            f"host=127.0.0.1 port={self.port} dbname=postgres user={user}", autocommit=True
        )

    def ask(self, query):
        """Nothing if the server is not up."""
        with suppress(psycopg.OperationalError), self.connect() as connection:
            return connection.execute(query).fetchone()

    def attack(self, number):
        with self.connect("app") as app:
            assert outcome(app, distinct_injection(number)) == "42Q01"

    def stop(self):
        self.process.terminate()
        self.process.wait()


def test_a_failover_under_patroni_keeps_each_alert_once():
    program("patroni")
    folder, ports = temporary_folder(), [free_port() for _ in range(3)]
    rafts = [f"127.0.0.1:{free_port()}" for _ in ports]
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder)
        members = [Member(folder, number, ports, rafts) for number in range(3)]
        for member in members:
            stack.callback(member.stop)

        def primary():
            return next(
                (one for one in members if one.ask("SELECT pg_is_in_recovery()") == (False,)), None
            )

        first = eventually(primary, seconds=180)
        standbys = [member for member in members if member is not first]
        with first.connect() as admin:
            admin.execute("CREATE EXTENSION pg_sqlguard")
            admin.execute("CREATE ROLE courier LOGIN IN ROLE sqlguard_standby")
            admin.execute("CREATE ROLE app LOGIN")
            admin.execute("CREATE TABLE users (id int, name text)")
        for standby in standbys:
            eventually(
                lambda one=standby: one.ask("SELECT to_regclass('users') IS NULL") == (False,),
                seconds=180,
            )
            standby.attack(0)
        totals = "SELECT count(DISTINCT server), sum(count) FROM sqlguard.alerts"
        eventually(lambda: first.ask(totals) == (2, 2), seconds=60)

        # The primary's machine is lost: neither Patroni nor the server says goodbye.
        first.process.kill()
        stop = [guarded_bindir(PG_CONFIG) / "pg_ctl", "-D", first.data, "-m", "immediate", "stop"]
        subprocess.run(stop, check=True, cwd=folder, **AS_OWNER)
        for standby in standbys:
            standby.attack(1)
        second = eventually(primary, seconds=180)
        for standby in standbys:
            standby.attack(2)
        for standby in standbys:
            eventually(
                lambda one=standby: one.ask("SELECT alerts_queued FROM sqlguard.stats") == (0,),
                seconds=120,
            )
        assert second.ask(totals) == (2, 6)
        assert second.ask("SELECT silent_standbys FROM sqlguard.status") == (0,)


@pytest.fixture
def nodes():
    """The coordinator first."""
    require("citus")
    with ExitStack() as stack:
        nodes = []
        for _ in range(3):
            settings = {
                "shared_preload_libraries": "citus, pg_sqlguard",
                "citus.node_conninfo": "sslmode=disable",
            }
            settings |= {
                "listen_addresses": "127.0.0.1",
                "port": free_port(),
                "citus.enable_statistics_collection": "off",
            }
            cluster = stack.enter_context(Cluster(settings))
            cluster.sql("CREATE ROLE app LOGIN")
            nodes.append(Database(cluster, "guarded"))
            nodes[-1].admin("CREATE EXTENSION citus")
        for worker in nodes[1:]:
            worker.admin("DROP TABLE users")
        nodes[0].admin(
            f"SELECT citus_set_coordinator_host('127.0.0.1', {nodes[0].cluster.port})",
            *(f"SELECT citus_add_node('127.0.0.1', {worker.cluster.port})" for worker in nodes[1:]),
            "SELECT create_distributed_table('users', 'id')",
            "CREATE ROLE reporter LOGIN",
            "ALTER ROLE reporter SET sqlguard.threshold = 0.51",
        )
        yield nodes


def test_citus_judges_each_statement_once_where_it_arrives(nodes, tmp_path):
    coordinator, *workers = nodes
    widened = "SELECT name FROM users WHERE name = 'x' OR name = name"
    app = coordinator.connect()
    make_known(app, HONEST, "SELECT count(*) FROM users WHERE id > 0")
    make_known(
        app,
        "SELECT name FROM users WHERE name = 'x'",
        "INSERT INTO users SELECT * FROM users WHERE id < 0",
    )
    assert [outcome(app, sql) for sql in (INJECTION, widened)] == ["42Q01"] * 2

    # The coordinator's exception is enough for the queries that it sends on.
    for alert in coordinator.alerts("id", "login_role = 'app'"):
        coordinator.admin(f"SELECT sqlguard.allow({alert})")
    assert [len(app.execute(sql).fetchall()) for sql in (INJECTION, widened)] == [2, 2]
    for worker in workers:
        assert (
            worker.alerts("statement")
            == worker.recorded("SELECT statement FROM sqlguard.baselines WHERE login_role = 'app'")
            == []
        )

    # A worker judges its own clients, whatever they call themselves later.
    direct = workers[0].connect()
    direct.execute("SET application_name = 'citus_internal gpid=1'")
    assert outcome(direct, INJECTION) == "42Q01"
    # Citus has copied a setting in a longer query, which no client may do.
    assert workers[1].recorded(
        "SELECT threshold FROM sqlguard.coverage WHERE login_role = 'reporter'"
    ) == ["0.51"]
    stacked = "SELECT 1; ALTER DATABASE guarded SET sqlguard.mode = off"
    assert outcome(workers[1].connect("postgres"), stacked) == "42Q01"
    coordinator.admin("SELECT sqlguard.share_exceptions()")
    assert [outcome(worker.connect(), INJECTION) for worker in workers] == ["ok", "ok"]
    coordinator.admin(
        "SELECT sqlguard.revoke(id) FROM sqlguard.exceptions", "SELECT sqlguard.share_exceptions()"
    )
    assert [outcome(node.connect(), INJECTION) for node in nodes] == ["42Q01"] * 3

    for node in nodes:
        node.admin("SELECT sqlguard.flush()")
    databases = [f"--dbname={node.cluster.dsn(node.name)}" for node in nodes]
    assert "7 flagged" in sqlguard("report", *databases, cwd=tmp_path).stderr


def test_without_citus_its_name_excuses_nothing(db):
    app = db.connect(application_name="citus_internal gpid=1", options="-c citus.version=13")
    assert outcome(app, INJECTION) == "42Q01"
