"""What every model file must hold. model/README.md describes it."""

from __future__ import annotations

from collections.abc import Iterable

import onnx
import sqlguard_core
from onnx import TensorProto, helper

from .core import KINDS

OUTPUTS = 2 + len(KINDS)
OPSET = 17


def finish_graph(
    nodes: Iterable[onnx.NodeProto], weights: Iterable[TensorProto], channels: int
) -> onnx.ModelProto:
    """The nodes lead from `tokens` to `verdicts`."""
    tokens = helper.make_tensor_value_info(
        "tokens", TensorProto.INT32, ["batch", "length", channels]
    )
    verdicts = helper.make_tensor_value_info(
        "verdicts", TensorProto.FLOAT, ["batch", "length", OUTPUTS]
    )
    graph = helper.make_graph(list(nodes), "model", [tokens], [verdicts], list(weights))
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("ai.onnx.ml", 3)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    helper.set_model_props(model, {"features": ",".join(sqlguard_core.CHANNEL_TITLES[:channels])})
    onnx.checker.check_model(model)
    return model
