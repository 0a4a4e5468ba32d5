"""Boosted trees on VAE codes, with or without synthetic samples in the proportions that do best."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnxmltools
import optuna
import torch
from lightgbm import LGBMClassifier
from numpy.typing import NDArray
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.model_selection import StratifiedKFold
from xgboost import XGBClassifier

from .fitting import join_classifier, run
from .synthesis import by_cwgan, by_unet, pseudo_labels, quality
from .task import Fitted, Task
from .vae import LATENT, Vae, trained_vae

Samples = tuple[NDArray[np.float32], NDArray[np.int64]]
SEARCH_ROWS = 6000


def mixed(
    real: Samples, sources: list[Samples], shares: list[float], rows: NDArray[Any]
) -> Samples:
    """A synthetic code stands at the row of its original, so none comes from a held-out fold."""
    parts = [(real, rows)]
    parts += [
        (source, rows[: int(share * len(rows))])
        for source, share in zip(sources, shares, strict=True)
    ]
    return (
        np.concatenate([codes[taken] for (codes, _), taken in parts]),
        np.concatenate([labels[taken] for (_, labels), taken in parts]),
    )


def augmented(task: Task, vae: Vae, real: Samples, notes: list[str]) -> Samples:
    codes, labels = map(torch.from_numpy, real)
    made = {
        "U-Net": by_unet(codes, task.scaled(400)),
        "CWGAN-GP": by_cwgan(codes, labels, task.scaled(800)),
    }
    sources = [(synthetic.numpy(), pseudo_labels(synthetic)) for synthetic in made.values()]
    for (name, synthetic), (_, guessed) in zip(made.items(), sources, strict=True):
        notes.append(
            f"{name}: {quality(vae, codes, synthetic)}; {np.mean(guessed == real[1]):.0%} of pseudo-labels right"
        )
    order = np.random.default_rng(1).permutation(len(codes))
    sample = order[:SEARCH_ROWS]

    def accuracy(trial: optuna.Trial) -> float:
        shares = [trial.suggest_float(name, 0.1, 1, step=0.1) for name in made]
        scores = [
            XGBClassifier(n_estimators=30, max_bin=64, n_jobs=1)
            .fit(*mixed(real, sources, shares, sample[learned]))
            .score(real[0][sample[held]], real[1][sample[held]])
            for learned, held in StratifiedKFold(2).split(sample, real[1][sample])
        ]
        return float(np.mean(scores))

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        direction="maximize", sampler=optuna.samplers.TPESampler(seed=1, n_startup_trials=5)
    )
    study.optimize(accuracy, task.scaled(10))
    notes.append(
        "Best mix: " + ", ".join(f"{name} {share:.0%}" for name, share in study.best_params.items())
    )
    return mixed(real, sources, list(study.best_params.values()), order)


def fit(task: Task, synthetic: bool, library: str = "xgboost") -> Fitted:
    vae, notes = trained_vae(task), list[str]()
    real = run(vae, task.sequences), task.labels
    samples = augmented(task, vae, real, notes) if synthetic else real
    inputs = [("codes", FloatTensorType([None, LATENT]))]
    if library == "xgboost":
        trees: Any = XGBClassifier(n_estimators=task.scaled(200), n_jobs=1).fit(*samples)
        converted = onnxmltools.convert_xgboost(trees, initial_types=inputs)
    else:
        trees = LGBMClassifier(n_estimators=task.scaled(200), n_jobs=1, verbose=-1).fit(*samples)
        converted = onnxmltools.convert_lightgbm(trees, initial_types=inputs, zipmap=False)
    fitted = join_classifier(task, vae, real[0], trees, converted)
    fitted.notes = notes
    return fitted
