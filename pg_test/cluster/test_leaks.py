"""With redaction on, no value reaches anything that the guard writes, however it is quoted."""

import pytest

from support import log_lines, outcome

SECRET = "topsecret"
ONE_STRAY = f"1 FROM users WHERE name = 'O'Brien' AND password = '{SECRET}'"
# The second stray quote makes the text lex to its end.
TWO_STRAYS = f"{ONE_STRAY} AND role = 'D'Arcy'"
CODE = {
    "do": "DO $$ BEGIN PERFORM {}; END $$",
    "function": "CREATE FUNCTION pg_temp.f() RETURNS int LANGUAGE sql AS $$ SELECT {} $$",
    "execute": "DO $$ BEGIN IF false THEN EXECUTE $q$SELECT {}$q$; END IF; END $$",
    "query_to_xml": "SELECT query_to_xml($$SELECT {}$$, true, true, '') WHERE false",
    "dblink": "SELECT dblink('far', $$SELECT {}$$) WHERE false",
}


def written_about(db, statements):
    """Has each statement learned for one role and flagged for another. Returns where SECRET went."""
    db.set_for_app("baseline = learn")
    db.admin(
        f"ALTER ROLE other IN DATABASE {db.name} SET sqlguard.baseline = strict",
        "CREATE EXTENSION dblink",
    )
    start = len(db.cluster.log())
    app, other = db.connect(), db.connect("other")
    for statement in statements:
        with app.transaction(force_rollback=True):
            outcome(app, statement)
        assert outcome(other, statement) in ("42Q01", "55Q01"), statement
    # The server's own errors quote the statement, which the guard cannot help.
    lines = log_lines(db.cluster.log()[start:])
    written = {
        "alerts": db.alerts("alerts, sqlguard.explain(id)"),
        "log": lines,
        "baselines": db.admin("TABLE sqlguard.baselines").splitlines(),
        "export": [db.admin("SELECT sqlguard.export_policy()")],
    }
    assert written["alerts"] and lines
    leaks = {
        place: [row for row in rows if SECRET in str(row).lower()]
        for place, rows in written.items()
    }
    return {place: rows for place, rows in leaks.items() if rows}


@pytest.mark.parametrize("query", [ONE_STRAY, TWO_STRAYS], ids=["one", "two"])
@pytest.mark.parametrize("code", CODE)
def test_a_stray_quote_in_code_turns_no_literal_into_a_name(db, code, query):
    assert written_about(db, [CODE[code].format(query)]) == {}


@pytest.mark.parametrize(
    "query",
    [
        f"1 FROM users WHERE name = 'James'' AND password = '{SECRET}'",
        f"1 FROM users WHERE name = 'O'Brien' AND password = 'my {SECRET} word' AND role = 'D'Arcy'",
        f"1 FROM users WHERE name = 'O'Brien' AND password = '\"{SECRET}\"'",
        f"1 FROM users WHERE name = E'C:\\' AND password = '{SECRET}'",
        f'1 FROM users WHERE "na"me" = 1 AND password = \'{SECRET}\' AND "ro"le" = 2',
    ],
    ids=["last", "phrase", "quoted", "backslash", "in a name"],
)
def test_nor_does_another_kind_of_stray_quote(db, query):
    assert written_about(db, [code.format(query) for code in CODE.values()]) == {}


@pytest.mark.parametrize(
    "command",
    [
        "SET app.key = {}",
        "SET LOCAL app.key TO {}",
        "SET SESSION app.key = other, {}",
        "SELECT 1; SET app.key = {}",
        "DO $$ BEGIN SET app.key = {}; END $$",
        "ALTER ROLE app SET app.key = {}",
        "ALTER USER app IN DATABASE postgres SET app.key TO {}",
        "ALTER DATABASE postgres SET app.key = {}",
        "ALTER SYSTEM SET app.key = {}",
        "ALTER FUNCTION abs(int) SET app.key = {}",
        "CREATE FUNCTION pg_temp.f() RETURNS int SET app.key = {} LANGUAGE sql AS 'SELECT 1'",
    ],
)
def test_a_settings_value_is_data_though_written_as_a_name(db, command):
    values = [SECRET, f'"{SECRET}"', f'U&"{SECRET}"']
    assert written_about(db, [command.format(value) for value in values]) == {}


def test_real_names_stay_in_the_shape(db):
    admin = db.connect("postgres", options="-c sqlguard.mode=off")
    for statement, name in [
        ("UPDATE users SET name = nickname", "nickname"),
        ("INSERT INTO users VALUES (1) ON CONFLICT (id) DO UPDATE SET name = nickname", "nickname"),
        ("ALTER TABLE users ALTER name SET DEFAULT nickname()", "nickname"),
        ("SET app.key = x", "app"),
        ("SET app.key = x; SELECT nickname FROM users", "nickname"),
        (
            "DO $$ BEGIN PERFORM 1 FROM users WHERE name = 'O''Brien' AND nickname = 'x'; END $$",
            "nickname",
        ),
    ]:
        (shape,) = admin.execute("SELECT shape FROM sqlguard.inspect(%s)", [statement]).fetchone()
        assert name in shape, statement
