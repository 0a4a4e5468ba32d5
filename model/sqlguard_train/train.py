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
from .core import KINDS, ROOT, SHIPPED_MODEL
from .descent import PEAK_RATE, new_optimiser, run_round
from .examples import Example, token_rows
from .generator import looks_injected
from .mining import Harvest, harvest
from .network import Network, export, load

HARD_KEPT = 25_000
# A site marks few injections, and each must count.
MARKED_REPEATS = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--output", type=Path, default=SHIPPED_MODEL)
    parser.add_argument(
        "--work", type=Path, default=ROOT / "build/training", help="for checkpoints"
    )
    parser.add_argument("--rounds", type=int, default=36)
    parser.add_argument("--injections", type=int, default=30_000, help="in each round")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--start-from", type=Path, help="a model to go on from, at a lower rate")
    options = parser.parse_args()

    # A real `a = 1 OR true` is what an injection makes, so no model could learn from it.
    rows = [
        row
        for row in corpus.load(options.corpus, "train")
        if not (row.ambiguous and looks_injected(row.sql))
    ]
    marked = [
        Example(token_rows(sql, (0, len(sql.encode()))), KINDS.index(kind))
        for sql, kind in corpus.marked_injections(options.corpus)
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

    # A worker draws the next round meanwhile, which uses two cores better than two threads do.
    torch.set_num_threads(1)
    with multiprocessing.get_context("spawn").Pool(1) as pool:

        def draw(number: int) -> AsyncResult[Harvest]:
            model = options.work / f"{number % 2}.onnx"
            judge = model if number >= 2 or options.start_from else None
            seed = options.seed * 1000 + number
            return pool.apply_async(harvest, (rows, seed, options.injections, judge))

        # After a stop, the model that drew the next round is still there.
        if not done:
            export(network, options.work / "0.onnx")
        drawing = draw(done)
        for number in range(done, options.rounds):
            started, found = time.monotonic(), drawing.get()
            if number + 1 < options.rounds:
                export(network, options.work / f"{(number + 1) % 2}.onnx")
                drawing = draw(number + 1)
            hard = (hard + found.hard)[-HARD_KEPT:]
            examples = found.fresh + marked + hard
            peak = PEAK_RATE / (3 if options.start_from else 1)
            loss = run_round(network, optimiser, examples, number, options.rounds, peak)
            torch.save((number + 1, hard, network.state_dict(), optimiser.state_dict()), checkpoint)
            seconds = time.monotonic() - started
            report = f"loss {loss:.4f}, {len(found.hard)} newly hard, {seconds:.0f} s"
            print(f"Round {number + 1} of {options.rounds}: {report}", flush=True)

    export(network, options.output)
    checkpoint.unlink()
    print(f"Wrote {options.output}.")


if __name__ == "__main__":
    main()
