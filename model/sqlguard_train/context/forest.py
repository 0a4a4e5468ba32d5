"""Fits the edit model, and writes it in the form that the guard reads."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import sqlguard_core

from .examples import Case
from .growth import GROWTH

FEATURES: list[str] = sqlguard_core.EDIT_FEATURES
# These describe the host and the point, which an attacker cannot choose, or cut both ways.
FREE = {
    "filling", "in_filter", "in_assignment", "depth", "has_tail", "host_reads", "host_writes",
    "host_reads_catalog", "host_has_table", "host_binds", "keeps_start", "begins_clause",
    "in_output", "in_limit", "follows_parameter",
}  # fmt: skip
REASSURING = {"changes", "repeats_test"}
# Every other feature can only raise the score, so that nothing added to an input lowers it.
CONSTRAINTS = [0 if name in FREE else -1 if name in REASSURING else 1 for name in FEATURES]
# What a false alarm costs, in misses, if the application really sent it and if it only might have.
RECORDED_COST = 4.0
VARIED_COST = 1.0
# Few applications add to a statement while they have sent nothing else.
ALONE_COST = 0.3
# Applications do these all day, so they can be caught only once learning has ended, and only if
# this much of them is new to the role.
ONLY_UNDER_COMPARE = {"and": "new_name", "assignment": "new_phrases"}
# The share of honest growth that comes after that.
STILL_TO_COME = 0.6
# An injection made wholly of the role's own pieces cannot be told from its query builder's work.
FAMILIAR_WEIGHT = 0.15
TELLING = [
    at for at, name in enumerate(FEATURES) if name.startswith("new_") or name in ("stacks", "cuts")
]
FINISHED = FEATURES.index("baseline_is_finished")
TREES = 200


def examples_in(case: Case) -> Iterator[tuple[bytes, bool, float, float]]:
    """Each reading, whether it is an input's, and its weight under `auto` and under `compare`."""
    if case.injection and case.injection.kind != GROWTH:
        if case.true_reading is not None:
            reading = case.readings[case.true_reading]
            if case.injection.kind not in ONLY_UNDER_COMPARE:
                weight = 1 if any(reading[at] for at in TELLING) else FAMILIAR_WEIGHT
                yield reading, True, weight, weight
            elif reading[FEATURES.index(ONLY_UNDER_COMPARE[case.injection.kind])]:
                yield reading, True, 0, 1
        return
    cost = RECORDED_COST if case.is_recorded and not case.injection else VARIED_COST
    cost = ALONE_COST if case.traffic.endswith("alone") else cost
    # A finished baseline has met what its application does, so little that is honest is new to it.
    is_unfamiliar = case.injection or case.traffic.endswith("alone")
    for reading in sorted(set(case.readings)):
        yield reading, False, cost, 0 if is_unfamiliar else cost * STILL_TO_COME


def fit(cases: Sequence[Case], seed: int = 1) -> lightgbm.Booster:
    weights: defaultdict[tuple[bytes, bool], float] = defaultdict(float)
    for case in cases:
        for reading, is_injected, weight, weight_if_finished in examples_in(case):
            weights[reading, is_injected] += weight
            finished = reading[:FINISHED] + b"\1" + reading[FINISHED + 1 :]
            weights[finished, is_injected] += weight_if_finished
    rows = np.array([list(reading) for reading, _ in weights], np.float32)
    labels = np.array([label for _, label in weights])
    data = lightgbm.Dataset(
        rows, labels, weight=np.array(list(weights.values())), feature_name=FEATURES
    )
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
            nodes[place] = [
                node["split_feature"],
                int(node["threshold"]),
                [len(nodes), len(nodes) + 1],
            ]
            nodes += [node["left_child"], node["right_child"]]
    return nodes


def export(booster: lightgbm.Booster, path: Path) -> None:
    trees = (flattened(tree["tree_structure"]) for tree in booster.dump_model()["tree_info"])
    lines = ",\n".join(json.dumps(tree, separators=(",", ":")) for tree in trees)
    path.write_text(f'{{"features": {json.dumps(FEATURES)},\n"trees": [\n{lines}\n]}}\n')
