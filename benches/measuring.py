"""Clocks, statistics and Markdown tables."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

import psycopg

from .servers import random

Samples = dict[str, list[float]]


def cpu_nanoseconds(pid: int) -> int:
    """Of all the threads that the process has now. It must have gone to sleep."""
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks)


def settled_cpu(*pids: int) -> int:
    # The count is brought up to date when a process goes to sleep.
    time.sleep(0.0003)
    return sum(map(cpu_nanoseconds, pids))


def kilobytes(pid: int, field: str) -> int:
    return int(re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def scorer_pid(connection: psycopg.Connection) -> int:
    query = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'pg_sqlguard scorer'"
    return int(connection.execute(query).fetchall()[0][0])


def seconds(connection: psycopg.Connection, statement: str | bytes) -> float:
    text = statement.encode() if isinstance(statement, str) else statement
    started = time.perf_counter()
    result = connection.pgconn.exec_(text)
    assert not result.error_message, result.error_message
    return time.perf_counter() - started


def interleave(rounds: int, names: Sequence[str], measure: Callable[[str], float]) -> Samples:
    samples: Samples = {name: [] for name in names}
    for _ in range(rounds):
        for name in random.sample(names, len(names)):
            samples[name].append(measure(name))
    return samples


def added(samples: Samples, name: str) -> float:
    return median(one - bare for one, bare in zip(samples[name], samples["bare"], strict=True))


def ratio(samples: Samples, name: str) -> float:
    return median(one / bare for one, bare in zip(samples[name], samples["bare"], strict=True))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(*headings: str, text_columns: int = 1) -> None:
    """Starts one. The later columns hold numbers."""
    print()
    row(*headings)
    print("|" + "---|" * text_columns + "--:|" * (len(headings) - text_columns))


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}".replace("1e+03", "1,000")
