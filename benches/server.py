"""Times the guard inside the server, beside a bare one, pg_stat_statements and pgaudit.

Each variant has its own server. They get the same work in turn, in shuffled order, and the median
of the paired differences is reported. CPU time is the backend's, from /proc.
"""

from __future__ import annotations

import argparse
import re
import signal
import subprocess
import time
import timeit
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path
from random import Random
from statistics import median, quantiles

import libinjection
import psycopg

from harness.cluster import PRELOAD, Cluster, pg_config

GUARD = PRELOAD | {"sqlguard.mode": "block"}
VARIANTS: dict[str, Mapping[str, object]] = {
    "bare": {},
    "bare again": {},
    "pg_stat_statements": {"shared_preload_libraries": "pg_stat_statements"},
    "pgaudit": {"shared_preload_libraries": "pgaudit", "pgaudit.log": "read, write"},
    "guard, baseline off": GUARD | {"sqlguard.baseline": "off"},
    "guard": GUARD,
    "guard, 100,000 known": GUARD | {"sqlguard.memory_size": "256MB"},
}
COLUMNS = [f"column_{name}" for name in "abcdefghijkl"]
SCHEMA = [
    f"CREATE TABLE shop_item (id int PRIMARY KEY, {', '.join(f'{name} text' for name in COLUMNS)})",
    "INSERT INTO shop_item (id) SELECT generate_series(1, 1000)",
    "CREATE UNLOGGED TABLE sink (id int, note text, price numeric)",
    "VACUUM ANALYZE",
    "CREATE ROLE app LOGIN SUPERUSER",
]
# All of them begin as the new shapes of `context` do, and read the same table.
RELATIVE = "SELECT id FROM shop_item WHERE id = 1 AND column_a = 'x' AND {}"
MANY_KNOWN = f"""
    INSERT INTO sqlguard.baselines (login_role, fingerprint, statement, specimen)
    SELECT 'app', fingerprint, shape, specimen FROM generate_series(1, 100000) n,
        format($${RELATIVE.format("c%s = 2")}$$, n) specimen, sqlguard.reshape(specimen)"""
PREPARED = "SELECT id FROM shop_item WHERE id = $1"
random = Random(1)


def key() -> int:
    return random.randint(1, 1000)


KNOWN_SHAPES: dict[str, Callable[[], str]] = {
    "Point select": lambda: f"SELECT id FROM shop_item WHERE id = {key()}",
    "12-column ORM select": lambda: (
        "SELECT " + ", ".join(f'"shop_item"."{name}"' for name in COLUMNS)
        + f""" FROM "shop_item" WHERE ("shop_item"."id" = {key()} AND "shop_item"."column_a" = 'v{key()}')"""
        + ' ORDER BY "shop_item"."id" ASC LIMIT 21'
    ),
    "100-item IN list": lambda: f"SELECT id FROM shop_item WHERE id IN ({', '.join(str(key() * 997) for _ in range(100))})",
    "Prepared": lambda: PREPARED,
}  # fmt: skip


def connect(cluster: Cluster) -> psycopg.Connection:
    return psycopg.connect(cluster.dsn(user="app"), autocommit=True, prepare_threshold=None)


@contextmanager
def servers(*names: str) -> Iterator[dict[str, Cluster]]:
    with ExitStack() as stack:
        clusters = {
            name: stack.enter_context(
                Cluster({"autovacuum": "off", "jit": "off", **VARIANTS[name]})
            )
            for name in names
        }
        for name, cluster in clusters.items():
            cluster.sql(*SCHEMA, *["CREATE EXTENSION pg_sqlguard"] * name.startswith("guard"))
            if name.endswith("known"):
                cluster.sql(MANY_KNOWN)
        yield clusters


def cpu_nanoseconds(connection: psycopg.Connection) -> int:
    # The count is brought up to date when the backend goes to sleep.
    time.sleep(0.001)
    return int(Path(f"/proc/{connection.info.backend_pid}/schedstat").read_text().split()[0])


def pipeline_cost(connection: psycopg.Connection, statements: Sequence[str]) -> float:
    """The backend's CPU time for each statement, in nanoseconds."""
    libpq, before = connection.pgconn, cpu_nanoseconds(connection)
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
    return (cpu_nanoseconds(connection) - before) / len(statements)


def interleave(
    rounds: int, names: Sequence[str], measure: Callable[[str], float]
) -> dict[str, list[float]]:
    samples: dict[str, list[float]] = {name: [] for name in names}
    for _ in range(rounds):
        for name in random.sample(names, len(names)):
            samples[name].append(measure(name))
    return samples


def added(samples: dict[str, list[float]], name: str) -> float:
    return median(one - bare for one, bare in zip(samples[name], samples["bare"], strict=True))


def ratio(samples: dict[str, list[float]], name: str) -> float:
    return median(one / bare for one, bare in zip(samples[name], samples["bare"], strict=True))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def known() -> None:
    """CPU added to a statement of a known shape, in ns"""
    names = list(VARIANTS)
    totals = dict.fromkeys(names[1:], 0.0)
    row("Statement", *names)
    samples: dict[str, dict[str, list[float]]] = {
        title: {name: [] for name in names} for title in KNOWN_SHAPES
    }
    with servers(*names) as clusters:
        # Each server and each backend has its own luck with memory layout, so many are tried.
        for _ in range(20):
            for cluster in clusters.values():
                cluster.restart()
            for title, make in [*KNOWN_SHAPES.items()] * 2:
                connections = {name: connect(cluster) for name, cluster in clusters.items()}
                statements = [make() for _ in range(100)]
                for connection in connections.values():
                    connection.pgconn.prepare(b"point", PREPARED.encode())
                    pipeline_cost(connection, statements[:50])
                for _ in range(12):
                    for name in random.sample(names, len(names)):
                        samples[title][name].append(pipeline_cost(connections[name], statements))
                for connection in connections.values():
                    connection.close()
    for title, costs in samples.items():
        totals = {name: total + added(costs, name) for name, total in totals.items()}
        row(
            title,
            f"{median(costs['bare']):.0f}",
            *(f"{added(costs, name):+.0f}" for name in totals),
        )
    row(
        "Sum, as a share of pg_stat_statements'",
        "",
        *(f"{total / totals['pg_stat_statements']:.2f}" for total in totals.values()),
    )


def peer() -> None:
    """Time that libinjection's C code takes for the same statements, in ns, less that of an empty call"""

    def cost(statement: str) -> float:
        return (
            min(timeit.repeat(lambda: libinjection.is_sql_injection(statement), number=10_000))
            * 1e5
        )

    for title, make in KNOWN_SHAPES.items():
        row(title, f"{cost(make()) - cost(''):.0f}")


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

    turns = interleave(100, list(loads), turn)
    rates = {}
    for name, load in loads.items():
        # The alarm is pgbench's own sign that its time is up.
        load.send_signal(signal.SIGALRM)
        load.send_signal(signal.SIGCONT)
        processed = re.findall(r"actually processed: (\d+)", load.communicate()[0])[0]
        rates[name] = int(processed) / sum(turns[name])
    return rates


def pgbench() -> None:
    """pgbench throughput as a share of the bare server's"""
    names = ["bare", "bare again", "pg_stat_statements", "guard"]
    row("Script", "Clients", "bare tps", *names[1:])
    with servers(*names) as clusters:
        for script, mode, clients in product(
            ("select-only", "tpcb-like"), ("simple", "prepared"), (1, 8, 64)
        ):
            runs = []
            for _ in range(5):
                for cluster in clusters.values():
                    cluster.restart()
                    cluster.client("pgbench", "-iq", "-s2")
                runs.append(take_turns(clusters, "-b", script, "-M", mode, f"-c{clients}"))
            samples = {name: [run[name] for run in runs] for name in names}
            row(
                f"{script}, {mode}",
                clients,
                f"{median(samples['bare']):.0f}",
                *(f"{ratio(samples, name):.1%}" for name in names[1:]),
            )


def seconds(connection: psycopg.Connection, statement: str | bytes) -> float:
    text = statement.encode() if isinstance(statement, str) else statement
    started = time.perf_counter()
    result = connection.pgconn.exec_(text)
    assert not result.error_message, result.error_message
    return time.perf_counter() - started


def unseen_statement() -> str:
    """40 tokens in an order that no cache has met."""
    operands = [random.choice(["id", "1", "abs(id)", "length(column_a)", "(id)"]) for _ in range(9)]
    items = " ".join(f"{operand} {random.choice('+*,')}" for operand in operands)
    return f"SELECT {items} 1 FROM sink_like WHERE id = 1"


def unseen() -> None:
    """Time added by a never-seen shape, and to a known one while others send only new shapes, in µs"""
    with servers("guard") as clusters:
        cluster = clusters["guard"]
        cluster.sql("CREATE TABLE sink_like (LIKE shop_item)")
        connection = connect(cluster)
        extra = []
        for statement in (unseen_statement() for _ in range(5000)):
            extra.append((seconds(connection, statement) - seconds(connection, statement)) * 1e6)
        row("New shape", f"median {median(extra):.0f}", f"p99 {quantiles(extra, n=100)[-1]:.0f}")

        others = [connect(cluster) for _ in range(8)]
        for title, make in (("known", KNOWN_SHAPES["Point select"]), ("new", unseen_statement)):
            waits = []
            for _ in range(1000):
                for other in others:
                    other.pgconn.send_query(make().encode())
                waits.append(seconds(connection, KNOWN_SHAPES["Point select"]()) * 1e6)
                for other in others:
                    while other.pgconn.get_result():
                        pass
            row(
                f"Known shape beside 8 clients with {title} shapes",
                f"median {median(waits):.0f}",
                f"p99 {quantiles(waits, n=100)[-1]:.0f}",
            )


def relative() -> str:
    tests = (f"{name} {random.choice(['=', '<>', '>'])} 'x'" for name in random.sample(COLUMNS, 4))
    return RELATIVE.format(" AND ".join(tests))


def context() -> None:
    """Round trips that use what the role is known to send, in µs"""
    names = ["bare", "guard, baseline off", "guard", "guard, 100,000 known"]
    steps = [
        "UPDATE shop_item SET column_a = 'x' WHERE id = -{};",
        "INSERT INTO sink VALUES ({}, 'x', 1);",
    ]
    work: dict[str, tuple[Callable[[], str], int]] = {
        "A new shape": (relative, 2000),
        "A 30 kB batch of a new size": (
            lambda: " ".join(random.choice(steps).format(key()) for _ in range(random.randint(620, 680))), 60
        ),
    }  # fmt: skip
    row("", *names)

    def report(title: str, samples: dict[str, list[float]]) -> None:
        ratios = (f"{ratio(samples, name):.2f} times" for name in names[1:])
        row(title, f"{median(samples['bare']) * 1e6:.0f}", *ratios)

    with servers(*names) as clusters:
        connections = {name: connect(cluster) for name, cluster in clusters.items()}
        for title, (make, rounds) in work.items():
            samples: dict[str, list[float]] = {name: [] for name in names}
            for statement in (make() for _ in range(rounds)):
                for name in random.sample(names, len(names)):
                    samples[name].append(seconds(connections[name], statement))
            report(title, samples)

        others = {
            name: psycopg.connect(one.dsn(), autocommit=True) for name, one in clusters.items()
        }
        for other in others.values():
            other.execute(
                f"PREPARE joined AS {PREPARED} AND id IN (SELECT id FROM sink NATURAL JOIN shop_item)"
            )

        def beside_learning(name: str) -> float:
            statement = relative()
            for _ in range(3):
                seconds(connections[name], statement)
            return seconds(others[name], "EXECUTE joined(7)")

        report(
            "Another role's prepared statement, after each shape learned",
            interleave(1000, names, beside_learning),
        )


def kilobytes(connection: psycopg.Connection, field: str) -> int:
    status = Path(f"/proc/{connection.info.backend_pid}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0])


def connection() -> None:
    """A new connection and its first statement"""
    names = ["bare", "bare again", "pg_stat_statements", "guard, baseline off", "guard"]
    memory: dict[str, int] = {}

    def first_statement(name: str) -> float:
        time.sleep(0.003)  # The last backend is still leaving.
        started = time.perf_counter()
        with connect(clusters[name]) as fresh:
            seconds(fresh, KNOWN_SHAPES["Point select"]())
            elapsed = time.perf_counter() - started
            mappings = Path(f"/proc/{fresh.info.backend_pid}/smaps").read_text()
            dirty = re.findall(r"^\w+-\w+ rw.(.) .*?^Private_Dirty:\s+(\d+)", mappings, re.M | re.S)
            memory[name] = sum(int(size) for sharing, size in dirty if sharing == "p")
        return elapsed

    with servers(*names) as clusters:
        samples = interleave(1000, names, first_statement)
    row("", *names)
    row(
        "Time",
        f"{median(samples['bare']) * 1e6:.0f} µs",
        *(f"{ratio(samples, name) - 1:+.1%}" for name in names[1:]),
    )
    row(
        "Private memory",
        f"{memory['bare']} kB",
        *(f"{memory[name] - memory['bare']:+} kB" for name in names[1:]),
    )


def long() -> None:
    """Long texts, each on a new connection"""

    def insert(size: int, note: int) -> str:
        rows = (f"({n}, '{'x' * note}', {n}.5)" for n in range(size // (note + 22)))
        return f"INSERT INTO sink VALUES {', '.join(rows)}"

    steps = [
        "INSERT INTO sink VALUES ({}, 'x', 1);",
        "UPDATE shop_item SET column_a = 'x' WHERE id = -{};",
    ]
    dynamic = "EXECUTE 'SELECT id FROM shop_item WHERE id = ' || n"
    texts = {
        "10 MB INSERT, short rows": (insert(10**7, 20), 15),
        "100 MB INSERT, short rows": (insert(10**8, 20), 5),
        "100 MB INSERT, 1 kB rows": (insert(10**8, 1000), 7),
        "Script of 100,000 statements": ("\n".join(random.choice(steps).format(n) for n in range(100_000)), 15),
        "100,000 dynamic statements": (f"DO $$ BEGIN FOR n IN 1..100000 LOOP {dynamic}; END LOOP; END $$", 15),
    }  # fmt: skip
    row("Text", "bare", "guard", "peak memory")
    with servers("bare", "guard") as clusters:
        for title, (text, rounds) in texts.items():
            peak: dict[str, int] = {}

            def run(name: str, text: str = text, peak: dict[str, int] = peak) -> float:
                with connect(clusters[name]) as fresh:
                    fresh.execute("TRUNCATE sink")
                    elapsed = seconds(fresh, text)
                    peak[name] = kilobytes(fresh, "VmHWM")
                    return elapsed

            samples = interleave(rounds, list(clusters), run)
            row(
                title,
                f"{median(samples['bare']):.2f} s",
                f"{ratio(samples, 'guard') - 1:+.1%}",
                f"{peak['guard'] - peak['bare']:+} kB",
            )


MANY_ALERTS = """
    INSERT INTO sqlguard.alerts (first_seen, last_seen, count, action, cause, kind, login_role, client_addr,
        application_name, fingerprint, statement, evidence)
    SELECT seen, seen, 1 + n % 7, (ARRAY['logged', 'blocked'])[1 + n / 7 % 2], 'model', 'union', 'role' || n % 20,
        '10.0.0.0'::inet + n % 1000, 'shop', md5((n % 20000)::text), repeat('select name from t ', 6), 'union select'
    FROM generate_series(1, 1000000) n, LATERAL (SELECT now() - n * interval '3 s') AS at (seen)"""


def functions() -> None:
    """The SQL functions and views"""
    with servers("guard") as clusters, connect(clusters["guard"]) as admin:
        admin.execute("CREATE TABLE texts (statement text)")
        for title, count, distinct in (
            ("1,000 shapes", 10**6, 1000),
            ("all new shapes", 10**5, 10**5),
        ):
            shapes = [unseen_statement() for _ in range(distinct)]
            admin.execute("TRUNCATE texts")
            admin.execute(
                "INSERT INTO texts SELECT unnest(%s::text[]) FROM generate_series(1, %s)",
                [shapes, count // distinct],
            )
            elapsed = seconds(admin, "SELECT max(sqlguard.score(statement)) FROM texts")
            row(f"score() over {count:,} rows, {title}", f"{elapsed:.2f} s")

        words = [
            "O'Brien",
            "select",
            "the",
            "order",
            "42",
            "a@example.org",
            "(new)",
            "Main St.",
            "-",
            "from",
        ]
        values = [" ".join(random.choices(words, k=random.randint(1, 8))) for _ in range(200_000)]
        admin.execute("TRUNCATE texts")
        admin.execute("INSERT INTO texts SELECT unnest(%s::text[])", [values])
        elapsed = seconds(admin, "SELECT max(sqlguard.score_input(statement)) FROM texts")
        row("score_input(), one to eight words", f"{len(values) / elapsed:,.0f} values a second")

        tail = "' AND ascii(substr((SELECT password FROM users LIMIT 1), 1, 1)) > 64 AND 'a'='a'"
        calls = [
            f"SELECT * FROM sqlguard.explain($${unseen_statement()} AND name = 'x{tail}$$)"
            for _ in range(200)
        ]
        times = [seconds(admin, call) * 1e3 for call in calls]
        row("explain()", f"median {median(times):.1f} ms, longest {max(times):.1f} ms")

        admin.execute(MANY_ALERTS)
        admin.execute("VACUUM ANALYZE sqlguard.alerts")
        for view in ("would_block", "top_clients", "timeline"):
            row(
                f"{view} on a million alerts",
                f"{median(seconds(admin, f'SELECT * FROM sqlguard.{view}') for _ in range(5)):.2f} s",
            )


def main() -> None:
    sections = {
        section.__name__: section
        for section in (known, peer, pgbench, unseen, context, connection, long, functions)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(sections), help=", ".join(sections))
    for name in parser.parse_args().sections:
        print(f"\n{sections[name].__doc__}\n")
        sections[name]()


if __name__ == "__main__":
    main()
