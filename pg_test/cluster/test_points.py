"""sqlguard.injection_points, and the ways of excusing and marking alerts."""

import subprocess

import psycopg
import pytest

from harness.cluster import AS_OWNER
from support import (
    HONEST,
    INJECTION,
    distinct_injection,
    eventually,
    free_port,
    make_known,
    outcome,
    program,
)

LOGIN = "SELECT id FROM users WHERE name = '{}' AND password = 'x' /*route='login'*/"
MARKED_LOGIN = "select id from users where name = <<input>> and password = ?"


def stolen(number):
    return f"SELECT name FROM users WHERE id = 0 UNION SELECT holder AS h{number} FROM cards /*route='profile'*/"


@pytest.fixture
def app(db):
    db.admin("CREATE TABLE cards AS SELECT 'alice' AS holder", "GRANT ALL ON cards TO PUBLIC")
    db.set_for_app("mode = log")
    app = db.connect()
    make_known(app, HONEST, LOGIN.format("a"))
    return app


def points(db, columns):
    return db.recorded(f"SELECT {columns} FROM sqlguard.injection_points")


def test_many_spellings_are_one_point(db, app):
    for number in (1, 2, 3, 3):
        assert outcome(app, stolen(number)) == "ok"
    db.set_for_app("mode = block")
    assert outcome(db.connect(), stolen(4)) == "42Q01"
    assert points(db, "login_role, statement, tags ->> 'route', attempts, ran, failed, rows, relations, is_sealed") == [
        "app|select name from users where id = <<input>>|profile|5|4|0|4|{public.cards,public.users}|t"
    ]  # fmt: skip
    assert "bind" in points(db, "fix")[0]
    assert set(db.alerts("point")) == set(points(db, "point"))
    # The seal is evidence enough.
    db.admin("DELETE FROM sqlguard.alerts")
    assert points(db, "attempts, is_sealed") == ["0|t"]


def test_a_customers_name_shows_the_point_and_a_fixed_one_comes_back(db, app):
    assert outcome(app, LOGIN.format("D'Arcy")) == "42601"
    assert points(db, "statement, tags ->> 'route', attempts, ran") == [f"{MARKED_LOGIN}|login|1|0"]
    assert "Arcy" not in db.alerts("alerts, sqlguard.explain(id)")[0]
    assert db.recorded("TABLE sqlguard.would_block") == []

    db.admin(
        "SELECT sqlguard.mark_fixed(login_role, point, 'bound') FROM sqlguard.injection_points"
    )
    assert points(db, "point") == []
    assert outcome(app, LOGIN.format("O'Brien")) == "42601"
    assert points(db, "attempts, fixed_at < last_seen") == ["2|t"]


@pytest.mark.parametrize(("handler", "state"), [("syntax_error", "ok"), ("no_data_found", "42601")])
def test_a_broken_quote_counts_once_whether_or_not_a_handler_hides_it(db, handler, state):
    db.admin(
        f"""CREATE FUNCTION find(wanted text) RETURNS int LANGUAGE plpgsql AS $$
            DECLARE found int;
            BEGIN EXECUTE 'SELECT id FROM users WHERE name = ''' || wanted || ''' LIMIT 1' INTO found; RETURN found;
            EXCEPTION WHEN {handler} THEN RETURN NULL; END $$"""
    )
    app = db.connect()
    make_known(app, "SELECT find('alice')")
    for connection in (app, db.connect()):
        assert outcome(connection, "SELECT find(%s)", "D'Arcy") == state
    assert points(db, "functions, attempts, is_sealed, fix LIKE '%USING%'") == [
        "{find(text)}|2|t|t"
    ]
    # The added callback leaves other errors as they were.
    with pytest.raises(psycopg.errors.UniqueViolation) as raised:
        app.execute("INSERT INTO users VALUES (find('alice'))")
    assert (raised.value.diag.constraint_name, raised.value.diag.context) == ("users_pkey", None)


def test_a_new_seal_reaches_a_statement_that_passed_before(db, app):
    narrowed = LOGIN.format("a' AND name = 'a")
    db.set_for_app("baseline = compare")
    db.set_for_app("mode = block")
    app = db.connect()
    assert outcome(app, narrowed) == "ok"
    assert outcome(app, LOGIN.format("D'Arcy")) == "42601"
    assert outcome(app, narrowed) == "42Q01"


def test_seals_are_exported(db, app):
    outcome(app, LOGIN.format("D'Arcy"))
    (policy,) = [" ".join(db.recorded("SELECT sqlguard.export_policy('app')"))]
    db.admin(f"SELECT sqlguard.import_policy($json${policy}$json$, 'other')")
    assert db.recorded("SELECT login_role FROM sqlguard.seals ORDER BY 1") == ["app", "other"]


def test_allowing_a_point_excuses_what_was_seen_there_but_no_marked_injection(db, app):
    for number in range(3):
        outcome(app, stolen(number))
    (point,) = points(db, "point")
    db.admin("SELECT sqlguard.mark(1, true)")
    assert db.admin(f"SELECT sqlguard.allow_point('app', '{point}', 'the report builder')") == "2"
    db.set_for_app("mode = block")
    app = db.connect()
    assert [outcome(app, stolen(number)) for number in range(4)] == ["42Q01", "ok", "ok", "42Q01"]
    assert points(db, "is_sealed") == ["f"]


@pytest.mark.parametrize("call", ["allow(id)", "mark(id, false)"])
def test_a_point_goes_with_its_last_false_alarm(db, app, call):
    for number in range(2):
        outcome(app, stolen(number))
    for alert, left in zip(db.alerts("id"), (1, 0), strict=True):
        db.admin(f"SELECT sqlguard.{call} FROM sqlguard.alerts WHERE id = {alert}")
        assert len(points(db, "point")) == left


def test_a_statement_is_allowed_by_its_reference_or_before_it_is_ever_sent(db):
    app = db.connect()
    with pytest.raises(psycopg.Error) as rejection:
        app.execute(INJECTION)
    reference = rejection.value.diag.message_detail.split()[-1].rstrip(".")
    db.recorded(f"SELECT sqlguard.allow_fingerprint('app', '{reference}')")
    db.admin(
        f"SELECT sqlguard.allow_statement('app', $${distinct_injection(1).replace('0', '4711')}$$)"
    )
    assert [outcome(app, distinct_injection(n)) for n in (1, 2)] == ["ok", "42Q01"]
    assert [outcome(one, INJECTION) for one in (app, db.connect("other"))] == ["ok", "42Q01"]
    stored = db.recorded("SELECT statement, specimen FROM sqlguard.exceptions WHERE specimen <> ''")
    assert len(stored) == 2 and "4711" not in str(stored)


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ("allow_fingerprint('app', 'abc')", "not a fingerprint"),
        ("allow_statement('apq', 'SELECT 1')", 'role "apq" does not exist'),
        ("allow_point('app', NULL)", "not a fingerprint"),
        ("mark_fixed('app', '1')", "not a fingerprint"),
        ("allow_statement('app', 'SELECT 1', expires_at => '2000-01-01')", "in the past"),
    ],
)
def test_bad_arguments_are_named(db, call, complaint):
    with pytest.raises(RuntimeError, match=complaint):
        db.admin(f"SELECT sqlguard.{call}")


def test_many_alerts_are_marked_at_once(db):
    app = db.connect()
    for number in range(4):
        outcome(app, distinct_injection(number))
    marking = "SELECT sqlguard.mark_all(array_agg(id), true) FROM sqlguard.alerts WHERE id > 1"
    assert db.recorded(marking) == ["3"]
    assert db.alerts("id", "is_injection") == ["2", "3", "4"]


def test_one_client_behind_pgbouncer_is_one_row(db):
    folder, port = db.cluster.folder, free_port()
    (folder / "hosts-users.txt").write_text('"app" ""\n')
    (folder / "hosts.ini").write_text(
        f"[databases]\n* = host={folder} port={db.cluster.port}\n[pgbouncer]\nunix_socket_dir = {folder}\n"
        f"listen_addr = 127.0.0.1\nlisten_port = {port}\nauth_type = trust\nauth_file = {folder}/hosts-users.txt\n"
        "application_name_add_host = 1\n"
    )
    for name in ("hosts-users.txt", "hosts.ini"):
        (folder / name).chmod(0o644)
    with subprocess.Popen([program("pgbouncer"), "-q", folder / "hosts.ini"], **AS_OWNER) as pooler:
        try:
            eventually((folder / f".s.PGSQL.{port}").exists)
            for host in ["127.0.0.1", str(folder)] * 3:
                with db.connect(host=host, port=port, application_name="shop") as client:
                    assert outcome(client, INJECTION) == "42Q01"
        finally:
            pooler.terminate()
    assert db.alerts("application_name, count") == ["shop - 127.0.0.1|3", "shop - unix|3"]
