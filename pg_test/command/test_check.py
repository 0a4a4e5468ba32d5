"""sqlguard check."""

import json

import pytest

from support import HONEST, INJECTION, findings, sqlguard


def test_the_evidence_is_underlined():
    done = sqlguard("check", INJECTION)
    lines = done.stdout.splitlines()
    at = next(number for number, line in enumerate(lines) if INJECTION in line)
    marked = "".join(c for c, mark in zip(lines[at], lines[at + 1], strict=False) if mark == "^")
    assert (done.returncode, marked) == (1, "OR 1=1")
    assert "\x1b" not in done.stdout


def test_it_agrees_with_the_extension(db):
    (found,) = findings("check", input=INJECTION)
    inspected = db.admin(f"SELECT row_to_json(i) FROM sqlguard.inspect($${INJECTION}$$) i")
    assert json.loads(inspected).items() <= found.items()
    assert sqlguard("check", HONEST).returncode == 0


def test_control_characters_never_reach_the_terminal():
    done = sqlguard("check", f'SELECT 1 AS "\x1b]0;x\x07\u202e", {INJECTION[7:]}')
    assert done.returncode == 1 and not set(done.stdout) & set("\x1b\x07\u202e")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([""], "empty"),
        (["(" * 10_001], "nested"),
        (["--model", __file__, HONEST], "could not load model"),
        (["--runtime", "/nonexistent", HONEST], "ONNX Runtime"),
        (["--threshold", "2", HONEST], "from 0 to 1"),
    ],
)
def test_an_error_names_its_cause(arguments, cause):
    done = sqlguard("check", *arguments)
    assert done.returncode == 2 and cause in done.stderr
