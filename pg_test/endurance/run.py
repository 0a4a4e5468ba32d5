"""Floods the guard with injections, then soaks it in mixed work, and checks that it stays bounded."""

from __future__ import annotations

import argparse
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg

from harness.cluster import PRELOAD, Cluster

MAX_ALERTS = 100_000
INJECTION = "SELECT name AS n{} FROM users WHERE id = 0 OR 1=1"
# pgbench cannot go on after an error, so this sends the flood, many statements to a round trip.
BURST = 200
MIXED = r"""
\set n random(1, 1000000000)
SELECT name FROM users WHERE id = :n;
SELECT id AS "n:n", abs(id) FROM users WHERE id IN (:n, 2);
SELECT name FROM users WHERE id = :n OR 1=1;
SELECT name AS "n:n" FROM users WHERE id = 0 UNION SELECT name FROM users --'
;
SELECT run('SELECT 1 FROM users WHERE id = ' || :n), run('SELECT 1 AS n' || :n || ' WHERE 1 = 0 OR 1=1');
SELECT run('SELECT ' || translate((:n)::bit(30)::text, '01', '+~') || ' FROM');
SELECT run('SELECT ' || replace(replace((:n)::bit(30)::text, '0', 'id, '), '1', '-id, ') || '2 FROM users');
SELECT sqlguard.score_input('a' || translate((:n)::text, '0123456789', $$'()= ,;-ab$$));
"""
SCHEMA = [
    "CREATE EXTENSION pg_sqlguard",
    "CREATE TABLE users (id int PRIMARY KEY, name text)",
    "GRANT ALL ON users TO PUBLIC",
    """CREATE FUNCTION run(text) RETURNS void LANGUAGE plpgsql AS $$
       BEGIN EXECUTE $1; EXCEPTION WHEN OTHERS THEN NULL; END $$""",
    *(f"CREATE ROLE {role} LOGIN" for role in ("flood", "quiet")),
    *(f"ALTER ROLE {role} SET sqlguard.mode = block" for role in ("flood", "quiet")),
    # So that a guard that was overwhelmed would show it by letting statements through.
    "ALTER ROLE quiet SET sqlguard.on_failure = pass",
]


@contextmanager
def server() -> Iterator[Cluster]:
    with Cluster(PRELOAD | {"sqlguard.max_alerts": MAX_ALERTS}) as cluster:
        cluster.sql(*SCHEMA)
        yield cluster


def private_memory(cluster: Cluster) -> int:
    """Of the guard's lasting workers and the clients' backends, in kB."""
    query = """SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()
        AND backend_type IN ('pg_sqlguard scorer', 'pg_sqlguard recorder', 'client backend')"""
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in cluster.sql(query).split())
    return sum(int(re.findall(r"RssAnon:\s+(\d+)", status)[0]) for status in statuses)


def rejected(connection: psycopg.Connection, statements: list[str]) -> int:
    libpq, count = connection.pgconn, 0
    libpq.enter_pipeline_mode()
    for statement in statements:
        libpq.send_query_params(statement.encode(), None)
        libpq.pipeline_sync()
    for _ in range(3 * len(statements)):
        result = libpq.get_result()
        count += bool(
            result and result.error_field(psycopg.pq.DiagnosticField.SQLSTATE) == b"42Q01"
        )
    libpq.exit_pipeline_mode()
    return count


def flood(seconds: int, rate: int, distinct: bool) -> None:
    with server() as cluster:
        loud, quiet = (psycopg.connect(cluster.dsn(user=role)) for role in ("flood", "quiet"))
        sent = others = memory = 0
        started = time.monotonic()
        while (elapsed := time.monotonic() - started) < seconds:
            time.sleep(max(0, sent / rate - elapsed))
            assert (
                rejected(loud, [INJECTION.format((sent + n) * distinct) for n in range(BURST)])
                == BURST
            )
            sent += BURST
            if elapsed * 10 > others:
                others += 1
                assert (
                    rejected(
                        quiet,
                        [INJECTION.format(others).replace("name", "id" + ", -id" * (others % 50))],
                    )
                    == 1
                )
            if not memory and elapsed > seconds / 4:
                memory = private_memory(cluster)
        growth = private_memory(cluster) - memory
        totals = """SELECT blocked, alerts_recorded, alerts_dropped, count(*), sum(count) FILTER (WHERE login_role = 'quiet'),
            pg_total_relation_size('sqlguard.alerts') FROM sqlguard.stats, sqlguard.alerts GROUP BY 1, 2, 3"""
        counts = cluster.sql("SELECT sqlguard.flush()", "SELECT sqlguard.prune()", totals).split()[
            -1
        ]
        blocked, recorded, dropped, rows, kept, size = map(int, counts.split("|"))
        print(
            f"{'Different' if distinct else 'Repeated'}: {sent / elapsed:,.0f} a second;"
            f" {blocked:,} blocked, {recorded:,} recorded,"
            f" {dropped:,} dropped; {rows:,} rows in {size / 1e6:.0f} MB; log {len(cluster.log()) / 1e6:.1f} MB;"
            f" memory {growth:+} kB; {kept} of the other role's {others} alerts kept",
            flush=True,
        )
        assert blocked == sent + others == recorded + dropped
        assert kept == others and rows <= MAX_ALERTS and growth < 2048


def soak(minutes: int, rate: int) -> None:
    with server() as cluster:
        command = ["pgbench", "-n", "-c4", f"-R{rate}", f"-T{minutes * 60 + 5}", "-f-"]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, text=True, env=cluster.environment()
        ) as load:
            assert load.stdin
            with load.stdin:
                load.stdin.write(MIXED)
            samples = []
            for _ in range(6):
                time.sleep(minutes * 10)
                samples.append(private_memory(cluster))
                print(f"Soak: {samples[-1]} kB", flush=True)
        print(cluster.sql("SELECT row_to_json(stats) FROM sqlguard.stats"))
        assert load.returncode == 0 and samples[-1] - samples[1] < 256


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flood-seconds", type=int, default=60)
    parser.add_argument("--flood-rate", type=int, default=20_000, help="statements a second")
    parser.add_argument("--soak-minutes", type=int, default=30)
    parser.add_argument("--soak-rate", type=int, default=20, help="scripts a second")
    options = parser.parse_args()
    for distinct in (False, True) if options.flood_seconds else ():
        flood(options.flood_seconds, options.flood_rate, distinct)
    if options.soak_minutes:
        soak(options.soak_minutes, options.soak_rate)


if __name__ == "__main__":
    main()
