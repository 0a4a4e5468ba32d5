"""Word2Vec tokens under a peephole LSTM, a GRU with zoneout, or a layer-normalised GRU."""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from gensim.models import Word2Vec
from onnx import TensorProto, helper
from torch import Tensor, nn

from papers.statements.fitting import fragment, run, schedule
from papers.statements.task import Task, Tokens, padded
from sqlguard_train.contract import OPSET
from sqlguard_train.descent import new_optimiser, take_step
from sqlguard_train.inputs.public import Labelled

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
        for at, step in enumerate(given.unbind(1)):
            hidden, cell = self.cell(step, hidden, cell)
            highest = torch.maximum(highest, hidden - absent[:, at])
        logits: Tensor = self.head(highest)
        return logits


class Step(nn.Module):
    """One token of the network. The state holds the hidden units, the cell, the highest and the logit."""

    def __init__(self, network: Recurrent) -> None:
        super().__init__()
        self.network = network

    def forward(self, state: Tensor, token: Tensor) -> Tensor:
        network = self.network
        hidden, cell, highest = state[:, :-1].chunk(3, 1)
        given = network.cell.enter(nn.functional.embedding(token[:, 0], network.table))
        hidden, cell = network.cell(given, hidden, cell)
        highest = torch.maximum(highest, hidden)
        return torch.cat([hidden, cell, highest, network.head(highest)], 1)


def graph_of(network: Recurrent) -> onnx.ModelProto:
    """Tracing would unroll the loop, so one step is traced and ONNX's Scan repeats it."""
    start, file = torch.tensor([[0.0] * 2 * WIDTH + [-1.0] * (WIDTH + 1)]), io.BytesIO()
    example = start, torch.ones(1, 1, dtype=torch.int32)
    torch.onnx.export(Step(network).eval(), example, file, opset_version=OPSET, dynamo=False)
    model = onnx.load_from_string(file.getvalue())
    scan = {"body": model.graph, "num_scan_inputs": 1, "scan_input_axes": [1]}
    nodes = [
        helper.make_node("Scan", ["start", "tokens"], ["end"], **scan),
        helper.make_node("Gather", ["end", "last"], ["logits"], axis=1),
    ]
    tokens = helper.make_tensor_value_info("tokens", TensorProto.INT32, [1, "length", 1])
    logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, 1])
    constants = fragment([], start=start.numpy(), last=np.array([-1])).initializer
    model.graph.CopyFrom(helper.make_graph(nodes, "function", [tokens], [logits], constants))
    return model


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
    onnx.save(graph_of(network), path)
    session = onnxruntime.InferenceSession(path)

    def score(code: str) -> float:
        (logits,) = session.run(None, {"tokens": tokens(code)[None]})
        return float(torch.tensor(logits).sigmoid())

    in_torch = torch.tensor(run(network, task.sequences[:20])).sigmoid()[:, 0]
    np.testing.assert_allclose([score(code) for code, _ in functions[:20]], in_torch, atol=1e-3)
    return score
