"""Looks for a spelling of an injection that the model misses, steered by the score."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

from .attacks import Injection
from .core import THRESHOLD, Detector
from .rewrites import Rewrite

POOL = 4
MAX_BODY_BYTES = 4000


def lowest_rewrite(
    detector: Detector,
    injection: Injection,
    rewrites: Sequence[Rewrite],
    random: Random,
    tries: int,
    max_bytes: int = MAX_BODY_BYTES,
) -> tuple[float, Injection]:
    """The lowest-scoring rewrite found, and its score. Stops at the first that escapes."""
    pool = [(detector.score(injection.sql), injection)]
    for _ in range(tries):
        if pool[0][0] < THRESHOLD:
            break
        parent = random.choice(pool)[1]
        child = random.choice(rewrites)(random, parent)
        if random.random() < 0.3:
            child = random.choice(rewrites)(random, child)
        if child == parent or len(child.body) >= max_bytes:
            continue
        score = detector.score(child.sql)
        if (len(pool) < POOL or score <= pool[-1][0]) and child.is_valid:
            # The child goes first, so that the search moves on where scores are level.
            pool = sorted([(score, child), *pool], key=lambda pair: pair[0])[:POOL]
    return pool[0]
