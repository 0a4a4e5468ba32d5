"""Injections that are hidden by a comment, a nested body, padding or a disguise."""

import pytest

from harness.cluster import major_version
from support import HONEST, INJECTION, SPLICED, outcome, unseen_statement

LOGIN = "SELECT id FROM users WHERE name = '{}' AND password = 'x'\nLIMIT 1"
# Each holds a query, in a body that is itself in a body.
NESTED = {
    "do": "DO $a$ BEGIN DO $b$ BEGIN PERFORM ({}); END $b$; END $a$",
    "do language": "DO $a$ BEGIN DO LANGUAGE plpgsql $b$ BEGIN PERFORM ({}); END $b$; END $a$",
    "quoted language": "DO $a$ BEGIN DO LANGUAGE 'plpgsql' $b$ BEGIN PERFORM ({}); END $b$; END $a$",
    "function": "DO $a$ BEGIN CREATE FUNCTION f() RETURNS text LANGUAGE sql AS $b$ {} $b$; END $a$",
    "procedure in a branch": """DO $a$ BEGIN IF now() IS NOT NULL THEN
        CREATE OR REPLACE PROCEDURE p() AS $b$ BEGIN PERFORM ({}); END $b$ LANGUAGE plpgsql; END IF; END $a$""",
    "three deep": """DO $a$ BEGIN DO LANGUAGE plpgsql $b$ BEGIN
        CREATE FUNCTION f() RETURNS text LANGUAGE sql AS $c$ {} $c$; END $b$; END $a$""",
    "do in a function": """CREATE FUNCTION f() RETURNS void LANGUAGE plpgsql AS $a$ BEGIN
        DO LANGUAGE plpgsql $b$ BEGIN PERFORM ({}); END $b$; END $a$; SELECT f()""",
}


@pytest.mark.parametrize("baseline", ["off", "compare"])
def test_a_line_break_before_the_comment_hides_no_truncation(db, baseline):
    db.set_for_app("baseline = learn")
    db.connect().execute(LOGIN.format("alice"))
    db.admin("SELECT sqlguard.flush()")
    db.set_for_app(f"baseline = {baseline}")
    app = db.connect()
    gaps = ["", "\n", "\r", "\r\n", "\n\n", " \n\t", "\n/* */", "/*\n*/", "\n--\n"]
    outcomes = {gap: outcome(app, LOGIN.format(f"alice'{gap}--")) for gap in gaps}
    assert outcomes == dict.fromkeys(gaps, "42Q01")


def test_a_comment_on_a_line_of_its_own_is_no_truncation(db):
    app = db.connect()
    for comment in ["-- AND role = 'admin'", "-- the user's own row", "-- don't sort"]:
        statement = f"SELECT id FROM users WHERE name = 'alice'\n{comment}\nLIMIT 1"
        assert outcome(app, statement) == "ok", comment


@pytest.mark.parametrize("nesting", NESTED)
def test_a_body_in_a_body_is_judged(db, nesting):
    db.admin("GRANT CREATE ON SCHEMA public TO app")
    app, injected = db.connect(), NESTED[nesting].format(f"{INJECTION} LIMIT 1")
    assert outcome(app, injected) == "42Q01"
    assert outcome(app, NESTED[nesting].format(HONEST)) == "ok"
    db.admin("DROP ROUTINE IF EXISTS f, p")
    db.set_for_app("mode = log")
    assert outcome(db.connect(), injected) == "ok"
    assert db.alerts("action, count") == ["blocked|1", "logged|1"]


@pytest.mark.skipif(major_version() < 17, reason="a vertical tab is white space from version 17")
@pytest.mark.parametrize("tab", [r"\v", r"\x0b", r"\013", "\v"])
def test_a_vertical_tab_hides_no_code(db, tab):
    app, body = db.connect(), f"BEGIN PERFORM name FROM users WHERE id = 0{tab}{{}}; END"
    assert outcome(app, f"DO E'{body.format(f'OR{tab}1=1')}'") == "42Q01"
    assert outcome(app, f"DO E'{body.format(f'LIMIT{tab}1')}'") == "ok"


def padding(columns):
    """A condition that no shape can shorten, of about 70 bytes a column."""
    names = ", ".join(f"id AS {'x' * 55}{number}" for number in range(columns))
    return f"EXISTS (SELECT {names})"


@pytest.mark.parametrize(
    "added",
    [
        f" AND {padding(600)}",
        f" AND {'x' * 60} IS NULL" * 600,
        " AND name <> role" * 2500,
    ],
    ids=["subquery", "long names", "conditions"],
)
def test_padding_does_not_push_a_splice_out_of_sight(db, added):
    known = "SELECT name FROM users WHERE id = {} ORDER BY name LIMIT 1"
    db.admin(f"ALTER TABLE users ADD {'x' * 60} int")
    db.set_for_app("baseline = learn")
    db.connect().execute(known.format(1))
    db.admin("SELECT sqlguard.flush()")
    db.set_for_app("baseline = compare")
    # Leaves the verdict to the baseline, whatever the model makes of the padding.
    db.set_for_app("threshold = 1")
    app = db.connect()
    assert outcome(app, known.format("1 OR role = 'admin'")) == "42Q01"
    assert outcome(app, known.format(f"1 OR role = 'admin'{added}")) == "42Q01"
    assert outcome(app, known.format(f"1{added} OR role = 'admin'")) == "42Q01"


@pytest.mark.parametrize(
    "added",
    [
        "PREPARE p AS SELECT $1::int",
        "PREPARE p (int) AS SELECT name FROM users WHERE id = $1",
        "CREATE FUNCTION pg_temp.f(int) RETURNS int LANGUAGE sql AS 'SELECT $1'",
        "CREATE FUNCTION pg_temp.f(int) RETURNS int RETURN $1",
    ],
    ids=["prepare", "typed prepare", "body", "return"],
)
def test_a_parameter_that_no_client_binds_excuses_no_splice(db, added):
    db.teach()
    db.set_for_app("threshold = 1")
    assert outcome(db.connect(), f"{SPLICED}; {added}") == "42Q01"


def test_growth_by_the_application_is_still_no_splice(db):
    db.teach()
    app = db.connect()
    assert outcome(app, f"{HONEST} OR role = %s", "admin") == "ok"
    assert outcome(app, f"SELECT role FROM users WHERE {padding(600)}") == "ok"


@pytest.mark.parametrize(
    "lock", ["REINDEX INDEX sqlguard.baselines_pkey", "LOCK TABLE sqlguard.baselines"]
)
def test_a_baseline_that_could_never_be_read_passes_no_splice(own_db, lock):
    db = own_db({"max_prepared_transactions": 1})
    db.teach()
    db.set_for_app("timeout = 200")
    # A prepared transaction holds its locks from the first moment after a restart.
    db.admin("BEGIN", lock, "PREPARE TRANSACTION 'hold'")
    db.cluster.restart()
    admin = db.connect("postgres", options="-c sqlguard.mode=off")
    admin.execute("SELECT sqlguard.score(%s)", [SPLICED])
    app = db.connect()
    # The table can be read without that index.
    rejections = {"55Q01", "42Q01"} if "INDEX" in lock else {"55Q01"}
    assert {outcome(app, SPLICED) for _ in range(2)} <= rejections
    admin.execute("ROLLBACK PREPARED 'hold'")
    assert (outcome(app, SPLICED), outcome(app, HONEST)) == ("42Q01", "ok")


def nested_code(depth):
    inner = nested_code(depth - 1) if depth > 1 else "SELECT 1"
    return f"SELECT query_to_xml($q{depth}${inner}$q{depth}$, true, true, '') WHERE false"


PAST_A_LIMIT = {
    "name": f"SELECT 1 AS {'a' * 66_000}",
    "quoted name": f'SELECT 1 AS "{"a" * 66_000}"',
    "brackets": f"SELECT query_to_xml('SELECT {'(' * 10_001}1{')' * 10_001}', true, true, '') WHERE false",
    "code": nested_code(9),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_a_text_past_a_limit_is_no_outage(db, limit):
    statement = f"{PAST_A_LIMIT[limit]}; {INJECTION}"
    db.set_for_app("on_failure = pass")
    for baseline in ("off", "learn", "compare"):
        db.set_for_app(f"baseline = {baseline}")
        app = db.connect()
        assert outcome(app, statement) == "55Q01", baseline
        assert outcome(app, unseen_statement()) == "ok"
    db.set_for_app("mode = log")
    assert outcome(db.connect(), statement) == "ok"
    assert db.alerts("cause, action, count") == ["unjudged|blocked|3", "unjudged|logged|1"]
