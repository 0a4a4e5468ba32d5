"""The network: dilated convolutions that give each token a score, a mark and a kind."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import sqlguard_core
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from .core import KINDS
from .examples import CHANNELS, DILATIONS, REACH

# The exported graph has one channel more, which fills the runtime's vectors.
WIDTH = 63
OUTPUTS = 2 + len(KINDS)
OFFSETS = [0, *itertools.accumulate(sqlguard_core.CHANNEL_SIZES)]


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        assert REACH <= sqlguard_core.WINDOW_MARGIN
        self.embedding = nn.EmbeddingBag(OFFSETS[-1], WIDTH, mode="sum")
        self.layers = nn.ModuleList(nn.Linear(3 * WIDTH, WIDTH) for _ in DILATIONS)
        self.head = nn.Linear(WIDTH, OUTPUTS)
        nn.init.normal_(self.embedding.weight, std=0.1)
        nn.init.normal_(self.embedding.weight[: OFFSETS[1]], std=0.5)

    def forward(self, tokens: Tensor) -> Tensor:
        """Logits for one long row of statements with padding between them."""
        present = (tokens[:, :1] != 0).bfloat16()
        state = self.embedding(tokens + torch.tensor(OFFSETS[:-1])).bfloat16() * present
        for dilation, layer in zip(DILATIONS, self.layers, strict=True):
            assert isinstance(layer, nn.Linear)
            before, here, after = torch.split(layer.weight.to(state.dtype), WIDTH, dim=1)
            padded = nn.functional.pad(state, (0, 0, dilation, dilation))
            total = torch.addmm(state + layer.bias.to(state.dtype), state, here.T)
            total = torch.addmm(total, padded[: -2 * dilation], before.T)
            state = torch.addmm(total, padded[2 * dilation :], after.T).relu() * present
        logits: Tensor = self.head(state.float())
        return logits


def load(network: Network, path: Path) -> None:
    """Reads back what `export` wrote."""
    stored = {one.name: numpy_helper.to_array(one) for one in onnx.load(path).graph.initializer}
    weights = {
        "embedding.weight": stored["embedding"][:, :WIDTH],
        "head.weight": stored["head"][:, :WIDTH, 0, 0],
        "head.bias": stored["head_bias"],
    }
    for n in range(len(DILATIONS)):
        kernel = stored[f"kernel{n}"][:WIDTH, :WIDTH, 0].copy()
        kernel[:, :, 1] -= np.eye(WIDTH, dtype=np.float32)
        weights[f"layers.{n}.weight"] = kernel.transpose(0, 2, 1).reshape(WIDTH, 3 * WIDTH)
        weights[f"layers.{n}.bias"] = stored[f"bias{n}"][:WIDTH]
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})


def export(network: Network, path: Path) -> None:
    """Writes the graph directly: at this size a surplus node costs as much as a layer's arithmetic.

    Each layer becomes one 2-D convolution, which the runtime fuses with its ReLU. The shortcut is
    folded into the middle tap. The extra channel is 1 at padding and drives the others to 0 there.
    """
    weights = {name: tensor.numpy().copy() for name, tensor in network.state_dict().items()}
    embedding = np.pad(weights["embedding.weight"], ((0, 0), (0, 1)))
    embedding[0, :WIDTH] = -embedding[OFFSETS[1:-1], :WIDTH].sum(axis=0)
    embedding[0, WIDTH] = 1
    constants = {
        "offsets": np.array(OFFSETS[:-1], np.int32).reshape(1, 1, 1, CHANNELS),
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
        kernel = weights[f"layers.{n}.weight"].reshape(WIDTH, 3, WIDTH).transpose(0, 2, 1)
        kernel = np.pad(kernel, ((0, 1), (0, 1), (0, 0)))
        kernel[:, :, 1] += np.eye(WIDTH + 1, dtype=np.float32)
        kernel[:WIDTH, WIDTH, 1] = -1e6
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
    graph = helper.make_graph(
        nodes,
        "statement",
        [
            helper.make_tensor_value_info(
                "tokens", onnx.TensorProto.INT32, ["batch", "length", CHANNELS]
            )
        ],
        [
            helper.make_tensor_value_info(
                "verdicts", onnx.TensorProto.FLOAT, ["batch", "length", OUTPUTS]
            )
        ],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {"shape_version": str(sqlguard_core.SHAPE_VERSION)})
    onnx.checker.check_model(model)
    onnx.save(model, path)
