"""The edits that the model learns from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any

from .growth import grow
from .injections import Injection, Target, inject
from .replay import events, new_guard
from .schema import Schema
from .traffic import (
    SIGHTINGS,
    Traffic,
    batched,
    inlined,
    prefixed,
    recordings,
    repeated,
    shuffled,
    slow,
    utilities,
    with_more_values,
)

# These are also made for a role that has sent nothing but the host.
ALONE_SHARE = 0.15
GROWTH_SHARE = 0.15
PROBATION_SECONDS = 2 * 24 * 3600


@dataclass(frozen=True)
class Case:
    """A new statement, with the features of each way to read it as an edit."""

    traffic: str
    family: str
    is_recorded: bool
    sql: str
    readings: list[bytes]
    hosts: list[bytes]
    injection: Injection | None = None
    # Which reading is the one that the injection was made by.
    true_reading: int | None = None


def training_traffic(corpus: Path, random: Random) -> Iterator[Traffic]:
    for traffic in recordings(corpus, "train"):
        yield traffic
        variant = inlined(traffic)
        yield from [variant] if variant else []
        yield shuffled(variant or traffic, random)
        yield prefixed(variant or traffic, random)
        yield slow(batched(variant or traffic, random))
        yield batched(with_more_values(variant or traffic, random), random)
    for traffic in repeated(corpus):
        yield inlined(traffic) or traffic
    yield utilities(random)


def covers(span: tuple[int, int], injection: Injection) -> bool:
    return span[0] - 1 <= injection.start <= span[1]


def case_of(
    guard: Any, traffic: Traffic, sql: str, host: str = "", injection: Injection | None = None
) -> Case:
    edits = guard.edits(sql.encode(), injection is None)
    readings, hosts = [edit[0] for edit in edits], [edit[3] for edit in edits]
    # Of the readings that have the input in its place, the one with the true host, and most to show.
    placed = [at for at, edit in enumerate(edits) if injection and covers(edit[2], injection)]
    true_reading = max(
        placed, key=lambda at: (hosts[at] == host.encode(), sum(readings[at])), default=None
    )
    return Case(
        traffic.name,
        traffic.family,
        traffic.is_recorded,
        sql,
        readings,
        hosts,
        injection,
        true_reading,
    )


def inject_or_grow(random: Random, target: Target, schema: Schema) -> Injection | None:
    return (grow if random.random() < GROWTH_SHARE else inject)(random, target, schema)


def cases_of(traffic: Traffic, seed: int, injections: int) -> list[Case]:
    """One for each distinct honest shape, and each injection."""
    guard, alone, random = new_guard(), new_guard(), Random(seed)
    cases: list[Case] = []
    texts: dict[str, str] = {}

    def knowing_only(host: str) -> Any:
        alone.forget()
        for _ in range(SIGHTINGS):
            alone.edits(host.encode(), True)
        return alone

    for sql, key, injection in events(traffic, random, injections, inject_or_grow):
        guard.now += PROBATION_SECONDS * traffic.is_slow
        is_alone = random.random() < ALONE_SHARE
        if injection:
            cases.append(
                case_of(
                    knowing_only(sql) if is_alone else guard, traffic, injection.sql, key, injection
                )
            )
        elif (case := case_of(guard, traffic, sql)) and key not in texts:
            texts[key] = sql
            cases.append(case)
            if is_alone and case.hosts and (host := texts.get(case.hosts[0].decode())):
                unseasoned = replace(traffic, name=f"{traffic.name}, alone", is_recorded=False)
                cases.append(case_of(knowing_only(host), unseasoned, sql))
    return cases
