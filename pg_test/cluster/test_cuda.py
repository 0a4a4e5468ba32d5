"""The scorer on a GPU. These need one, and `make test RUNTIME=cuda`."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from crowd import RIGHT, Crowd
from harness.cluster import ROOT, major_version
from support import eventually

PROVIDER = f"build/pg{major_version()}/pg_sqlguard_runtime/libonnxruntime_providers_cuda.so"
pytestmark = pytest.mark.skipif(
    not (shutil.which("nvidia-smi") and (ROOT / PROVIDER).exists()),
    reason="needs a GPU and the CUDA build",
)
ON_CUDA = {"sqlguard.device": "cuda", "sqlguard.timeout": "10min", "sqlguard.baseline": "off"}
TAILS = ["", " OR 1=1", " AND 5 = 5", " AND 1 = 2", " UNION SELECT NULL, version() --"]


def scores(db):
    """Many clients at once, so that their questions are packed together."""

    def send(number):
        connection, found = db.connect("postgres"), []
        for length in range(number, 600, 24):
            for tail in TAILS:
                text = f"SELECT id{' + id' * length} FROM users WHERE id = 3{tail}"
                found += connection.execute("SELECT sqlguard.score(%s)", [text]).fetchone()
        return found

    with ThreadPoolExecutor(24) as pool:
        return [score for found in pool.map(send, range(24)) for score in found]


def test_scores_are_the_cpus(own_db):
    db = own_db(ON_CUDA)
    on_cuda, on_cpu = scores(db), scores(own_db({"sqlguard.timeout": "10min"}))
    assert db.status("device, problem") == "cuda|"
    assert min(on_cpu) < 0.1 and max(on_cpu) > 0.9
    assert on_cuda == pytest.approx(on_cpu, abs=1e-4)


def test_it_stays_on_the_gpu_through_a_new_model_and_a_new_process(own_db):
    db = own_db(ON_CUDA)
    model = db.cluster.folder / "other.onnx"
    model.write_bytes((ROOT / "model/statement.onnx").read_bytes() + b"\x32\x05other")
    model.chmod(0o644)
    steps = [
        f"SELECT sqlguard.load_model('{model}')",
        f"SELECT pg_terminate_backend({db.worker('scorer')}, 60000)",
    ]
    with Crowd(db) as crowd:
        for step in steps:
            crowd.wait_for_a_round()
            db.admin(step)
            crowd.wait_for_a_round()
            eventually(lambda: db.status("scorer, device, problem") == "ready|cuda|")
        assert crowd.outcomes == RIGHT
        db.cluster.stop("fast")
    assert "shut down\n" in db.cluster.client("pg_controldata", db.cluster.data)
    assert "reinitializing" not in db.cluster.log()
