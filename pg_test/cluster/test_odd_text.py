"""Other encodings, long and deep texts, and the limits."""

import re
from pathlib import Path

import pytest

from support import HONEST, Database, outcome


@pytest.mark.parametrize(
    ("encoding", "name"), [("LATIN1", "größe"), ("EUC_JP", "表示"), ("SQL_ASCII", "größe")]
)
def test_other_encodings_reach_the_table_intact(shared_cluster, encoding, name):
    db = Database(shared_cluster, encoding.lower(), f"ENCODING {encoding} TEMPLATE template0")
    admin = db.connect("postgres", client_encoding="SJIS" if encoding == "EUC_JP" else "LATIN1")
    assert outcome(admin, f"SELECT id AS {name} FROM users WHERE name = '{name}'") == "ok"
    assert outcome(admin, f"SELECT id AS {name} FROM users WHERE name = '{name}' OR 1=1") == "42Q01"
    admin.execute("SELECT sqlguard.flush()")
    assert name in admin.execute("SELECT statement FROM sqlguard.alerts").fetchone()[0]
    assert admin.execute("SELECT kind FROM sqlguard.explain(1)").fetchone() == ("tautology",)
    db.close()


def test_a_second_byte_that_looks_like_a_backslash_escapes_nothing(db):
    app = db.connect(client_encoding="SJIS")
    assert "表".encode("sjis").endswith(b"\\")
    assert outcome(app, "SELECT 1 FROM users WHERE name = E'表' OR 1=1 --'") == "42Q01"


def test_backslashes_follow_the_sessions_setting(db):
    statement = r"SELECT name FROM users WHERE name = 'x\' OR 1=1 --'"
    old = db.connect(options="-c standard_conforming_strings=off -c escape_string_warning=off")
    assert (outcome(old, statement), outcome(db.connect(), statement)) == ("ok", "42Q01")


def test_numbers_follow_the_servers_version(db):
    app = db.connect()
    glued = outcome(app, "SELECT name FROM users WHERE id = 1union select password FROM users")
    assert glued == ("42Q01" if app.info.server_version < 150000 else "42601")
    if app.info.server_version >= 160000:
        assert outcome(app, "SELECT name FROM users WHERE id = 0x1 OR 1_0 = 1_0") == "42Q01"


@pytest.mark.parametrize("place", [0, 20_000, 40_000])
def test_an_injection_is_found_anywhere_in_a_megabyte(db, place):
    conditions = [f"(id = {n} AND name = 'x')" for n in range(40_000)]
    app = db.connect(options="-c jit=off")
    assert (
        outcome(app, f"PREPARE long AS SELECT 1 FROM users WHERE {' OR '.join(conditions)}") == "ok"
    )
    conditions.insert(place, "name = '' OR 'a'='a'")
    assert outcome(app, f"SELECT 1 FROM users WHERE {' OR '.join(conditions)}") == "42Q01"


def capped(db, megabytes):
    """A connection whose backend can allocate only so much more."""
    app = db.connect()
    app.execute(HONEST)
    status = Path(f"/proc/{app.info.backend_pid}/status").read_text()
    limit = int(re.findall(r"VmData:\s+(\d+)", status)[0]) * 1024 + megabytes * 2**20
    db.cluster.run_as_owner("prlimit", f"--pid={app.info.backend_pid}", f"--data={limit}")
    return app


def as_code(text, depth=1):
    for level in range(depth):
        text = f"SELECT query_to_xml($q{level}${text}$q{level}$, true, true, '')"
    return text


def test_comments_may_nest_without_limit(db):
    app, comment = capped(db, 64), "/* " * 1_000_000 + "*/ " * 1_000_000
    assert outcome(app, f"{HONEST} {comment}") == "ok"
    assert outcome(app, f"{HONEST} {comment} OR 1=1") == "42Q01"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (as_code("SELECT 1", 9), "code in literals is nested more than 8 deep"),
        (as_code("SELECT 1", 3000), "code in literals is nested more than 8 deep"),
        (as_code("SELECT " + "(" * 5_000_000), "brackets are nested more than 10000 deep"),
        (as_code("SELECT " + "n" * 5_000_000), "a name or operator is longer than 64 kB"),
    ],
    ids=["code", "much-code", "brackets", "name"],
)
def test_a_text_past_a_limit_is_unjudged(db, text, reason):
    assert outcome(capped(db, 64), text) == "55Q01"
    assert db.alerts("cause, evidence") == [f"unjudged|{reason}"]


def test_want_of_memory_fails_the_statement_and_not_the_server(own_db):
    db, text = own_db(), f"SELECT 1 /* {'x' * 2**23} */, 'a'"
    for _ in range(8):
        text = "SELECT query_to_xml('{}', true, true, '')".format(text.replace("'", "''"))
    # The server's own copies fit, and the eight decoded ones do not.
    assert outcome(capped(db, 88), text) == "55Q01"
    assert db.alerts("evidence") == ["there is no memory to decode a literal"]
