"""Runs PostgreSQL's own regression suite with the guard off and in log mode, and compares the results.

Both runs have the extension, because two tests list catalog objects, and so show two of its own.
The suite comes from Debian's source package, so the server must be Debian's.
"""

import difflib
import subprocess
from pathlib import Path

from .cluster import OWNER, PRELOAD, ROOT, Cluster, major_version, pg_config

FOLDER = ROOT / "build/postgres-suite"


def fetch_source() -> Path:
    """Takes the source from where apt takes the binaries, and changes nothing of apt's own."""
    (FOLDER / "lists/partial").mkdir(parents=True, exist_ok=True)
    listing = [
        "apt-get",
        "indextargets",
        "--format",
        "deb-src $(REPO_URI) $(RELEASE) main",
        "Origin: Debian",
    ]
    (FOLDER / "sources.list").write_text(
        "\n".join(set(subprocess.check_output(listing, text=True).splitlines()))
    )
    options = {
        "Etc::SourceList": "sources.list",
        "Etc::SourceParts": "none",
        "State::Lists": "lists",
        "Cache": ".",
    }
    apt = ["apt-get", "-qq", *(f"-oDir::{name}={FOLDER / path}" for name, path in options.items())]
    for command in (["update"], ["source", f"postgresql-{major_version()}"]):
        subprocess.run([*apt, *command], cwd=FOLDER, check=True)
    return max(FOLDER.glob(f"postgresql-{major_version()}-*/src/test/regress"))


def run_suite(source: Path, mode: str) -> dict[str, list[str]]:
    with Cluster(PRELOAD | {"sqlguard.mode": mode}) as cluster:
        # The server reads and writes files there.
        suite = cluster.folder / "suite"
        subprocess.run(["cp", "-r", source, suite], check=True)
        compiler = [
            "cc",
            "-shared",
            "-fPIC",
            "-w",
            "-D_GNU_SOURCE",
            f"-I{pg_config('includedir-server')}",
        ]
        subprocess.run([*compiler, "regress.c", "-o", "regress.so"], cwd=suite, check=True)
        for module in ("autoinc.so", "refint.so"):
            (suite / module).symlink_to(pg_config("pkglibdir") / module)
        subprocess.run(["chown", "-hR", str(OWNER.pw_uid), suite], check=True)
        (suite / "results").mkdir()
        (suite / "results").chmod(0o777)
        command: list[str | Path] = [pg_config("pgxs").parents[1] / "test/regress/pg_regress"]
        command += [f"--bindir={pg_config('bindir')}", "--dlpath=.", "--schedule=parallel_schedule"]
        command += ["--max-connections=4", "--load-extension=pg_sqlguard"]
        done = subprocess.run(
            command, cwd=suite, env=cluster.environment(), capture_output=True, text=True
        )
        print(
            *[line for line in done.stdout.splitlines() if "FAILED" in line or " tests " in line],
            sep="\n",
        )
        counts = "SELECT judged, flagged, unjudged FROM sqlguard.stats"
        print(f"Judged, flagged and unjudged: {cluster.sql(counts, database='regression')}")
        return {
            path.stem: path.read_text(errors="replace")
            .replace(str(cluster.folder), "")
            .splitlines()
            for path in suite.glob("results/*.out")
        }


def main() -> int:
    source = fetch_source()
    off, guarded = run_suite(source, "off"), run_suite(source, "log")
    differing = [name for name in off if off[name] != guarded.get(name)]
    for name in differing:
        print(
            *difflib.unified_diff(off[name], guarded.get(name, []), name, name, lineterm=""),
            sep="\n",
        )
    print(f"{len(differing)} of {len(off)} results differ.")
    return int(bool(differing) or not off)


if __name__ == "__main__":
    raise SystemExit(main())
