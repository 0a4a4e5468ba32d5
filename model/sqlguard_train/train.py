"""Trains the statement model: python -m sqlguard_train.train CORPUS.

Each round draws fresh statements and adds those that the last round's model found hard, escapes
from the rewrite search among them. A checkpoint after each round lets a stopped run go on.
"""

from __future__ import annotations

import argparse
import math
import multiprocessing
import time
from pathlib import Path
from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot, softplus

from . import corpus
from .core import KINDS, KNOWN_CASES, ROOT, SHIPPED_MODEL
from .examples import (
    CHANNELS,
    CONTEXT,
    HONEST,
    INJECTED,
    Example,
    batches,
    honest_examples,
    token_rows,
)
from .mining import harvest
from .network import Network, export, load

WORKERS = 2
BATCH_TOKENS = 6144
PEAK_RATE = 3e-3
# A false alarm costs this many misses.
FALSE_ALARM_COST = 3.0
HARD_KEPT = 40_000
# A site marks few injections, and each must count.
MARKED_REPEATS = 10


def loss_of(network: Network, batch: list[Example]) -> Tensor:
    rows = torch.from_numpy(np.concatenate([example.rows for example in batch])).long()
    # A few fixed lengths keep the matrix library from compiling a kernel for each batch.
    padding = -len(rows) % 512
    logits = network(torch.nn.functional.pad(rows[:, :CHANNELS], (0, 0, 0, padding)))
    logits, roles = logits[: len(rows)], rows[:, CHANNELS]
    kinds = torch.tensor([example.kind for example in batch])
    owner = torch.repeat_interleave(torch.tensor([len(example.rows) for example in batch]))
    honest, injected = kinds == HONEST, roles == INJECTED

    # One suspicious token is enough, so only the highest answers for an injection.
    answers = torch.where(honest[owner], roles != CONTEXT, injected)
    candidates = logits[:, 0].masked_fill(~answers, -30)
    peak = torch.full((len(batch),), -30.0).scatter_reduce(0, owner, candidates, "amax")
    verdict = torch.where(honest, FALSE_ALARM_COST * softplus(peak), softplus(-peak)).mean()

    counted = roles != CONTEXT
    marks = binary_cross_entropy_with_logits(logits[counted, 1], injected[counted].float())
    wanted = one_hot(kinds[owner][injected], len(KINDS)).float()
    kind = binary_cross_entropy_with_logits(logits[injected, 2:], wanted) if len(wanted) else 0
    return verdict + 0.3 * marks + 0.5 * kind


def learning_rate(progress: float, peak: float) -> float:
    return peak * min(progress * 100 + 0.01, 0.505 + 0.495 * math.cos(math.pi * progress))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--output", type=Path, default=SHIPPED_MODEL)
    parser.add_argument(
        "--work", type=Path, default=ROOT / "build/training", help="for checkpoints"
    )
    parser.add_argument("--rounds", type=int, default=18)
    parser.add_argument("--injections", type=int, default=80_000, help="in each round")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--start-from", type=Path, help="a model to go on from, at a lower rate")
    parser.add_argument(
        "--with-validation", action="store_true", help="train on those families too"
    )
    options = parser.parse_args()

    rows = corpus.load(options.corpus, "train")
    if options.with_validation:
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
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    options.work.mkdir(parents=True, exist_ok=True)
    checkpoint, latest = options.work / "checkpoint.pt", options.work / "latest.onnx"
    done, hard = 0, list[Example]()
    if options.start_from and not checkpoint.exists():
        load(network, options.start_from)
        export(network, latest)
    elif checkpoint.exists():
        done, hard, weights, moments = torch.load(checkpoint, weights_only=False)
        network.load_state_dict(weights)
        optimiser.load_state_dict(moments)
        print(f"Going on from round {done} of {checkpoint}.")

    with multiprocessing.get_context("spawn").Pool(WORKERS) as pool:
        for number in range(done, options.rounds):
            started = time.monotonic()
            seed = (options.seed * 1000 + number) * WORKERS
            model = latest if number >= 2 or options.start_from else None
            jobs = [(rows, seed + n, options.injections // WORKERS, model) for n in range(WORKERS)]
            found = pool.starmap(harvest, jobs)
            newly_hard = [example for part in found for example in part.hard]
            hard = (hard + newly_hard)[-HARD_KEPT:]
            examples = [example for part in found for example in part.fresh] + real + hard
            steps = list(batches(examples, Random(seed), BATCH_TOKENS))
            total = 0.0
            for step, batch in enumerate(steps):
                optimiser.param_groups[0]["lr"] = learning_rate(
                    (number + step / len(steps)) / options.rounds,
                    PEAK_RATE / (3 if options.start_from else 1),
                )
                optimiser.zero_grad()
                loss = loss_of(network, batch)
                torch.autograd.backward(loss)
                torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                optimiser.step()
                total += loss.item()
            export(network, latest)
            torch.save((number + 1, hard, network.state_dict(), optimiser.state_dict()), checkpoint)
            seconds = time.monotonic() - started
            report = f"loss {total / len(steps):.4f}, {len(newly_hard)} newly hard, {seconds:.0f} s"
            print(f"Round {number + 1} of {options.rounds}: {report}", flush=True)

    export(network, options.output)
    checkpoint.unlink()
    print(f"Wrote {options.output}.")


if __name__ == "__main__":
    main()
