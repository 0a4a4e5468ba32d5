"""The data that every architecture learns from, and what it hands back."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import onnx
import sqlguard_core
import torch
from numpy.typing import NDArray
from torch import Tensor

from sqlguard_train.core import KINDS
from sqlguard_train.corpus import Row
from sqlguard_train.examples import GAP, HONEST, INJECTED, token_rows
from sqlguard_train.generator import Generator
from sqlguard_train.inputs.public import Labelled

Tokens = NDArray[np.uint8] | NDArray[np.int32]
LONGEST = 160
START = sqlguard_core.CHANNEL_NAMES[0].index("Start")
RAW_TOKEN = re.compile(r"[a-z_]\w*|\d\w*|--|/\*|\*/|\|\||\S")
SAME_SIDES = re.compile(r"""\b(\w+)['"\s]*=['"\s]*\1\b""")


@dataclass
class Task:
    # For each channel, how each of its values is spelt in English. A token of zeros is padding.
    spellings: list[list[str]]
    sequences: list[Tokens]
    # HONEST, or the kind of injection.
    kinds: list[int]
    # 1 is full training; a test takes a few steps.
    effort: float = 1.0
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"

    @property
    def labels(self) -> NDArray[np.int64]:
        return np.array([kind != HONEST for kind in self.kinds], np.int64)

    @property
    def offsets(self) -> Tensor:
        """Added to a token, they number the values of all channels in one run."""
        return torch.tensor([0, *itertools.accumulate(map(len, self.spellings[:-1]))])

    @property
    def vocabulary(self) -> list[str]:
        return [spelling for channel in self.spellings for spelling in channel]

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.effort))


@dataclass
class Fitted:
    graph: onnx.ModelProto
    # The scores that the library itself gives, with which the graph must agree.
    predict: Callable[[Sequence[Tokens]], NDArray[np.float32]]
    # Findings to print under the table, in Markdown.
    notes: list[str] = field(default_factory=list)


def padded(sequences: Sequence[Tokens]) -> Tensor:
    tensors = [torch.from_numpy(sequence.astype(np.int32)) for sequence in sequences]
    return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True)


def like_lengths(sequences: Sequence[Tokens], size: int) -> Iterator[list[int]]:
    order = sorted(range(len(sequences)), key=lambda index: len(sequences[index]))
    return (order[start : start + size] for start in range(0, len(order), size))


def statement_tokens(sql: str) -> Tokens:
    return token_rows(sql)[:-GAP, :-1]


def statement_task(rows: Sequence[Row], count: int) -> Task:
    """`count` injections and twice as many honest statements, as the shipped model gets them."""
    generator, sequences, kinds = Generator(1, rows), [], list[int]()
    while len(kinds) < 3 * count:
        injection = generator.injection()
        texts = {injection.sql: KINDS.index(injection.kind), generator.honest(): HONEST}
        texts[generator.real() if rows else generator.honest()] = HONEST
        for sql, kind in texts.items():
            rows_of_text = token_rows(sql, injection.span if kind != HONEST else (0, 0))
            # The guard scores each statement of a text alone: take the one with most injected tokens.
            starts = np.nonzero(rows_of_text[:, 0] == START)[0]
            parts = np.split(rows_of_text, starts[1:])
            part = max(parts, key=lambda part: int((part[:, -1] == INJECTED).sum()))
            if GAP < len(part) <= LONGEST + GAP:
                sequences.append(part[:-GAP, :-1])
                kinds.append(kind)
    spellings = [
        [re.sub("(?<=.)(?=[A-Z])", " ", name).lower() for name in names]
        for names in sqlguard_core.CHANNEL_NAMES
    ]
    return Task(spellings, list(sequences), kinds)


class RawTokeniser:
    """The papers' own preparation: lower case, one token for all numbers, and rare words dropped."""

    def __init__(self, values: Sequence[Labelled]) -> None:
        counts = Counter(word for text, _ in values for word in self.words(text))
        self.spellings = ["padding", "word", *(word for word, count in counts.items() if count > 4)]
        self.numbers = {word: number for number, word in enumerate(self.spellings) if number}

    @staticmethod
    def words(text: str) -> list[str]:
        words = ["0" if word[0].isdigit() else word for word in RAW_TOKEN.findall(text.lower())]
        return ["start", *["always true"] * bool(SAME_SIDES.search(text)), *words[:LONGEST], "end"]

    def __call__(self, text: str) -> Tokens:
        return np.array([[self.numbers.get(word, 1)] for word in self.words(text)], np.int32)

    def task(self, values: Sequence[Labelled]) -> Task:
        kinds = [0 if label else HONEST for _, label in values]
        return Task([self.spellings], [self(text) for text, _ in values], kinds)
