"""Word2Vec tokens under a peephole LSTM, a GRU with zoneout, or a layer-normalised GRU."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from gensim.models import Word2Vec
from torch import Tensor, nn

from ..contract import OPSET
from ..descent import new_optimiser, take_step
from ..inputs.public import Labelled
from ..published.fitting import run, schedule
from ..published.task import Task, Tokens, padded

# The paper has vectors of 200 and 120 to 160 cells.
VECTOR, WIDTH = 48, 48
LONGEST = 400
ZONEOUT, DROPOUT = 0.2, 0.1
EPOCHS = 8
TOKEN = re.compile(r"%[sd]\b|\w+|\"\"\"|'''|\S")


def words(code: str) -> list[str]:
    return TOKEN.findall(re.sub(r"(?m)^\s*#.*", "", code).lower())[:LONGEST]


class PeepholeLstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.enter = nn.Linear(VECTOR, 4 * WIDTH)
        self.recur = nn.Linear(WIDTH, 4 * WIDTH, bias=False)
        self.peepholes = nn.Parameter(torch.zeros(3, WIDTH))

    def forward(self, given: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        forget, admit, show, fresh = (given + self.recur(hidden)).chunk(4, 1)
        kept = (forget + self.peepholes[0] * cell + 1).sigmoid() * cell
        cell = kept + (admit + self.peepholes[1] * cell).sigmoid() * fresh.tanh()
        return (show + self.peepholes[2] * cell).sigmoid() * cell.tanh(), cell


class Gru(nn.Module):
    def __init__(self, zoneout: float, normalised: bool) -> None:
        super().__init__()
        norm = nn.LayerNorm if normalised else nn.Identity
        self.enter = nn.Sequential(nn.Linear(VECTOR, 3 * WIDTH), norm(3 * WIDTH))
        self.recur = nn.Sequential(nn.Linear(WIDTH, 3 * WIDTH), norm(3 * WIDTH))
        self.zoneout = zoneout
        # Dropping a unit's change keeps its state, which is what zoneout does.
        self.drop = nn.Dropout(zoneout) if zoneout else nn.Identity()

    def forward(self, given: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        update, reset, fresh = given.chunk(3, 1)
        by_update, by_reset, by_fresh = self.recur(hidden).chunk(3, 1)
        candidate = (fresh + (reset + by_reset).sigmoid() * by_fresh).tanh()
        change = (update + by_update).sigmoid() * (candidate - hidden)
        return hidden + self.drop(change) * (1 - self.zoneout), cell


CELLS: dict[str, Callable[[], PeepholeLstm | Gru]] = {
    "peephole-lstm": PeepholeLstm,
    "zoneout-gru": lambda: Gru(ZONEOUT, False),
    "layer-norm-gru": lambda: Gru(0.0, True),
}


class Recurrent(nn.Module):
    def __init__(self, vectors: Tensor, cell: PeepholeLstm | Gru) -> None:
        super().__init__()
        self.table, self.cell = nn.Parameter(vectors), cell
        self.drop, self.head = nn.Dropout(DROPOUT), nn.Linear(WIDTH, 1)

    def forward(self, tokens: Tensor) -> Tensor:
        """Each unit's highest state decides, since the fault may be far from the function's end."""
        given = self.cell.enter(self.drop(nn.functional.embedding(tokens[:, :, 0], self.table)))
        absent = (tokens == 0).float() * 2
        hidden = cell = torch.zeros(tokens.size(0), self.head.in_features)
        highest = hidden - 1
        steps = given.unbind(1) if not torch.jit.is_scripting() else [given]
        for at in range(tokens.size(1)):
            hidden, cell = self.cell(
                given[:, at] if torch.jit.is_scripting() else steps[at], hidden, cell
            )
            highest = torch.maximum(highest, hidden - absent[:, at])
        logits: Tensor = self.head(highest)
        return logits


def fit(
    name: str, functions: Sequence[Labelled], path: Path, effort: float = 1
) -> Callable[[str], float]:
    """Writes the model to `path`, and returns its score under ONNX Runtime."""
    torch.manual_seed(1)
    vectors = Word2Vec(
        [words(code) for code, _ in functions],
        vector_size=VECTOR,
        min_count=3,
        epochs=20,
        workers=1,
    ).wv

    def tokens(code: str) -> Tokens:
        return np.array(
            [[vectors.key_to_index.get(word, -1) + 2] for word in words(code)], np.int32
        )

    table = nn.functional.normalize(torch.tensor(vectors.vectors)) * 4
    network = Recurrent(nn.functional.pad(table, (0, 0, 2, 0)), CELLS[name]())
    task = Task(
        [], [tokens(code) for code, _ in functions], [label for _, label in functions], effort
    )
    optimiser, steps = new_optimiser(network), schedule(task, EPOCHS)
    for number, batch in enumerate(steps):
        logits = network(padded([task.sequences[at] for at in batch]))[:, 0]
        wanted = torch.tensor([float(task.kinds[at]) for at in batch])
        take_step(
            optimiser,
            nn.functional.binary_cross_entropy_with_logits(logits, wanted),
            number / len(steps),
            8e-3,
        )

    path.parent.mkdir(parents=True, exist_ok=True)
    example, axes = padded(task.sequences[:2]), {"tokens": {0: "batch", 1: "length"}}
    scripted = torch.jit.script(network.eval())
    torch.onnx.export(
        scripted,
        (example,),
        path,
        input_names=["tokens"],
        dynamic_axes=axes,
        opset_version=OPSET,
        dynamo=False,
    )
    session = onnxruntime.InferenceSession(path)

    def score(code: str) -> float:
        (logits,) = session.run(None, {"tokens": tokens(code)[None]})
        return float(torch.tensor(logits).sigmoid())

    in_torch = torch.tensor(run(network, task.sequences[:20])).sigmoid()[:, 0]
    np.testing.assert_allclose([score(code) for code, _ in functions[:20]], in_torch, atol=1e-3)
    return score
