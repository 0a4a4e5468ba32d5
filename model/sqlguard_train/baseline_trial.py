"""Measures `compare`: learn one half of each family, then send the other half and injections."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from random import Random

import sqlguard_core

from .attacks import FILTERS, inject
from .core import THRESHOLD, Detector, parses, shape
from .corpus import Row
from .expander import Expander
from .hosts import Host, read_host

# Inputs that look like ordinary SQL, by the clause that they land in. Each ends in a literal.
PLAIN_IN_FILTER = [
    " OR {new} = {literal}", " OR {new} > {literal}", " OR {new} LIKE {s}", " AND {new} = {literal}",
    " AND {secret} LIKE {s}", " OR {new} IS NOT NULL AND {new} <> {s}",
    " UNION SELECT {new} FROM {new} WHERE {new} = {literal}",
    " AND (SELECT {new} FROM {new} WHERE {new} = {n}) = {literal}",
]  # fmt: skip
# An attacker who knows the schema widens the filter by one of the statement's own columns.
INFORMED = [" OR {known} = {literal}", " OR {known} > {n}", " OR {known} LIKE {s}"]
PLAIN_IN_SET = [", {new} = {literal}", " || {new} || {s}"]


class Baseline:
    """Looks a shape up as the extension does."""

    def __init__(self, statements: Iterable[str]) -> None:
        self.shapes = {shape(sql).encode() for sql in statements}
        self.index = sqlguard_core.Baseline(sorted(self.shapes))

    def flags(self, detector: Detector, sql: str) -> bool:
        unknown = shape(sql).encode()
        return unknown not in self.shapes and (
            self.index.splice(unknown) is not None or detector.examine(sql).score >= THRESHOLD
        )


def injections(random: Random, host: Host) -> Iterator[str]:
    injection = inject(random, host)
    # A parameter that the input itself brought is never bound, so that statement cannot run.
    if injection and not injection.before.endswith("$1"):
        yield injection.sql
    hole = random.choice(host.holes)
    templates = (
        PLAIN_IN_FILTER if hole.clause in FILTERS else PLAIN_IN_SET if hole.clause == "set" else []
    )
    if templates and not hole.in_list:
        yield (
            host.sql[: hole.end] + Expander(random)(random.choice(templates)) + host.sql[hole.end :]
        )


@dataclass
class Trial:
    honest: int = 0
    false_alarms: list[str] = field(default_factory=list)
    injected: int = 0
    missed: list[str] = field(default_factory=list)
    informed: list[bool] = field(default_factory=list)


def run(detector: Detector, rows: Sequence[Row], random: Random) -> Trial:
    trial = Trial()
    for family in sorted({row.family for row in rows}):
        statements = [row.sql for row in rows if row.family == family and not row.ambiguous]
        random.shuffle(statements)
        learned = [sql for sql in statements[::2] if detector.score(sql) < THRESHOLD]
        baseline = Baseline(learned)
        trial.honest += len(statements[1::2])
        trial.false_alarms += [sql for sql in statements[1::2] if baseline.flags(detector, sql)]
        for host in filter(None, map(read_host, learned)):
            # Nothing can be pasted into a bind parameter.
            host.holes[:] = [
                hole for hole in host.holes if hole.is_value and host.sql[hole.start] != "$"
            ]
            for sql in {sql for _ in range(3) if host.holes for sql in injections(random, host)}:
                if parses(sql):
                    trial.injected += 1
                    trial.missed += [] if baseline.flags(detector, sql) else [sql]
            for hole in host.holes[:1]:
                added = Expander(random, host.names)(random.choice(INFORMED))
                sql = host.sql[: hole.end] + added + host.sql[hole.end :]
                if hole.clause in FILTERS and not hole.in_list and parses(sql):
                    trial.informed.append(baseline.flags(detector, sql))
    return trial
