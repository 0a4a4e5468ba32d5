"""The lexer against the server's own, on seeded random text."""

import os
import subprocess
from pathlib import Path
from random import Random

import pytest
import sqlguard_core

from harness.cluster import ROOT, pg_config

FRAGMENTS = [
    *" \t\n\r\f\v", " ", " ", *"abeEnuxX_é\u00a0", "or", "U&", "uescape", *"0179", "1e5", "0x1f", "1_0",
    *"''''\"\"\\\\$$", "''", "$$", "$a$", "$é1$", "$1", "'a'", "'\\''", "'a'\n'b'", '"a"', "--", "--", "/*", "*/", "/**/",
    *"+-*/<>=~!@#^&|`?%", *".,;:()[]{", "::", ":=", "..", "=>",
]  # fmt: skip
# The token numbers that every version fixes, in parser/scanner.h.
STRINGS, NUMBERS, PARAMETER = {261, 262, 263, 264}, {260, 266}, 267
CASES = int(os.environ.get("LEXER_CASES", "60000"))


@pytest.fixture
def oracle(db):
    library = db.cluster.folder / "server_lexer.so"
    source = Path(__file__).with_name("server_lexer.c")
    folders = [f"-I{pg_config('includedir-server')}", f"-idirafter{ROOT}/build/include"]
    subprocess.run(["cc", "-shared", "-fPIC", "-w", *folders, source, "-o", library], check=True)
    library.chmod(0o755)
    db.admin(
        f"CREATE FUNCTION server_tokens(text) RETURNS text STRICT LANGUAGE c AS '{library}'",
        """CREATE FUNCTION tokens_or_null(source text) RETURNS text LANGUAGE plpgsql AS $$
           BEGIN RETURN server_tokens(source); EXCEPTION WHEN OTHERS THEN RETURN NULL; END $$""",
    )
    return db.connect("postgres", options="-c client_min_messages=error")


def server_class(token):
    return (
        "String"
        if token in STRINGS
        else "Number"
        if token in NUMBERS
        else "Parameter"
        if token == PARAMETER
        else "other"
    )


def own_class(kind):
    return next(
        (name for name in ("String", "Number", "Parameter") if kind.startswith(name)), "other"
    )


@pytest.mark.parametrize("standard_strings", [True, False])
def test_tokens_start_where_the_servers_do(oracle, standard_strings):
    random = Random(standard_strings)
    texts = ["".join(random.choices(FRAGMENTS, k=random.randint(1, 14))) for _ in range(CASES)]
    oracle.execute(f"SET standard_conforming_strings = {standard_strings}")
    major = oracle.info.server_version // 10000
    answers = oracle.execute(
        "SELECT tokens_or_null(t) FROM unnest(%b::text[]) t", [texts]
    ).fetchall()
    compared = 0
    for text, (answer,) in zip(texts, answers, strict=True):
        if answer is not None:
            pairs = (map(int, token.split(":")) for token in answer.split())
            expected = [(start, server_class(token)) for start, token in pairs]
            lexemes = sqlguard_core.lex(text.encode(), major, standard_strings)
            assert [
                (start, own_class(kind)) for kind, start, _ in lexemes if "Comment" not in kind
            ] == expected, text
            compared += 1
    assert compared > CASES // 5
