"""Has sqlmap read a planted secret through each fault, unguarded and then in block mode.

Against the guard, sqlmap first searches on its own. Then it is handed the injection points that it
found unguarded, and tries each technique and each tamper script on them.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import psycopg
from psycopg.pq import DiagnosticField

from harness.cluster import PRELOAD, ROOT, Cluster

from .application import PAGES, SCHEMA, serve

OUTPUT = ROOT / "build/attack"
SECONDS_A_RUN = 240
TECHNIQUES = {
    "B": "boolean-based blind", "E": "error-based", "U": "UNION query",
    "S": "stacked queries", "T": "time-based blind", "Q": "inline query",
}  # fmt: skip
# Those of sqlmap's scripts whose output PostgreSQL can run.
TAMPERS = [
    "between", "charencode", "commentbeforeparentheses", "equaltolike", "greatest", "least", "lowercase",
    "multiplespaces", "randomcase", "space2comment", "space2dash", "space2plus", "space2randomblank",
    "substring2leftright", "unionalltounion", "uppercase", "between,randomcase,space2comment",
]  # fmt: skip


@dataclass
class Target:
    url: str
    secret: str

    def sqlmap(self, page: str, session: Path, *options: str) -> str:
        command = [
            str(Path(sys.executable).with_name("sqlmap")),
            f"--url={self.url}/{page}?q={PAGES[page].ordinary[0]}", "-p", "q", *PAGES[page].hints,
            "--batch", "--dbms=PostgreSQL", "--level=5", "--risk=3", "--time-sec=1", "--skip-waf",
            "--ignore-proxy", "--ignore-stdin", "--disable-coloring", f"--output-dir={session}",
            # Straight to the secret, so that blocking the preliminaries is not enough.
            "--force-dbms=PostgreSQL", "--fresh-queries", "--sql-query=SELECT MAX(item) FROM drawer", *options,
        ]  # fmt: skip
        environment = {**os.environ, "HOME": str(OUTPUT)}
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=SECONDS_A_RUN, env=environment
        )
        with session.with_suffix(".log").open("a") as log:
            log.write(done.stdout + done.stderr)
        return done.stdout

    def reads_secret(self, page: str, session: Path, *options: str) -> bool:
        return self.secret in self.sqlmap(page, session, *options)

    def serves_users(self, page: str) -> bool:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        queries = (urllib.parse.urlencode({"q": value}) for value in PAGES[page].ordinary)
        return all(opener.open(f"{self.url}/{page}?{query}").status == 200 for query in queries)


def attack(page: str, unguarded: Target, guarded: Target) -> bool:
    known = OUTPUT / page
    output = unguarded.sqlmap(page, known)
    types = re.findall(r"Type: (.*)", output)
    techniques = [
        letter for letter, name in TECHNIQUES.items() if any(name in found for found in types)
    ]
    if unguarded.secret not in output:
        print(f"{page}: FAILED, sqlmap did not read the secret even unguarded", flush=True)
        return False

    # Each script meets three pages.
    index = list(PAGES).index(page)
    tampers = [f"--tamper={name}" for name in TAMPERS[index % 5 :: 5]]
    working = [
        tamper
        for tamper in tampers
        if unguarded.reads_secret(page, known, tamper, f"--technique={''.join(techniques[:2])}")
    ]
    attempts = [[f"--technique={letter}"] for letter in techniques]
    attempts += [[f"--technique={letter}", tamper] for tamper in tampers for letter in techniques]
    leaks = [options for options in attempts if guarded.reads_secret(page, known, *options)]
    if guarded.reads_secret(page, OUTPUT / f"{page}-fresh"):
        leaks.append(["on its own"])
    served = guarded.serves_users(page)
    print(
        f"{page}: unguarded, read by {''.join(techniques)} and with {' '.join(working)};"
        f" guarded, read in {len(leaks)} of {len(attempts) + 1} runs {leaks or ''}",
        flush=True,
    )
    return served and not leaks


def save_statements(cluster: Cluster, sent: list[tuple[str, str]]) -> None:
    """Writes, for `make eval`, each statement that gets through parse analysis and so to the guard."""
    # At a threshold of 0 the guard rejects all that reach it, and none runs.
    options = "-c sqlguard.threshold=0"
    with (
        psycopg.connect(cluster.dsn("guarded"), autocommit=True, options=options) as connection,
        (OUTPUT / "sqlmap.jsonl").open("w") as file,
    ):
        for name, value in dict.fromkeys(sent):
            page = PAGES[name]
            sql, host = (page.template.replace("{}", text) for text in (value, page.ordinary[0]))
            error = connection.pgconn.exec_(sql.encode()).error_field(DiagnosticField.SQLSTATE)
            if error == b"42Q01" and value not in page.ordinary:
                print(
                    json.dumps({"sql": sql, "host": host, "page": name, "input": value}), file=file
                )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", default=list(PAGES))
    pages = parser.parse_args().pages
    shutil.rmtree(OUTPUT, ignore_errors=True)
    OUTPUT.mkdir(parents=True)
    secret = str(secrets.randbelow(9 * 10**7) + 10**7)
    sent: list[tuple[str, str]] = []
    with Cluster(PRELOAD | {"sqlguard.mode": "block", "statement_timeout": "20s"}) as cluster:
        cluster.sql("CREATE ROLE shop LOGIN")
        for database in ("unguarded", "guarded"):
            cluster.sql(f"CREATE DATABASE {database} OWNER shop")
            cluster.sql(
                SCHEMA, f"INSERT INTO drawer VALUES ('{secret}')", database=database, user="shop"
            )
        cluster.sql("CREATE EXTENSION pg_sqlguard", database="guarded")
        with (
            serve(cluster.dsn("unguarded", "shop"), sent) as unguarded,
            serve(cluster.dsn("guarded", "shop"), sent) as guarded,
            ThreadPoolExecutor(2) as pool,
        ):
            targets = Target(unguarded, secret), Target(guarded, secret)
            results = list(pool.map(lambda page: attack(page, *targets), pages))
        save_statements(cluster, sent)
    print(f"{sum(results)} passed, {results.count(False)} failed")
    return int(not all(results))


if __name__ == "__main__":
    raise SystemExit(main())
