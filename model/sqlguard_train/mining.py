"""Makes the examples of one round of training, in a worker process."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .attacks import loses_its_sign
from .core import Detector, shape
from .corpus import Row
from .disguises import DISGUISES
from .examples import Example, honest_examples, injected_example
from .generator import Generator, looks_injected
from .rewrites import TRAINED
from .search import lowest_rewrite
from .variants import Varier, is_fair

# A score this far from its label makes an example hard.
DOUBT = 0.03
# Scoring an example costs a quarter of learning from it, so most easy ones are passed over.
EASY_KEPT = 0.45
# Every round sees the same real statements.
EASY_REAL_KEPT = 0.25
SEARCH_EVERY = 45
# Some searches are long, since the deepest wrappings take hundreds of steps to build.
SEARCH_TRIES = (100, 150, 500)
# Longer bodies are mostly constants, which the model does not see.
SEARCH_BYTES = 1200


@dataclass
class Harvest:
    fresh: list[Example] = field(default_factory=list)
    hard: list[Example] = field(default_factory=list)


def harvest(
    rows: Sequence[Row], seed: int, count: int, model: Path | None, variants: int
) -> Harvest:
    """Draws `count` injections and twice as many honest statements, and adds the real ones.

    Those that the model doubts are hard, and so is what a search of rewrites gets past it. Of the
    others it keeps a sample. Of the variants of real queries it keeps only the hard ones.
    """
    generator, found = Generator(seed, rows, rewrites=DISGUISES), Harvest()
    detector, random = model and Detector(model), generator.random

    def add_honest(sql: str, share_kept: float = EASY_KEPT) -> None:
        if detector and detector.score(sql) > DOUBT:
            found.hard.extend(honest_examples(sql))
        elif not detector or random.random() < share_kept:
            found.fresh.extend(honest_examples(sql))

    for row in rows:
        add_honest(row.sql, EASY_REAL_KEPT)
    for index in range(count):
        injection = generator.injection()
        # A twin has its host's shape, so a few of them are enough to teach the hosts.
        use_twin = index % 3 == 0 and "[true]" not in shape(injection.twin)
        add_honest(generator.honest())
        add_honest(
            injection.twin
            if use_twin and not looks_injected(injection.twin)
            else generator.honest()
        )

        score = detector.score(injection.sql) if detector else 1
        if detector and index % SEARCH_EVERY == 0:
            rewrites, tries = random.choice([DISGUISES, TRAINED]), random.choice(SEARCH_TRIES)
            lowest, escape = lowest_rewrite(
                detector, injection, rewrites, random, tries, SEARCH_BYTES
            )
            if not loses_its_sign(injection, escape):
                score, injection = lowest, escape
        if not detector or score < 1 - DOUBT or random.random() < EASY_KEPT:
            kept = found.hard if score < 1 - DOUBT else found.fresh
            kept.extend(filter(None, [injected_example(injection)]))
    if detector and variants:
        found.hard.extend(hard_variants(Varier(generator), detector, variants))
    return found


def hard_variants(varier: Varier, detector: Detector, count: int) -> Iterator[Example]:
    for _ in range(count if varier.queries else 0):
        real, variant = varier.variant()
        if detector.score(variant) > DOUBT and is_fair(real, variant):
            yield from honest_examples(variant)
