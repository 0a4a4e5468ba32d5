"""Training and export for models that give one verdict for a whole window."""

from __future__ import annotations

import io
from collections.abc import Sequence
from random import Random
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from sqlguard_train.contract import OPSET, finish_graph
from sqlguard_train.core import KINDS
from sqlguard_train.descent import FALSE_ALARM_COST, new_optimiser, take_step
from sqlguard_train.examples import HONEST
from sqlguard_train.network import HAS_BFLOAT16

from .task import Fitted, Task, Tokens, like_lengths, padded

# A network's outputs: the logit of the score, and one for each kind.
LOGITS = 1 + len(KINDS)
BATCH = 32


def run(module: nn.Module, sequences: Sequence[Tokens]) -> NDArray[np.float32]:
    module.eval()
    batches = list(like_lengths(sequences, 128))
    with torch.no_grad():
        outputs = torch.cat([module(padded([sequences[at] for at in batch])) for batch in batches])
    ordered: NDArray[np.float32] = outputs.numpy()[np.argsort(np.concatenate(batches))]
    return ordered


def schedule(task: Task, epochs: int) -> list[list[int]]:
    batches = list(like_lengths(task.sequences, BATCH))
    steps = [
        batch for epoch in range(epochs) for batch in Random(epoch).sample(batches, len(batches))
    ]
    return steps[: task.scaled(len(steps))]


def traced(
    module: nn.Module, example: Tensor, input_name: str, output_name: str
) -> onnx.GraphProto:
    file = io.BytesIO()
    axes = {input_name: {0: "batch", 1: "length"}, output_name: {0: "batch"}}
    names: dict[str, Any] = {"input_names": [input_name], "output_names": [output_name]}
    torch.onnx.export(
        module.eval(),
        (example,),
        file,
        dynamic_axes=axes,
        opset_version=OPSET,
        dynamo=False,
        **names,
    )
    return onnx.load_from_string(file.getvalue()).graph


def for_each_token(task: Task, parts: list[onnx.GraphProto]) -> onnx.ModelProto:
    """The parts lead from `tokens` to `score` and `kinds`. Every token gets that one verdict."""
    node = helper.make_node
    nodes = [
        node("Concat", ["score", "score", "kinds"], ["verdict"], axis=1),
        node("Unsqueeze", ["verdict", "one"], ["for_one_token"]),
        node("Shape", ["tokens"], ["extent"], end=2),
        node("Concat", ["extent", "one"], ["spread"], axis=0),
        node("Expand", ["for_one_token", "spread"], ["verdicts"]),
    ]
    weights = [numpy_helper.from_array(np.array([1]), "one")]
    weights += [weight for part in parts for weight in part.initializer]
    return finish_graph(
        [*(one for part in parts for one in part.node), *nodes], weights, len(task.spellings)
    )


def fragment(nodes: list[onnx.NodeProto], **weights: NDArray[Any]) -> onnx.GraphProto:
    stored = [numpy_helper.from_array(value, name) for name, value in weights.items()]
    return helper.make_graph(nodes, "fragment", [], [], stored)


def fit_network(network: nn.Module, task: Task, epochs: int, rate: float) -> Fitted:
    optimiser, steps = new_optimiser(network), schedule(task, epochs)
    network.train()
    for number, batch in enumerate(steps):
        kinds = torch.tensor([task.kinds[at] for at in batch])
        with torch.autocast("cpu", torch.bfloat16, enabled=HAS_BFLOAT16):
            logits = network(padded([task.sequences[at] for at in batch])).float()
        injected = kinds != HONEST
        weight = torch.where(injected, 1.0, FALSE_ALARM_COST)
        loss = binary_cross_entropy_with_logits(logits[:, 0], injected.float(), weight)
        loss += (
            0.3 * cross_entropy(logits[:, 1:], kinds, ignore_index=HONEST, reduction="sum") / BATCH
        )
        take_step(optimiser, loss, number / len(steps), rate)

    node = helper.make_node
    ending = [
        node("Split", ["logits", "widths"], ["score_logit", "kind_logits"], axis=1),
        node("Sigmoid", ["score_logit"], ["score"]),
        node("Softmax", ["kind_logits"], ["kinds"]),
    ]
    body = traced(network, padded(task.sequences[:1]), "tokens", "logits")
    graph = for_each_token(task, [body, fragment(ending, widths=np.array([1, len(KINDS)]))])
    return Fitted(
        graph, lambda sequences: torch.tensor(run(network, sequences)[:, 0]).sigmoid().numpy()
    )


def join_classifier(
    task: Task,
    extractor: nn.Module,
    features: NDArray[np.float32],
    classifier: Any,
    converted: onnx.ModelProto,
) -> Fitted:
    """`classifier` has learned from the extractor's `features`. A linear model beside it names the kind."""
    injected = task.labels == 1
    kinds = np.array(task.kinds)[injected]
    weights = np.zeros((features.shape[1], len(KINDS)), np.float32)
    biases = np.full(len(KINDS), -30, np.float32)
    if len(set(kinds)) > 2:
        scaler = StandardScaler().fit(features)
        namer = LogisticRegression(tol=1e-2).fit(scaler.transform(features[injected]), kinds)
        weights[:, namer.classes_] = (namer.coef_ / scaler.scale_).T
        biases[namer.classes_] = namer.intercept_ - (namer.coef_ / scaler.scale_) @ scaler.mean_
    chooser = onnx.compose.add_prefix_graph(converted.graph, "classifier/")
    node = helper.make_node
    ending = [
        node("Gather", [chooser.output[1].name, "one"], ["score"], axis=1),
        node("Gemm", ["features", "kind_weights", "kind_biases"], ["kind_logits"]),
        node("Softmax", ["kind_logits"], ["kinds"]),
    ]
    parts = [
        traced(extractor, padded(task.sequences[:2]), "tokens", "features"),
        fragment([node("Identity", ["features"], [chooser.input[0].name])]),
        chooser,
        fragment(ending, kind_weights=weights, kind_biases=biases),
    ]
    return Fitted(
        for_each_token(task, parts),
        lambda sequences: classifier.predict_proba(run(extractor, sequences))[:, 1],
    )
