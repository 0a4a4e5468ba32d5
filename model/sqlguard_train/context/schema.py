"""What an attacker who knows an application knows: its tables, their columns, and its joins."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pglast.parser

# A table and one of its columns.
Column = tuple[str, str]


@dataclass
class Schema:
    columns: dict[str, list[str]] = field(default_factory=dict)
    # For each table, one of its columns and the column that it is joined to.
    joins: dict[str, list[tuple[str, Column]]] = field(default_factory=dict)
    # Short statements of the application's that bind nothing.
    statements: list[str] = field(default_factory=list)


def nodes(tree: Any) -> Iterator[dict[str, Any]]:
    pending = [tree]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            yield item
            pending.extend(reversed(item.values()))
        elif isinstance(item, list):
            pending.extend(reversed(item))


def parse(sql: str) -> list[dict[str, Any]]:
    try:
        return list(nodes(json.loads(pglast.parser.parse_sql_json(sql))))
    except (pglast.parser.ParseError, RecursionError):
        return []


def tables_of(parsed: list[dict[str, Any]]) -> dict[str, str]:
    """Each table by the name or the alias under which the statement knows it."""
    named = (node for node in parsed if "relname" in node)
    return {
        node.get("alias", {}).get("aliasname", node["relname"]): node["relname"] for node in named
    }


def column_of(node: Any, tables: dict[str, str]) -> Column | None:
    fields = node.get("ColumnRef", {}).get("fields", [])
    match [part["String"]["sval"] for part in fields if "String" in part]:
        case [*_, alias, name] if alias in tables:
            return tables[alias], name
        case [name] if len(tables) == 1 and len(fields) == 1:
            return next(iter(tables.values())), name
    return None


def read_schema(statements: Iterable[str]) -> Schema:
    columns: dict[Column, None] = {}
    joins: dict[tuple[Column, Column], None] = {}
    schema = Schema()
    for sql in statements:
        parsed = parse(sql)
        tables = tables_of(parsed)
        if tables and len(sql) < 300 and not any(mark in sql for mark in ("$", ";", "--")):
            schema.statements.append(sql)
        for node in parsed:
            if column := column_of(node, tables):
                columns[column] = None
            written = node.get("colname") or node.get("ResTarget", {}).get("name")
            if written and len(tables) == 1 and sql.lstrip()[:6].lower() != "select":
                columns[next(iter(tables.values())), written] = None
            left, right = (column_of(node.get(side, {}), tables) for side in ("lexpr", "rexpr"))
            if left and right and left[0] != right[0]:
                joins[left, right] = joins[right, left] = None
    for table, name in columns:
        if not table.startswith("pg_"):
            schema.columns.setdefault(table, []).append(name)
    for (table, name), other in joins:
        if other[0] in schema.columns:
            schema.joins.setdefault(table, []).append((name, other))
    return schema
