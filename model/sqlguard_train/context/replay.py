"""Sends an application's statements to the policy in order, with injections among them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from typing import Any

import sqlguard_core

from ..core import ROOT, RUNTIME, SHIPPED_MODEL, shape
from .injections import Injection, Target, inject
from .schema import Schema, read_schema
from .traffic import SIGHTINGS, Traffic

SHIPPED_EDITS = ROOT / "model/edits.json"
MAX_HOST_BYTES = 6000
TRIES = 12

# A statement, its shape, and perhaps an injection into it that is to be judged in its place.
Event = tuple[str, str, Injection | None]
Writer = Callable[[Random, Target, Schema], Injection | None]


def new_guard(edits: Path = SHIPPED_EDITS, model: Path = SHIPPED_MODEL) -> Any:
    return sqlguard_core.Guard(RUNTIME, model.read_bytes(), edits.read_bytes())


def events(
    traffic: Traffic, random: Random, injections: int, write: Writer = inject
) -> Iterator[Event]:
    """Each statement with its shape. About `injections` times, one that has come often enough to be
    known comes again with an injection into it, at some time after that."""
    shapes = {sql: shape(sql) for sql in dict.fromkeys(traffic.statements)}
    schema = read_schema(
        {key: sql for sql, key in shapes.items() if len(sql) < MAX_HOST_BYTES}.values()
    )
    sightings: Counter[str] = Counter()
    known_at = []
    for index, sql in enumerate(traffic.statements):
        sightings[shapes[sql]] += 1
        if sightings[shapes[sql]] == SIGHTINGS and len(sql) < MAX_HOST_BYTES:
            known_at.append(index)

    due: dict[int, list[tuple[str, Injection]]] = {}
    targets: dict[int, Target] = {}
    made: set[str] = set()
    for _ in range(injections * TRIES if known_at else 0):
        index = random.choice(known_at)
        host = traffic.statements[index]
        target = targets.get(index) or targets.setdefault(index, Target(host))
        injection = write(random, target, schema)
        # Some attempts happen to be statements that the application sends itself.
        if injection and (key := shape(injection.sql)) not in sightings and key not in made:
            made.add(key)
            due.setdefault(random.randint(index, len(traffic.statements) - 1), []).append(
                (host, injection)
            )
            if len(made) == injections:
                break

    for index, sql in enumerate(traffic.statements):
        yield sql, shapes[sql], None
        for host, injection in due.get(index, []):
            yield host, shapes[host], injection
