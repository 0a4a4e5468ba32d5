"""Counts a backend's instructions under callgrind, which no other load on the machine can disturb."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

import psycopg

from harness.cluster import temporary_folder

from .known import KNOWN_SHAPES, LOOP, TRIPS, pipeline_cost, switched_server
from .measuring import row, table
from .servers import connect, random

# Callgrind writes a file of counts at each call of this function.
MARK = "SELECT pg_sleep(0)"


def count(connection: psycopg.Connection, folder: Path) -> list[float]:
    """The instructions for one statement of each kind."""
    counts = []
    random.seed(1)
    for number, (make, most) in enumerate(KNOWN_SHAPES.values(), 1):
        statements = min(most, 30)
        # The first file holds the warm-up, and the second only the mark itself.
        for batches in (1, 0, 1):
            for _ in range(batches):
                pipeline_cost(connection, [make() for _ in range(statements)])
            connection.execute(MARK)
        files = (folder / f"{connection.info.backend_pid}.{3 * number - back}" for back in (1, 0))
        idle, total = (int(re.findall(r"totals: (\d+)", file.read_text())[0]) for file in files)
        counts.append((total - idle) / (TRIPS if make() == LOOP else statements))
    return counts


def instructions() -> None:
    """Instructions added to a known statement"""
    if not shutil.which("valgrind"):
        print("\nThis needs valgrind.")
        return
    counts, folder = {}, temporary_folder()
    with switched_server() as cluster:
        wrapper, program = folder / "counted", cluster.bindir / "postgres"
        options = f"--tool=callgrind --dump-before=pg_sleep --callgrind-out-file={folder}/%p"
        wrapper.write_text(f'#!/bin/sh\nexec valgrind -q {options} {program} "$@"\n')
        wrapper.chmod(0o755)
        cluster.stop()
        cluster.pg_ctl("-l", cluster.log_file, "-p", wrapper, "-t", "300", "start")
        # A backend that met a statement before it was known goes on looking out for it for a while.
        with connect(cluster, "_guard") as teacher:
            for make, _ in [*KNOWN_SHAPES.values()] * 4:
                teacher.execute(make())
                teacher.execute(MARK)
        for name in ("bare", "pg_stat_statements", "guard"):
            with connect(cluster, f"_{name}") as connection:
                counts[name] = count(connection, folder)
    # The server may still be writing its last counts.
    shutil.rmtree(folder, ignore_errors=True)
    table("Statement", *counts, "guard / pg_stat_statements")
    for title, bare, peer, guard in zip(KNOWN_SHAPES, *counts.values(), strict=True):
        row(
            title,
            *(f"{one:,.0f}" for one in (bare, peer - bare, guard - bare)),
            f"{(guard - bare) / (peer - bare):.2f}",
        )
