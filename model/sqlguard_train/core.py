"""The Rust normaliser and detector, and PostgreSQL's parser, with types."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import pglast.parser
import sqlguard_core

ROOT = Path(__file__).resolve().parents[2]
SHIPPED_MODEL = ROOT / "model/statement.onnx"
INPUT_MODEL = ROOT / "model/input.onnx"
KNOWN_CASES = ROOT / "model/known_cases.jsonl"
RUNTIME = ROOT / "build/runtime-cpu/libonnxruntime.so"
KINDS: list[str] = sqlguard_core.KINDS
THRESHOLD = 0.5


class Lexeme(NamedTuple):
    kind: str
    start: int
    end: int
    text: str


def lex(sql: str) -> list[Lexeme]:
    """Offsets count bytes, so `sql` must be ASCII."""
    return [Lexeme(kind, a, b, sql[a:b]) for kind, a, b in sqlguard_core.lex(sql.encode("ascii"))]


def shape(sql: str) -> str:
    return str(sqlguard_core.shape(sql.encode()), "utf-8")


def parses(sql: str) -> bool:
    try:
        pglast.parser.parse_sql_json(sql)
    except (pglast.parser.ParseError, UnicodeError):
        return False
    return True


class Verdict(NamedTuple):
    score: float
    kind: str
    evidence: list[tuple[int, int]]


class Detector:
    """Scores as the extension does."""

    def __init__(self, model: Path = SHIPPED_MODEL) -> None:
        self._detector = sqlguard_core.Detector(RUNTIME, model.read_bytes(), False)

    def score(self, sql: str) -> float:
        """The model's score, without the fixed rule on tampering."""
        return float(self._detector.score(sql.encode()))

    def examine(self, sql: str) -> Verdict:
        return Verdict(*self._detector.examine(sql.encode()))


class InputDetector:
    """Scores as `sqlguard.score_input` does."""

    def __init__(self, model: Path = INPUT_MODEL) -> None:
        self._detector = sqlguard_core.Detector(RUNTIME, model.read_bytes(), True)

    def score(self, value: str) -> float:
        return float(self._detector.score_input(value.encode()))
