"""The scorer, its failures, and swapping its model."""

import re
import threading
from pathlib import Path

import pytest

from crowd import FOUR_THREADS, RIGHT, Crowd, threads_of
from harness.cluster import ROOT
from support import HONEST, INJECTION, eventually, outcome, stopped, unseen_statement

SHIPPED = (ROOT / "model/statement.onnx").read_bytes()
NAMELESS = SHIPPED.replace(b"shape_version", b"other_version").replace(b"features", b"feathers")


def model_file(db, content):
    path = db.cluster.folder / "candidate.onnx"
    path.write_bytes(content)
    path.chmod(0o644)
    return path


def test_only_the_scorer_loads_the_runtime_and_it_starts_no_thread(own_db):
    db = own_db()
    app = db.connect()
    app.execute(unseen_statement())
    scorer = db.worker("scorer")
    postmaster = (db.cluster.data / "postmaster.pid").read_text().split()[0]
    pids = [scorer, postmaster, app.info.backend_pid, db.worker("recorder")]
    assert ["libonnxruntime" in Path(f"/proc/{pid}/maps").read_text() for pid in pids] == [
        True,
        False,
        False,
        False,
    ]
    # Telemetry would have started its uploader.
    assert threads_of(scorer) == 1


def test_a_known_shape_needs_no_model_run(db):
    app, admin = db.connect(), db.connect("postgres")
    runs = "SELECT model_runs FROM sqlguard.stats"
    app.execute("SELECT name FROM users WHERE id IN (1) AND name = 'a'")
    before = admin.execute(runs).fetchone()
    db.connect().execute("select NAME from users where id in (2, 3) and name = 'other'")
    assert admin.execute(runs).fetchone() == before


def test_a_stopped_scorer_times_out_into_on_failure(own_db):
    db = own_db()
    db.connect().execute(HONEST)
    session = db.connect("postgres")
    session.execute("SET sqlguard.timeout = 50")
    with stopped(db.worker("scorer")):
        assert outcome(session, HONEST) == "ok"
        assert outcome(session, unseen_statement()) == "55Q01"
        assert db.admin("SELECT scorer FROM sqlguard.status") == "stalled"
        session.execute("SET sqlguard.on_failure = pass")
        assert outcome(session, unseen_statement()) == "ok"
        session.execute("RESET sqlguard.on_failure")
        session.execute("SET sqlguard.mode = log")
        assert outcome(session, unseen_statement()) == "ok"
    eventually(lambda: db.admin("SELECT scorer FROM sqlguard.status") == "ready")
    assert db.alerts("cause, action") == ["unjudged|blocked", "unjudged|logged", "unjudged|logged"]
    assert db.admin("SELECT unjudged FROM sqlguard.stats") == "3"


def test_a_wait_can_be_cancelled(own_db):
    db = own_db({"sqlguard.timeout": "10min"})
    app = db.connect()
    app.execute("SET statement_timeout = 200")
    with stopped(db.worker("scorer")):
        assert outcome(app, unseen_statement()) == "57014"
    # The abandoned question must not answer the next one.
    assert outcome(app, INJECTION) == "42Q01"


def test_a_terminated_scorer_comes_back_before_a_statement_fails(own_db):
    db = own_db({"sqlguard.timeout": "20s"})
    sessions = [db.connect() for _ in range(4)]
    db.admin(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'pg_sqlguard scorer'"
    )
    assert [outcome(session, unseen_statement()) for session in sessions] == ["ok"] * 4


def test_threads_start_under_load_give_the_same_verdicts_and_end_when_idle(own_db):
    db = own_db(FOUR_THREADS)
    scorer = db.worker("scorer")
    with Crowd(db) as crowd:
        eventually(lambda: threads_of(scorer) == 4, seconds=120)
        crowd.wait_for_a_round()
        assert threads_of(scorer) <= 4
    assert crowd.outcomes == RIGHT
    peak = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{scorer}/status").read_text())[0]
    assert int(peak) < 100_000
    eventually(lambda: threads_of(scorer) == 1, seconds=60)
    assert outcome(db.connect(), unseen_statement()) == "ok"


def test_busy_threads_outlast_a_new_model_and_end_with_their_process(own_db):
    db = own_db(FOUR_THREADS)
    steps = [
        f"SELECT sqlguard.load_model('{model_file(db, other_model())}')",
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE backend_type = 'pg_sqlguard scorer'",
    ]
    with Crowd(db) as crowd:
        for step in steps:
            eventually(lambda: threads_of(db.worker("scorer")) > 1, seconds=120)
            db.admin(step)
            crowd.wait_for_a_round()
        assert crowd.outcomes == RIGHT
        eventually(lambda: threads_of(db.worker("scorer")) > 1, seconds=120)
        db.cluster.stop("fast")
    assert "shut down\n" in db.cluster.client("pg_controldata", db.cluster.data)
    assert "reinitializing" not in db.cluster.log()


def test_cuda_that_cannot_start_leaves_the_cpu_at_work(own_db, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    db = own_db({"sqlguard.device": "cuda"})
    assert outcome(db.connect(), INJECTION) == "42Q01"
    assert db.status("device") == "cpu"
    assert "using the CPU, since CUDA could not start" in db.cluster.log()


def other_model():
    """The shipped model under another name: protobuf reads the added field as its doc string."""
    return SHIPPED + b"\x32\x05other"


def test_a_model_is_swapped_under_load_and_stays_until_reverted(own_db):
    db = own_db()
    app, results, done = db.connect(), set(), threading.Event()

    def load():
        while not done.is_set():
            results.add((outcome(app, HONEST, prepare=True), outcome(app, INJECTION)))

    shipped, thread = db.status("model"), threading.Thread(target=load)
    thread.start()
    try:
        loaded = db.admin(f"SELECT sqlguard.load_model('{model_file(db, other_model())}')")
        names = [db.admin("SELECT sqlguard.revert_model()") for _ in range(6)]
    finally:
        done.set()
        thread.join()
    assert results == {("ok", "42Q01")}
    assert loaded != shipped and names == [shipped, loaded] * 3
    db.cluster.restart()
    assert db.status("model") == loaded
    assert db.admin("SELECT sqlguard.revert_model(to_shipped => true)") == shipped


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (SHIPPED[: len(SHIPPED) // 2], "(?i)protobuf"),
        (b"", "could not load model"),
        (NAMELESS + b"\x72\x12\x0a\x08features\x12\x06colour", 'reads the feature "colour"'),
        (NAMELESS, "names no features"),
        (SHIPPED * 20, "larger than sqlguard.max_model_size"),
    ],
    ids=["cut", "empty", "mismatched", "foreign", "large"],
)
def test_a_bad_model_is_refused_and_the_old_one_stays(db, content, reason):
    before = db.status("model")
    with pytest.raises(RuntimeError, match=reason):
        db.admin(f"SELECT sqlguard.load_model('{model_file(db, content)}')")
    assert db.status("model") == before
    assert outcome(db.connect(), unseen_statement()) == "ok"
