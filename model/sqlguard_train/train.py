"""Trains the statement model: python -m sqlguard_train.train CORPUS.

Each round draws fresh statements and adds those that the model lately found hard, escapes
from the rewrite search among them. A checkpoint after each round lets a stopped run go on.
"""

from __future__ import annotations

import argparse
import multiprocessing
import time
from multiprocessing.pool import AsyncResult
from pathlib import Path

import torch

from . import corpus
from .core import KINDS, KNOWN_CASES, ROOT, SHIPPED_MODEL
from .descent import PEAK_RATE, new_optimiser, run_round
from .examples import Example, honest_examples, token_rows
from .mining import Harvest, harvest
from .network import Network, export, load

WORKERS = 2
HARD_KEPT = 40_000
# A site marks few injections, and each must count.
MARKED_REPEATS = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--output", type=Path, default=SHIPPED_MODEL)
    parser.add_argument(
        "--work", type=Path, default=ROOT / "build/training", help="for checkpoints"
    )
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--injections", type=int, default=40_000, help="in each round")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--start-from", type=Path, help="a model to go on from, at a lower rate")
    parser.add_argument(
        "--without-validation", action="store_true", help="keep those families for measuring"
    )
    options = parser.parse_args()

    rows = corpus.load(options.corpus, "train")
    if not options.without_validation:
        rows += corpus.load(options.corpus, "validation")
        rows += [
            corpus.Row(line["sql"], "written", False)
            for line in corpus.read_lines(KNOWN_CASES)
            if not line["label"] and line["sql"].isascii()
        ]
    real = [example for row in rows if not row.ambiguous for example in honest_examples(row.sql)]
    for sql, kind in corpus.marked_injections(options.corpus):
        real += [
            Example(token_rows(sql, (0, len(sql.encode()))), KINDS.index(kind))
        ] * MARKED_REPEATS
    torch.manual_seed(options.seed)
    network = Network()
    optimiser = new_optimiser(network)
    options.work.mkdir(parents=True, exist_ok=True)
    checkpoint = options.work / "checkpoint.pt"
    done, hard = 0, list[Example]()
    if checkpoint.exists():
        done, hard, weights, moments = torch.load(checkpoint, weights_only=False)
        network.load_state_dict(weights)
        optimiser.load_state_dict(moments)
        print(f"Going on from round {done} of {checkpoint}.")
    elif options.start_from:
        load(network, options.start_from)

    # The workers draw the next round meanwhile, which uses two cores better than two threads do.
    torch.set_num_threads(1)
    with multiprocessing.get_context("spawn").Pool(WORKERS) as pool:

        def draw(number: int) -> AsyncResult[list[Harvest]]:
            model = options.work / f"{number % 2}.onnx"
            export(network, model)
            judge = model if number >= 3 or options.start_from else None
            seeds = [(options.seed * 1000 + number) * WORKERS + n for n in range(WORKERS)]
            jobs = [(rows, seed, options.injections // WORKERS, judge) for seed in seeds]
            return pool.starmap_async(harvest, jobs * (number < options.rounds))

        drawing, fresh = draw(done), list[Example]()
        for number in range(done, options.rounds):
            started = time.monotonic()
            found, drawing = drawing.get(), draw(number + 1)
            newly_hard = [example for part in found for example in part.hard]
            hard = (hard + newly_hard)[-HARD_KEPT:]
            # Drawing costs more than learning, so each draw serves two rounds.
            last, fresh = fresh, [example for part in found for example in part.fresh]
            examples = fresh + last + real + hard
            peak = PEAK_RATE / (3 if options.start_from else 1)
            loss = run_round(network, optimiser, examples, number, options.rounds, peak)
            torch.save((number + 1, hard, network.state_dict(), optimiser.state_dict()), checkpoint)
            seconds = time.monotonic() - started
            report = f"loss {loss:.4f}, {len(newly_hard)} newly hard, {seconds:.0f} s"
            print(f"Round {number + 1} of {options.rounds}: {report}", flush=True)

    export(network, options.output)
    checkpoint.unlink()
    print(f"Wrote {options.output}.")


if __name__ == "__main__":
    main()
