"""Runs the pg_regress cases, on a throwaway server or on an installed one."""

import argparse
import os
import subprocess
from collections.abc import Mapping

from .cluster import ROOT, Cluster, pg_config

OUTPUT = ROOT / "build/regress"


def run(names: list[str], environment: Mapping[str, str]) -> int:
    OUTPUT.mkdir(parents=True, exist_ok=True)
    program = pg_config("pgxs").parents[1] / "test/regress/pg_regress"
    options = [
        f"--bindir={pg_config('bindir')}",
        f"--inputdir={ROOT / 'pg_test'}",
        f"--outputdir={OUTPUT}",
    ]
    options += ["--dbname=sqlguard_regression", "--load-extension=pg_sqlguard"]
    status = subprocess.run([str(program), *options, *names], env=environment).returncode
    if (differences := OUTPUT / "regression.diffs").exists():
        print(differences.read_text())
    return status


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--installed", action="store_true", help="use the server that PG* names")
    parser.add_argument(
        "names", nargs="*", default=sorted(p.stem for p in ROOT.glob("pg_test/sql/*.sql"))
    )
    options = parser.parse_args()
    if options.installed:
        return run(options.names, os.environ)
    with Cluster() as cluster:
        return run(options.names, cluster.environment())


if __name__ == "__main__":
    raise SystemExit(main())
