"""Locks on the guard's tables change no verdict, and no obstacle in one place stops the recorder."""

import pytest

from harness.cluster import major_version
from support import (
    HONEST,
    INJECTION,
    SPLICED,
    Database,
    distinct_injection,
    eventually,
    outcome,
    unseen_statement,
)

UNJUDGED = "-c sqlguard.mode=off"


@pytest.mark.parametrize("baseline", ["compare", "strict"])
@pytest.mark.parametrize(
    "maintenance",
    [
        "REINDEX INDEX sqlguard.baselines_pkey",
        "REINDEX TABLE sqlguard.baselines",
        "REINDEX TABLE sqlguard.exceptions",
        "LOCK TABLE sqlguard.baselines",
        "LOCK TABLE sqlguard.exceptions",
        "LOCK TABLE sqlguard.alerts, sqlguard.baselines, sqlguard.exceptions, sqlguard.role_names",
    ],
)
def test_verdicts_stay_the_same_during_maintenance(db, baseline, maintenance):
    def verdicts(connection):
        statements = (HONEST, INJECTION, SPLICED, unseen_statement())
        return [outcome(connection, sql) for sql in statements]

    expected = ["ok", "ok", "42Q01", "ok" if baseline == "compare" else "42Q01"]
    db.teach()
    db.set_for_app(f"baseline = {baseline}")
    app = db.connect()
    assert verdicts(app) == expected
    db.admin("SELECT sqlguard.flush()")
    holder = db.connect("postgres", options=UNJUDGED)
    with holder.transaction():
        holder.execute(maintenance)
        assert verdicts(app) == expected
        assert verdicts(db.connect()) == expected
    assert verdicts(app) == expected


def test_an_exception_without_a_baseline_outlasts_a_lock_but_not_its_revocation(db):
    db.teach()
    db.set_for_app("baseline = off")
    assert outcome(db.connect(), INJECTION) == "ok"
    holder = db.connect("postgres", options=UNJUDGED)
    with holder.transaction():
        holder.execute("LOCK TABLE sqlguard.exceptions")
        assert outcome(db.connect(), INJECTION) == "ok"
    holder.execute("SELECT sqlguard.revoke(id) FROM sqlguard.exceptions")
    with holder.transaction():
        holder.execute("LOCK TABLE sqlguard.exceptions")
        assert outcome(db.connect(), INJECTION) in ("42Q01", "55Q01")


def flood(db, count):
    app = db.connect()
    assert {outcome(app, distinct_injection(n)) for n in range(count)} == {"42Q01"}


def test_locked_and_flooded_databases_cost_another_no_alert(own_db):
    db = own_db()
    locked = [Database(db.cluster, f"locked{n}") for n in range(3)]
    for other in locked:
        other.hold_the_table()
        flood(other, 1)
    # A database is limited only once its writer has failed.
    eventually(lambda: db.status("recorder") == "behind")
    for other in locked:
        flood(other, 2200)
    # Less than a quarter of the queue, so that the writer's speed does not matter.
    flood(db, 1000)
    assert len(db.alerts("id")) == 1000


def test_a_notify_that_waits_for_a_standby_holds_up_no_alert(own_db):
    db = own_db()
    db.cluster.configure({"synchronous_standby_names": "absent"})
    db.cluster.restart()
    admin = db.connect("postgres", options=UNJUDGED)

    def rows(query):
        return admin.execute(query).fetchall()

    # The checkpointer is what tells commits to wait, so it must have started.
    admin.execute("CHECKPOINT")
    # This commit holds the lock that every other NOTIFY needs.
    sender = db.connect().pgconn
    sender.send_query(b"UPDATE users SET name = 'carol' WHERE id = 2; NOTIFY changes")
    waiting = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    eventually(lambda: rows(waiting))
    app, writers = db.connect(), "FROM pg_stat_activity WHERE backend_type = 'pg_sqlguard writer'"
    for count in (1, 2, 3):
        assert outcome(app, distinct_injection(count)) == "42Q01"
        eventually(lambda count=count: len(rows("SELECT id FROM sqlguard.alerts")) == count)
        if count == 2:
            ended = {(pid,) for pid, _ in rows(f"SELECT pid, pg_terminate_backend(pid) {writers}")}
            eventually(lambda ended=ended: not ended & set(rows(f"SELECT pid {writers}")))
    assert rows("SELECT count FROM sqlguard.alerts") == [(1,)] * 3
    assert rows(waiting) == [(sender.backend_pid,)]


@pytest.mark.skipif(major_version() < 17, reason="transaction_timeout came with version 17")
def test_a_databases_transaction_timeout_does_not_stop_the_writer(db):
    app, admin = db.connect(), db.connect("postgres", options=UNJUDGED)
    for statement in [
        "CREATE FUNCTION slowly() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.1); RETURN new; END'",
        "CREATE TRIGGER slowly BEFORE INSERT ON sqlguard.alerts FOR EACH ROW EXECUTE FUNCTION slowly()",
        f"ALTER DATABASE {db.name} SET transaction_timeout = 10",
    ]:
        admin.execute(statement)
    assert outcome(app, INJECTION) == "42Q01"
    admin.execute("SELECT sqlguard.flush()")
    assert admin.execute("SELECT count FROM sqlguard.alerts").fetchall() == [(1,)]
