"""Fits the edit model, and writes it in the form that the guard reads."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import sqlguard_core

from .examples import Case

FEATURES: list[str] = sqlguard_core.EDIT_FEATURES
# These describe the host and the point, which an attacker cannot choose, or cut both ways.
FREE = {
    "filling", "in_filter", "in_assignment", "depth", "has_tail", "host_reads", "host_writes",
    "host_reads_catalog", "host_has_table", "host_binds", "keeps_start", "is_unbalanced", "stacks",
"begins_clause",
}  # fmt: skip
REASSURING = {"changes", "repeats_test"}
# Every other feature can only raise the score, so that nothing added to an input lowers it.
CONSTRAINTS = [0 if name in FREE else -1 if name in REASSURING else 1 for name in FEATURES]
# What a false alarm costs, in misses, if the application really sent it and if it only might have.
RECORDED_COST = 6.0
VARIED_COST = 1.0
# Query builders do these all day. They get a small score, which is enough for `compare`.
WEIGHTS = {"and": 0.05, "assignment": 0.1}
TREES = 150


def fit(cases: Sequence[Case], seed: int = 1) -> lightgbm.Booster:
    weights: Counter[tuple[bytes, bool]] = Counter()
    for case in cases:
        if case.injection and case.true_reading is not None:
            weights[case.readings[case.true_reading], True] += WEIGHTS.get(case.injection.kind, 1)
        elif not case.injection:
            for reading in set(case.readings):
                weights[reading, False] += RECORDED_COST if case.is_recorded else VARIED_COST
    rows = np.array([list(reading) for reading, _ in weights], np.float32)
    labels = np.array([label for _, label in weights])
    data = lightgbm.Dataset(rows, labels, weight=np.array(list(weights.values())), feature_name=FEATURES)
    settings = {
        "objective": "binary", "learning_rate": 0.12, "num_leaves": 24, "min_sum_hessian_in_leaf": 3,
        "min_data_in_leaf": 1, "lambda_l2": 10, "feature_fraction": 0.6, "monotone_constraints": CONSTRAINTS,
        "monotone_constraints_method": "intermediate", "seed": seed, "deterministic": True,
        "force_row_wise": True, "num_threads": 1, "verbose": -1,
    }  # fmt: skip
    return lightgbm.train(settings, data, TREES)


def flattened(root: dict[str, Any]) -> list[Any]:
    """A leaf is its vote. A split is its feature, its limit, and the places of its two children."""
    nodes: list[Any] = [root]
    for place, node in enumerate(nodes):
        if "leaf_value" in node:
            nodes[place] = round(node["leaf_value"], 3)
        else:
            nodes[place] = [node["split_feature"], int(node["threshold"]), [len(nodes), len(nodes) + 1]]
            nodes += [node["left_child"], node["right_child"]]
    return nodes


def export(booster: lightgbm.Booster, path: Path) -> None:
    trees = (flattened(tree["tree_structure"]) for tree in booster.dump_model()["tree_info"])
    lines = ",\n".join(json.dumps(tree, separators=(",", ":")) for tree in trees)
    path.write_text(f'{{"features": {json.dumps(FEATURES)},\n"trees": [\n{lines}\n]}}\n')
