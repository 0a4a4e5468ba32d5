"""Counts of hand-picked keywords and signs under seven classic learners, and which of them matter."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import shap
import torch
from numpy.typing import NDArray
from skl2onnx import to_onnx
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.inspection import permutation_importance
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from torch import Tensor, nn

from sqlguard_train.contract import OPSET

from .embeddings import is_present
from .fitting import join_classifier, run
from .task import Fitted, Task

# The paper's features for SQL. After a slash stand the other spellings, the shape's among them.
FEATURES = """select, from, where, and/and constant, or/or constant, not, union, all, insert, update, delete,
drop, create, alter, truncate, table, values, like, in, between, exists, having, group, order, limit, join,
null, if/case, execute/exec, declare, show, return/returns, while/loop, count, substring/substr/mid,
ascii/character code, char/chr/character, length, concat, floor/arithmetic, rand/volatile, cast/cast keyword,
sleep/pg_sleep/benchmark/waitfor/delay, version, user/username/who am i, password/pass/secret/secret again,
information_schema/information schema/catalog, =/equal, </>/ordering, (/open, )/close, */star,
||/concatenate, '/string, ", ;/after query/after insert/after change, --/#/bare/last code/open quote,
0/number, always true"""
SPELLINGS = [feature.strip().split("/") for feature in FEATURES.split(",")]
NAMES = [*(spellings[0] for spellings in SPELLINGS), "large expression"]
LARGE = 60
LEARNERS: dict[str, Callable[[], Any]] = {
    "decision-tree": lambda: DecisionTreeClassifier(min_samples_leaf=2, random_state=1),
    "random-forest": lambda: RandomForestClassifier(41, min_samples_leaf=2, random_state=1),
    "svm": lambda: CalibratedClassifierCV(SVC(C=10), cv=2, ensemble=False),
    "mlp": lambda: MLPClassifier(
        (64,), early_stopping=True, learning_rate_init=0.005, random_state=1
    ),
    "adaboost": lambda: AdaBoostClassifier(random_state=1),
    "naive-bayes": GaussianNB,
    "qda": lambda: QuadraticDiscriminantAnalysis(reg_param=0.02),
}
# An SVM's training time grows with the square of this.
SVM_ROWS = 8000


class Counts(nn.Module):
    def __init__(self, task: Task) -> None:
        super().__init__()
        words, context = task.spellings[0], task.vocabulary[len(task.spellings[0]) :]
        # Of the shape's other channels the paper has only comments and semicolons.
        spellings = words + [name if name not in words else "" for name in context]
        self.offsets = task.offsets
        self.table = torch.tensor(
            [[float(name in feature) for feature in SPELLINGS] for name in spellings]
        )

    def forward(self, tokens: Tensor) -> Tensor:
        present = is_present(tokens)
        counts = (nn.functional.embedding(tokens + self.offsets, self.table).sum(2) * present).sum(
            1
        )
        return torch.cat([(1 + counts).log(), (present.sum(1) > LARGE).float()], 1)


def importance(forest: Any, sample: NDArray[np.float32], labels: NDArray[np.int64]) -> list[str]:
    shapley = shap.TreeExplainer(forest).shap_values(sample[:60], check_additivity=False)
    measures = {
        "Impurity": forest.feature_importances_,
        "Permutation": permutation_importance(
            forest, sample, labels, n_repeats=2, random_state=1
        ).importances_mean,
        "SHAP": np.abs(shapley[:, :, 1]).mean(0),
    }
    return [
        f"{name}: " + ", ".join(f"`{NAMES[at]}`" for at in np.argsort(-weights)[:8])
        for name, weights in measures.items()
    ]


def fit(task: Task, learner: str) -> Fitted:
    counts = Counts(task)
    features = run(counts, task.sequences)
    rows = np.random.default_rng(1).permutation(len(features))[
        : SVM_ROWS if learner == "svm" else None
    ]
    classifier = LEARNERS[learner]().fit(features[rows], task.labels[rows])
    opsets = {"": OPSET, "ai.onnx.ml": 3}
    converted = to_onnx(classifier, features[:1], options={"zipmap": False}, target_opset=opsets)
    fitted = join_classifier(task, counts, features, classifier, converted)
    if learner == "random-forest":
        fitted.notes = importance(classifier, features[rows[:3000]], task.labels[rows[:3000]])
    return fitted
