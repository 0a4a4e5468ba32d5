"""A standby's alerts, with and without a way to its primary."""

import socket

import pytest

from harness.cluster import PRELOAD, Cluster
from support import HONEST, INJECTION, distinct_injection, eventually, make_known, outcome

LOGIN = "SELECT id FROM users WHERE name = '{}' AND password = 'x'"
NARROWED = LOGIN.format("a' AND role = 'user")
TOTALS = "SELECT count(*), sum(count) FROM sqlguard.alerts"


@pytest.fixture
def primary(own_db):
    db = own_db({"wal_retrieve_retry_interval": "100ms"})
    db.admin("CREATE ROLE courier LOGIN IN ROLE sqlguard_standby")
    return db


def standby_of(db, sends=True, **settings):
    conninfo = {"sqlguard.primary_conninfo": db.cluster.dsn(user="courier")} if sends else {}
    return Cluster(PRELOAD | {"port": 5433} | conninfo | settings, standby_of=db.cluster)


def attack(db, standby, numbers):
    with db.connect(cluster=standby) as app:
        assert {outcome(app, distinct_injection(number)) for number in numbers} == {"42Q01"}


def ask(standby, query):
    return standby.sql("SET sqlguard.mode = off", query, database="guarded")


def test_alerts_outcomes_lessons_and_seals_reach_the_primary(primary):
    db = primary
    db.set_for_app("mode = log")
    listener = db.connect("postgres")
    listener.execute("LISTEN sqlguard_alerts")
    with standby_of(db) as standby:
        app = db.connect(cluster=standby)
        make_known(app, HONEST, LOGIN.format("a"))
        assert [outcome(app, sql) for sql in (INJECTION, LOGIN.format("D'Arcy"))] == ["ok", "42601"]
        ask(standby, "SELECT sqlguard.flush()")
        assert db.alerts("cause, split_part(server, ':', 2), rows") == [
            "model|5433|2",
            "broken_quote|5433|",
        ]
        assert list(listener.notifies(timeout=20, stop_after=1))
        assert db.recorded("SELECT count FROM sqlguard.would_block") == ["1"]
        assert ask(standby, "SELECT count FROM sqlguard.would_block") == "1"
        assert db.status("silent_standbys, problem") == "0|"
        assert db.recorded("SELECT 1 FROM sqlguard.changes WHERE subject <> 'setting'") == []
        # The primary never saw that statement itself.
        db.set_for_app("mode = block")
        assert outcome(db.connect(), NARROWED) == "42Q01"


def test_without_the_setting_the_standby_shows_them_and_the_primary_says_so(primary):
    db = primary
    db.set_for_app("mode = log")
    with standby_of(db, sends=False) as standby:
        app = db.connect(cluster=standby)
        make_known(app, HONEST)
        app.execute(INJECTION)
        assert (
            ask(standby, "SELECT alert_id, count, kind FROM sqlguard.would_block") == "|1|tautology"
        )
        points = "SELECT statement, ran, rows, relations FROM sqlguard.injection_points"
        assert (
            ask(standby, points) == "select name from users where id = <<input>>|1|2|{public.users}"
        )
        for view in ("timeline", "top_clients"):
            assert ask(standby, f"SELECT count FROM sqlguard.{view}") == "1"
        assert "primary_conninfo" in ask(standby, "SELECT problem FROM sqlguard.status")
        eventually(lambda: db.status("silent_standbys") == "1")
        assert "missing" in db.status("problem")

        standby.reload({"sqlguard.primary_conninfo": db.cluster.dsn(user="courier")})
        eventually(lambda: db.alerts("count, rows") == ["1|2"])
        eventually(lambda: db.recorded("SELECT 1 FROM sqlguard.baselines WHERE login_role = 'app'"))
        assert db.status("silent_standbys") == "0"


@pytest.mark.parametrize("sends", [True, False])
def test_a_standbys_own_seal_is_lifted_from_the_primary(primary, sends):
    db = primary
    with standby_of(db, sends) as standby:
        app = db.connect(cluster=standby)
        make_known(app, LOGIN.format("a"))
        assert outcome(app, LOGIN.format("D'Arcy")) == "42601"
        ask(standby, "SELECT sqlguard.flush()")
        point = ask(standby, "SELECT point FROM sqlguard.injection_points")
        assert outcome(app, NARROWED) == "42Q01"
        ask(standby, "SELECT sqlguard.flush()")
        db.admin(f"SELECT sqlguard.allow_point('app', '{point}')")
        eventually(lambda: ask(standby, "SELECT count(*) FROM sqlguard.point_reviews") == "1")
        eventually(lambda: outcome(app, LOGIN.format("a' AND id > 0 AND role <> 'user")) == "ok")


@pytest.mark.parametrize("ending", ["the primary returns", "promotion"])
def test_each_arrives_once_across_an_outage_and_a_restart(primary, ending):
    db = primary
    with standby_of(db) as standby:
        attack(db, standby, [0, 1])
        ask(standby, "SELECT sqlguard.flush()")
        db.cluster.stop()
        attack(db, standby, [1, 2])
        eventually(lambda: "cannot be sent" in ask(standby, "SELECT problem FROM sqlguard.status"))
        assert standby.log().count("could not send alerts") == 1
        attack(db, standby, [3])
        assert ask(standby, "SELECT sum(count) FROM sqlguard.all_alerts") == "5"
        standby.restart()
        if ending == "promotion":
            standby.pg_ctl("promote")
        else:
            db.cluster.start()
        ask(standby, "SELECT sqlguard.flush()")
        assert ask(standby, TOTALS) == "4|5"


@pytest.mark.parametrize("replayed", [True, False])
def test_a_parcel_that_the_primary_took_is_neither_doubled_nor_lost_with_it(primary, replayed):
    db = primary
    with standby_of(db) as standby:
        ask(standby, "SELECT sqlguard.flush()")
        if replayed:
            standby.sql("SELECT pg_wal_replay_pause()")
        else:
            standby.sql("ALTER SYSTEM RESET primary_conninfo", "SELECT pg_reload_conf()")
            eventually(lambda: not standby.sql("SELECT pid FROM pg_stat_wal_receiver"))
        db.cluster.reload({"log_statement": "all"})
        attack(db, standby, [0])
        eventually(lambda: db.alerts("id"))
        # It is sent again and again, since the standby has not seen its delivery.
        start = len(db.cluster.log())
        eventually(lambda: db.cluster.log()[start:].count("SELECT sqlguard.deliver") >= 2)
        assert db.admin(TOTALS) == "1|1"
        db.cluster.stop()
        standby.pg_ctl("promote")
        ask(standby, "SELECT sqlguard.flush()")
        assert ask(standby, TOTALS) == "1|1"


def test_a_primary_that_does_not_answer_holds_up_no_revocation(primary):
    db = primary
    db.teach()
    with socket.create_server(("127.0.0.1", 0)) as mute:
        mute.settimeout(120)
        conninfo = f"host=127.0.0.1 port={mute.getsockname()[1]} connect_timeout=0"
        with standby_of(db, **{"sqlguard.primary_conninfo": conninfo}) as standby, mute.accept()[0]:
            app = db.connect(cluster=standby)
            assert outcome(app, INJECTION) == "ok"
            db.admin("SELECT sqlguard.revoke(id) FROM sqlguard.exceptions")
            eventually(lambda: outcome(app, INJECTION) == "42Q01")


def test_a_wrong_destination_takes_nothing_and_the_log_says_why(primary, db):
    db.admin("CREATE DATABASE guarded")
    db.cluster.sql("CREATE EXTENSION pg_sqlguard", database="guarded")
    with standby_of(primary, **{"sqlguard.primary_conninfo": db.cluster.dsn()}) as standby:
        attack(primary, standby, [0])
        eventually(lambda: "a standby of another cluster" in standby.log())
        standby.configure({"sqlguard.primary_conninfo": "password topsecret"})
        standby.restart()
        eventually(lambda: "is not a connection string" in standby.log())
        assert "topsecret" not in standby.log()
        standby.reload({"sqlguard.primary_conninfo": primary.cluster.dsn(user="courier")})
        eventually(lambda: primary.admin(TOTALS) == "1|1")
    assert db.cluster.sql(TOTALS, database="guarded") == "0|"
