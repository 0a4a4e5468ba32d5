"""Trains one architecture on statements: python -m papers.statements.train CORPUS --model NAME."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import torch

from sqlguard_train import corpus
from sqlguard_train.core import ROOT, Detector
from sqlguard_train.generator import Generator

from . import bert_lstm, dilated, generative, handmade, textcnn_bilstm
from .task import Fitted, Task, statement_task, statement_tokens

FOLDER = ROOT / "build/models"
INJECTIONS = 10_000
TOLERANCE = 0.002


@dataclass(frozen=True)
class Architecture:
    fit: Callable[[Task], Fitted]
    # The public set that its paper used, or that stands in for the paper's own; and the paper's result.
    data: str
    published: str


ARCHITECTURES = {
    "textcnn-bilstm": Architecture(textcnn_bilstm.fit, "HttpParams", "99.57% on private data"),
    "bert-lstm": Architecture(bert_lstm.fit, "HttpParams", "97.3%, F1 0.958"),
    "vae-xgboost": Architecture(partial(generative.fit, synthetic=False), "Kaggle", "99.40%"),
    "vae-xgboost-synthetic": Architecture(partial(generative.fit, synthetic=True), "Kaggle", ""),
    "vae-lightgbm": Architecture(
        partial(generative.fit, synthetic=False, library="lightgbm"), "Kaggle", "99.35%"
    ),
    **{
        name: Architecture(partial(handmade.fit, learner=name), "Kaggle", "")
        for name in handmade.LEARNERS
    },
    "dilated": Architecture(dilated.fit, "Kaggle", ""),
}


def fit(name: str, task: Task) -> Fitted:
    torch.manual_seed(1)
    return ARCHITECTURES[name].fit(task)


def write(fitted: Fitted, path: Path) -> None:
    """Saves the model, and checks that the extension's code scores as the library did."""
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(fitted.graph, path)
    generator, detector = Generator(2), Detector(path)
    texts = [text for _ in range(50) for text in (generator.injection().sql, generator.honest())]
    texts = [text for text in texts if ";" not in text and len(text) < 1000]
    in_rust = np.array([detector.score(text) for text in texts])
    differences = np.abs(in_rust - fitted.predict([statement_tokens(text) for text in texts]))
    # A feature that lies on a tree's threshold can fall either way.
    if np.mean(differences > TOLERANCE) > 0.03:
        raise ValueError(
            f"{path} scores up to {differences.max():.3f} apart in Rust and in Python."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", choices=list(ARCHITECTURES), required=True)
    parser.add_argument("--output", type=Path)
    parser.add_argument("--injections", type=int, default=INJECTIONS)
    parser.add_argument(
        "--encoder", default=Task.encoder, help="a BERT-family model's name or folder"
    )
    options = parser.parse_args()
    task = statement_task(corpus.load(options.corpus, "train"), options.injections)
    output = options.output or FOLDER / f"{options.model}.onnx"
    write(fit(options.model, replace(task, encoder=options.encoder)), output)
    print(f"Wrote {output}, of {output.stat().st_size // 1024 + 1} kB.")


if __name__ == "__main__":
    main()
