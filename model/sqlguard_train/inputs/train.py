"""Trains the input model: python -m sqlguard_train.inputs.train CORPUS."""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import sqlguard_core
import torch

from .. import corpus
from ..core import INPUT_MODEL
from ..descent import trained
from ..examples import CHANNELS, HONEST, Example, whole_example
from ..network import Network, export
from . import public
from .values import Values

WIDTH = 31
# The other channels are always zero for a raw value.
SIZES = [size for size in sqlguard_core.INPUT_CHANNEL_SIZES if size > 1]
PUBLIC_REPEATS = 3


def examples_of(values: Iterable[public.Labelled]) -> Iterator[Example]:
    """An honest value is honest in each layer of decoding. A hostile one shows once decoded."""
    for text, label in values:
        windows = sqlguard_core.encode_input(text.encode())
        for window in windows[-1:] if label else windows:
            features = np.frombuffer(window, np.uint8).reshape(-1, CHANNELS)[:, : len(SIZES)]
            yield whole_example(features, 0 if label else HONEST)


def train(values: Iterable[public.Labelled], rounds: int, output: Path) -> None:
    torch.manual_seed(1)
    torch.set_num_threads(1)
    network = Network(SIZES, WIDTH)
    export(trained(network, list(examples_of(values)), rounds), output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--output", type=Path, default=INPUT_MODEL)
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--injections", type=int, default=60_000)
    options = parser.parse_args()
    generated = Values(1, corpus.load(options.corpus, "train"))
    values = public.load(options.corpus, "HttpParams", "train") * PUBLIC_REPEATS
    values += [(generated.hostile(), 1) for _ in range(options.injections)]
    values += [(generated.honest(), 0) for _ in range(2 * options.injections)]
    train(values, options.rounds, options.output)
    print(f"Wrote {options.output}.")


if __name__ == "__main__":
    main()
