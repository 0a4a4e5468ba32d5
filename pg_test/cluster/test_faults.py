"""Faults under load. Log mode never fails a statement, block mode never lets an injection through,
and the guard comes back by itself."""

import itertools
import os
import signal
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress

import psycopg
import pytest

from support import (
    HONEST,
    INJECTION,
    distinct_injection,
    eventually,
    log_lines,
    outcome,
    stopped,
    unseen_statement,
)


class Load:
    """The role app blocks and the role other logs. Each sends new shapes, honest and injected."""

    def __init__(self, db):
        self.db, self.done, self.numbers = db, threading.Event(), itertools.count()
        self.outcomes = {
            (role, kind): Counter() for role in ("app", "other") for kind in ("honest", "injected")
        }
        db.admin(f"ALTER ROLE other IN DATABASE {db.name} SET sqlguard.mode = log")
        self.threads = [
            threading.Thread(target=self.send, args=[role], daemon=True)
            for role in ("app", "other")
        ]

    def send(self, role):
        while not self.done.wait(0.02):
            with suppress(psycopg.OperationalError), self.db.connect(role) as connection:
                while not self.done.wait(0.01) and not connection.closed:
                    for kind, sql in (
                        ("honest", unseen_statement()),
                        ("injected", distinct_injection(next(self.numbers))),
                    ):
                        result = outcome(connection, sql)
                        self.outcomes[role, kind]["cut off" if connection.closed else result] += 1

    def wait_for(self, role, kind, result):
        before = self.outcomes[role, kind][result]
        eventually(lambda: self.outcomes[role, kind][result] > before + 2)

    def wait_until_healthy(self):
        self.wait_for("app", "honest", "ok")
        self.wait_for("app", "injected", "42Q01")
        self.wait_for("other", "injected", "ok")
        eventually(lambda: self.db.status("guarding, scorer, recorder") == "t|ready|ready")


@contextmanager
def under_load(db, besides=()):
    load = Load(db)
    for thread in load.threads:
        thread.start()
    try:
        yield load
        load.wait_until_healthy()
    finally:
        load.done.set()
        for thread in load.threads:
            thread.join(20)
    assert not any(thread.is_alive() for thread in load.threads)
    seen = {key: set(counts) - set(besides) for key, counts in load.outcomes.items()}
    assert seen["other", "honest"] == seen["other", "injected"] == {"ok"}
    assert seen["app", "injected"] - {"55Q01"} == {"42Q01"}
    assert seen["app", "honest"] - {"55Q01"} == {"ok"}


def assert_no_alert_is_lost(db):
    totals = "SELECT flagged + unjudged, (SELECT sum(count) FROM sqlguard.alerts), alerts_dropped FROM sqlguard.stats"
    raised, stored, dropped = db.admin("SELECT sqlguard.flush()", totals).split("|")
    assert (stored, dropped) == (raised, "0")


def test_a_stopped_scorer(own_db):
    db = own_db({"sqlguard.timeout": "100ms"})
    with under_load(db) as load, stopped(db.worker("scorer")):
        load.wait_for("app", "honest", "55Q01")
        load.wait_for("other", "honest", "ok")
        assert db.status("guarding, scorer, problem") == "f|stalled|a scorer does not answer"
    assert_no_alert_is_lost(db)


@pytest.mark.parametrize("worker", ["scorer", "recorder", "writer"])
def test_a_terminated_worker(own_db, worker):
    db = own_db()
    with under_load(db) as load:
        for _ in range(2):
            load.wait_until_healthy()
            db.admin(f"SELECT pg_terminate_backend({db.worker(worker)})")
    assert_no_alert_is_lost(db)


@pytest.mark.parametrize("worker", ["scorer", "recorder", "writer"])
def test_a_killed_worker(own_db, worker):
    db = own_db()
    with under_load(db, besides=["cut off"]) as load:
        db.hold_the_table()
        load.wait_for("app", "injected", "42Q01")
        os.kill(db.worker(worker), signal.SIGKILL)
        eventually(lambda: db.cluster.log().count("ready to accept connections") == 2)
    logged = {
        line["fingerprint"] for line in log_lines(db.cluster.log()) if line["login_role"] == "app"
    }
    stored = set(db.alerts("fingerprint", "login_role = 'app'"))
    assert len(logged - stored) > 2
    assert len(logged | stored) >= load.outcomes["app", "injected"]["42Q01"]


@contextmanager
def recorder_stopped(db):
    with stopped(db.worker("recorder")):
        yield "the recorder"


@contextmanager
def table_locked(db):
    holder = db.hold_the_table()
    yield "the recorder"
    holder.close()


@contextmanager
def disk_full(db):
    file = db.cluster.data / db.admin("SELECT pg_relation_filepath('sqlguard.alerts')")
    kept = file.rename(file.with_suffix(".kept"))
    file.symlink_to("/dev/full")
    yield "the recorder"
    assert "No space left on device" in db.cluster.log()
    kept.rename(file)


@contextmanager
def slots_taken(db):
    holder = db.connect("postgres")
    holder.execute(
        f"SET {'force_parallel_mode' if holder.info.server_version < 160000 else 'debug_parallel_query'} = on"
    )
    # The last writer must have left its slot, and no command here may call another.
    running = "SELECT 1 FROM pg_stat_activity WHERE backend_type = '{}'".format
    holder.execute("SELECT sqlguard.flush()")
    eventually(lambda: not db.cluster.sql(running("pg_sqlguard writer")))
    holder.pgconn.send_query(b"SELECT pg_sleep(600)")
    eventually(lambda: db.cluster.sql(running("parallel worker")))
    yield "a worker slot"
    holder.cancel()


@pytest.mark.parametrize("fault", [recorder_stopped, table_locked, disk_full, slots_taken])
def test_alerts_that_cannot_be_written_wait(own_db, fault):
    # The server's own launcher takes one slot, and the guard's lasting workers two.
    db = own_db({"max_worker_processes": 4})
    holding = fault(db)
    awaited = holding.__enter__()
    with under_load(db) as load:
        try:
            eventually(lambda: db.status("guarding, recorder") == "t|behind")
            assert db.status("problem").startswith(f"alerts wait for {awaited}")
            load.wait_for("app", "injected", "42Q01")
        finally:
            holding.__exit__(None, None, None)
    assert_no_alert_is_lost(db)


def test_no_slot_for_the_scorer(own_db):
    db = own_db({"max_worker_processes": 1, "sqlguard.timeout": "50ms"})
    db.admin(f"ALTER ROLE other IN DATABASE {db.name} SET sqlguard.mode = log")
    assert [outcome(db.connect(role), HONEST) for role in ("app", "other")] == ["55Q01", "ok"]
    assert (
        db.status("guarding, problem")
        == "f|a scorer has not started; is max_worker_processes too low?"
    )


def test_a_runtime_that_is_missing_for_a_while(own_db, runtime_file):
    db = own_db({"sqlguard.runtime_library": "../runtime.so"})
    with under_load(db) as load:
        load.wait_for("app", "honest", "55Q01")
        load.wait_for("other", "honest", "ok")
        assert db.status("guarding, scorer") == "f|failed"
        assert "could not load ONNX Runtime" in db.status("problem")
        (db.cluster.folder / "runtime.so").symlink_to(runtime_file)
    assert db.status("problem") == ""
    assert_no_alert_is_lost(db)


def test_a_corrupt_model(own_db):
    db = own_db()
    db.cluster.run_as_owner(
        "sh", "-c", "mkdir -p data/pg_sqlguard && echo damaged > data/pg_sqlguard/model.onnx"
    )
    db.cluster.restart()
    with under_load(db):
        eventually(lambda: "using the shipped model" in db.status("problem"))


@pytest.mark.parametrize("how", ["cancel", "terminate"])
def test_backends_that_are_interrupted_again_and_again(own_db, how):
    db = own_db()
    interrupt = f"SELECT count(pg_{how}_backend(pid)) FROM pg_stat_activity WHERE usename = 'app' AND state = 'active'"
    admin = db.connect("postgres", options="-c sqlguard.mode=off")
    with under_load(db, besides=["57014", "cut off"]):
        scorer, deadline = db.worker("scorer"), time.monotonic() + 2
        # First while they wait for the scorer, and then wherever they happen to be.
        with stopped(scorer):
            eventually(lambda: admin.execute(interrupt).fetchone()[0])
        while time.monotonic() < deadline:
            admin.execute(interrupt)
    assert db.worker("scorer") == scorer
    assert db.admin("SELECT sqlguard.flush()", "SELECT alerts_queued FROM sqlguard.stats") == "0"


@pytest.mark.parametrize("mode", ["fast", "smart"])
def test_a_clean_shutdown_loses_no_alert(own_db, mode):
    db = own_db()
    app = db.connect()
    holder = db.hold_the_table()
    assert {
        outcome(app, sql) for n in range(1500) for sql in (distinct_injection(n), INJECTION)
    } == {"42Q01"}
    if mode == "smart":
        app.close()
        holder.close()
    db.cluster.restart(mode)
    assert sum(map(int, db.alerts("count"))) == 3000
