"""Labelled statements from a seed: real ones varied, honest ones written, and injections into both."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from . import signs
from .attacks import Injection, comment_shows, inject, loses_its_sign, shows_without_names
from .core import lex, parses
from .corpus import Row
from .disguises import disguise_honest
from .expander import Expander
from .fragments import Splicer
from .hosts import Host, read_host, read_real_host
from .rewrites import TRAINED, Rewrite
from .search import MAX_BODY_BYTES

MAX_HOST_BYTES = 3000
SURROUNDED_SHARE = 0.22
SPLICED_SHARE = 0.25
RENAMED_SHARE = 0.75
TELLING_NAME = re.compile(
    r"\b(password(_hash)?|api_keys?|secrets?|card_number|ssn|credit_cards|(session_)?token|hash)\b"
)
MAY_LOOK_INJECTED = re.compile(r"\b(or|union)\b|;", re.IGNORECASE)
CHANGES = re.compile(r"\s*(insert|update|delete)\b[^;]*$", re.IGNORECASE)
IS_QUERY = re.compile(r"\s*(select|insert|update|delete|with)\b", re.IGNORECASE)
DEFINES = re.compile(r"\s*(create|alter|drop|comment|grant|begin)\b", re.IGNORECASE)


class Generator:
    """With no rows, every host and honest statement comes from the grammar."""

    def __init__(
        self,
        seed: int,
        rows: Sequence[Row] = (),
        written_share: float = 0.55,
        rewrites: Sequence[Rewrite] = TRAINED,
    ) -> None:
        self.random, self.rewrites = Random(seed), rewrites
        self.written_share = written_share if rows else 1.0
        self.statements: dict[str, list[str]] = {}
        self.hosts: dict[str, list[Host]] = {}
        for row in rows:
            if not row.ambiguous and len(row.sql) < MAX_HOST_BYTES:
                self.statements.setdefault(row.family, []).append(row.sql)
                if host := read_real_host(row.sql):
                    self.hosts.setdefault(row.family, []).append(host)

    @functools.cached_property
    def splicer(self) -> Splicer:
        return Splicer(self.random, (sql for group in self.statements.values() for sql in group))

    def family(self, groups: dict[str, list[str]] | dict[str, list[Host]]) -> str:
        """A large family is drawn more often than a small one, but not in proportion."""
        return self.random.choices(list(groups), [len(rows) ** 0.5 for rows in groups.values()])[0]

    def host(self) -> Host:
        while self.random.random() < self.written_share:
            if host := read_host(Expander(self.random).rule("host")):
                return host
        return self.random.choice(self.hosts[self.family(self.hosts)])

    def injection(self, kind: str | None = None) -> Injection:
        while True:
            host = self.host()
            if "\n" in host.sql and self.random.random() < 0.7:
                host = read_host(on_one_line(host.sql)) or host
            if not (injection := inject(self.random, host, kind)):
                continue
            injection = self.rewritten(self.without_telling_names(injection))
            if self.random.random() < SURROUNDED_SHARE:
                # In a script or a body, any statement may follow another.
                rule = (
                    "passage" if ";" in injection.lead or self.random.random() < 0.25 else "context"
                )
                opening, closing = Expander(self.random).rule(rule).split("<here>")
                before, after = opening + injection.before, injection.after + closing
                lengths = len(opening), len(closing)
                surrounded = replace(injection, before=before, after=after, surroundings=lengths)
                # A comment that no longer ends the text may stop showing.
                still_shows = comment_shows(surrounded) >= comment_shows(injection)
                if "FUNCTION" in opening:
                    still_shows &= is_blatant(injection)
                if still_shows and parses(surrounded.sql):
                    return surrounded
            return injection

    def rewritten(self, original: Injection) -> Injection:
        injection = original
        for _ in range(self.random.choice([0, 0, 0, 0, 0, 1, 1, 2, 3, 5, 9])):
            child = self.random.choice(self.rewrites)(self.random, injection)
            injection = (
                child if len(child.body) < MAX_BODY_BYTES and parses(child.sql) else injection
            )
        return (
            original if injection is original or loses_its_sign(original, injection) else injection
        )

    def without_telling_names(self, injection: Injection) -> Injection:
        """Mostly renames `password` and its kin, where the injection shows without them."""
        body = TELLING_NAME.sub(lambda name: f"n_{len(name[0])}", injection.body)
        if body == injection.body or self.random.random() > RENAMED_SHARE:
            return injection
        renamed = replace(injection, body=body)
        return renamed if shows_without_names(renamed) else injection

    def honest(self) -> str:
        while True:
            if self.random.random() < SPLICED_SHARE:
                if not (sql := self.splicer.splice(self.host())):
                    continue
            elif self.random.random() < self.written_share:
                sql = Expander(self.random).rule("honest")
            else:
                sql = self.vary(self.real())
            if self.random.random() < 0.12:
                sql = disguise_honest(self.random, sql)
            if self.random.random() < 0.08:
                sql = self.add_comments(sql)
            elif self.random.random() < SURROUNDED_SHARE and ";" not in sql and IS_QUERY.match(sql):
                rule = self.random.choice(["passage", "context"])
                sql = Expander(self.random).rule(rule).replace("<here>", sql)
            if parses(sql) and not looks_injected(sql) and not signs.has_folded_probe(sql):
                return sql

    def real(self) -> str:
        """One real statement, or a migration or a batch made of several."""
        statements = self.statements[self.family(self.statements)]
        first = self.random.randrange(len(statements))
        if CHANGES.match(statements[first]) and self.random.random() < 0.2:
            others = [sql for sql in statements[first : first + 12] if CHANGES.match(sql)]
            batch = self.random.choices(others, k=self.random.randint(2, 4))
            return self.random.choice(["; ", ";\n"]).join(map(on_one_line, batch))
        count = self.random.choice([1, 1, 2, 4]) if DEFINES.match(statements[first]) else 1
        return "\n;".join(statements[first : first + count])

    def vary(self, sql: str) -> str:
        """Inlines parameters, renames a column and adds conditions, as other applications would."""
        expand = Expander(self.random)
        lexemes = lex(sql)
        inlines = self.random.random() < 0.7
        names = [lexeme.text for lexeme in lexemes if "_" in lexeme.text and lexeme.kind == "Name"]
        renamed = self.random.choice(names) if names and self.random.random() < 0.1 else None
        secret = self.random.choice(["token", "password"])
        is_query = not DEFINES.match(sql)
        words = ["", *(lexeme.text.lower() for lexeme in lexemes), ""]
        for index in reversed(range(len(lexemes))):
            lexeme, text = lexemes[index], None
            compares_column = (
                words[index] in ("=", ">", "<", ",", "like", "limit")
                and words[index - 1][:1] not in "$'"
            )
            if lexeme.kind == "Parameter" and inlines and compares_column:
                text = expand("{literal}")
            elif lexeme.text == renamed and not renamed.startswith(("pg_", "information_")):
                text = "token" if "union" in words else secret
            elif words[index + 1] == "where" and is_query and self.random.random() < 0.15:
                text = expand(
                    self.random.choice(
                        ["WHERE {always} AND", "WHERE {predicate} AND", "WHERE {predicate} OR"]
                    )
                )
            if text:
                sql = sql[: lexeme.start] + text + sql[lexeme.end :]
        return sql

    def add_comments(self, sql: str) -> str:
        expand = Expander(self.random)
        lexemes = lex(sql)
        if len(lexemes) < 2 or self.random.random() < 0.4:
            return f"{sql} {expand('{last_comment}')}"
        starts = {self.random.choice(lexemes[1:]).start for _ in range(self.random.randint(1, 4))}
        for start in sorted(starts, reverse=True):
            comment = expand("{comment}")
            # Some clients squeeze out the space around a comment.
            comment = (
                comment if comment[0] == "/" and self.random.random() < 0.1 else f" {comment} "
            )
            sql = sql[:start] + comment + sql[start:]
        return sql


def looks_injected(sql: str) -> bool:
    """Whether chance has given an honest statement the very form of an injection."""
    if not MAY_LOOK_INJECTED.search(sql):
        return False
    found = signs.tokens(sql)
    return signs.cancels_filter(found) or signs.reads_another_table(found)


def is_blatant(injection: Injection) -> bool:
    """Only these count in a function's definition, where a false alarm stops a migration."""
    if injection.kind == "truncation":
        return not injection.lead + injection.body and injection.ending.lstrip(" ")[:2] == "--"
    is_textbook = injection.kind in ("tautology", "time_blind") or "UNION" in injection.lead
    return is_textbook and "--" not in injection.ending


def on_one_line(sql: str) -> str:
    return " ".join(lexeme.text for lexeme in lex(sql) if lexeme.kind != "LineComment")
