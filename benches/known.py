"""What the guard adds to statements that it knows."""

from __future__ import annotations

import re
import signal
import subprocess
import time
import timeit
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from statistics import mean, median, stdev

import libinjection
import psycopg

from harness.cluster import Cluster, pg_config

from .measuring import Samples, added, duration, interleave, ratio, row, seconds, settled_cpu, table
from .servers import COLUMNS, connect, key, point_select, random, servers

PREPARED = "SELECT id FROM shop_item WHERE id = $1"
TRIPS = 200
LOOP = f"DO $$ BEGIN FOR n IN 1..{TRIPS} LOOP EXECUTE 'SELECT id FROM shop_item WHERE id = ' || n; END LOOP; END $$"
FEW_COLUMNS = [f'"shop_item"."{name}"' for name in COLUMNS]
MANY_COLUMNS = [
    f'{column} AS "shop_item_{n}__column_{n}"' for n, column in enumerate(FEW_COLUMNS * 30)
]
# One server has all the libraries, and each role switches one of them on.
ALL_OFF = {
    "shared_preload_libraries": "pg_stat_statements, pgaudit, pg_sqlguard",
    "compute_query_id": "off",
    "pg_stat_statements.track": "none",
    "sqlguard.mode": "off",
    "sqlguard.timeout": "5min",
}
SWITCHES = {
    "bare": [],
    "pgaudit": ["pgaudit.log = 'read, write'"],
    # Like the guard, it then sees dynamic SQL too.
    "pg_stat_statements": ["compute_query_id = on", "pg_stat_statements.track = 'all'"],
    "guard": ["sqlguard.mode = block"],
}


def orm_select(columns: Iterable[str]) -> str:
    return (
        f'SELECT {", ".join(columns)} FROM "shop_item"'
        f""" WHERE ("shop_item"."id" = {key()} AND "shop_item"."column_a" = 'v{key()}')"""
        ' ORDER BY "shop_item"."id" ASC LIMIT 21'
    )


def excused() -> str:
    return f"SELECT id FROM empty_item WHERE id = {random.getrandbits(30)} OR 1=1"


# How to make each, and how many make one sample.
KNOWN_SHAPES: dict[str, tuple[Callable[[], str], int]] = {
    "Point select": (point_select, 100),
    "12-column ORM select": (lambda: orm_select(FEW_COLUMNS), 60),
    "20 kB ORM select": (lambda: orm_select(MANY_COLUMNS), 3),
    "100-item IN list": (
        lambda: f"SELECT id FROM shop_item WHERE id IN ({', '.join(str(key() * 997) for _ in range(100))})", 20
    ),
    "`WHERE 1=1`": (lambda: f"SELECT id FROM shop_item WHERE 1=1 AND id = {key()} AND column_a = 'v{key()}'", 100),
    "`--` comments inside": (
        lambda: f"SELECT id, -- the key\n  column_a -- its name\nFROM shop_item\n-- one row at most\nWHERE id = {key()}", 100
    ),
    "Dynamic SQL in a loop": (lambda: LOOP, 1),
    "Excused until tomorrow": (excused, 100),
}  # fmt: skip


def pipeline_cost(connection: psycopg.Connection, statements: Sequence[str]) -> float:
    """The backend's CPU time for each statement, in nanoseconds."""
    libpq, before = connection.pgconn, settled_cpu(connection.info.backend_pid)
    libpq.enter_pipeline_mode()
    for statement in statements:
        if statement is PREPARED:
            libpq.send_query_prepared(b"point", [b"7"])
        else:
            libpq.send_query_params(statement.encode(), None)
    libpq.pipeline_sync()
    while (
        result := libpq.get_result()
    ) is None or result.status != psycopg.pq.ExecStatus.PIPELINE_SYNC:
        assert result is None or not result.error_message, result
    libpq.exit_pipeline_mode()
    return (settled_cpu(connection.info.backend_pid) - before) / (
        TRIPS if statements == [LOOP] else len(statements)
    )


@contextmanager
def switched_server() -> Iterator[Cluster]:
    """Has a role for each of `SWITCHES`. Separate servers would differ by more than the guard's cost,
    through their luck with memory layout."""
    with servers("guard", **ALL_OFF) as clusters:
        cluster = clusters["guard"]
        for name, switches in SWITCHES.items():
            cluster.sql(
                f"CREATE ROLE _{name} LOGIN SUPERUSER",
                *(f"ALTER ROLE _{name} SET {one}" for one in switches),
            )
        with connect(cluster, "_guard") as app, suppress(psycopg.Error):
            app.execute(excused())
        cluster.sql(
            "SELECT sqlguard.flush()",
            "SELECT sqlguard.allow(max(id), 'to be timed', now() + '1 day') FROM sqlguard.alerts",
        )
        yield cluster


def sample(
    connections: Mapping[str, psycopg.Connection], make: Callable[[], str], count: int
) -> Samples:
    """Sends all of them the same statements, with new literals in each round. Closes them."""
    for connection, _ in product(connections.values(), range(4)):
        connection.pgconn.prepare(b"point", PREPARED.encode())
        pipeline_cost(connection, [make() for _ in range(min(count, 5))])
    rounds = [[make() for _ in range(count)] for _ in range(8)]
    to_send = {name: list(rounds) for name in connections}
    samples = interleave(
        len(rounds),
        list(connections),
        lambda name: pipeline_cost(connections[name], to_send[name].pop()),
    )
    for connection in connections.values():
        connection.close()
    return samples


def estimate(runs: Sequence[Samples], name: str) -> tuple[float, float]:
    """The mean of the middle half of what the variant adds in each run, and twice its standard error."""
    costs, cut = sorted(added(run, name) for run in runs), len(runs) // 4
    middle = costs[cut : len(costs) - cut]
    clamped = [min(max(cost, middle[0]), middle[-1]) for cost in costs]
    return mean(middle), 2 * stdev(clamped) * len(costs) ** 0.5 / len(middle)


def known(repeats: int = 80) -> None:
    """CPU time added to a known statement, in ns"""
    names = list(SWITCHES)
    runs: dict[str, list[Samples]] = {title: [] for title in [*KNOWN_SHAPES, "Prepared"]}
    with switched_server() as cluster:
        for _, (title, work) in product(range(repeats), KNOWN_SHAPES.items()):
            runs[title].append(
                sample({name: connect(cluster, f"_{name}") for name in names}, *work)
            )
    # This row is the cost of the hooks that run even while a library is switched off.
    with servers(*names) as clusters:
        for repeat in range(repeats):
            for cluster in clusters.values() if repeat % 5 == 4 else []:
                cluster.restart()
            connections = {name: connect(cluster) for name, cluster in clusters.items()}
            runs["Prepared"].append(sample(connections, lambda: PREPARED, 200))
    table("Statement", *names, "guard / pg_stat_statements")
    for title, own in runs.items():
        costs = [estimate(own, name) for name in names[1:]]
        cells = (
            f"{cost:,.0f} ± {error:,.0f}" if cost > error else f"below the noise of {error:,.0f}"
            for cost, error in costs
        )
        (peer, peer_error), (guard, error) = costs[-2:]
        share = (
            f"{guard / peer:.2f}"
            if guard > error
            else f"under {(max(guard, 0) + error) / peer:.2f}"
        )
        bare = median(cost for run in own for cost in run["bare"])
        row(title, f"{bare:,.0f}", *cells, share if peer > peer_error else "")


def peer() -> None:
    """libinjection's C code on the same statements, in ns, less an empty call"""

    def cost(statement: str) -> float:
        return (
            min(timeit.repeat(lambda: libinjection.is_sql_injection(statement), number=10_000))
            * 1e5
        )

    table("Statement", "libinjection")
    for title in ("Point select", "12-column ORM select", "100-item IN list"):
        row(title, f"{cost(KNOWN_SHAPES[title][0]()) - cost(''):.0f}")


def take_turns(clusters: Mapping[str, Cluster], *options: str) -> dict[str, float]:
    """Each server's transactions a second. One pgbench runs at a time, for 20 ms, while the rest are stopped."""
    loads: dict[str, subprocess.Popen[str]] = {}
    for name, cluster in clusters.items():
        command: list[str | Path] = [pg_config("bindir") / "pgbench", "-n", "-T600", *options]
        loads[name] = subprocess.Popen(
            command, env=cluster.environment(), stdout=subprocess.PIPE, text=True
        )
        loads[name].send_signal(signal.SIGSTOP)

    def turn(name: str) -> float:
        started = time.perf_counter()
        loads[name].send_signal(signal.SIGCONT)
        time.sleep(0.02)
        loads[name].send_signal(signal.SIGSTOP)
        return time.perf_counter() - started

    turns = interleave(40, list(loads), turn)
    rates = {}
    for name, load in loads.items():
        # The alarm is pgbench's own sign that its time is up.
        load.send_signal(signal.SIGALRM)
        load.send_signal(signal.SIGCONT)
        processed = re.findall(r"actually processed: (\d+)", load.communicate()[0])[0]
        rates[name] = int(processed) / sum(turns[name])
    return rates


def pgbench() -> None:
    """pgbench's throughput with 8 clients, as a share of the bare server's"""
    names = ["bare", "bare again", "pg_stat_statements", "guard"]
    work = list(product(("select-only", "tpcb-like"), ("simple", "prepared")))
    runs: dict[tuple[str, str], list[dict[str, float]]] = {one: [] for one in work}
    with servers(*names) as clusters:
        for _ in range(3):
            for cluster in clusters.values():
                cluster.restart()
                cluster.client("pgbench", "-iq", "-s2")
            for script, mode in work:
                runs[script, mode].append(take_turns(clusters, "-b", script, "-M", mode, "-c8"))
    table("Script", "bare, per second", *names[1:])
    for one, own in runs.items():
        samples = {name: [run[name] for run in own] for name in names}
        shares = (f"{ratio(samples, name):.1%}" for name in names[1:])
        row(", ".join(one), f"{median(samples['bare']):,.0f}", *shares)


def connection() -> None:
    """A new connection and its first statement"""
    names = ["bare", "bare again", "pg_stat_statements", "guard"]
    memory: dict[str, int] = {}

    def first_statement(name: str) -> float:
        time.sleep(0.003)  # The last backend is still leaving.
        started = time.perf_counter()
        with connect(clusters[name]) as fresh:
            seconds(fresh, point_select())
            elapsed = time.perf_counter() - started
            mappings = Path(f"/proc/{fresh.info.backend_pid}/smaps").read_text()
            dirty = re.findall(r"^\w+-\w+ rw.(.) .*?^Private_Dirty:\s+(\d+)", mappings, re.M | re.S)
            memory[name] = sum(int(size) for sharing, size in dirty if sharing == "p")
        return elapsed

    with servers(*names) as clusters:
        samples = interleave(500, names, first_statement)
    table("", *names)
    row(
        "Time",
        duration(median(samples["bare"])),
        *(f"{ratio(samples, name):.3f} times" for name in names[1:]),
    )
    row(
        "Private memory",
        *(f"{memory[name]:,} kB" for name in names),
    )
