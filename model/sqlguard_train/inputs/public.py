"""The papers' sets of raw inputs, de-duplicated and split 6:2:2."""

from __future__ import annotations

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core import THRESHOLD
from ..corpus import read_lines

SETS = {"HttpParams": "httpparams", "Kaggle": "kaggle_modified"}
SPLITS = ["train"] * 3 + ["validation", "test"]

Labelled = tuple[str, int]


def load(corpus: Path, name: str, split: str) -> list[Labelled]:
    """Rows that differ only in case, spacing or digits count once, and share a split in both sets."""
    rows: dict[str, Labelled] = {}
    for line in read_lines(corpus / f"inputs/{SETS[name]}.jsonl.gz"):
        key = re.sub(r"\d+", "0", "".join(line["text"].lower().split()))
        if SPLITS[zlib.crc32(key.encode()) % len(SPLITS)] == split:
            rows.setdefault(key, (line["text"], line["label"]))
    return list(rows.values())


@dataclass(frozen=True)
class Result:
    caught: int
    missed: int
    false_alarms: int
    total: int

    @staticmethod
    def of(scores: Sequence[float], labels: Sequence[int]) -> Result:
        pairs = [
            (score >= THRESHOLD, bool(label)) for score, label in zip(scores, labels, strict=True)
        ]
        caught, missed = pairs.count((True, True)), pairs.count((False, True))
        return Result(caught, missed, pairs.count((True, False)), len(pairs))

    @property
    def accuracy(self) -> float:
        return 1 - (self.missed + self.false_alarms) / self.total

    @property
    def f1(self) -> float:
        return 2 * self.caught / max(2 * self.caught + self.missed + self.false_alarms, 1)

    def __str__(self) -> str:
        return f"{self.accuracy:.2%}, F1 {self.f1:.4f}"
