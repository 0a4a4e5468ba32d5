"""Measures each detector of faulty Python on unseen repositories: python -m papers.code.compare CORPUS."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch

from sqlguard_train.core import ROOT, THRESHOLD
from sqlguard_train.inputs.public import Labelled, Result

from . import recurrent, routines, samples

GENERATED = 1500
REPEATS = 2


def by_tools(functions: Sequence[Labelled]) -> dict[str, list[float]]:
    def output(*command: str | Path) -> str:
        return subprocess.run(command, capture_output=True, text=True).stdout

    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.py") for number in range(len(functions))]
        for path, (code, _) in zip(paths, functions, strict=True):
            # A method keeps its indentation, which Bandit could not parse.
            path.write_text(f"class Holder:\n{code}" if code[0].isspace() else code)
        audit: list[str | Path] = [ROOT / "build/sqlguard", "audit", "--format=json", folder]
        bandit = output(sys.executable, "-m", "bandit", "-qr", "-fjson", "-tB608,B610,B611", folder)
        flagged = {
            "Bandit": {result["filename"] for result in json.loads(bandit)["results"]},
            "data flow": {json.loads(line)["file"] for line in output(*audit).splitlines()},
            "data flow, --strict": {
                json.loads(line)["file"] for line in output(*audit, "--strict").splitlines()
            },
        }
    return {name: [float(str(path) in files) for path in paths] for name, files in flagged.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument(
        "--ordinary", type=Path, help="well-kept code, on which to count false alarms"
    )
    options = parser.parse_args()
    torch.set_num_threads(1)
    learned = samples.load(options.corpus, "train") * REPEATS + samples.generated(GENERATED)
    held = samples.load(options.corpus, "test")
    ordinary = samples.functions_in(options.ordinary, 2000) if options.ordinary else []
    scores = by_tools(held + ordinary)
    for name in recurrent.CELLS:
        score = recurrent.fit(name, learned, ROOT / f"build/models/{name}.onnx")
        scores[name] = [score(code) for code, _ in held + ordinary]
        pairs = list(zip(scores[name], scores["data flow"], strict=True))
        scores[f"{name} or data flow"] = [max(pair) for pair in pairs]
        scores[f"{name} and data flow"] = [min(pair) for pair in pairs]
    print(
        f"| Detector | Caught | Missed | False alarms | F1 | Flagged of {len(ordinary)} ordinary |\n|---|{'--:|' * 5}"
    )
    for name, given in scores.items():
        result = Result.of(given[: len(held)], [label for _, label in held])
        flagged = sum(score >= THRESHOLD for score in given[len(held) :])
        print(
            f"| {name} | {result.caught} | {result.missed} | {result.false_alarms} | {result.f1:.3f} | {flagged} |"
        )
    routines.report(options.corpus)


if __name__ == "__main__":
    main()
