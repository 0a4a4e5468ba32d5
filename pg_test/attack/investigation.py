"""Lets sqlmap through in log mode, and checks that the guard can say afterwards what happened."""

from __future__ import annotations

import json
import subprocess

from harness.cluster import Cluster

from .application import PAGES, Site
from .tool import OUTPUT, Target

SECRET_TABLE = "public.drawer"
POINTS = """SELECT coalesce(json_agg(point), '[]')
    FROM (SELECT tags ->> 'route' AS route, statement, attempts, relations FROM sqlguard.injection_points) point"""


def attack(page: str, site: Site) -> bool:
    """A short search, without the techniques that wait."""
    options = ("--flush-session", "--level=2", "--risk=1", "--technique=BEU")
    was_read = Target(site).reads_secret(page, OUTPUT / f"{page}-logged", *options)
    if not was_read:
        was_read = Target(site).reads_secret(page, OUTPUT / f"{page}-logged", "--flush-session")
    print(f"{page}: in log mode, the secret was {'' if was_read else 'NOT '}read", flush=True)
    return was_read


def check(cluster: Cluster, pages: list[str]) -> list[bool]:
    """Each attacked page must have one point, which names the secret's table, and no other page any."""
    found = json.loads(cluster.sql("SELECT sqlguard.flush()", POINTS, database="guarded"))
    results = []
    for page in PAGES:
        points = [point for point in found if point["route"] == f"/{page}"]
        reached = [SECRET_TABLE in point["relations"] for point in points]
        results.append(reached == [True] * (page in pages))
        for point in points:
            print(
                f"{page}: {point['statement']}; {point['attempts']} attempts on {point['relations']}"
            )
        if not results[-1]:
            print(f"{page}: FAILED, {len(points)} points")
    results.append(len(found) == len(pages))
    report = [str(cluster.bindir / "sqlguard"), "report", "-d", cluster.dsn("guarded")]
    subprocess.run([*report, "-o", str(OUTPUT / "report.html")], check=False)
    return results
