"""Records what a real client sends to a throwaway server.

Usage: PYTHONPATH=pg_test python3 model/traffic/record.py NAME
"""

from __future__ import annotations

import argparse
import gzip
import hashlib
import json
import re
import socket
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.cluster import ROOT, Cluster, pg_config

HERE = Path(__file__).resolve().parent
MAX_ROW_BYTES = 20_000
MAX_ROWS = 2_500
SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "log_statement": "all",
    "log_parameter_max_length": 0,
    "logging_collector": "on",
    "log_destination": "jsonlog",
    "log_rotation_size": 0,
    "shared_preload_libraries": "pg_stat_statements,auto_explain",
    # A workload that wants nested statements too sets auto_explain.log_min_duration to 0.
    "auto_explain.log_nested_statements": "on",
    "auto_explain.log_format": "json",
    "wal_level": "logical",
    "max_prepared_transactions": 10,
    "statement_timeout": "20s",
}

STATEMENT = re.compile(r"(?:statement|execute [^:]*): (.*)", re.DOTALL)
PLAN = re.compile(r"duration: [\d.]+ ms  plan:\n(.*)", re.DOTALL)
LITERAL = re.compile(r"'(?:[^']|'')*'|\b\d+(?:\.\d+)?\b")
# Generated names of savepoints, cursors and aliases differ only in a counter or a hash.
SERIAL = re.compile(r"[0-9a-f]{8,}|\d+")
NAME = re.compile(r'"[^"]*"|\b[a-z_]*_\w*')
EMAIL = re.compile(r"[\w.+-]{1,64}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}")
LOCAL_PATH = re.compile(r"(?<![\w/])/(?:tmp|root|home|work|usr|var|opt)/[\w./@+-]*")


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


def logged_statements(folder: Path) -> Iterator[str]:
    for path in sorted(folder.glob("*.json")):
        with path.open(errors="replace") as file:
            for line in file:
                message = json.loads(line).get("message", "")
                if found := STATEMENT.match(message):
                    yield found[1]
                elif found := PLAN.match(message):
                    yield json.loads(found[1]).get("Query Text", "")


def anonymous(sql: str) -> str:
    """Removes addresses and whatever names the recording machine."""
    sql = LOCAL_PATH.sub("/srv/app", sql).replace(str(ROOT), "/srv/app")
    # Only inside literals, since a short host name may also be an alias.
    host = re.compile(rf"\b{re.escape(socket.gethostname())}\b")
    sql = LITERAL.sub(lambda literal: host.sub("apphost", literal[0]), sql)
    return EMAIL.sub("user.at.example.org", sql)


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


def record(name: str) -> list[str]:
    work = ROOT / "build/traffic" / name
    work.mkdir(parents=True, exist_ok=True)
    with Cluster({**SETTINGS, "port": free_port()}, bindir=pg_config("bindir")) as cluster:
        environment = cluster.environment() | {
            "PGHOST": "127.0.0.1",
            "URL": f"postgresql://postgres@127.0.0.1:{cluster.port}/postgres",
            "BASH_ENV": str(HERE / "common.sh"),
        }
        script = HERE / "workloads" / f"{name}.sh"
        subprocess.run(["bash", "-eu", script], cwd=work, env=environment, check=True)
        # Stopping flushes the log.
        cluster.stop()
        rows = distinct(logged_statements(cluster.data / "log"))
    return [anonymous(sql) for sql in most_varied(rows)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=sorted(path.stem for path in HERE.glob("workloads/*.sh")))
    name = parser.parse_args().name
    statements = record(name)
    if not statements:
        sys.exit(f"{name} sent no statements")
    lines = (json.dumps({"sql": sql, "label": 0, "source": name}) + "\n" for sql in statements)
    output = HERE / "recorded" / f"{name}.jsonl.gz"
    output.write_bytes(gzip.compress("".join(lines).encode(), mtime=0))
    print(f"{name}: {len(statements)} rows, {output.stat().st_size} bytes")


if __name__ == "__main__":
    main()
