"""Statements as the arrays that the network learns from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np
import sqlguard_core
from numpy.typing import NDArray

from .attacks import Injection
from .core import KINDS

CHANNELS = len(sqlguard_core.CHANNEL_SIZES)
DILATIONS = (1, 2, 4, 8, 1)
# How far the network looks to each side, and the padding that keeps two statements apart.
REACH = sum(DILATIONS)
GAP = max(DILATIONS)
PIECE = 192

# A token's role in the loss. Those near a cut are only context.
CONTEXT, ORDINARY, INJECTED = 0, 1, 2
HONEST = -1


@dataclass(frozen=True)
class Example:
    """Each row holds a token's features and then its role."""

    rows: NDArray[np.uint8]
    kind: int


def token_rows(sql: str, span: tuple[int, int] = (0, 0)) -> NDArray[np.uint8]:
    parts = [np.zeros((0, CHANNELS + 1), np.uint8)]
    for features, spans in sqlguard_core.encode(sql.encode()):
        comments, starts, ends = np.frombuffer(spans, np.uint32).reshape(-1, 3).T
        rows = np.zeros((len(starts) + GAP, CHANNELS + 1), np.uint8)
        rows[:-GAP, :CHANNELS] = np.frombuffer(features, np.uint8).reshape(-1, CHANNELS)
        rows[:-GAP, CHANNELS] = np.where(
            (comments < span[1]) & (ends > span[0]), INJECTED, ORDINARY
        )
        parts.append(rows)
    return np.concatenate(parts)


def cut(rows: NDArray[np.uint8], start: int, end: int) -> NDArray[np.uint8]:
    """The rows from `start` to `end`, with the context that they need."""
    first, last = max(start - REACH, 0), min(end + REACH, len(rows))
    piece = rows[first:last].copy()
    piece[: max(start, 0) - first, CHANNELS] = CONTEXT
    piece[end - first :, CHANNELS] = CONTEXT
    return piece if last == len(rows) else np.pad(piece, ((0, GAP), (0, 0)))


def whole_example(features: NDArray[Any], kind: int) -> Example:
    """For a text of which nobody knows which tokens were injected."""
    role = np.full((len(features), 1), ORDINARY if kind == HONEST else INJECTED, np.uint8)
    return Example(np.pad(np.hstack([features, role]), ((0, GAP), (0, 0))), kind)


def honest_examples(sql: str) -> Iterator[Example]:
    rows = token_rows(sql)
    for start in range(0, len(rows) - GAP, PIECE):
        yield Example(cut(rows, start, start + PIECE), HONEST)


def injected_example(injection: Injection) -> Example | None:
    rows = token_rows(injection.sql, injection.span)
    (injected,) = np.nonzero(rows[:, CHANNELS] == INJECTED)
    if not len(injected):
        return None
    return Example(
        cut(rows, int(injected[0]) - 4, int(injected[-1]) + 5), KINDS.index(injection.kind)
    )


def batches(examples: Sequence[Example], random: Random, tokens: int) -> Iterator[list[Example]]:
    batch: list[Example] = []
    size = 0
    for example in random.sample(examples, len(examples)):
        batch.append(example)
        size += len(example.rows)
        if size >= tokens:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
