"""What an alert says of where its statement came from, and of what became of it."""

import json

import pytest

from harness.cluster import PRELOAD
from support import HONEST, INJECTION, log_lines, outcome

OUTCOME = "count, failed, rows, relations"
STOLEN = f"{INJECTION} UNION SELECT holder FROM cards"


@pytest.fixture
def shop(db):
    db.set_for_app("mode = log")
    db.admin(
        "CREATE TABLE cards (holder text) PARTITION BY LIST (holder)",
        "CREATE TABLE all_cards PARTITION OF cards DEFAULT",
        "INSERT INTO cards SELECT 'holder ' || n FROM generate_series(1, 100) n",
        "GRANT ALL ON cards TO app",
        "CREATE TABLE vault (code text)",
        """CREATE FUNCTION run(query text) RETURNS int LANGUAGE plpgsql AS $$
           DECLARE found record; seen int := 0;
           BEGIN FOR found IN EXECUTE query LOOP seen := seen + 1; END LOOP; RETURN seen;
           EXCEPTION WHEN OTHERS THEN RETURN -1; END $$""",
    )
    return db


@pytest.mark.parametrize(
    ("statement", "state", "recorded"),
    [
        (STOLEN, "ok", "2|0|204|{public.cards,public.users}"),
        ("UPDATE users SET role = role WHERE id = 0 OR 1=1", "ok", "2|0|4|{public.users}"),
        (f"{INJECTION} AND (SELECT max(holder) FROM cards)::int = 1", "22P02", "2|2|0|{public.cards,public.users}"),
        (f"{INJECTION} UNION SELECT code FROM vault", "42501", "2|2||{}"),
        (f"{INJECTION}; SELECT missing", "42703", "2|2|4|{public.users}"),
        (f"{INJECTION}; EXPLAIN SELECT 1; COMMIT; TABLE cards", "ok", "2|0|204|{public.cards,public.users}"),
        (f"{INJECTION}; TRUNCATE cards; ROLLBACK", "ok", "2|0|4|{public.cards,public.users}"),
        (f"{INJECTION} AND run('TABLE ca' || 'rds') > 0", "ok", "2|0|4|{public.cards,public.users}"),
    ],
    ids=["read", "write", "error", "refused", "stacked error", "stacked", "command", "function"],
)  # fmt: skip
def test_a_statement_that_ran_has_its_outcome(shop, statement, state, recorded):
    app = shop.connect()
    for _ in range(2):
        assert outcome(app, statement) == state
        # Neither an ordinary statement nor its failure is taken for the flagged one's.
        assert [outcome(app, sql) for sql in (HONEST, "SELECT 1 / 0")] == ["ok", "22012"]
    assert shop.alerts(OUTCOME) == [recorded]


def test_a_blocked_statement_has_none(db):
    assert outcome(db.connect(), INJECTION) == "42Q01"
    assert db.alerts(OUTCOME) == ["1|||"]


def test_a_copy_of_a_table_counts_its_rows(shop):
    app = shop.connect()
    app.pgconn.send_query(b"SELECT 1 FROM cards WHERE false OR 1=1 LIMIT 0; COPY users TO STDOUT")
    while result := app.pgconn.get_result():
        while result.status == 3 and app.pgconn.get_copy_data(0)[0] > 0:
            pass
    assert shop.alerts(OUTCOME) == ["1|0|2|{public.cards,public.users}"]


def test_each_run_of_a_prepared_statement_counts(shop):
    app = shop.connect()
    app.pgconn.prepare(b"saved", f"{INJECTION} AND id <= $1".encode())
    for limit in (b"1", b"2", b"2"):
        assert app.pgconn.exec_prepared(b"saved", [limit]).ntuples == int(limit)
        app.execute(HONEST)
    assert shop.alerts(OUTCOME) == ["1|0|5|{public.users}"]


def test_an_outcome_that_overtakes_its_alert_in_the_queue_still_counts(shop):
    app, failing = shop.connect(), f"{INJECTION} AND name::int = 1"
    app.pgconn.prepare(b"saved", failing.encode())
    shop.admin("SELECT sqlguard.flush()")
    with shop.hold_the_table():
        assert app.pgconn.exec_prepared(b"saved", []).error_message
        assert outcome(app, failing) == "22P02"
    assert shop.alerts("count, failed") == ["2|2"]


def test_a_later_error_in_its_transaction_is_not_its_own(shop):
    app = shop.connect()
    with app.transaction(force_rollback=True):
        app.execute(f"{INJECTION} AND id <= %s", [2])
        assert outcome(app, "SELECT missing FROM users WHERE id = %s", 1) == "42703"
    assert shop.alerts(OUTCOME) == ["1|0|2|{public.users}"]


def test_dynamic_sql_is_counted_over_all_fetches_and_through_a_handler(shop):
    app = shop.connect()
    for statement, seen in [(STOLEN, 102), (f"{INJECTION} AND name::int = 1", -1)]:
        assert app.execute("SELECT run(%s)", [statement]).fetchone() == (seen,)
    assert shop.alerts(f"function, {OUTCOME}") == [
        "run(text)|1|0|102|{public.cards,public.users}",
        "run(text)|1|1|0|{public.users}",
    ]


@pytest.mark.parametrize("order", ["pg_stat_statements, {}", "{}, pg_stat_statements"])
def test_pg_stat_statements_keeps_its_figures(own_db, order):
    db = own_db({"shared_preload_libraries": order.format(PRELOAD["shared_preload_libraries"])})
    db.set_for_app("mode = log")
    db.admin("CREATE EXTENSION pg_stat_statements")
    db.connect().execute(INJECTION)
    figures = "SELECT rows, total_exec_time > 0, shared_blks_hit > 0 FROM pg_stat_statements WHERE userid = 'app'::regrole"
    assert (db.admin(figures), db.alerts("rows")) == ("2|t|t", ["2"])


def test_an_alert_names_its_session_and_its_request(own_db):
    db = own_db({"log_line_prefix": "%c "})
    app, trace = db.connect(), "00-5bd66ef5095369c7b0d1f8f4bd33716a-c532cb4098ac3dd2-01"
    comment = f"/*route='%2Fusers%0A%ff',traceparent='{trace}',user='topsecret'*/"
    assert outcome(app, f"{INJECTION} -- ' {comment}") == "42Q01"
    pid, session, server, tags = db.alerts("pid, session_id, server, tags")[0].split("|")
    assert (int(pid), server.rpartition(":")[2]) == (app.info.backend_pid, "5432")
    assert f"{session} LOG:  pg_sqlguard: alert" in db.cluster.log()
    assert json.loads(tags) == {"route": "/users%0A%FF", "traceparent": trace}
    assert log_lines(db.cluster.log())[0]["tags"] == json.loads(tags)
    assert "topsecret" not in db.cluster.log()

    db.cluster.reload({"sqlguard.tags": "user"})
    assert outcome(db.connect(application_name="later"), f"{comment} {INJECTION}") == "42Q01"
    assert db.alerts("tags")[1] == '{"user": "topsecret"}'
