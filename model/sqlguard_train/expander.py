"""Expands the rules in grammar/ into SQL.

A rule is `[name]` followed by one alternative a line, optionally weighted as `3| text`. In an
alternative, `{name}` expands a rule, `{name?}` does so half the time, `{name*}` gives a list with
commas, and each `{name:x}` in one alternative gives the same text. The first alternative of a rule
must not lead back to it: it is the one taken when the nesting gets deep.
"""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from random import Random

REFERENCE = re.compile(r"\{(\w+)([?*]|:\w+)?\}")
WEIGHT = re.compile(r"([\d.]+)\| ?(.*)")
MAX_DEPTH = 9


@functools.cache
def rules() -> dict[str, tuple[list[str], list[float]]]:
    """Each rule's alternatives and their cumulative weights."""
    found: dict[str, list[tuple[str, float]]] = {}
    for path in sorted((Path(__file__).parent / "grammar").glob("*.txt")):
        for line in path.read_text().splitlines():
            if line.startswith("["):
                alternatives = found.setdefault(line.strip("[]"), [])
            elif line and not line.startswith("#"):
                weighted = WEIGHT.fullmatch(line)
                text, weight = (weighted[2], float(weighted[1])) if weighted else (line, 1.0)
                alternatives.append((text.replace("\\n", "\n"), weight))
    return {
        name: ([text for text, _ in pairs], list(itertools.accumulate(w for _, w in pairs)))
        for name, pairs in found.items()
    }


class Expander:
    """Writes the parts of one statement. `{known}` is a name used before, `{new}` one that is not."""

    def __init__(self, random: Random, names: Sequence[str] = ()) -> None:
        self.random = random
        self.names = list(names)

    def __call__(self, template: str, depth: int = 0) -> str:
        bound: dict[str, str] = {}

        def replace(match: re.Match[str]) -> str:
            name, modifier = match.groups()
            if modifier == "?":
                return self.rule(name, depth) if self.random.random() < 0.5 else ""
            if modifier == "*":
                count = self.random.choice((1, 1, 2, 2, 3, 4, 6) if depth < 4 else (1, 1, 2))
                return ", ".join(self.rule(name, depth) for _ in range(count))
            if modifier and match[0] not in bound:
                bound[match[0]] = self.rule(name, depth)
            return bound[match[0]] if modifier else self.rule(name, depth)

        return REFERENCE.sub(replace, template) if "{" in template else template

    def rule(self, name: str, depth: int = 0) -> str:
        if name == "n":
            return str(self.random.randrange(2, 10 ** self.random.randint(1, 4)))
        if name == "big":
            return str(self.random.randrange(1000, 9999))
        if name == "s":
            return f"'v{self.random.randrange(10_000)}'"
        if name == "known" and self.names:
            return self.random.choice(self.names)
        if name in ("new", "known"):
            self.names.append(f"n{self.random.randrange(1_000_000)}")
            return self.names[-1]
        texts, weights = rules()[name]
        text = texts[0] if depth > MAX_DEPTH else self.random.choices(texts, cum_weights=weights)[0]
        return self(text, depth + 1)
