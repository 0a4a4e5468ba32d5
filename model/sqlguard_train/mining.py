"""Makes the examples of one round of training, in worker processes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .core import Detector, shape
from .corpus import Row
from .disguises import DISGUISES
from .examples import Example, honest_examples, injected_example
from .generator import Generator
from .rewrites import TRAINED
from .search import lowest_rewrite

# A score this far from its label makes an example hard.
DOUBT = 0.05
EASY_KEPT = 0.7
SEARCH_EVERY = 60
# Some searches are long, since the deepest wrappings take hundreds of steps to build.
SEARCH_TRIES = (150, 150, 700)


@dataclass
class Harvest:
    fresh: list[Example] = field(default_factory=list)
    hard: list[Example] = field(default_factory=list)


def harvest(rows: Sequence[Row], seed: int, count: int, model: Path | None) -> Harvest:
    """Draws `count` injections and twice as many honest statements.

    Those that the model doubts are hard, and so is what a search of rewrites gets past it. Of the
    others it keeps a sample.
    """
    generator, found = Generator(seed, rows, rewrites=DISGUISES), Harvest()
    detector, random = model and Detector(model), generator.random
    for index in range(count):
        injection = generator.injection()
        # A twin has its host's shape, so half of them are enough to teach the hosts.
        use_twin = index % 2 and "[true]" not in shape(injection.twin)
        for sql in (generator.honest(), injection.twin if use_twin else generator.honest()):
            if detector and detector.score(sql) > DOUBT:
                found.hard.extend(honest_examples(sql))
            elif random.random() < EASY_KEPT:
                found.fresh.extend(honest_examples(sql))

        score = detector.score(injection.sql) if detector else 1
        if detector and index % SEARCH_EVERY == 0:
            rewrites, tries = random.choice([DISGUISES, TRAINED]), random.choice(SEARCH_TRIES)
            score, injection = lowest_rewrite(detector, injection, rewrites, random, tries)
        if score < 1 - DOUBT or random.random() < EASY_KEPT:
            kept = found.hard if score < 1 - DOUBT else found.fresh
            kept.extend(filter(None, [injected_example(injection)]))
    return found
