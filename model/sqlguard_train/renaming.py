"""Gives a statement's tables and columns names that say nothing."""

from __future__ import annotations

import re
import string
from random import Random

import numpy as np
import sqlguard_core

from .core import parses

WORDS = sqlguard_core.CHANNEL_NAMES[0]
OWN_NAMES = {WORDS.index(name) for name in ("Name", "NameAgain", "Secret", "SecretAgain", "Sensitive")}  # fmt: skip
# An application's table may have a column of one of these names too.
CATALOG_COLUMNS = {WORDS.index("CredentialColumn"), WORDS.index("ListingColumn")}
CATALOG = re.compile(r"\b(pg_(?!sleep)\w+\b(?!\()|information_schema)", re.IGNORECASE)
NAME = re.compile(r"[a-z_]\w*", re.IGNORECASE | re.ASCII)


def with_random_names(sql: str, random: Random) -> str:
    """Leaves the server's own names, and those words that the statement cannot do without."""
    words = OWN_NAMES if CATALOG.search(sql) else OWN_NAMES | CATALOG_COLUMNS
    text = sql.encode("ascii", "replace").decode()
    places: dict[str, set[tuple[int, int]]] = {}
    for features, spans in sqlguard_core.encode(text.encode()):
        offsets = np.frombuffer(spans, np.uint32).reshape(-1, 3).tolist()
        token_words = features[:: len(sqlguard_core.CHANNEL_TITLES)]
        for word, (_, start, end) in zip(token_words, offsets, strict=True):
            if word in words and "'" not in text[start:end]:
                for match in NAME.finditer(text, start, end):
                    places.setdefault(match[0].lower(), set()).add(match.span())
    for name, spans_of_name in places.items():
        # A name of the same length leaves the other offsets as they are. One letter says nothing.
        made_up = "q" + "".join(random.choices(string.ascii_lowercase, k=len(name) - 1))
        renamed = sql
        for start, end in spans_of_name:
            renamed = renamed[:start] + made_up + renamed[end:]
        if len(name) > 1 and parses(renamed):
            sql = renamed
    return sql
