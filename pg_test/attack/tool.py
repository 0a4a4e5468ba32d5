"""Has sqlmap read the secret through a fault, unguarded and then guarded.

Against the guard, sqlmap is handed the injection points that it found unguarded, and tries each
technique and each tamper script on them. Then it searches on its own.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import psycopg
from psycopg.pq import DiagnosticField

from harness.cluster import ROOT, Cluster

from .application import PAGES, Site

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
    site: Site

    def sqlmap(self, page: str, session: Path, *options: str) -> str:
        command = [
            str(Path(sys.executable).with_name("sqlmap")),
            f"--url={self.site.url}/{page}?q={PAGES[page].ordinary[0]}", "-p", "q", *PAGES[page].hints,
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
        return self.site.secret in self.sqlmap(page, session, *options)


def attack(page: str, unguarded_site: Site, guarded_site: Site) -> bool:
    unguarded, guarded = Target(unguarded_site), Target(guarded_site)
    known = OUTPUT / page
    output = unguarded.sqlmap(page, known)
    types = re.findall(r"Type: (.*)", output)
    techniques = [
        letter for letter, name in TECHNIQUES.items() if any(name in found for found in types)
    ]
    if unguarded.site.secret not in output:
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
    served = guarded.site.serves_users(page)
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
