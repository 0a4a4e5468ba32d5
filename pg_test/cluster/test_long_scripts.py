"""The short cuts for scripts and loops hide no injection, and lose no alert."""

import pytest

from support import outcome, unseen_statement

INJECTION = "SELECT name FROM users WHERE name = '' OR 'a'='a' --'\n"


@pytest.mark.parametrize(
    "make",
    [lambda n: f"SELECT name FROM users WHERE id = {n}", lambda _: unseen_statement()],
    ids=["repeats", "all new"],
)
@pytest.mark.parametrize("place", [0, 250, 500])
def test_an_injection_is_found_anywhere_in_a_script(db, make, place):
    app, statements = db.connect(), [make(n) for n in range(500)]
    assert outcome(app, ";\n".join(statements)) == "ok"
    statements = [make(n) for n in range(500)]
    statements.insert(place, INJECTION)
    assert outcome(app, ";\n".join(statements)) == "42Q01"


def test_a_repeat_whose_literal_matters_is_read(db):
    calls = [
        f"SELECT set_config('{name}', 'off', false)"
        for name in ["app.mode"] * 50 + ["sqlguard.mode"] * 2
    ]
    assert outcome(db.connect("postgres"), "; ".join([*calls, *calls[:50]])) != "ok"
    assert db.alerts("cause") == ["tamper"]


@pytest.mark.parametrize(("mode", "ran"), [("log", 300), ("block", 0)])
def test_each_flagged_statement_of_a_loop_is_counted_under_its_own_shape(db, mode, ran):
    db.set_for_app(f"mode = {mode}")
    db.admin("""CREATE FUNCTION search(conditions text[]) RETURNS int LANGUAGE plpgsql AS $$
        DECLARE ran int := 0; BEGIN
            FOR n IN 1..300 LOOP BEGIN
                EXECUTE 'SELECT name FROM users WHERE id = ' || n || conditions[1 + n % 3];
                ran := ran + 1;
            EXCEPTION WHEN OTHERS THEN NULL; END; END LOOP;
            RETURN ran;
        END $$""")
    conditions = [" OR 1=1", " OR 1=1", " UNION SELECT version()"]
    assert db.connect().execute("SELECT search(%s)", [conditions]).fetchone() == (ran,)
    counts = "SELECT sum(count) FROM sqlguard.alerts GROUP BY fingerprint ORDER BY 1"
    assert db.admin("SELECT sqlguard.flush()", counts).split() == ["100", "200"]
