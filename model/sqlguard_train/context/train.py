"""Trains the edit model: python -m sqlguard_train.context.train CORPUS."""

from __future__ import annotations

import argparse
from pathlib import Path
from random import Random

from . import forest
from .examples import cases_of, training_traffic
from .replay import SHIPPED_EDITS

INJECTIONS = 1500
# The families that were not recorded in order are many, and small.
INJECTIONS_IN_REPEATED = 300


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--output", type=Path, default=SHIPPED_EDITS)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    cases = []
    for number, traffic in enumerate(training_traffic(options.corpus, Random(options.seed))):
        most = INJECTIONS_IN_REPEATED if "repeated" in traffic.name else INJECTIONS
        cases += cases_of(traffic, options.seed * 1000 + number, min(most, len(traffic.statements)))
    forest.export(forest.fit(cases, options.seed), options.output)
    print(f"Wrote {options.output}, from {len(cases)} statements.")


if __name__ == "__main__":
    main()
