"""What the guard learns by itself, and what it does with that."""

import psycopg
import pytest

from harness.cluster import PRELOAD, Cluster
from support import HONEST, Database, eventually, findings, outcome

LOGIN = "SELECT id FROM users WHERE name = '{}' AND password = 'x'"
UNION = "SELECT name FROM users WHERE id = 0 UNION SELECT holder FROM cards WHERE holder <> ''"
NARROWED = LOGIN.format("a' AND role = 'user")


@pytest.fixture(autouse=True)
def cards(request):
    if "db" in request.fixturenames:
        add_cards(request.getfixturevalue("db"))


def add_cards(db):
    db.admin("CREATE TABLE cards (holder text)", "GRANT ALL ON cards TO PUBLIC")
    return db


def send(connection, *statements, times=3):
    assert {outcome(connection, sql) for sql in statements * times} == {"ok"}


def stored(db, table, columns="statement"):
    query = f"SELECT {columns} FROM sqlguard.{table} WHERE login_role = 'app'"
    return db.admin("SELECT sqlguard.flush()", query).splitlines()


def test_a_statement_is_known_at_its_third_sighting_from_any_connection(db):
    for _ in range(2):
        send(db.connect(), HONEST, times=1)
    assert stored(db, "baselines") == []
    send(db.connect(), HONEST, times=1)
    assert outcome(db.connect(), UNION) == "42Q01"
    assert stored(db, "baselines") == ["select name from users where id = ?"]
    assert db.alerts("known_statement") == ["select name from users where id = ?"]
    assert outcome(db.connect("other"), UNION) == "ok"


def test_log_mode_flags_what_block_mode_would_and_learns_none_of_it(db):
    db.set_for_app("mode = log")
    send(db.connect(), HONEST)
    send(db.connect(), UNION, times=5)
    flagged = db.admin("SELECT sqlguard.flush()", "SELECT count FROM sqlguard.would_block")
    assert (flagged, len(stored(db, "baselines"))) == ("5", 1)


def test_dynamic_sql_is_learned_too(db):
    db.admin(
        """CREATE FUNCTION find(wanted text) RETURNS SETOF text LANGUAGE plpgsql AS $$
           BEGIN RETURN QUERY EXECUTE 'SELECT name FROM users WHERE id = ' || wanted; END $$"""
    )
    app = db.connect()
    app.execute("SELECT find(n::text) FROM generate_series(1, 3) n")
    assert outcome(app, "SELECT find(%s)", "0 UNION SELECT holder FROM cards") == "42Q01"


def test_a_prepared_statement_counts_when_it_runs_and_only_then(db):
    app, sorted_by = db.connect(), "SELECT name FROM users WHERE id = $1 ORDER BY {}"
    for name in (b"a", b"b", b"c"):
        app.pgconn.prepare(name, sorted_by.format("name").encode())
    assert stored(db, "baselines") == []
    for _ in range(3):
        assert app.pgconn.exec_prepared(b"a", [b"1"]).ntuples == 1
    attack = sorted_by.format("(SELECT max(holder) FROM cards)").replace("$1", "%s")
    assert outcome(app, attack, 1) == "42Q01"


def test_an_input_that_adds_a_parameter_is_parsed_but_teaches_nothing(db):
    app = db.connect()
    send(app, HONEST)
    for _ in range(4):
        assert app.pgconn.exec_params(f"{UNION} AND holder <> $1".encode(), []).error_message
    assert outcome(app, f"{UNION} AND holder <> 'a'") == "42Q01"
    assert len(stored(db, "baselines")) == 1


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_what_is_known_and_sealed_survives_a_restart_and_a_crash(own_db, mode):
    db = add_cards(own_db())
    send(db.connect(), HONEST, LOGIN.format("a"))
    assert outcome(db.connect(), LOGIN.format("D'Arcy")) == "42601"
    db.admin("SELECT sqlguard.flush()")
    db.cluster.restart(mode)
    assert [outcome(db.connect(), sql) for sql in (UNION, NARROWED)] == ["42Q01"] * 2


def test_a_standby_knows_its_own_traffic_through_a_restart_and_a_promotion(own_db):
    db = add_cards(own_db())
    with Cluster(PRELOAD, standby_of=db.cluster) as standby:
        send(db.connect(cluster=standby), HONEST)
        assert outcome(db.connect(cluster=standby), UNION) == "42Q01"
        eventually((standby.data / "pg_sqlguard/learned.jsonl").exists)
        standby.restart("immediate")
        assert outcome(db.connect(cluster=standby), UNION) == "42Q01"
        standby.pg_ctl("promote")
        count = "SELECT count(*) FROM sqlguard.baselines WHERE login_role = 'app'"
        eventually(lambda: standby.sql(count, database=db.name) == "1")
        assert outcome(db.connect(cluster=standby), UNION) == "42Q01"


def test_a_standby_hears_of_a_revocation_while_nobody_is_connected(own_db):
    db = add_cards(own_db())
    send(db.connect(), HONEST)
    outcome(db.connect(), UNION)
    db.admin(f"SELECT sqlguard.allow({db.alerts('id')[0]})")
    with Cluster(PRELOAD, standby_of=db.cluster) as standby:

        def try_once():
            with db.connect(cluster=standby) as app:
                return outcome(app, UNION)

        assert try_once() == "ok"
        db.admin("SELECT sqlguard.revoke(id) FROM sqlguard.exceptions")
        eventually(lambda: try_once() == "42Q01")


def test_a_broken_quote_seals_a_point_and_allow_lifts_the_seal(db):
    app = db.connect()
    send(app, LOGIN.format("a"))
    assert outcome(app, LOGIN.format("D'Arcy")) == "42601"
    assert stored(db, "seals", "proof, statement") == [
        "broken_quote|select id from users where name = <<input>> and password = ?"
    ]
    assert [outcome(app, sql) for sql in (LOGIN.format("D''Arcy"), NARROWED)] == ["ok", "42Q01"]
    db.admin(f"SELECT sqlguard.allow({db.alerts('id')[0]})")
    assert stored(db, "seals") == []
    assert outcome(app, LOGIN.format("a' AND id > 0 AND role <> 'user")) == "ok"


def test_flagged_statements_seal_their_point(db):
    app = db.connect()
    send(app, HONEST)
    for number in range(3):
        assert outcome(app, UNION.replace("holder", f"holder AS h{number}", 1)) == "42Q01"
    assert stored(db, "seals", "proof") == ["flagged_statements"]
    assert [outcome(app, sql) for sql in (f"{HONEST} AND role = 'user'", HONEST)] == ["42Q01", "ok"]


def test_deleted_rows_are_forgotten(db):
    app = db.connect()
    send(app, HONEST)
    db.admin("SELECT sqlguard.flush()", "DELETE FROM sqlguard.baselines")
    assert outcome(app, UNION) == "ok"


def test_a_transactions_own_exception_reaches_nobody_else(db):
    first, second = db.connect("postgres"), db.connect("postgres")
    send(first, HONEST)
    outcome(first, UNION)
    alert = db.alerts("id")[0]
    with first.transaction(force_rollback=True):
        first.execute(f"SELECT sqlguard.allow({alert})")
        assert [outcome(one, UNION) for one in (first, second)] == ["ok", "42Q01"]
    assert outcome(first, UNION) == "42Q01"


def test_learning_leaves_saved_plans_alone(db):
    app, judged = db.connect("other"), "SELECT judged FROM sqlguard.stats"
    for _ in range(4):
        app.execute(HONEST, prepare=True)
    send(db.connect(), *(f"SELECT id AS c{number} FROM users" for number in range(5)))
    before = db.admin("SELECT sqlguard.flush()", judged)
    app.execute(HONEST, prepare=True)
    # Only the command that switches the guard off for the administrator was judged meanwhile.
    assert int(db.admin(judged)) - int(before) == 1


def test_a_copied_database_keeps_what_was_known_and_a_new_one_of_that_name_does_not(db):
    send(db.connect(), HONEST)
    db.admin("SELECT sqlguard.flush()")
    db.close()
    db.cluster.sql(f"CREATE DATABASE {db.name}_copy TEMPLATE {db.name}", f"DROP DATABASE {db.name}")
    db.cluster.sql(f"ALTER DATABASE {db.name}_copy SET sqlguard.mode = block")
    with psycopg.connect(db.cluster.dsn(f"{db.name}_copy", "app")) as app:
        assert outcome(app, UNION) == "42Q01"
    assert outcome(add_cards(Database(db.cluster, db.name)).connect(), UNION) == "ok"


def test_scan_predicts_the_extension(own_db):
    db = add_cards(own_db({"log_statement": "all", "log_line_prefix": "%m [%p] %u@%d "}))
    db.set_for_app("mode = log")
    app = db.connect()
    send(app, HONEST, LOGIN.format("a"))
    for sql in (LOGIN.format("D'Arcy"), NARROWED, UNION, f"{HONEST} AND role = 'user'"):
        outcome(app, sql)
    outcome(db.connect("other"), UNION.replace("holder", "upper(holder)"))
    alerted = db.alerts("fingerprint")
    scanned = [
        found for found in findings("scan", db.cluster.log_file) if found["cause"] != "probe"
    ]
    assert len(alerted) == 2 and sorted(alerted) == sorted(
        found["fingerprint"] for found in scanned
    )
    assert all("<<input>>" in found["injectable_query"] for found in scanned)
