"""Real queries as another developer might have written them.

The real ones are too few to show every honest use of a cast, a NULL or a missing filter. Without
these, the model takes a rare mix of them for an injection.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

from . import signs
from .core import lex, parses
from .generator import Generator, looks_injected

IS_READ = re.compile(r"\s*(select|with)\b[^;]*;?\s*$", re.IGNORECASE)
ENDS_CLAUSE = {
    *("from", "where", "group", "order", "having", "limit", "offset", "window", "into"),
    *("union", "except", "intersect", "returning", "for", ";"),
}
TYPES = ("int", "integer", "bigint", "numeric", "float", "decimal(12, 2)", "text", "date", "uuid")
# A cast of one of these is how an attacker reads it from an error message.
READ_BY_ERROR = {
    *("Select", "Version", "Identity", "Setting", "WhoAmI", "User", "SystemFunction"),
    *("Secret", "SecretAgain", "CredentialColumn"),
}
TOTALS = ("count(*)", "count(*) OVER ()", "count(DISTINCT n1)", "sum(n1)", "max(n1)", "avg(n1)")
WRAPPERS = (
    "WITH w AS ({query})\nSELECT {items} FROM w",
    "WITH w AS ({query})\nSELECT *, {items} FROM w ORDER BY n1",
    "WITH w AS ({query}), v AS (SELECT {items} FROM w)\nSELECT * FROM v",
    "SELECT {items} FROM ({query}) s",
    "INSERT INTO t {query}",
    "CREATE VIEW v AS {query}",
    "CREATE TEMP TABLE t AS {query}",
)

Span = tuple[int, int]


class Parts(NamedTuple):
    """The items of a query's select lists without their aliases, and its WHERE clauses."""

    items: list[Span]
    filters: list[Span]


@functools.lru_cache(maxsize=50_000)
def parts_of(sql: str) -> Parts:
    parts, end = Parts([], []), 0
    # For each open bracket: the clause, and where its current part began.
    stack = [("", 0)]

    def finish() -> None:
        clause, start = stack[-1]
        if clause in ("select", "where") and sql[start:end].strip() not in ("", "*"):
            (parts.items if clause == "select" else parts.filters).append((start, end))

    for lexeme in (one for one in lex(sql) if not one.kind.endswith("Comment")):
        word, clause = lexeme.text.lower(), stack[-1][0]
        if word in ("(", "["):
            stack.append(("", 0))
        elif word in (")", "]") and len(stack) > 1:
            finish()
            stack.pop()
        elif word in ENDS_CLAUSE:
            finish()
            stack[-1] = (word, lexeme.start)
        elif word == "select" or (word in (",", "as") and clause in ("select", "as")):
            finish()
            stack[-1] = ("as" if word == "as" else "select", lexeme.end)
        end = lexeme.end
    finish()
    return parts


def count_signs(sql: str) -> int:
    return sum(signs.could_be_injected([one] * 3, False) for one in signs.tokens(sql))


class Varier:
    def __init__(self, generator: Generator) -> None:
        self.generator, self.random = generator, generator.random
        found = (
            (family, [sql.rstrip("; \n") for sql in group if IS_READ.match(sql)])
            for family, group in generator.statements.items()
        )
        self.queries = {family: group for family, group in found if group}
        self.items = sorted(
            {
                signs.words(f"SELECT {sql[start:end]}"): sql[start:end]
                for group in self.queries.values()
                for sql in group
                for start, end in parts_of(sql).items
            }.values()
        )

    def variant(self) -> tuple[str, str]:
        """A real query, and a variant that has yet to pass `is_fair`."""
        real = sql = self.random.choice(self.queries[self.generator.family(self.queries)])
        changes: list[Callable[[str], str]] = [
            self.with_cast,
            self.with_item,
            self.without_filter,
            self.with_arm,
            self.wrapped,
        ]
        for change in self.random.choices(changes, k=self.random.randint(1, 3)):
            sql = change(sql)
        return real, sql

    def cast(self, value: str) -> str:
        if any(one.word in READ_BY_ERROR for one in signs.tokens(f"SELECT {value}")[2:]):
            return value
        is_simple = value.rstrip().endswith(")") or " " not in value.strip()
        forms = ["{}::{}" if is_simple else "({})::{}"] * 2 + ["CAST({} AS {})"]
        return self.random.choice(forms).format(value, self.random.choice(TYPES))

    def item(self) -> str:
        is_total = not self.items or self.random.random() < 0.25
        value = self.random.choice(TOTALS if is_total else self.items)
        return self.cast(value) if self.random.random() < 0.35 else value

    def change_one(self, sql: str, spans: list[Span], change: Callable[[str], str]) -> str:
        if not spans:
            return sql
        start, end = self.random.choice(spans)
        return f"{sql[:start]} {change(sql[start:end])}{sql[end:]}"

    def with_cast(self, sql: str) -> str:
        return self.change_one(sql, parts_of(sql).items, self.cast)

    def with_item(self, sql: str) -> str:
        forms = ["{new}", "{old}, {new}", "{old}, {new} AS n2, n3"]
        return self.change_one(
            sql,
            parts_of(sql).items,
            lambda old: self.random.choice(forms).format(old=old, new=self.item()),
        )

    def without_filter(self, sql: str) -> str:
        return self.change_one(sql, parts_of(sql).filters, lambda _: "")

    def with_arm(self, sql: str) -> str:
        """Pads with NULLs, as reports do. After a value that would be the textbook injection."""
        if not lex(sql)[-1].kind.endswith("Name") or re.search(r"(?i)order\s+by[^)]*$", sql):
            return sql
        null = self.random.choice(["NULL", "NULL", "NULL::{}", "NULL AS n4", "CAST(NULL AS {})"])
        pads = [null.format(self.random.choice(TYPES)) for _ in range(self.random.randint(1, 9))]
        items = [*pads, "t.n1", *self.random.sample(["t.n2", "'label'", "0", self.item()], 2)]
        self.random.shuffle(items)
        union = self.random.choice(["UNION", "UNION ALL"])
        ending = self.random.choice(["", " JOIN u ON u.id = t.n3", " WHERE t.n3 IS NULL"])
        return f"{sql}\n{union}\nSELECT {', '.join(items)}\nFROM n5 t{ending}"

    def wrapped(self, sql: str) -> str:
        items = ", ".join(self.item() for _ in range(self.random.randint(1, 3)))
        return self.random.choice(WRAPPERS).format(query=f"{sql}\n", items=items)


def is_fair(real: str, variant: str) -> bool:
    """Whether the variant is valid, and has gained no sign of an injection."""
    return (
        parses(variant)
        and not looks_injected(variant)
        and count_signs(variant) <= count_signs(real)
    )
