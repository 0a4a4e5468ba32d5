"""The shipped architecture on the same data as the others, to tell its merit from its training's."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from sqlguard_train.descent import trained
from sqlguard_train.examples import whole_example
from sqlguard_train.network import Network, graph_of

from .task import Fitted, Task, Tokens


def fit(task: Task) -> Fitted:
    examples = [whole_example(*pair) for pair in zip(task.sequences, task.kinds, strict=True)]
    network = trained(Network(list(map(len, task.spellings))), examples, task.scaled(8))

    def predict(sequences: Sequence[Tokens]) -> NDArray[np.float32]:
        with torch.no_grad():
            logits = [
                network(torch.tensor(tokens).long(), torch.float32)[:, 0].max()
                for tokens in sequences
            ]
        return np.asarray(torch.stack(logits).sigmoid())

    return Fitted(graph_of(network), predict)
