"""Makes the examples of one round of training, in worker processes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .core import Detector, shape
from .corpus import Row
from .examples import Example, honest_examples, injected_example
from .generator import Generator
from .rewrites import TRAINED
from .search import lowest_rewrite

# A score this far from its label makes an example hard.
DOUBT = 0.05


@dataclass
class Harvest:
    fresh: list[Example] = field(default_factory=list)
    hard: list[Example] = field(default_factory=list)


def harvest(rows: Sequence[Row], seed: int, count: int, model: Path | None) -> Harvest:
    """Draws `count` injections and twice as many honest statements.

    With a model, it also draws as many again and keeps those that the model doubts, and searches
    rewrites for escapes.
    """
    generator, found = Generator(seed, rows), Harvest()
    for index in range(count):
        injection = generator.injection()
        found.fresh.extend(filter(None, [injected_example(injection)]))
        found.fresh.extend(honest_examples(generator.honest()))
        # A twin has its host's shape, so half of them are enough to teach the hosts.
        twin = injection.twin if index % 2 and "[true]" not in shape(injection.twin) else None
        found.fresh.extend(honest_examples(twin or generator.honest()))
    if model is None:
        return found

    detector = Detector(model)
    for index in range(count):
        injection = generator.injection()
        score = detector.score(injection.sql)
        if index % 50 == 0:
            score, injection = lowest_rewrite(detector, injection, TRAINED, generator.random, 150)
        if score < 1 - DOUBT:
            found.hard.extend(filter(None, [injected_example(injection)]))
        for sql in (generator.honest(), generator.honest()):
            if detector.score(sql) > DOUBT:
                found.hard.extend(honest_examples(sql))
    return found
