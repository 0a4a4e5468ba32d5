"""An operator at the console, and the file browser's commands as graphical consoles send them."""

import subprocess
from pathlib import Path

from .visitor import WORDS, phrase, pick, rng, some, some_of


def console(commands: list[str]) -> None:
    script = "\n".join(["use catalog=catalog", *commands, "quit\n"])
    program = ["bacula-console", "-n", "-c", str(Path("console.conf").resolve())]
    subprocess.run(program, input=script, text=True, capture_output=True, timeout=90)


def look(last_job: int) -> str:
    job = rng.randint(1, last_job)
    jobs = ",".join(map(str, sorted(some(range(1, last_job + 1), 1, 4))))
    filters = {
        "job": ["nightly", "weekly"],
        "client": ["office"],
        "jobstatus": "TEf",
        "level": "FID",
    }
    view = {"jobtype": "BRV", "limit": [5, 20], "order": ["asc", "desc"], "joberrors": "1"}
    chosen = " ".join(f"{name}={value}" for name, value in some_of(filters | view, 0, 4).items())
    folder, listing = Path("data", pick(WORDS[:4])).resolve(), pick(["list", "llist"])
    paging = pick(["", "limit=10", "limit=10 offset=10", f"pattern={pick(WORDS[:20])}"])
    files = ",".join(map(str, some(range(1, 60))))
    return pick(
        [
            *[f"{listing} jobs {chosen}"] * 4,
            f"{listing} {pick(['pools', 'clients', 'media', 'jobtotals', 'copies', 'snapshots'])}",
            f"{listing} {pick(['files', 'joblog', 'jobmedia', 'volumes', 'basefiles', ''])} jobid={job}",
            f"{listing} {pick(['volumes pool=daily', 'nextvol job=nightly', 'volume=daily-0001'])}",
            f".bvfs_get_jobids jobid={job}\n.bvfs_update jobid={jobs}",
            f".bvfs_{pick(['lsdirs', 'lsfiles'])} jobid={jobs} path={folder}/ {paging}",
            f".bvfs_versions jobid={job} client=office pathid={rng.randint(1, 5)} fnid={job}",
            f".bvfs_restore jobid={jobs} {pick(['fileid', 'dirid'])}={files} path=b21\n.bvfs_cleanup path=b21",
            f"update volume=daily-0001 {pick(['volretention=60', 'maxvolfiles=90', 'recycle=yes'])}",
            pick(
                ["status dir", "estimate job=nightly", "update pool=daily", "update stats days=0"]
            ),
        ]
    )


def main() -> None:
    for night in range(1, 13):
        for word in some(WORDS, 3, 8):
            path = Path("data", pick(WORDS[:4]), f"{word}.txt")
            path.parent.mkdir(exist_ok=True)
            path.write_text(phrase(3, 9))
        level = pick(["Full", "Incremental", "Incremental", "Differential"])
        upkeep = [
            "restore client=office select current all done yes",
            "run job=check yes",
            "run job=weekly yes",
            f"prune {pick(['files', 'jobs'])} client=office pool=daily yes",
            f"delete jobid={night}",
        ]
        console([f"run job=nightly level={level} yes", "wait", upkeep[night % 5], "wait"])
        console([look(night + 1) for _ in range(60)])
    console(["purge volume=daily-0001", "prune stats yes", ".bvfs_clear_cache yes"])


if __name__ == "__main__":
    main()
