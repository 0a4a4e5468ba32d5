"""The loss of the convolutional network, and the steps that lower it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot, softplus

from .core import KINDS
from .examples import CONTEXT, HONEST, INJECTED, Example, batches
from .network import Network

BATCH_TOKENS = 6144
PEAK_RATE = 3e-3
# A false alarm costs this many misses.
FALSE_ALARM_COST = 5.0


def loss_of(
    network: Network, batch: list[Example], false_alarm_cost: float = FALSE_ALARM_COST
) -> Tensor:
    rows = torch.from_numpy(np.concatenate([example.rows for example in batch])).long()
    # A few fixed lengths keep the matrix library from compiling a kernel for each batch.
    padding = -len(rows) % 512
    logits = network(torch.nn.functional.pad(rows[:, :-1], (0, 0, 0, padding)))
    logits, roles = logits[: len(rows)], rows[:, -1]
    kinds = torch.tensor([example.kind for example in batch])
    owner = torch.repeat_interleave(torch.tensor([len(example.rows) for example in batch]))
    honest, injected = kinds == HONEST, roles == INJECTED

    # One suspicious token is enough, so only the highest answers for an injection.
    answers = torch.where(honest[owner], roles != CONTEXT, injected)
    candidates = logits[:, 0].masked_fill(~answers, -30)
    peak = torch.full((len(batch),), -30.0).scatter_reduce(0, owner, candidates, "amax")
    verdict = torch.where(honest, false_alarm_cost * softplus(peak), softplus(-peak)).mean()

    counted = roles != CONTEXT
    marks = binary_cross_entropy_with_logits(logits[counted, 1], injected[counted].float())
    wanted = one_hot(kinds[owner][injected], len(KINDS)).float()
    kind = binary_cross_entropy_with_logits(logits[injected, 2:], wanted) if len(wanted) else 0
    return verdict + 0.3 * marks + 0.5 * kind


def learning_rate(progress: float, peak: float) -> float:
    return peak * min(progress * 100 + 0.01, 0.505 + 0.495 * math.cos(math.pi * progress))


def new_optimiser(network: torch.nn.Module) -> torch.optim.Optimizer:
    return torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)


def take_step(
    optimiser: torch.optim.Optimizer, loss: Tensor, progress: float, peak: float
) -> float:
    group = optimiser.param_groups[0]
    group["lr"] = learning_rate(progress, peak)
    optimiser.zero_grad()
    torch.autograd.backward(loss)
    torch.nn.utils.clip_grad_norm_(group["params"], 1.0)
    optimiser.step()
    return float(loss.item())


def run_round(
    network: Network,
    optimiser: torch.optim.Optimizer,
    examples: Sequence[Example],
    number: int,
    rounds: int,
    peak: float = PEAK_RATE,
    false_alarm_cost: float = FALSE_ALARM_COST,
) -> float:
    """One pass over the examples. Returns the mean loss."""
    steps = list(batches(examples, Random(number), BATCH_TOKENS))
    losses = []
    for step, batch in enumerate(steps):
        loss = loss_of(network, batch, false_alarm_cost)
        losses.append(take_step(optimiser, loss, (number + step / len(steps)) / rounds, peak))
    return sum(losses) / len(losses)


def trained(network: Network, examples: Sequence[Example], rounds: int) -> Network:
    optimiser = new_optimiser(network)
    for number in range(rounds):
        run_round(network, optimiser, examples, number, rounds)
    return network
