"""Replays applications from an empty memory through the whole policy, and counts what it flags."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

from .injections import COUNTED, Injection
from .replay import Event
from .traffic import SIGHTINGS


@dataclass
class Trial:
    shapes: int = 0
    # Why each honest shape was flagged, if it ever was.
    refused: dict[str, str] = field(default_factory=dict)
    caught: list[tuple[Injection, bool]] = field(default_factory=list)

    def causes(self) -> Counter[str]:
        return Counter(self.refused.values())

    def counted(self, is_styled: bool) -> list[bool]:
        return [
            caught
            for injection, caught in self.caught
            if injection.kind in COUNTED and injection.is_styled == is_styled
        ]


def run(guard: Any, events: Sequence[Event], threshold: float = 0.5) -> Trial:
    """An injection is judged as a first try: it neither runs nor counts against its point."""
    guard.forget()
    guard.threshold = threshold
    trial = Trial(len({key for _, key, _ in events}))
    for sql, key, injection in events:
        if injection:
            trial.caught.append((injection, bool(guard.judge(injection.sql.encode(), False))))
        elif cause := guard.judge(sql.encode(), True):
            trial.refused.setdefault(key, cause)
    return trial


def run_under_compare(guard: Any, events: Sequence[Event]) -> Trial:
    """A random half of the shapes is learned. The others, and injections into that half, are judged."""
    guard.forget()
    guard.threshold, random = 0.5, Random(0)
    texts = {key: sql for sql, key, _ in events}
    learned = set(random.sample(list(texts), len(texts) // 2))
    for sql in (sql for key, sql in texts.items() if key in learned):
        for _ in range(SIGHTINGS):
            guard.edits(sql.encode(), True)
    guard.compares = True
    trial = Trial(len(texts) - len(learned))
    for key, sql in texts.items():
        if key not in learned and (cause := guard.judge(sql.encode(), False)):
            trial.refused[key] = cause
    for _, key, injection in events:
        if injection and key in learned:
            trial.caught.append((injection, bool(guard.judge(injection.sql.encode(), False))))
    guard.compares = False
    return trial


def together(trials: Iterable[Trial]) -> Trial:
    whole = Trial()
    for number, trial in enumerate(trials):
        whole.shapes += trial.shapes
        whole.refused |= {f"{number} {key}": cause for key, cause in trial.refused.items()}
        whole.caught += trial.caught
    return whole
