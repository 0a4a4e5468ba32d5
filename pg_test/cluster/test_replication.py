"""Logical replication from and between guarded databases."""

import pytest

from support import HONEST, INJECTION, distinct_injection, eventually, outcome

LOGICAL = {"wal_level": "logical", "wal_retrieve_retry_interval": "100ms"}


def test_a_reload_spares_a_walsender_that_waits_for_its_consumer(own_db):
    db = own_db(LOGICAL | {"wal_sender_timeout": 0})
    db.admin(
        "CREATE PUBLICATION changes FOR TABLE users",
        "SELECT pg_create_logical_replication_slot('slot', 'pgoutput')",
        # Far more than a socket's buffers hold.
        "INSERT INTO users SELECT n, repeat('x', 1000) FROM generate_series(3, 10000) n",
        "INSERT INTO users VALUES (0, 'the last row')",
    )
    # Without the database's own setting, a reload of the mode applies to the walsender.
    db.admin(f"ALTER DATABASE {db.name} RESET sqlguard.mode")
    consumer = db.connect("postgres", replication="database").pgconn
    consumer.send_query(
        b"START_REPLICATION SLOT slot LOGICAL 0/0 (proto_version '1', publication_names 'changes')"
    )
    consumer.get_result()
    waiting = f"SELECT 1 FROM pg_stat_activity WHERE pid = {consumer.backend_pid} AND wait_event = 'WalSenderWriteData'"
    eventually(lambda: db.admin(waiting))
    for change in [
        {"sqlguard.dry_run": "on"},
        {"sqlguard.mode": "block"},
        {"sqlguard.dry_run": "off"},
    ]:
        db.cluster.reload(change)
    while True:
        size, message = consumer.get_copy_data(0)
        assert size > 0, db.cluster.log()[-1000:]
        if b"the last row" in bytes(message):
            break
    assert db.alerts("statement") == []


def test_a_walsenders_sql_is_still_guarded(db):
    walsender = db.connect("postgres", replication="database")
    for statement in [
        INJECTION,
        "SELECT 1; RESET ALL; RESET sqlguard.mode",
        "SELECT set_config('sqlguard' || '.mode', 'off', false)",
    ]:
        assert outcome(walsender, statement) == "42Q01", statement


class Pair:
    """Two guarded servers, which learn. One publishes all its tables to the other."""

    def __init__(self, own_db):
        self.source, self.copy = own_db(LOGICAL), own_db(LOGICAL)
        self.source.admin("CREATE PUBLICATION everything FOR ALL TABLES")
        self.copy.admin("TRUNCATE users")
        for db in (self.source, self.copy):
            db.set_for_app("baseline = learn")

    def subscribe(self):
        dsn = self.source.cluster.dsn(self.source.name)
        self.copy.admin(f"CREATE SUBSCRIPTION everything CONNECTION '{dsn}' PUBLICATION everything")
        self.wait_for("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel")

    def catch_up(self):
        row = self.source.admin("INSERT INTO users SELECT max(id) + 1 FROM users RETURNING id")
        self.wait_for(f"SELECT count(*) = 1 FROM users WHERE id = {row}")

    def wait_for(self, query):
        def is_true():
            assert "duplicate key" not in self.copy.cluster.log()
            return self.copy.admin(query) == "t"

        eventually(is_true, seconds=60)


def send(db, application, *injections):
    """Both sides learn the same statements, so their baselines have the same keys."""
    with db.connect(application_name=application) as app:
        app.execute(f"{HONEST} LIMIT 1" if len(injections) > 1 else HONEST)
        assert {outcome(app, sql) for sql in injections} == {"42Q01"}
    db.admin("SELECT sqlguard.flush()")


def totals(db):
    query = "SELECT application_name, sum(count) FROM sqlguard.alerts GROUP BY 1 ORDER BY 1"
    return db.admin(query).split()


@pytest.mark.parametrize("subscribed", ["first", "later"])
def test_all_tables_replicate_while_both_sides_alert_and_learn(own_db, subscribed):
    pair = Pair(own_db)
    if subscribed == "first":
        pair.subscribe()
    send(pair.copy, "copy", INJECTION)
    send(pair.source, "source", INJECTION)
    if subscribed == "later":
        pair.subscribe()
    pair.catch_up()
    # A repeat updates its row, and a new shape adds one.
    send(pair.source, "source", INJECTION, distinct_injection(1))
    pair.catch_up()
    send(pair.copy, "copy", INJECTION, distinct_injection(1), distinct_injection(2))
    pair.catch_up()
    assert totals(pair.source) == ["source|3"]
    assert totals(pair.copy) == ["copy|4", "source|3"]
    for db in (pair.source, pair.copy):
        assert db.admin("SELECT count(*) FROM sqlguard.baselines WHERE login_role = 'app'") == "2"

    pair.source.admin("DELETE FROM sqlguard.alerts")
    pair.catch_up()
    assert "copy|4" in totals(pair.copy)


def test_the_same_alert_on_both_sides_keeps_both_counts(own_db):
    pair = Pair(own_db)
    pair.subscribe()
    for db in (pair.source, pair.copy, pair.source):
        send(db, "shop", INJECTION)
        pair.catch_up()
    assert (totals(pair.source), totals(pair.copy)) == (["shop|2"], ["shop|3"])


@pytest.mark.parametrize("last", ["extension", "publication"])
@pytest.mark.parametrize(("tables", "warned"), [("ALL TABLES", True), ("TABLE users", False)])
def test_publishing_the_guards_tables_is_warned_of_at_once(db, last, tables, warned):
    steps = ["CREATE EXTENSION pg_sqlguard", f"CREATE PUBLICATION changes FOR {tables}"]
    first, second = steps if last == "publication" else reversed(steps)
    db.admin("SELECT sqlguard.flush()", "DROP EXTENSION pg_sqlguard", first)
    admin, notices = db.connect("postgres"), []
    admin.add_notice_handler(
        lambda notice: notices.append(
            f"{notice.severity} {notice.message_primary} {notice.message_detail} {notice.message_hint}"
        )
    )
    admin.execute(second)
    assert (
        any(text.startswith("WARNING") and "FOR ALL TABLES" in text for text in notices) == warned
    )
