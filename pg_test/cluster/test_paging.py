"""Which alerts get a line in the server log."""

from support import (
    HONEST,
    INJECTION,
    distinct_injection,
    eventually,
    log_lines,
    make_known,
    outcome,
)


def test_a_scan_silences_no_block_and_no_new_place(own_db):
    db = own_db()
    blocked = db.connect()
    db.set_for_app("mode = log")
    logged, by_name = db.connect(), "SELECT id FROM users WHERE name = 'a'"
    make_known(logged, HONEST, by_name)
    # A slow machine may see a minute end, and the allowance begin again.
    sent = 0
    while db.admin("SELECT log_lines_suppressed FROM sqlguard.stats") == "0":
        assert {outcome(logged, distinct_injection(sent + n)) for n in range(700)} == {"ok"}
        sent += 700
    start = len(db.cluster.log())
    assert {outcome(blocked, distinct_injection(n)) for n in range(58)} == {"42Q01"}
    assert outcome(logged, f"{by_name} OR 'a'='a'") == "ok"
    lines = log_lines(db.cluster.log()[start:])
    assert [line["severity"] for line in lines] == ["warning"] * 58 + ["critical"]
    assert {line["database"] for line in lines} == {db.name}

    suppressed = int(db.admin("SELECT log_lines_suppressed FROM sqlguard.stats"))
    reports = lambda: log_lines(db.cluster.log(), "suppressed")  # noqa: E731
    eventually(lambda: sum(report["lines"] for report in reports()) == suppressed, seconds=60)


def test_repeats_leave_room_for_what_is_new(db):
    app, start = db.connect(), len(db.cluster.log())
    for number in range(30):
        assert {outcome(app, distinct_injection(number)) for _ in range(60)} == {"42Q01"}
    assert outcome(app, INJECTION) == "42Q01"
    lines = log_lines(db.cluster.log()[start:])
    assert len({line["fingerprint"] for line in lines}) == 31
    assert len(lines) < 1000
