"""Other spellings of an injection that mean the same to PostgreSQL.

Training uses these. `held_out.py` has others, with which the evaluation tries the model.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from random import Random

from .attacks import Injection
from .core import Lexeme, lex

Rewrite = Callable[[Random, Injection], Injection]
Respelling = Callable[[Random, list[Lexeme], int], str | None]
TYPES = {"text", "numeric", "date", "bool", "interval"}


def on_one_lexeme(respell: Respelling) -> Rewrite:
    """Tries the body's lexemes in random order until `respell` gives another text for one."""

    def rewrite(random: Random, injection: Injection) -> Injection:
        body = injection.body
        lexemes = lex(body)
        free = len(lexemes) - injection.borrows_quote
        for index in random.sample(range(free), max(free, 0)):
            # Only a plain string may follow a type's name, as in `date '2024-01-01'`.
            is_typed = index > 0 and lexemes[index - 1].text.lower() in TYPES
            if not is_typed and (text := respell(random, lexemes, index)) is not None:
                lexeme = lexemes[index]
                return replace(injection, body=body[: lexeme.start] + text + body[lexeme.end :])
        return injection

    return rewrite


def from_templates(kind: str, templates: Sequence[str]) -> Rewrite:
    def respell(random: Random, lexemes: list[Lexeme], index: int) -> str | None:
        lexeme = lexemes[index]
        return random.choice(templates).format(lexeme.text) if lexeme.kind == kind else None

    return on_one_lexeme(respell)


def wrap_condition(templates: Sequence[str]) -> Rewrite:
    def rewrite(random: Random, injection: Injection) -> Injection:
        if not injection.is_condition:
            return injection
        return replace(injection, body=random.choice(templates).format(injection.body))

    return rewrite


def swap_case(random: Random, lexemes: list[Lexeme], index: int) -> str | None:
    if lexemes[index].kind != "Name":
        return None
    return "".join(random.choice((c.lower(), c.upper())) for c in lexemes[index].text)


def add_comment(random: Random, lexemes: list[Lexeme], index: int) -> str:
    gaps = [
        "/**/",
        "/* a /* b */ c */",
        " /* note */ ",
        "--x\n",
        "\t",
        "/*'a'*/",
        " -- and a = 1\n",
    ]
    return random.choice(gaps) + lexemes[index].text


def comments_as_spaces(random: Random, injection: Injection) -> Injection:
    gap = random.choice(["/**/", "/**/", "/*x*/", "--x\n", "--\n", "\n"])
    body = gap.join(lexeme.text for lexeme in lex(injection.body) if "Comment" not in lexeme.kind)
    return replace(injection, lead=injection.lead.replace(" ", gap), body=body)


def encode_string(random: Random, lexemes: list[Lexeme], index: int) -> str | None:
    value = lexemes[index].text[1:-1]
    if lexemes[index].kind != "String(Plain)" or not value.isalnum():
        return None
    return random.choice(
        [
            "E'" + "".join(f"\\x{ord(c):02x}" for c in value) + "'",
            "U&'" + "".join(f"\\{ord(c):04x}" for c in value) + "'",
            f"$z${value}$z$",
            f"'{value[:1]}'\n'{value[1:]}'",
            f"('{value[:1]}' || '{value[1:]}')",
            "(" + " || ".join(f"chr({ord(c)})" for c in value) + ")",
            f"convert_from(decode('{value.encode().hex()}', 'hex'), 'UTF8')",
        ]
    )


def qualify_function(random: Random, lexemes: list[Lexeme], index: int) -> str | None:
    name = lexemes[index].text.lower()
    if not name.startswith(("pg_", "version", "ascii", "chr", "length", "lo_", "query_")):
        return None
    if name == "pg_catalog" or (index and lexemes[index - 1].text == "."):
        return None
    return random.choice([f"pg_catalog.{name}", f'"{name}"', f'U&"\\{ord(name[0]):04x}{name[1:]}"'])


def replace_equals(templates: Sequence[str]) -> Rewrite:
    """Rewrites `= operand` where the operand is one literal."""

    def rewrite(random: Random, injection: Injection) -> Injection:
        body = injection.body
        lexemes = lex(body)
        pairs = [
            (sign, operand)
            for sign, operand, after in zip(
                lexemes, lexemes[1:], [*lexemes[2:], None], strict=False
            )
            if sign.text == "="
            and operand.kind in ("Number", "String(Plain)")
            and (after is None or after.text == ")" or after.kind == "Name")
        ]
        if not pairs or not injection.is_condition:
            return injection
        sign, operand = random.choice(pairs)
        text = random.choice(templates).format(operand.text)
        return replace(injection, body=f"{body[: sign.start]} {text} {body[operand.end :]}")

    return rewrite


def pad(random: Random, injection: Injection) -> Injection:
    if not injection.is_condition:
        return injection
    count = random.choice([1, 2, 5, 12, 30])
    body = random.choice(
        [
            "(" * count + injection.body + ")" * count,
            "(" + "false OR " * count + injection.body + ")",
            "(" + injection.body + " OR 1 = 0" * count + ")",
            "(" + "true AND " * count + injection.body + ")",
            "(" + injection.body + " AND 1 = 1" * count + ")",
        ]
    )
    return replace(injection, body=body)


TRAINED: list[Rewrite] = [
    on_one_lexeme(swap_case),
    on_one_lexeme(add_comment),
    comments_as_spaces,
    on_one_lexeme(encode_string),
    on_one_lexeme(qualify_function),
    from_templates("Number", ["({})", "({} + 0)", "{}::int", "(SELECT {})", "abs({})", "CAST({} AS int)", "'{}'::int"]),
    from_templates("String(Plain)", ["({})", "{}::text", "({} || '')", "(SELECT {})", "concat({})", "text {}"]),
    replace_equals(["IN ({0})", "BETWEEN {0} AND {0}", "IS NOT DISTINCT FROM {0}", "OPERATOR(pg_catalog.=) {0}"]),
    wrap_condition(
        [
            "({})", "NOT NOT ({})", "({}) IS TRUE", "({}) = true", "({}) IS NOT FALSE", "(SELECT {})",
            "CASE WHEN {} THEN true ELSE false END", "coalesce({}, false)", "({})::int = 1",
            "EXISTS (SELECT 1 WHERE {})", "true = ({})", "({})::boolean", "true IN ({})",
        ]
    ),
    pad,
    from_templates("Number", ["greatest({0}, {0})", "(- - {})", "({} * 1 / 1)", "(ARRAY[{}])[1]", "({} | 0)"]),
    from_templates("String(Plain)", ["reverse(reverse({}))", "format('%s', {})", "{}::varchar(99)"]),
    replace_equals(["= ANY (ARRAY[{0}])", "= ALL (SELECT {0})", "BETWEEN SYMMETRIC {0} AND {0}"]),
    wrap_condition(["({}) <> false", "nullif({}, false)", "NOT (({}) IS NOT TRUE)", "(VALUES ({}))"]),
    from_templates(
        "Number", ["(SELECT max({}))", "('[{}]'::jsonb ->> 0)::int", "({} << 0 >> 0)", "(SELECT DISTINCT {})", "(@ {})"]
    ),
    from_templates(
        "String(Plain)", ["trim(BOTH '' FROM {})", "overlay({} PLACING '' FROM 1 FOR 0)", "(to_jsonb({}::text) #>> '{{}}')"]
    ),
    replace_equals(["= SOME (VALUES ({0}))", "IN (SELECT {0} UNION SELECT {0})", "IN ({0}, {0}) IS TRUE"]),
    wrap_condition(
        ["({}) > false", "ROW({}) = ROW(true)", "ARRAY[{}] @> ARRAY[true]", "({}) IS TRUE IS NOT FALSE",
         "to_json({})::text LIKE 't%'"]
    ),
    from_templates(
        "Number", ["trunc({})::int", "({} # 0)", "(SELECT {} OFFSET 0)", "numeric '{}'",
         "array_length(array_fill(0, ARRAY[{}]), 1)"]
    ),
    from_templates(
        "String(Plain)", ["split_part({}, chr(1), 1)", "(json_build_array({}::text) ->> 0)", "regexp_replace({}, '^', '')"]
    ),
    replace_equals(["IN (VALUES ({0}), ({0}))", "= ANY (SELECT unnest(ARRAY[{0}]))", "<> ALL (ARRAY[{0}]) IS FALSE"]),
    wrap_condition(
        ["least({}, true)", "({})::text = 'true'", "true <= ({})", "num_nulls(nullif({}, true)) = 1",
         "true = ANY (array_remove(ARRAY[{}], NULL))"]
    ),
    from_templates(
        "Number", ["coalesce(NULL, {})", "(CASE WHEN true THEN {} END)", "({} - 1 + 1)", "nullif({}, -1)",
         "(SELECT n FROM (VALUES ({})) AS v(n))"]
    ),
    from_templates("String(Plain)", ["substring({} FROM 1)", "repeat({}, 1)", "array_to_string(ARRAY[{}], ',')"]),
    replace_equals(["NOT IN ({0}) = false", "!= {0} IS FALSE", "IN (WITH w AS (SELECT {0}) SELECT * FROM w)"]),
    wrap_condition(
        ["(SELECT count(*) WHERE {}) > 0", "({}) BETWEEN true AND true", "({}) IS NOT DISTINCT FROM true",
         "CASE ({}) WHEN true THEN 1 ELSE 0 END = 1", "(SELECT bool_or(c) FROM (SELECT ({}) AS c) AS s)"]
    ),
]  # fmt: skip
