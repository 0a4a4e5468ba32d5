"""The network: dilated convolutions that give each token a score, a mark and a kind."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import sqlguard_core
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from .contract import OUTPUTS, finish_graph
from .examples import DILATIONS, REACH
from .layer import Layer

# The exported graph has one channel more, which fills the runtime's vectors.
WIDTH = 63
# Half precision is faster where the CPU has it, and ten times slower where it is emulated.
HAS_BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
PRECISION = torch.bfloat16 if HAS_BFLOAT16 else torch.float32


class Network(nn.Module):
    def __init__(
        self, channel_sizes: Sequence[int] = sqlguard_core.CHANNEL_SIZES, width: int = WIDTH
    ) -> None:
        super().__init__()
        self.width, self.offsets = width, [0, *itertools.accumulate(channel_sizes)]
        assert REACH <= sqlguard_core.WINDOW_MARGIN
        self.embedding = nn.EmbeddingBag(self.offsets[-1], self.width, mode="sum")
        self.layers = nn.ModuleList(nn.Linear(3 * self.width, self.width) for _ in DILATIONS)
        self.head = nn.Linear(self.width, OUTPUTS)
        nn.init.normal_(self.embedding.weight, std=0.1)
        nn.init.normal_(self.embedding.weight[: self.offsets[1]], std=0.5)

    def forward(self, tokens: Tensor, precision: torch.dtype = PRECISION) -> Tensor:
        """Logits for one long row of statements with padding between them."""
        (padding,) = torch.nonzero(tokens[:, 0] == 0, as_tuple=True)
        state = self.embedding(tokens + torch.tensor(self.offsets[:-1])).to(precision)
        state = state.index_fill(0, padding, 0)
        for dilation, layer in zip(DILATIONS, self.layers, strict=True):
            state = Layer.apply(state, layer.weight, layer.bias, padding, dilation)
        logits: Tensor = self.head(state.float())
        return logits


def load(network: Network, path: Path) -> None:
    """Reads back what `export` wrote."""
    width = network.width
    stored = {one.name: numpy_helper.to_array(one) for one in onnx.load(path).graph.initializer}
    # An older file lacks the later channels, which then begin with no effect.
    missing = network.offsets[-1] - len(stored["embedding"])
    weights = {
        "embedding.weight": np.pad(stored["embedding"][:, :width], ((0, missing), (0, 0))),
        "head.weight": stored["head"][:, :width, 0, 0],
        "head.bias": stored["head_bias"],
    }
    for n in range(len(DILATIONS)):
        kernel = stored[f"kernel{n}"][:width, :width, 0].copy()
        kernel[:, :, 1] -= np.eye(width, dtype=np.float32)
        weights[f"layers.{n}.weight"] = kernel.transpose(0, 2, 1).reshape(width, 3 * width)
        weights[f"layers.{n}.bias"] = stored[f"bias{n}"][:width]
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})


def graph_of(network: Network) -> onnx.ModelProto:
    """Writes the graph directly: at this size a surplus node costs as much as a layer's arithmetic.

    Each layer becomes one 2-D convolution, which the runtime fuses with its ReLU. The shortcut is
    folded into the middle tap. The extra channel is 1 at padding and drives the others to 0 there.
    """
    width, channels = network.width, len(network.offsets) - 1
    weights = {name: tensor.numpy().copy() for name, tensor in network.state_dict().items()}
    embedding = np.pad(weights["embedding.weight"], ((0, 0), (0, 1)))
    embedding[0, :width] = -embedding[network.offsets[1:-1], :width].sum(axis=0)
    embedding[0, width] = 1
    constants = {
        "offsets": np.array(network.offsets[:-1], np.int32).reshape(1, 1, 1, channels),
        "embedding": embedding,
        "channel_axis": np.array([3], np.int64),
        "first_axis": np.array([0], np.int64),
        "head": np.pad(weights["head.weight"], ((0, 0), (0, 1)))[:, :, None, None],
        "head_bias": weights["head.bias"],
    }
    node = helper.make_node
    nodes = [
        node("Add", ["tokens", "offsets"], ["rows"]),
        node("Gather", ["embedding", "rows"], ["vectors"]),
        node("ReduceSum", ["vectors", "channel_axis"], ["summed"], keepdims=0),
        node("Transpose", ["summed"], ["state0"], perm=[0, 3, 1, 2]),
    ]
    for n, dilation in enumerate(DILATIONS):
        kernel = weights[f"layers.{n}.weight"].reshape(width, 3, width).transpose(0, 2, 1)
        kernel = np.pad(kernel, ((0, 1), (0, 1), (0, 0)))
        kernel[:, :, 1] += np.eye(width + 1, dtype=np.float32)
        kernel[:width, width, 1] = -1e6
        constants[f"kernel{n}"] = kernel[:, :, None, :]
        constants[f"bias{n}"] = np.pad(weights[f"layers.{n}.bias"], (0, 1))
        geometry: dict[str, Any] = {"dilations": [1, dilation], "pads": [0, dilation, 0, dilation]}
        nodes += [
            node("Conv", [f"state{n}", f"kernel{n}", f"bias{n}"], [f"sum{n}"], **geometry),
            node("Relu", [f"sum{n}"], [f"state{n + 1}"]),
        ]
    nodes += [
        node("Conv", [f"state{len(DILATIONS)}", "head", "head_bias"], ["logits"]),
        node("Sigmoid", ["logits"], ["probabilities"]),
        node("Transpose", ["probabilities"], ["by_token"], perm=[0, 2, 3, 1]),
        node("Squeeze", ["by_token", "first_axis"], ["verdicts"]),
    ]
    stored = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    return finish_graph(nodes, stored, channels)


def export(network: Network, path: Path) -> None:
    onnx.save(graph_of(network), path)
