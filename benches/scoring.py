"""What new shapes cost: one at a time, from many clients, in a burst, and after a restart."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from statistics import median, quantiles

import psycopg

from harness.cluster import Cluster

from .measuring import (
    Samples,
    duration,
    interleave,
    kilobytes,
    ratio,
    row,
    scorer_pid,
    seconds,
    table,
)
from .servers import (
    administer,
    connect,
    key,
    random,
    relative,
    servers,
    store_texts,
    unseen_statement,
)

STEPS = [
    "UPDATE shop_item SET column_a = 'x' WHERE id = -{};",
    "INSERT INTO sink VALUES ({}, 'x', 1);",
]
# A loop in the server keeps up with any scorer, which a client in Python would not.
RUN_TEXTS = """DO $$ DECLARE one text; BEGIN
    FOR one IN SELECT statement FROM texts {} LOOP EXECUTE one; END LOOP; END $$"""


def batch() -> str:
    return " ".join(random.choice(STEPS).format(key()) for _ in range(random.randint(620, 680)))


def unseen() -> None:
    """Round trips of new statements, as a multiple of the bare server's"""
    names = ["bare", "guard, baseline off", "guard", "guard, 100,000 known"]
    work: dict[str, tuple[Callable[[], str], int]] = {
        "A new shape of 40 tokens, which the model must score": (unseen_statement, 2000),
        "A new shape that begins as known ones do, with a cached score": (relative, 2000),
        "A 30 kB batch of a new size": (batch, 60),
    }
    table("Work", *names)

    def report(title: str, samples: Samples) -> None:
        row(
            title,
            duration(median(samples["bare"])),
            *(f"{ratio(samples, name):.2f}" for name in names[1:]),
        )

    with servers(*names) as clusters:
        connections = {name: connect(cluster) for name, cluster in clusters.items()}
        for title, (make, rounds) in work.items():
            samples: Samples = {name: [] for name in names}
            for statement in (make() for _ in range(rounds)):
                for name in random.sample(names, len(names)):
                    samples[name].append(seconds(connections[name], statement))
            report(title, samples)

        others = {name: connect(cluster, "other") for name, cluster in clusters.items()}
        for other in others.values():
            other.execute(
                "PREPARE joined AS SELECT id FROM sink NATURAL JOIN shop_item WHERE id = $1"
            )

        def beside_learning(name: str) -> float:
            statement = relative()
            for _ in range(3):
                seconds(connections[name], statement)
            return seconds(others[name], "EXECUTE joined(7)")

        report(
            "Another role's prepared statement, after each shape learned",
            interleave(500, names, beside_learning),
        )


def start(connections: Sequence[psycopg.Connection], each: int) -> None:
    """Has each connection run that many of the stored texts, which no other one runs."""
    for at, connection in enumerate(connections):
        share = f"WHERE number >= {at * each} AND number < {(at + 1) * each}"
        connection.pgconn.send_query(RUN_TEXTS.format(share).encode())


def finish(connections: Sequence[psycopg.Connection]) -> int:
    """Waits for them and closes them. Returns how many failed."""
    failures = 0
    for connection in connections:
        while result := connection.pgconn.get_result():
            failures += bool(result.error_message)
        connection.close()
    return failures


def counter(cluster: Cluster, name: str) -> int:
    with administer(cluster) as admin:
        return int(admin.execute(f"SELECT {name} FROM sqlguard.stats").fetchall()[0][0])


def shapes_a_second(cluster: Cluster, clients: int) -> float:
    each = max(12_000 // clients, 2000)
    store_texts(cluster, [unseen_statement() for _ in range(each * clients)])
    connections = [connect(cluster) for _ in range(clients)]
    before, started = counter(cluster, "model_runs"), time.perf_counter()
    start(connections, each)
    assert not finish(connections)
    elapsed = time.perf_counter() - started
    return (counter(cluster, "model_runs") - before) / elapsed


def devices() -> None:
    """New shapes of 40 tokens that are scored and run in a second"""
    crowds = (1, 8, 48)
    table("Scorer", "1 client", *(f"{clients} clients" for clients in crowds[1:]))
    titles = {
        "guard, one thread": "CPU, one thread",
        "guard": "CPU, default",
        "guard on CUDA": "CUDA",
    }
    for name, title in titles.items():
        with servers(name, **{"sqlguard.mode": "log", "sqlguard.timeout": "3min"}) as clusters:
            cluster = clusters[name]
            cluster.sql(f"SELECT sqlguard.score($${unseen_statement()}$$)")
            if title == "CUDA" and cluster.sql("SELECT device FROM sqlguard.status") != "cuda":
                row(title, *["not available"] * len(crowds))
            else:
                row(title, *(f"{shapes_a_second(cluster, clients):,.0f}" for clients in crowds))


def burst() -> None:
    """While 200 connections of one role send new shapes of about 1,000 tokens"""
    with (
        servers("guard", max_connections=250) as clusters,
        connect(clusters["guard"], "other") as other,
    ):
        cluster, each = clusters["guard"], 12
        store_texts(cluster, [unseen_statement(300) for _ in range(200 * each)])
        calm = [seconds(other, unseen_statement()) for _ in range(300)]
        scorer = scorer_pid(other)
        memory, connections = kilobytes(scorer, "VmRSS"), [connect(cluster) for _ in range(200)]
        start(connections, each)
        last, waits = connections[-1].pgconn, []
        while last.is_busy():
            waits.append(seconds(other, unseen_statement()))
            time.sleep(0.005)
            last.consume_input()
        failures = finish(connections)
        table("", "before", "during")
        row("Another role's new shape, median", *(duration(median(one)) for one in (calm, waits)))
        row(
            "The same, 95th percentile",
            *(duration(quantiles(one, n=20)[-1]) for one in (calm, waits)),
        )
        row(
            "The scorer's resident memory, peak",
            *(f"{size // 1000} MB" for size in (memory, kilobytes(scorer, "VmHWM"))),
        )
        row("Connections whose statement failed", 0, failures)


def restart() -> None:
    """48 clients connect, and each sends 1,000 statements of 2,000 known shapes"""
    table("Server", "just after a restart", "again")
    with servers("bare", "guard") as clusters:
        shapes = [unseen_statement() for _ in range(2000)]
        for name, cluster in clusters.items():
            store_texts(cluster, shapes)
            if name == "guard":
                cluster.sql("""INSERT INTO sqlguard.baselines (login_role, fingerprint, statement, specimen)
                    SELECT 'app', fingerprint, shape, texts.statement FROM texts, sqlguard.reshape(statement)
                    ON CONFLICT DO NOTHING""")
            cluster.restart()
            times = []
            for _ in range(2):
                started, connections = time.perf_counter(), [connect(cluster) for _ in range(48)]
                for connection in connections:
                    connection.pgconn.send_query(
                        RUN_TEXTS.format("ORDER BY random() LIMIT 1000").encode()
                    )
                assert not finish(connections)
                times.append(time.perf_counter() - started)
            row(name, *map(duration, times))
