"""Counts a backend's instructions under callgrind, which no other load on the machine can disturb."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from harness.cluster import Cluster, temporary_folder

from .known import KNOWN_SHAPES, LOOP, PREPARED, TRIPS, excuse, excused, pipeline_cost
from .measuring import row, table
from .servers import connect, servers

WORK = {**KNOWN_SHAPES, "Prepared": (lambda: PREPARED, 200)}


def count(cluster: Cluster, folder: Path) -> dict[str, float]:
    """The instructions for one statement of each kind."""
    wrapper, program = folder / "counted", cluster.bindir / "postgres"
    options = f"--tool=callgrind --dump-before=pg_sleep --callgrind-out-file={folder}/counts.%p"
    wrapper.write_text(f'#!/bin/sh\nexec valgrind -q {options} {program} "$@"\n')
    wrapper.chmod(0o755)
    cluster.stop()
    cluster.pg_ctl("-l", cluster.log_file, "-p", wrapper, "-t", "300", "start")
    counts = {}
    with connect(cluster) as connection:
        connection.pgconn.prepare(b"point", PREPARED.encode())
        for number, (title, (make, most)) in enumerate(WORK.items(), 1):
            # Each pg_sleep writes a file. The first ends the warm-up, and the second counts only itself.
            statements = min(most, 30)
            for batches in (4, 0, 2):
                for _ in range(batches):
                    pipeline_cost(connection, [make() for _ in range(statements)])
                connection.execute("SELECT pg_sleep(0)")
            files = (f"counts.{connection.info.backend_pid}.{3 * number - back}" for back in (1, 0))
            idle, total = (
                int(re.findall(r"totals: (\d+)", (folder / name).read_text())[0]) for name in files
            )
            counts[title] = (total - idle) / 2 / (TRIPS if make() == LOOP else statements)
    return counts


def instructions() -> None:
    """Instructions added to a known statement"""
    if not shutil.which("valgrind"):
        print("\nThis needs valgrind.")
        return
    counts, folder = {}, temporary_folder()
    for name in ("bare", "pg_stat_statements", "guard"):
        with servers(
            name, **{"sqlguard.timeout": "5min", "pg_stat_statements.track": "all"}
        ) as clusters:
            if name == "guard":
                excuse(clusters[name], "app", excused())
            counts[name] = count(clusters[name], folder)
    # A server may still be writing its last counts.
    shutil.rmtree(folder, ignore_errors=True)
    table("Statement", *counts, "guard / pg_stat_statements")
    for title in WORK:
        bare, peer, guard = (own[title] for own in counts.values())
        row(
            title,
            f"{bare:,.0f}",
            f"{peer - bare:,.0f}",
            f"{guard - bare:,.0f}",
            f"{(guard - bare) / (peer - bare):.2f}",
        )
