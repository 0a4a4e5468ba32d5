"""Applications' statements in order of arrival, as recorded and as other applications would send them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from .. import corpus
from ..core import lex, shape

IS_WRITE = re.compile(r"\s*(insert|update|delete)\b", re.IGNORECASE)
IS_QUERY = re.compile(r"\s*\(*(select|with|insert|update|delete)\b", re.IGNORECASE)
ONE_TEST = re.compile(
    r"""(?:WHERE|AND) \(*([\w."]+ ?(?:=|I?LIKE) ?(?:\d+|'[^']*'))(?=\)| AND | ORDER |$)"""
)
# Errors on these guide the work. The other held-out applications are only ever reported.
VALIDATION = {"redmine"}
# No application wrote these.
WRITTEN = {"psql_editing"}
# A statement is known at its third sighting.
SIGHTINGS = 3
# About how many statements belong together.
VISIT = 25
# How much of a recording is sent again with settings.
PREFIXED = 800
SETTINGS = [
    "SET datestyle TO 'iso'", "SET search_path TO shop, public", "SET statement_timeout = 5000",
    "SET LOCAL app.tenant = 7", "SET TIME ZONE 'UTC'", "SET work_mem = '64MB'", "SET enable_seqscan = off",
]  # fmt: skip


@dataclass(frozen=True)
class Traffic:
    name: str
    family: str
    statements: list[str]
    # Whether a real application sent them so, in this order.
    is_recorded: bool = True
    # Whether days pass between its statements, so that what they add is soon familiar.
    is_slow: bool = False


def recordings(folder: Path, split: str) -> list[Traffic]:
    found = []
    for path in sorted([*corpus.IN_ORDER.glob("*.jsonl*"), *folder.glob("in-order/*.jsonl*")]):
        name = path.name.split(".")[0]
        if split == ("validation" if name in VALIDATION else corpus.split_of(path)):
            lines = corpus.read_lines(path)
            statements = [corpus.NOT_ASCII.sub("x", line["sql"]) for line in lines]
            found.append(Traffic(name, corpus.family_of(name), statements, name not in WRITTEN))
    return found


def repeated(folder: Path) -> Iterator[Traffic]:
    """The training families that were not recorded in order, with each query sent until it is known."""
    families: dict[str, list[str]] = {}
    folders = [folder / "clients", folder / "projects", corpus.RECORDED]
    for row in corpus.load_folders(folders, "train") + corpus.load_folders(folders, "validation"):
        sightings = SIGHTINGS if IS_QUERY.match(row.sql) else 1
        families.setdefault(row.family, []).extend([row.sql] * sightings)
    for family, statements in families.items():
        yield Traffic(f"{family}, repeated", family, statements, is_recorded=False)


def utilities(random: Random) -> Traffic:
    """Commands that tools build from a name, an option or a value, each sent until it is known."""
    templates = [
        "EXPLAIN ({explain}) SELECT id, title FROM {table} WHERE owner = 2",
        "EXPLAIN ({explain}) SELECT {table}.id FROM {table}",
        "ANALYZE ({analyze}) {table}", "VACUUM ({analyze}) {table}", "ANALYZE {table}",
        "COMMENT ON TABLE {table} IS 'note'", "COMMENT ON COLUMN {table}.title IS 'note'",
        "SET {table}.tenant = 'v'", "NOTIFY {table}, 'v'", "CALL close_{table}(7, 'v')",
        "SELECT refresh_{table}('v')", "SELECT id FROM {table} WHERE (owner > 2) {locking}",
        "SELECT {table}.* FROM {table} WHERE {table}.owner = 2 {locking}",
        "ALTER ROLE {table} PASSWORD 'v'", "COPY (SELECT id FROM {table} WHERE owner = 2) TO STDOUT",
    ]  # fmt: skip
    statements = []
    for _ in range(400):
        sql = random.choice(templates).format(
            table=f"table_{random.randrange(12)}",
            explain=random.choice(["COSTS false", "FORMAT json", "BUFFERS true, ANALYZE true"]),
            analyze=random.choice(["SKIP_LOCKED", "VERBOSE true", "SKIP_LOCKED, VERBOSE"]),
            locking=random.choice(["FOR SHARE", "FOR UPDATE", "FOR UPDATE NOWAIT"]),
        )
        statements += [sql] * SIGHTINGS
    return Traffic("utilities", "utilities", statements, is_recorded=False)


def inline(sql: str) -> str:
    """Writes literals for the parameters. A column always gets the same type."""
    lexemes = lex(sql)
    for index in reversed(range(len(lexemes))):
        if (lexeme := lexemes[index]).kind == "Parameter":
            nearby = "".join(one.text.lower() for one in lexemes[max(index - 3, 0) : index])
            is_number = re.search(r"id\W*(=|in\(|<|>)|limit|offset|[<>]", nearby)
            sql = sql[: lexeme.start] + ("7" if is_number else "'v'") + sql[lexeme.end :]
    return sql


def inlined(traffic: Traffic) -> Traffic | None:
    """The same application with a driver that binds nothing, if it binds much."""
    statements = [inline(sql) if "$" in sql else sql for sql in traffic.statements]
    changed = sum(old != new for old, new in zip(traffic.statements, statements, strict=True))
    if changed < len(statements) / 5:
        return None
    return Traffic(f"{traffic.name}, inlined", traffic.family, statements, is_recorded=False)


def shuffled(traffic: Traffic, random: Random) -> Traffic:
    """The same visits in another order, so that other statements are known first."""
    visits = [
        traffic.statements[at : at + VISIT] for at in range(0, len(traffic.statements), VISIT)
    ]
    statements = [sql for visit in random.sample(visits, len(visits)) for sql in visit]
    return Traffic(f"{traffic.name}, shuffled", traffic.family, statements, is_recorded=False)


def slow(traffic: Traffic) -> Traffic:
    return replace(traffic, name=f"{traffic.name}, slow", is_slow=True)


def prefixed(traffic: Traffic, random: Random) -> Traffic:
    """The same application if it set something first, in the same text as some of its queries."""
    settings = random.sample(SETTINGS, 2)
    statements = [f"{setting}; SELECT 1" for setting in settings] + settings * SIGHTINGS
    for sql in traffic.statements[:PREFIXED]:
        is_prefixed = IS_QUERY.match(sql) and "$" not in sql and random.random() < 0.1
        statements.append(f"{random.choice(settings)}; {sql}" if is_prefixed else sql)
    return Traffic(f"{traffic.name}, prefixed", traffic.family, statements, is_recorded=False)


def with_more_values(traffic: Traffic, random: Random) -> Traffic:
    """The same application if some of its filters took several values, each in a test of its own."""
    statements = []
    for sql in traffic.statements:
        statements.append(sql)
        if random.random() < 0.15 and (tests := list(ONE_TEST.finditer(sql))):
            found = random.choice(tests)
            head, tail = sql[: found.start(1)], sql[found.end(1) :]
            form = random.choice(["({})", "({})", "(({}))"])
            for count in (*[1] * SIGHTINGS, random.randint(2, 4)):
                joint = ") OR (" if form == "(({}))" else " OR "
                statements.append(head + form.format(joint.join([found[1]] * count)) + tail)
    return Traffic(f"{traffic.name}, more values", traffic.family, statements, is_recorded=False)


def batched(traffic: Traffic, random: Random) -> Traffic:
    """The same application if it gathered some of its writes into texts of several statements."""
    statements: list[str] = []
    by_table: dict[str, list[str]] = {}
    last_writes: list[str] = []
    for sql in traffic.statements:
        statements.append(sql)
        if not IS_WRITE.match(sql) or ";" in sql or "--" in sql or "$" in sql:
            continue
        alike = by_table.setdefault(" ".join(shape(sql).split()[:3]), [])
        alike.append(sql)
        last_writes = [*last_writes[-3:], sql]
        if random.random() < 0.25:
            count = random.choice([2, 2, 3, 5, 12])
            batch = random.choice([[sql] * count, random.choices(alike, k=count), last_writes])
            if random.random() < 0.2:
                batch = ["BEGIN", *batch, "COMMIT"]
            statements.append(";\n".join(batch))
    return Traffic(f"{traffic.name}, batched", traffic.family, statements, is_recorded=False)
