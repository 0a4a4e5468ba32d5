"""Fills in a Grafana dashboard's variables and macros, as its PostgreSQL data source does."""

import json
import re
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

START, END = "2025-01-01T00:00:00Z", "2025-01-02T00:00:00Z"
START_EPOCH, END_EPOCH = 1735689600, 1735776000
BUILT_IN = {"__interval": "1m", "__interval_ms": "60000"}
BUILT_IN |= {"__from": f"{START_EPOCH}000", "__to": f"{END_EPOCH}000"}
SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800, "M": 2629800, "y": 31557600}
MACROS = {
    "time": '{0} AS "time"',
    "timeEpoch": 'extract(epoch from {0}) as "time"',
    "timeFilter": f"{{0}} BETWEEN '{START}' AND '{END}'",
    "timeFrom": f"'{START}'",
    "timeTo": f"'{END}'",
    "timeGroup": "floor(extract(epoch from {0})/{1})*{1}",
    "timeGroupAlias": 'floor(extract(epoch from {0})/{1})*{1} AS "time"',
    "unixEpochFilter": f"{{0}} >= {START_EPOCH} AND {{0}} <= {END_EPOCH}",
    "unixEpochFrom": str(START_EPOCH),
    "unixEpochTo": str(END_EPOCH),
}
MACRO = re.compile(rf"\$__({'|'.join(MACROS)})\(([^,)]*)(?:,\s*'?(\d+)([smhdwMy]))?[^)]*\)(?=(,?))")
VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::([^}]+))?\}|\[\[(\w+)\]\]")


def default(variable: Json, form: str | None) -> str:
    value = (variable.get("current") or {}).get("value")
    if variable["type"] in ("constant", "textbox") and not value:
        value = variable.get("query", "")
    values = value if isinstance(value, list) else [value]
    if "$__all" in values:
        if variable.get("allValue"):
            return str(variable["allValue"])
        values = [option["value"] for option in variable.get("options", [])]
    # Grafana would ask the database for a missing value. 1 is valid with or without quotes.
    texts = [str(item) for item in values if item not in (None, "$__all")] or ["1"]
    texts = ["1m" if text.startswith("$__auto") else text for text in texts]
    if form not in (None, "sqlstring", "singlequote"):
        return ("|" if form in ("pipe", "regex") else ",").join(texts)
    quote = "'" if form or variable.get("multi") or variable.get("includeAll") else ""
    return ",".join(quote + text.replace("'", "''") + quote for text in texts)


def expand_macro(match: re.Match[str]) -> str:
    name, column, count, unit, comma = match.groups()
    template = MACROS["timeGroupAlias" if name == "timeGroup" and comma else name]
    return template.format(column.strip(), int(count) * SECONDS[unit] if count else 60)


def dashboard(text: str) -> Iterator[str]:
    objects: list[Json] = []

    def collect(found: Json) -> Json:
        objects.append(found)
        return found

    # The JSON may be embedded in the template of a Kubernetes manifest.
    text = re.sub(r'(?s)\A.*?(?=\{\s*")', "", text, count=1)
    root, _ = json.JSONDecoder(object_hook=collect).raw_decode(text)
    variables = {item["name"]: item for item in root.get("templating", {}).get("list", [])}

    def expand_variable(match: re.Match[str]) -> str:
        name = match[1] or match[2] or match[4]
        if name in variables:
            return default(variables[name], match[3])
        if name in ("__from", "__to") and match[3] in ("date", "date:iso"):
            return START if name == "__from" else END
        return BUILT_IN.get(name, match[0])

    queries = [item.get("rawSql") for item in objects if item.get("hide") is not True]
    queries += [item.get("query") for item in variables.values() if item["type"] == "query"]
    for query in queries:
        if isinstance(query, str):
            yield MACRO.sub(expand_macro, VARIABLE.sub(expand_variable, query))
