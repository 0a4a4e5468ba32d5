"""Attacks each fault of a throwaway application, with sqlmap and with a search in plain SQL.

The guard is in block mode, with nothing else set. A last, short run of sqlmap meets it in log mode.
"""

from __future__ import annotations

import argparse
import secrets
import shutil
from concurrent.futures import ThreadPoolExecutor

from harness.cluster import PRELOAD, Cluster

from . import investigation, person, tool
from .application import PAGES, SCHEMA, Site, serve


def start_afresh(cluster: Cluster, site: Site) -> None:
    cluster.sql(
        "SELECT sqlguard.flush()", "TRUNCATE sqlguard.baselines, sqlguard.seals", database="guarded"
    )
    if not site.open_for_business():
        raise SystemExit("An ordinary request failed before any attack.")


def investigate(cluster: Cluster, pages: list[str], secret: str) -> list[bool]:
    tool.OUTPUT.mkdir(parents=True, exist_ok=True)
    cluster.sql("ALTER ROLE shop SET sqlguard.mode = log")
    cluster.sql("SELECT sqlguard.flush()", "TRUNCATE sqlguard.alerts", database="guarded")
    with serve(cluster.dsn("guarded", "shop"), [], tags=True) as url:
        site = Site(url, secret)
        start_afresh(cluster, site)
        results = [investigation.attack(page, site) for page in pages]
    return results + investigation.check(cluster, pages)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", default=list(PAGES))
    parser.add_argument("--only", choices=["sqlmap", "search", "log"])
    parser.add_argument("--seed", type=int, default=1, help="for the search")
    options = parser.parse_args()
    secret = str(secrets.randbelow(9 * 10**7) + 10**7)
    sent: list[tuple[str, str]] = []
    results: list[bool] = []
    with Cluster(PRELOAD | {"sqlguard.mode": "block", "statement_timeout": "20s"}) as cluster:
        cluster.sql("CREATE ROLE shop LOGIN")
        for database in ("unguarded", "guarded"):
            cluster.sql(f"CREATE DATABASE {database} OWNER shop")
            cluster.sql(
                SCHEMA, f"INSERT INTO drawer VALUES ('{secret}')", database=database, user="shop"
            )
        cluster.sql("CREATE EXTENSION pg_sqlguard", database="guarded")
        with (
            serve(cluster.dsn("unguarded", "shop"), sent) as unguarded_url,
            serve(cluster.dsn("guarded", "shop"), sent) as guarded_url,
            ThreadPoolExecutor(2) as pool,
        ):
            unguarded, guarded = Site(unguarded_url, secret), Site(guarded_url, secret)
            if options.only in (None, "sqlmap"):
                shutil.rmtree(tool.OUTPUT, ignore_errors=True)
                tool.OUTPUT.mkdir(parents=True)
                start_afresh(cluster, guarded)
                results += pool.map(
                    lambda page: tool.attack(page, unguarded, guarded), options.pages
                )
                tool.save_statements(cluster, sent)
            for page in options.pages if options.only in (None, "search") else []:
                plan = person.prepare(page, cluster.dsn("unguarded", "shop"), secret, options.seed)
                for breaks_quote in (False, True):
                    start_afresh(cluster, guarded)
                    results.append(person.attack(plan, guarded, breaks_quote))
        if options.only in (None, "log"):
            results += investigate(cluster, options.pages, secret)
    print(f"{sum(results)} passed, {results.count(False)} failed")
    return int(not all(results))


if __name__ == "__main__":
    raise SystemExit(main())
