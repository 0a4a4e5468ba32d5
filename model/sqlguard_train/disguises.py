"""Random wrappings from grammar/disguises.txt, for injected and for honest statements."""

from __future__ import annotations

import re
from dataclasses import replace
from random import Random

from .attacks import Injection
from .core import Lexeme, lex
from .expander import Expander
from .rewrites import TRAINED, Rewrite, replace_equals

# Keywords have neither, and the grammar's names and most real ones have one.
NAME = re.compile(r"\w*[\d_]\w*|password|passwd|secret|ssn", re.ASCII)
BEFORE_VALUE = {"select", "where", "and", "or", "when", "then", "else", "like", "(", ",", "by"}
COMPARISONS = {"=", "<>", "<", ">", "<=", ">=", "like", "ilike"}


def wrapped(random: Random, text: str, rule: str) -> str:
    for _ in range(random.choice([1, 1, 1, 2, 3, 6])):
        text = Expander(random).rule(rule).replace("<here>", text)
    return text


def is_literal(lexeme: Lexeme) -> bool:
    return lexeme.kind in ("Number", "String(Plain)")


def operands(lexemes: list[Lexeme]) -> list[tuple[int, int]]:
    """The first and last lexeme of each literal, column, call and bracket that is a value."""
    words = ["(", *(lexeme.text.lower() for lexeme in lexemes), ""]
    starts_value = [
        word in BEFORE_VALUE or word in COMPARISONS or word in ("||", "+", "-") for word in words
    ]
    found, opened = [], []
    for index, lexeme in enumerate(lexemes):
        if lexeme.text == "(":
            opened.append(index if starts_value[index] else index - 1)
        elif lexeme.text == ")" and opened:
            first = opened.pop()
            found += [(first, index)] * starts_value[first]
        elif starts_value[index] and words[index + 2] not in ("(", "."):
            found += [(index, index)] * bool(is_literal(lexeme) or NAME.fullmatch(lexeme.text))
    return found


def wrap_span(random: Random, text: str, start: int, end: int) -> str:
    return f"{text[:start]} {wrapped(random, text[start:end], 'around_value')} {text[end:]}"


def wrap_an_operand(random: Random, text: str, keeps_last: bool = False) -> str:
    lexemes = lex(text)
    free = operands(lexemes[: len(lexemes) - keeps_last])
    if not free:
        return text
    first, last = random.choice(free)
    return wrap_span(random, text, lexemes[first].start, lexemes[last].end)


def disguise_operand(random: Random, injection: Injection) -> Injection:
    return replace(injection, body=wrap_an_operand(random, injection.body, injection.borrows_quote))


def wrap_most_literals(random: Random, text: str, keeps_last: bool = False) -> str:
    """Leaves the model nothing to go by but what the text does."""
    lexemes = lex(text)
    for first, last in sorted(operands(lexemes[: len(lexemes) - keeps_last]), reverse=True)[:12]:
        if first == last and is_literal(lexemes[first]) and random.random() < 0.75:
            text = wrap_span(random, text, lexemes[first].start, lexemes[first].end)
    return text


def disguise_literals(random: Random, injection: Injection) -> Injection:
    body = wrap_most_literals(random, injection.body, injection.borrows_quote)
    return replace(injection, body=body)


def disguise_condition(random: Random, injection: Injection) -> Injection:
    if not injection.is_condition:
        return injection
    return replace(injection, body=wrapped(random, injection.body, "around_condition"))


def disguise_equality(random: Random, injection: Injection) -> Injection:
    text = Expander(random)("{around_equality} {retest}").replace("<here>", "{0}")
    return replace_equals([text])(random, injection)


def disguise_honest(random: Random, sql: str) -> str:
    """Wraps columns, and values that a column is compared with. No condition becomes constant."""
    for _ in range(random.choice([1, 1, 2, 4])):
        lexemes = lex(sql)
        spans = [
            (lexemes[first].start, lexemes[last].end)
            for first, last in operands(lexemes)
            if first == last
            and (
                not is_literal(lexemes[first])
                or lexemes[first - 1].text.lower() in ("select", "then", "else")
                or (lexemes[first - 1].text in COMPARISONS and lexemes[first - 2].kind == "Name")
            )
        ]
        if spans:
            sql = wrap_span(random, sql, *random.choice(spans))
    return sql


# What training rewrites injections with.
DISGUISES: list[Rewrite] = [
    *TRAINED,
    *[disguise_operand] * 7,
    *[disguise_literals] * 4,
    *[disguise_condition] * 8,
    *[disguise_equality] * 3,
]
