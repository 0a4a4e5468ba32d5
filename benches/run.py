"""Runs the benchmarks that need a server or the command, and prints Markdown tables."""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Callable

from .command import command
from .functions import functions, views
from .instructions import instructions
from .known import connection, known, peer, pgbench
from .long import long
from .scoring import burst, devices, restart, unseen

SECTIONS: list[Callable[[], None]] = [
    known, instructions, pgbench, connection, unseen, devices, burst, restart, long, peer, functions, views, command
]  # fmt: skip


def main() -> None:
    sections = {section.__name__: section for section in SECTIONS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(sections), help=", ".join(sections))
    chosen = parser.parse_args().sections
    if unknown := [name for name in chosen if name not in sections]:
        parser.error(f"there is no section {unknown[0]}; choose from {', '.join(sections)}")
    for name in chosen:
        started = time.monotonic()
        print(f"\n{name}: {sections[name].__doc__}", flush=True)
        sections[name]()
        print(f"\n({time.monotonic() - started:.0f} s)", file=sys.stderr)


if __name__ == "__main__":
    main()
