"""Times the sqlguard command: on long logs in each format, and on Python packages."""

from __future__ import annotations

import gzip
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from random import Random

from harness.cluster import ROOT, Cluster, major_version

from .measuring import kilobytes, row, table

# Large and well kept, and not among those that the audit was adjusted on.
PACKAGES = ["apache-superset", "dagster", "keystone", "langflow-base", "nautobot", "nova", "scrapy"]
FORMATS = {".log": "stderr log", ".csv": "csvlog", ".json": "jsonlog"}


def timed(*arguments: str | Path, piped: Path | None = None) -> tuple[float, str]:
    """Seconds, and peak memory. It reads the file `piped` through a pipe."""
    started = time.perf_counter()
    with subprocess.Popen(["cat", piped or os.devnull], stdout=subprocess.PIPE) as source:
        program = ROOT / "build/sqlguard"
        process = subprocess.Popen(
            [program, *arguments], stdin=source.stdout, stdout=subprocess.DEVNULL
        )
        # The peak that the kernel reports at the end would include this process's own.
        peak = 0
        while process.poll() is None:
            with suppress(OSError, IndexError):
                peak = kilobytes(process.pid, "VmHWM")
            time.sleep(0.02)
    assert process.returncode in (0, 1)
    return time.perf_counter() - started, f"{peak // 1000} MB"


def scan(gigabytes: float) -> None:
    """A real server logs pgbench and the recorded clients' statements, and the log is repeated."""
    formats = "stderr, csvlog" + ", jsonlog" * (major_version() >= 15)
    settings = {
        "logging_collector": "on",
        "log_destination": formats,
        "log_statement": "all",
        "log_rotation_size": 0,
    }
    with Cluster(settings | {"log_line_prefix": "%m [%p] %q%u@%d "}) as cluster:
        cluster.client("pgbench", "-iq")
        cluster.client("pgbench", "-t", "8000")
        recorded = [
            json.loads(line)["sql"]
            for path in ROOT.glob("model/traffic/recorded/*.gz")
            for line in gzip.decompress(path.read_bytes()).splitlines()
        ]
        queries = [
            sql
            for sql in recorded
            if sql.lower().startswith("select") and ";" not in sql and "\\" not in sql
        ]
        script = ";\n".join(Random(1).sample(queries, 8000))
        cluster.sql("CREATE ROLE app LOGIN", "ALTER ROLE app SET statement_timeout = 100")
        subprocess.run(
            ["psql", "-X"],
            input=script,
            text=True,
            capture_output=True,
            env=cluster.environment(user="app"),
        )
        cluster.stop()
        for log in sorted((cluster.data / "log").iterdir()):
            long = cluster.folder / "long"
            with long.open("wb") as out:
                while out.tell() < gigabytes * 1e9:
                    with log.open("rb") as part:
                        shutil.copyfileobj(part, out)
            runs = {"scan": timed("scan", long)}
            if log.suffix == ".log":
                state = cluster.folder / "state"
                runs["scan --follow"] = timed("scan", "--follow", "--state", state, "-", piped=long)
            for name, (seconds, memory) in runs.items():
                speed = f"{long.stat().st_size / seconds / 1e6:.0f} MB/s"
                row(f"`{name}` of {gigabytes} GB of {FORMATS[log.suffix]}", speed, memory)


def audit() -> None:
    folder = ROOT / "build/audited-packages"
    if not folder.exists():
        subprocess.run(
            [
                sys.executable,
                "-m",
                "pip",
                "install",
                "-q",
                "--no-deps",
                "--no-compile",
                "-t",
                folder,
                *PACKAGES,
            ],
            check=True,
        )
    lines = sum(path.read_bytes().count(b"\n") for path in folder.rglob("*.py"))
    seconds, memory = timed("audit", "--format=json", folder)
    row(f"`audit` of {lines:,} lines of Python", f"{lines / seconds:,.0f} lines/s", memory)


def command() -> None:
    """The sqlguard command"""
    table("Work", "Speed", "Peak memory")
    scan(gigabytes=2)
    audit()
