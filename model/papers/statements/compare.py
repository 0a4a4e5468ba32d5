"""Trains and measures every architecture: python -m papers.statements.compare CORPUS.

Each finished row is kept in build/models, so a stopped run goes on. Delete them to start afresh.
"""

from __future__ import annotations

import argparse
import functools
import json
import multiprocessing
from pathlib import Path
from random import Random

import numpy as np
import torch

from sqlguard_train import corpus
from sqlguard_train.attacks import Injection
from sqlguard_train.core import SHIPPED_MODEL, THRESHOLD, Detector
from sqlguard_train.evaluate import SEED, SQLMAP, WRITTEN, distinct, microseconds, sqlmap_statements
from sqlguard_train.generator import Generator
from sqlguard_train.inputs import public
from sqlguard_train.rewrites import TRAINED
from sqlguard_train.search import lowest_rewrite

from .task import RawTokeniser, Task, statement_task
from .train import ARCHITECTURES, FOLDER, INJECTIONS, fit, write

SEARCHES = 30
COLUMNS = [
    "Model", "Public set", "Here", "In its paper", "False alarms", "Generated", "Written", "sqlmap",
    "Escapes", "kB", "µs",
]  # fmt: skip


@functools.cache
def statements(folder: Path) -> tuple[Task, list[str], list[Injection]]:
    """What to learn from, and the unseen families' honest and injected statements."""
    unseen = corpus.load(folder, "test")
    generator = Generator(SEED, unseen, written_share=0)
    return (
        statement_task(corpus.load(folder, "train"), INJECTIONS),
        [row.sql for row in unseen if not row.ambiguous],
        [generator.injection() for _ in range(1000)],
    )


def on_statements(folder: Path, model: Path) -> list[str]:
    _, honest, injections = statements(folder)
    detector = Detector(model)

    def flagged(texts: list[str]) -> str:
        return (
            f"{np.mean([detector.score(sql) >= THRESHOLD for sql in texts]):.2%}" if texts else ""
        )

    written = distinct(line["sql"] for line in corpus.read_lines(WRITTEN["test"]) if line["label"])
    families = [
        honest,
        distinct(one.sql for one in injections),
        written,
        sqlmap_statements() if SQLMAP.exists() else [],
    ]
    caught = [one for one in injections[:300] if detector.score(one.sql) >= THRESHOLD][:SEARCHES]
    escapes = sum(
        lowest_rewrite(detector, one, TRAINED, Random(SEED), 1000)[0] < THRESHOLD for one in caught
    )
    return [
        *map(flagged, families),
        f"{escapes} of {len(caught)}",
        str(model.stat().st_size // 1000),
    ]


def measure(folder: Path, name: str) -> None:
    torch.set_num_threads(1)
    architecture = ARCHITECTURES[name]
    learned, held = (public.load(folder, architecture.data, split) for split in ("train", "test"))
    tokenise = RawTokeniser(learned)
    on_inputs = fit(name, tokenise.task(learned))
    scores = on_inputs.predict([tokenise(text) for text, _ in held])
    result = public.Result.of(scores.tolist(), [label for _, label in held])
    fitted, model = fit(name, statements(folder)[0]), FOLDER / f"{name}.onnx"
    write(fitted, model)
    cells = [
        name,
        architecture.data,
        str(result),
        architecture.published,
        *on_statements(folder, model),
    ]
    notes = [f"{name} on {architecture.data}. {note}" for note in on_inputs.notes]
    notes += [f"{name} on statements. {note}" for note in fitted.notes]
    (FOLDER / f"{name}.json").write_text(json.dumps({"cells": cells, "notes": notes}))
    print(f"Measured {name}.", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    folder = parser.parse_args().corpus
    missing = [(folder, name) for name in ARCHITECTURES if not (FOLDER / f"{name}.json").exists()]
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        pool.starmap(measure, missing, chunksize=1)
    kept = {name: json.loads((FOLDER / f"{name}.json").read_text()) for name in ARCHITECTURES}
    rows = [(row["cells"], FOLDER / f"{name}.onnx") for name, row in kept.items()]
    rows.append((["**shipped**", "", "", "", *on_statements(folder, SHIPPED_MODEL)], SHIPPED_MODEL))
    print(f"\n| {' | '.join(COLUMNS)} |\n|---|---|---|---|{'--:|' * 7}")
    # Timed last, while nothing else runs.
    for cells, model in rows:
        print(f"| {' | '.join(cells)} | {microseconds(Detector(model), 300):.0f} |")
    print("", *(f"- {note}" for row in kept.values() for note in row["notes"]), sep="\n")


if __name__ == "__main__":
    main()
