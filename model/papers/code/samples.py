"""Python functions with a label: the corpus's, split by repository, and generated ones."""

from __future__ import annotations

import ast
import zlib
from pathlib import Path
from random import Random

from sqlguard_train.corpus import read_lines
from sqlguard_train.expander import Expander
from sqlguard_train.inputs.public import Labelled


def load(corpus: Path, split: str) -> list[Labelled]:
    """Three repositories in five are for training. A function that stands twice counts once."""
    functions: dict[str, Labelled] = {}
    for line in (
        line for path in sorted(corpus.glob("python/*.jsonl*")) for line in read_lines(path)
    ):
        repository = "/".join(line["origin"].lower().split("/")[1:3])
        if (zlib.crc32(repository.encode()) % 5 < 3) == (split == "train"):
            functions.setdefault("".join(line["code"].split()), (line["code"], line["label"]))
    return list(functions.values())


def generated(count: int) -> list[Labelled]:
    expander = Expander(Random(1))

    def function(label: int) -> str:
        code = expander.rule("py_faulty" if label else "py_safe")
        return code.replace("@", expander.rule("py_name")).replace("<", "{").replace(">", "}")

    return [(function(number % 2), number % 2) for number in range(count)]


def functions_in(folder: Path, count: int) -> list[Labelled]:
    """A sample of the functions under `folder`, all taken for safe."""
    random, found = Random(1), list[Labelled]()
    paths = sorted(folder.rglob("*.py"))
    for path in random.sample(paths, min(count // 2, len(paths))):
        nodes = ast.walk(ast.parse(path.read_bytes()))
        found += [(ast.unparse(node), 0) for node in nodes if isinstance(node, ast.FunctionDef)]
    return random.sample(found, min(count, len(found)))
