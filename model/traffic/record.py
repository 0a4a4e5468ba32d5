"""Records what a real client sends to a throwaway server.

Usage: PYTHONPATH=pg_test python3 model/traffic/record.py [--in-order] NAME
"""

from __future__ import annotations

import argparse
import csv
import gzip
import hashlib
import json
import re
import socket
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from harness.cluster import ROOT, Cluster, pg_config

HERE = Path(__file__).resolve().parent
MAX_ROW_BYTES = 20_000
MAX_ROWS = 2_500
MAX_ORDERED_ROW_BYTES = 64_000
MAX_ORDERED_FILE_BYTES = 300_000
ARRIVALS = 8
SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "log_statement": "all",
    "log_parameter_max_length": 0,
    "logging_collector": "on",
    # PostgreSQL 14 has no jsonlog.
    "log_destination": "csvlog",
    "log_rotation_size": 0,
    "shared_preload_libraries": "pg_stat_statements,auto_explain",
    # A workload that wants nested statements too sets auto_explain.log_min_duration to 0.
    "auto_explain.log_nested_statements": "on",
    "auto_explain.log_format": "json",
    "wal_level": "logical",
    "max_prepared_transactions": 10,
    "statement_timeout": "20s",
}
LOG_COLUMNS = {"session_id": 5, "error_severity": 11, "message": 13, "statement": 19}

# A script with this line runs once for each of these major versions.
SERVERS = re.compile(r"^# Servers: ([\d ]+)$", re.MULTILINE)
STATEMENT = re.compile(r"(?:statement|execute [^:]*): (.*)", re.DOTALL)
PLAN = re.compile(r"duration: [\d.]+ ms  plan:\n(.*)", re.DOTALL)
LITERAL = re.compile(r"'(?:[^']|'')*'|\b\d+(?:\.\d+)?\b")
# Comments, quoted names and parameters are matched too, so that nothing inside them is masked.
LITERAL_OR_KEPT = re.compile(
    r"""(?P<kept>--[^\n]*|/\*.*?\*/|"[^"]*"|\$\d+)"""
    r"|\b[eE]'(?:[^'\\]|\\.|'')*'|'(?:[^']|'')*'|\b\d+(?:\.\d+)?(?:[eE][-+]?\d+)?\b",
    re.DOTALL,
)
# Generated names of savepoints, cursors and aliases differ only in a counter or a hash.
SERIAL = re.compile(r"[0-9a-f]{8,}|\d+")
NAME = re.compile(r'"[^"]*"|\b[a-z_]*_\w*')
EMAIL = re.compile(r"[\w.+-]{1,64}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}")
WEB_HOST = re.compile(r"(?<=://)(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,}")
LOCAL_PATH = re.compile(r"(?<![\w/])/(?:tmp|root|home|work|usr|var|opt)/[\w./@+-]*")


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


def log_entries(folder: Path) -> Iterator[dict[str, str]]:
    csv.field_size_limit(sys.maxsize)
    for path in sorted(folder.glob("*.csv")):
        with path.open(errors="replace", newline="") as file:
            for row in csv.reader(file):
                yield {name: row[column] for name, column in LOG_COLUMNS.items()}


def logged_statements(entries: Iterable[dict[str, str]]) -> Iterator[str]:
    for entry in entries:
        message = entry["message"]
        if found := STATEMENT.match(message):
            yield found[1]
        elif found := PLAN.match(message):
            yield json.loads(found[1]).get("Query Text", "")


def accepted_statements(entries: Iterable[dict[str, str]]) -> list[str]:
    """A statement is logged before it runs, so its error comes later in the same session."""
    arrived: dict[int, str] = {}
    latest: dict[str, int] = {}
    for position, entry in enumerate(entries):
        session = entry["session_id"]
        if entry["error_severity"] == "ERROR":
            # A text that does not parse was never logged, and must not cancel the one before it.
            last = latest.pop(session, -1)
            if last in arrived and arrived[last] == entry["statement"]:
                del arrived[last]
        elif found := STATEMENT.match(entry["message"]):
            arrived[position] = found[1]
            latest[session] = position
    return list(arrived.values())


def anonymous(sql: str) -> str:
    """Removes addresses and whatever names the recording machine."""
    sql = LOCAL_PATH.sub("/srv/app", sql).replace(str(ROOT), "/srv/app")
    # MediaWiki puts paths in comments, with dashes for slashes.
    sql = sql.replace(str(ROOT).replace("/", "-"), "-srv-app")
    # Only inside literals, since a short host name may also be an alias.
    host = re.compile(rf"\b{re.escape(socket.gethostname())}\b")
    sql = LITERAL.sub(lambda literal: host.sub("apphost", literal[0]), sql)
    return EMAIL.sub("user.at.example.org", WEB_HOST.sub("example.org", sql))


def distinct(statements: Iterable[str]) -> dict[str, str]:
    """Maps each masked text to the first statement that had it."""
    rows: dict[str, str] = {}
    for sql in statements:
        if sql.strip() and len(sql.encode()) <= MAX_ROW_BYTES:
            rows.setdefault(SERIAL.sub("0", LITERAL.sub("?", sql)), sql)
    return rows


def most_varied(rows: dict[str, str]) -> list[str]:
    """Applies the cap, dropping first the statements that differ from another only in names."""
    seen: Counter[str] = Counter()
    rank: dict[str, int] = {}
    for masked in sorted(rows, key=lambda text: hashlib.sha256(text.encode()).digest()):
        form = NAME.sub("n", masked)
        rank[masked] = seen[form]
        seen[form] += 1
    kept = set(sorted(rank, key=rank.__getitem__)[:MAX_ROWS])
    return [sql for masked, sql in rows.items() if masked in kept]


def without_literals(sql: str) -> str:
    return LITERAL_OR_KEPT.sub(lambda found: found["kept"] or "?", sql)


def first_arrivals(statements: Iterable[str]) -> Iterator[str]:
    seen: Counter[str] = Counter()
    for sql in statements:
        if sql.strip() and len(sql.encode()) <= MAX_ORDERED_ROW_BYTES:
            masked = without_literals(sql)
            seen[masked] += 1
            if seen[masked] <= ARRIVALS:
                yield sql


def server_bindirs(script: Path) -> list[Path]:
    listed = SERVERS.search(script.read_text())
    if not listed:
        return [pg_config("bindir")]
    find = [str(ROOT / "scripts/find-program.sh"), "pg_config"]
    found = (subprocess.check_output([*find, major], text=True) for major in listed[1].split())
    return [pg_config("bindir", path.strip()) for path in found]


def logged_while_running(script: Path, work: Path, bindir: Path) -> Iterator[dict[str, str]]:
    with Cluster({**SETTINGS, "port": free_port()}, bindir=bindir) as cluster:
        environment = cluster.environment() | {
            "PGHOST": "127.0.0.1",
            "URL": f"postgresql://postgres@127.0.0.1:{cluster.port}/postgres",
            "BASH_ENV": str(HERE / "common.sh"),
        }
        subprocess.run(["bash", "-eu", script], cwd=work, env=environment, check=True)
        # Stopping flushes the log.
        cluster.stop()
        yield from log_entries(cluster.data / "log")


def record(script: Path, work: Path, in_order: bool) -> list[str]:
    work.mkdir(parents=True, exist_ok=True)
    runs = (logged_while_running(script, work, bindir) for bindir in server_bindirs(script))
    entries = chain.from_iterable(runs)
    if in_order:
        return list(first_arrivals(map(anonymous, accepted_statements(entries))))
    return [anonymous(sql) for sql in most_varied(distinct(logged_statements(entries)))]


def packed(name: str, statements: Iterable[str]) -> bytes:
    lines = (json.dumps({"sql": sql, "label": 0, "source": name}) + "\n" for sql in statements)
    return gzip.compress("".join(lines).encode(), mtime=0)


def start_that_fits(name: str, statements: list[str]) -> list[str]:
    """Cuts only the end, since a gap would change what was known when a statement arrived."""
    count = len(statements)
    while (size := len(packed(name, statements[:count]))) > MAX_ORDERED_FILE_BYTES:
        count = count * MAX_ORDERED_FILE_BYTES // size
    if count < len(statements):
        print(f"{name}: the last {len(statements) - count} rows do not fit", file=sys.stderr)
    return statements[:count]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="a script in workloads/, or with --in-order in applications/")
    parser.add_argument("--in-order", action="store_true", help="keep arrival order and repeats")
    arguments = parser.parse_args()
    name, in_order = arguments.name, arguments.in_order
    scripts = HERE / ("applications" if in_order else "workloads")
    names = sorted(path.stem for path in scripts.glob("*.sh"))
    if name not in names:
        parser.error(f"choose from {', '.join(names)}")

    work = ROOT / "build/traffic" / (f"{name}-in-order" if in_order else name)
    statements = record(scripts / f"{name}.sh", work, in_order)
    if not statements:
        sys.exit(f"{name} sent no statements")
    if in_order:
        statements = start_that_fits(name, statements)
    output = HERE / ("in-order" if in_order else "recorded") / f"{name}.jsonl.gz"
    output.write_bytes(packed(name, statements))
    texts = len(set(map(without_literals, statements)))
    print(f"{name}: {len(statements)} rows, {texts} masked texts, {output.stat().st_size} bytes")


if __name__ == "__main__":
    main()
