"""A scorer that hangs, a runtime that crashes and a model that never ends hurt nothing else."""

import subprocess

import psycopg
import pytest

from crowd import FOUR_THREADS, Crowd, threads_of
from harness.cluster import ROOT
from support import HONEST, INJECTION, eventually, outcome, stopped, unseen_statement

UNJUDGED = "-c sqlguard.mode=off"


def status(connection, column):
    return connection.execute(f"SELECT {column} FROM sqlguard.status").fetchone()[0]


@pytest.mark.parametrize(
    ("settings", "mode", "outcomes"),
    [
        ({}, "log", ["ok"] * 5),
        ({"sqlguard.dry_run": "on"}, "block", ["ok"] * 5),
        ({}, "block", ["57014"]),
    ],
    ids=["log", "dry run", "block"],
)
def test_a_short_statement_timeout_does_not_hide_a_stalled_scorer(own_db, settings, mode, outcomes):
    db = own_db({"sqlguard.timeout": "10min"} | settings)
    db.set_for_app(f"mode = {mode}")
    app, admin = (
        db.connect(options="-c statement_timeout=2s"),
        db.connect("postgres", options=UNJUDGED),
    )
    eventually(lambda: status(admin, "scorer") == "ready")
    with stopped(db.worker("scorer")):
        assert [outcome(app, unseen_statement()) for _ in outcomes] == outcomes
        assert status(admin, "scorer") == "stalled"
    eventually(lambda: status(admin, "scorer") == "ready")


@pytest.mark.parametrize(
    "source",
    [
        "__attribute__((constructor)) static void load(void) { abort(); }",
        "void *OrtGetApiBase(void) { raise(SIGSEGV); return 0; }",
    ],
    ids=["aborts when loaded", "crashes when called"],
)
def test_a_runtime_that_crashes_restarts_nothing(own_db, runtime_file, source):
    db = own_db()
    library = db.cluster.folder / "runtime.so"
    compiler = ["cc", "-shared", "-fPIC", "-o", library, "-x", "c", "-"]
    subprocess.run(
        compiler,
        input=f"#include <signal.h>\n#include <stdlib.h>\n{source}",
        text=True,
        check=True,
        umask=0o022,
    )
    db.admin(f"ALTER ROLE other IN DATABASE {db.name} SET sqlguard.mode = log")
    db.cluster.configure({"sqlguard.runtime_library": library})
    db.cluster.restart()

    admin = db.connect("postgres", options=UNJUDGED)
    eventually(lambda: status(admin, "scorer") == "failed")
    assert status(admin, "problem")
    assert [outcome(db.connect(role), HONEST) for role in ("app", "other")] == ["55Q01", "ok"]
    library.unlink()
    library.symlink_to(runtime_file)
    eventually(lambda: status(admin, "scorer") == "ready", seconds=60)
    assert outcome(db.connect(), INJECTION) == "42Q01"
    assert "reinitializing" not in db.cluster.log()


# Just enough of protobuf to write ONNX. The field numbers are those of onnx.proto.

FLOAT, INT64, BOOL = 1, 7, 9
FOREVER = 1 << 62


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, *values):
    encoded = b""
    for value in values:
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value)
        else:
            content = value.encode() if isinstance(value, str) else value
            encoded += varint(number << 3 | 2) + varint(len(content)) + content
    return encoded


def node(operator, inputs, outputs, *attributes):
    names = field(1, *inputs.split()) + field(2, *outputs.split())
    return field(1, names + field(4, operator) + field(5, *attributes))


def cast(source, target, kind):
    return node("Cast", source, target, field(1, "to") + field(3, kind) + field(20, 2))


def constant(name, value, *dimensions):
    return field(5, field(1, *dimensions) + field(2, INT64) + field(7, value) + field(8, name))


def tensor(name, kind):
    return field(1, name) + field(2, field(1, field(1, kind)))


def looping_model(trips, lengths=range(FOREVER), kept_floats=0):
    """The shipped model, then a Loop for windows of those lengths. Each trip may keep some memory."""
    scalar = {"trip": INT64, "going": BOOL}
    body = (
        field(2, "body")
        + field(
            11,
            *(
                field(1, name) + field(2, field(1, field(1, kind) + field(2, b"")))
                for name, kind in scalar.items()
            ),
        )
        + field(11, tensor("carried", FLOAT))
        + node("Identity", "going", "still_going")
        + node("Identity", "carried", "passed_on")
        + field(12, tensor("still_going", BOOL), tensor("passed_on", FLOAT))
    )
    if kept_floats:
        body += (
            constant("block_shape", kept_floats, 1)
            + cast("trip", "filler", FLOAT)
            + node("Expand", "filler block_shape", "block")
            + field(12, tensor("block", FLOAT))
        )
    graph = (
        constant("length_axis", 1)
        + constant("shortest", lengths.start)
        + constant("too_long", lengths.stop)
        + constant("trips", trips)
        + node("Shape", "original", "dimensions")
        + node("Gather", "dimensions length_axis", "window_length")
        + node("GreaterOrEqual", "window_length shortest", "long_enough")
        + node("Less", "window_length too_long", "short_enough")
        + node("And", "long_enough short_enough", "loops")
        + node(
            "Loop",
            "trips loops original",
            "verdicts blocks" if kept_floats else "verdicts",
            field(1, "body") + field(6, body) + field(20, 5),
        )
        + field(12, tensor("verdicts", FLOAT))
    )
    # Protobuf merges a second graph into the first.
    shipped = (ROOT / "model/statement.onnx").read_bytes()
    return shipped.replace(b"verdicts", b"original") + field(7, graph)


def load(db, model):
    path = db.cluster.folder / "candidate.onnx"
    path.write_bytes(model)
    path.chmod(0o644)
    admin = db.connect("postgres", options=f"{UNJUDGED} -c statement_timeout=50s")
    return admin.execute("SELECT sqlguard.load_model(%s)", [str(path)]).fetchone()[0]


@pytest.mark.parametrize(
    "loop",
    # The second stops at 4 GB and a copy, so that a failure of this test spares the machine.
    [{"trips": FOREVER}, {"trips": 64, "kept_floats": 16 << 20}],
    ids=["endless", "greedy"],
)
def test_a_model_that_takes_all_time_or_memory_is_refused(own_db, loop):
    db = own_db()
    # The same graph in moderation is a good model.
    old = load(db, looping_model(trips=2, kept_floats=8))
    app = db.connect()
    with pytest.raises(psycopg.Error, match="could not load model"):
        load(db, looping_model(**loop))
    eventually(lambda: db.status("scorer, model") == f"ready|{old}")
    assert (outcome(app, unseen_statement()), outcome(app, INJECTION)) == ("ok", "42Q01")
    db.cluster.restart()
    assert db.status("model") == old
    assert "reinitializing" not in db.cluster.log()


WEDGE = f"SELECT id{' + id' * 67} FROM users WHERE id = 0 OR 1=1"


def wedge(db):
    """Loads a model that passes its trial, and sends an injection on which it never ends."""
    load(db, looping_model(FOREVER, lengths=range(137, 157)))
    app = db.connect()
    assert outcome(app, INJECTION) == "42Q01"
    db.set_for_app("timeout = 300")
    assert outcome(db.connect(), WEDGE) == "55Q01"
    return app


def test_a_model_that_hangs_on_real_input_gives_way_to_the_shipped_one(own_db):
    db = own_db()
    admin = db.connect("postgres", options=UNJUDGED)
    shipped = status(admin, "model")
    app = wedge(db)
    eventually(
        lambda: (status(admin, "scorer"), status(admin, "model")) == ("ready", shipped), seconds=60
    )
    assert "shipped model" in status(admin, "problem")
    assert (outcome(app, WEDGE), outcome(app, unseen_statement())) == ("42Q01", "ok")
    assert "reinitializing" not in db.cluster.log()


def test_a_model_that_hangs_in_any_thread_gives_way_to_the_shipped_one(own_db):
    db = own_db(FOUR_THREADS)
    shipped, scorer = db.status("model"), db.worker("scorer")
    load(db, looping_model(FOREVER, lengths=range(137, 157)))
    with Crowd(db) as crowd:
        eventually(lambda: threads_of(scorer) == 4, seconds=120)
        # Only a question that the main thread had taken fails. The others are asked again.
        assert outcome(db.connect(), WEDGE) in ("42Q01", "55Q01")
        crowd.wait_for_a_round()
    assert db.status("scorer, model") == f"ready|{shipped}"
    assert (True, "ok") not in crowd.outcomes
    assert outcome(db.connect(), WEDGE) == "42Q01"
    assert "reinitializing" not in db.cluster.log()


def test_a_model_that_hangs_does_not_hold_up_a_fast_shutdown(own_db):
    db = own_db()
    wedge(db)
    db.cluster.stop("fast")
    assert "shut down\n" in db.cluster.client("pg_controldata", db.cluster.data)
