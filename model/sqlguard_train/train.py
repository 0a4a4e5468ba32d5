"""Trains the statement model: python -m sqlguard_train.train CORPUS.

Each round draws fresh statements and adds those that the model lately found hard, escapes
from the rewrite search among them. A checkpoint after each round lets a stopped run go on.
"""

from __future__ import annotations

import argparse
import multiprocessing
import time
from dataclasses import dataclass, replace
from multiprocessing.pool import AsyncResult
from pathlib import Path

import torch

from . import corpus
from .core import KINDS, ROOT, SHIPPED_MODEL
from .descent import FALSE_ALARM_COST, PEAK_RATE, new_optimiser, run_round
from .examples import Example, token_rows
from .generator import looks_injected
from .mining import Harvest, harvest
from .network import Network, export, load

HARD_KEPT = 25_000
# A site marks few injections, and each must count.
MARKED_REPEATS = 10


@dataclass(frozen=True)
class Stage:
    name: str
    rounds: int
    peak_rate: float
    false_alarm_cost: float
    # For each injection.
    variants: int
    first_seed: int


LEARNING = Stage("learning", 36, PEAK_RATE, FALSE_ALARM_COST, variants=0, first_seed=0)
# By then the model has fitted the faintest injections, at the price of rare honest statements.
TUNING = Stage("tuning", 6, PEAK_RATE / 6, 15.0, variants=3, first_seed=500)


@dataclass(frozen=True)
class Trainer:
    rows: list[corpus.Row]
    marked: list[Example]
    work: Path
    seed: int
    injections: int

    def run(self, stage: Stage, start: Path | None, output: Path) -> None:
        torch.manual_seed(self.seed)
        network = Network()
        optimiser = new_optimiser(network)
        checkpoint = self.work / f"{stage.name}.pt"
        done, hard = 0, list[Example]()
        if checkpoint.exists():
            done, hard, weights, moments = torch.load(checkpoint, weights_only=False)
            network.load_state_dict(weights)
            optimiser.load_state_dict(moments)
            print(f"Going on from round {done} of {checkpoint}.")
        elif start:
            load(network, start)

        # A worker draws the next round meanwhile, which uses two cores better than two threads do.
        torch.set_num_threads(1)
        with multiprocessing.get_context("spawn").Pool(1) as pool:

            def draw(number: int) -> AsyncResult[Harvest]:
                judge = self.work / f"{number % 2}.onnx" if number >= 2 or start else None
                seed = self.seed * 1000 + stage.first_seed + number
                variants = stage.variants * self.injections
                return pool.apply_async(
                    harvest, (self.rows, seed, self.injections, judge, variants)
                )

            # After a stop, the model that drew the next round is still there.
            if not done:
                export(network, self.work / "0.onnx")
            drawing = draw(done)
            for number in range(done, stage.rounds):
                started, found = time.monotonic(), drawing.get()
                if number + 1 < stage.rounds:
                    export(network, self.work / f"{(number + 1) % 2}.onnx")
                    drawing = draw(number + 1)
                hard = (hard + found.hard)[-HARD_KEPT:]
                examples = found.fresh + self.marked + hard
                schedule = number, stage.rounds, stage.peak_rate
                loss = run_round(network, optimiser, examples, *schedule, stage.false_alarm_cost)
                state = number + 1, hard, network.state_dict(), optimiser.state_dict()
                torch.save(state, checkpoint)
                seconds = time.monotonic() - started
                report = f"loss {loss:.4f}, {len(found.hard)} newly hard, {seconds:.0f} s"
                print(f"Round {number + 1} of {stage.rounds} of {stage.name}: {report}", flush=True)

        export(network, output)
        checkpoint.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--output", type=Path, default=SHIPPED_MODEL)
    parser.add_argument(
        "--work", type=Path, default=ROOT / "build/training", help="for checkpoints"
    )
    parser.add_argument("--rounds", type=int, help="in each stage")
    parser.add_argument("--injections", type=int, default=30_000, help="in each round")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--start-from", type=Path, help="a model to tune, in place of a new one")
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
    options.work.mkdir(parents=True, exist_ok=True)
    trainer = Trainer(rows, marked, options.work, options.seed, options.injections)
    learning, tuning = (
        replace(stage, rounds=options.rounds or stage.rounds) for stage in (LEARNING, TUNING)
    )

    learned = options.work / "learned.onnx"
    if not options.start_from and not learned.exists():
        trainer.run(learning, None, learned)
    trainer.run(tuning, options.start_from or learned, options.output)
    if not options.start_from:
        learned.unlink()
    print(f"Wrote {options.output}.")


if __name__ == "__main__":
    main()
