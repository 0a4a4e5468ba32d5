"""Measures the guard as installed on applications that training never saw:
python -m sqlguard_train.context.evaluate CORPUS."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path
from random import Random

import matplotlib.pyplot as plt

from ..core import ROOT, SHIPPED_MODEL
from . import trial
from .injections import KINDS, PLACES
from .replay import SHIPPED_EDITS, events, new_guard
from .traffic import recordings

# Training's seeds are positive.
SEED = -1
INJECTIONS = 1000
THRESHOLDS = [0.1, 0.3, 0.5, 0.7, 0.9, 0.97]


def share(outcomes: Sequence[bool]) -> str:
    return f"{sum(outcomes) / len(outcomes):.2%} of {len(outcomes):,}" if outcomes else ""


def row(name: str, result: trial.Trial) -> None:
    causes = result.causes()
    refused = f"{len(result.refused)} ({len(result.refused) / result.shapes:.2%})"
    by_cause = " | ".join(str(causes[cause]) for cause in ("model", "baseline", "seal"))
    caught = " | ".join(share(result.counted(is_styled)) for is_styled in (False, True))
    print(f"| {name} | {result.shapes:,} | {refused} | {by_cause} | {caught} |", flush=True)


def heading(first: str) -> None:
    print(
        f"\n| {first} | Shapes | Refused | Text model | Edit model | Seal | Plain injections caught | Styled ones |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|--:|")


def draw_curve(path: Path, results: dict[float, trial.Trial]) -> None:
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    refused = [100 * len(result.refused) / result.shapes for result in results.values()]
    for name, is_styled in (("plain", False), ("in the application's style", True)):
        outcomes = [result.counted(is_styled) for result in results.values()]
        caught = [100 * sum(one) / len(one) for one in outcomes]
        axes.plot(refused, caught, marker="o", label=name)
    for threshold, place in zip(results, zip(refused, caught, strict=True), strict=True):
        axes.annotate(f"{threshold}", place, xytext=(4, -12), textcoords="offset points")
    axes.set(xlabel="Honest shapes refused (%)", ylabel="Injections caught (%)")
    axes.set_title("Unseen applications, by sqlguard.threshold")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110, metadata={"Software": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--split", choices=["train", "validation", "test"], default="test")
    parser.add_argument("--model", type=Path, default=SHIPPED_MODEL)
    parser.add_argument("--edits", type=Path, default=SHIPPED_EDITS)
    parser.add_argument("--curve", type=Path, default=ROOT / "docs/context.png")
    options = parser.parse_args()
    guard = new_guard(options.edits, options.model)
    applications = {
        traffic.name: list(events(traffic, Random(SEED), INJECTIONS))
        for traffic in recordings(options.corpus, options.split)
    }

    heading("Application")
    results = {name: trial.run(guard, sent) for name, sent in applications.items()}
    for name, result in results.items():
        row(name, result)
    whole = trial.together(results.values())
    row("**All**", whole)

    compared = trial.together(
        trial.run_under_compare(guard, sent) for sent in applications.values()
    )
    row("All, under `compare`", compared)

    print("\n| Injections | Caught | Under `compare` |\n|---|--:|--:|")
    for name in [*KINDS, *PLACES]:
        outcomes = (
            [caught for one, caught in result.caught if name in (one.kind, one.place)]
            for result in (whole, compared)
        )
        print(
            f"| {'Kind' if name in KINDS else 'Place'}: {name} | {' | '.join(map(share, outcomes))} |"
        )

    heading("Threshold")
    curve = {
        threshold: trial.together(
            trial.run(guard, sent, threshold) for sent in applications.values()
        )
        for threshold in THRESHOLDS
    }
    for threshold, result in curve.items():
        row(str(threshold), result)
    draw_curve(options.curve, curve)


if __name__ == "__main__":
    main()
