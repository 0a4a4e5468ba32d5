"""Alerts and baselines are bounded in bytes."""

import hashlib

import pytest

from support import INJECTION, outcome

MEGABYTE = 1 << 20


def long_statement(number):
    """About 20 kB, which neither a shape nor compression can shorten."""
    names = (hashlib.sha256(f"{number} {n}".encode()).hexdigest()[:60] for n in range(300))
    return f"SELECT {', '.join(f'id AS c{name}' for name in names)} FROM users WHERE id = 0"


def stored_bytes(db, table, columns, where):
    size = " + ".join(f"coalesce(pg_column_size({column}), 0)" for column in columns)
    query = f"SELECT sum({size}) FROM sqlguard.{table} WHERE {where}"
    return int(db.admin("SELECT sqlguard.flush()", query))


def alert_bytes(db):
    columns = ["statement", "evidence", "known_statement", "specimen"]
    return stored_bytes(db, "alerts", columns, "is_injection IS NULL")


def test_both_bounds_are_on_by_default(db):
    query = "SELECT current_setting(name), context FROM pg_settings WHERE name = 'sqlguard.{}'"
    assert db.admin(query.format("max_alerts_size")) == "2GB|sighup"
    assert db.admin(query.format("memory_size")) == "64MB|postmaster"


def test_long_alerts_push_out_only_their_own_roles_oldest(own_db):
    db = own_db({"sqlguard.max_alerts_size": 0})
    app, other = db.connect(), db.connect("other")
    senders = [other] * 3 + [app] * 60
    for number, sender in enumerate(senders):
        assert outcome(sender, f"{long_statement(number)} OR 1=1") == "42Q01"
    # This role has the most rows, but few bytes.
    for number in range(100):
        assert outcome(other, f"{INJECTION} ORDER BY id{' + id' * number}") == "42Q01"
    others, own = (db.alerts("id", f"login_role = '{role}'") for role in ("other", "app"))
    db.admin(f"SELECT sqlguard.mark({own[0]}, true)", "SELECT sqlguard.prune()")
    assert (len(others), len(own), len(db.alerts("id"))) == (103, 60, 163)
    assert alert_bytes(db) > 2 * MEGABYTE

    db.cluster.reload({"sqlguard.max_alerts_size": "1MB"})
    db.admin("SELECT sqlguard.prune()")
    assert MEGABYTE / 2 < alert_bytes(db) <= MEGABYTE
    assert db.alerts("id", "login_role = 'other'") == others
    marked, *kept = db.alerts("id", "login_role = 'app'")
    assert (marked, kept) == (own[0], own[-len(kept) :])
    assert db.admin("SELECT sqlguard.prune()") == "0"


@pytest.mark.parametrize("baseline", ["learn", "auto"])
def test_learning_stops_at_its_bound_and_statements_go_on(own_db, baseline):
    db = own_db({"sqlguard.memory_size": "1MB"})
    db.set_for_app(f"baseline = {baseline}")

    def fill(numbers):
        app = db.connect()
        for number in numbers:
            assert {outcome(app, long_statement(number)) for _ in range(3)} == {"ok"}
            # A full queue would defer learning too.
            if number % 20 == 0:
                db.admin("SELECT sqlguard.flush()")
        size = stored_bytes(db, "baselines", ["statement", "specimen"], "login_role = 'app'")
        assert 0 < size <= 2 * MEGABYTE
        assert int(db.admin("SELECT learning_deferred FROM sqlguard.stats")) > 0
        assert "sqlguard.memory_size" in db.status("problem")
        assert outcome(app, INJECTION) == "42Q01"

    fill(range(80))
    # The rows that are already stored count as well.
    db.cluster.restart()
    fill(range(80, 140))
