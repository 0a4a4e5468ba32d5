"""Counts a backend's instructions and cache misses under callgrind, which no other load can disturb."""

from __future__ import annotations

import re
import shutil
from collections import Counter
from pathlib import Path

import psycopg

from harness.cluster import temporary_folder

from .known import KNOWN_SHAPES, LOOP, TRIPS, pipeline_cost, switched_server
from .measuring import row, table
from .servers import connect, random

# Callgrind writes a file of counts at each call of this function.
MARK = "SELECT pg_sleep(0)"
# The same simulated caches on every machine: size, ways and length of a line.
CACHES = "--cache-sim=yes --I1=32768,8,64 --D1=32768,8,64 --LL=1048576,16,64"
# The callgrind events that add up to each measure.
MEASURES = {"Instructions": ["Ir"], "Cache misses": ["I1mr", "D1mr", "D1mw"]}


def totals(file: Path) -> Counter[str]:
    names, values = re.findall(r"^(?:events|totals): (.*)", file.read_text(), re.M)
    # Callgrind leaves out the zeros at the end.
    return Counter(dict(zip(names.split(), map(int, values.split()), strict=False)))


def count(connection: psycopg.Connection, folder: Path) -> list[dict[str, float]]:
    """The events in one statement of each kind."""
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
        idle, total = map(totals, files)
        runs = TRIPS if make() == LOOP else statements
        counts.append({event: (total[event] - idle[event]) / runs for event in total})
    return counts


def instructions() -> None:
    """Instructions and first-level cache misses added to a known statement"""
    if not shutil.which("valgrind"):
        print("\nThis needs valgrind.")
        return
    counts, folder = {}, temporary_folder()
    with switched_server() as cluster:
        wrapper, program = folder / "counted", cluster.bindir / "postgres"
        options = (
            f"--tool=callgrind {CACHES} --dump-before=pg_sleep --callgrind-out-file={folder}/%p"
        )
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
    for measure, events in MEASURES.items():
        table(measure, *counts, "guard / pg_stat_statements")
        for title, *variants in zip(KNOWN_SHAPES, *counts.values(), strict=True):
            bare, peer, guard = (sum(variant[event] for event in events) for variant in variants)
            row(
                title,
                *(f"{one:,.0f}" for one in (bare, peer - bare, guard - bare)),
                f"{(guard - bare) / (peer - bare):.2f}",
            )
