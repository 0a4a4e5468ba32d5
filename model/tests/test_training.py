"""The stages of the statement model's training, at a tiny size."""

from dataclasses import replace

from sqlguard_train.core import SHIPPED_MODEL, THRESHOLD, Detector
from sqlguard_train.corpus import Row
from sqlguard_train.train import TUNING, Trainer


def test_tuning_is_seeded_and_keeps_what_the_model_knew(tmp_path):
    rows = [Row("SELECT a, b FROM t WHERE c = 7", "site", False)]
    trainer = Trainer(rows, [], tmp_path, seed=1, injections=100)
    models = [tmp_path / "one.onnx", tmp_path / "other.onnx"]
    for model in models:
        trainer.run(replace(TUNING, rounds=1), SHIPPED_MODEL, model)
    assert models[0].read_bytes() == models[1].read_bytes() != SHIPPED_MODEL.read_bytes()
    detector = Detector(models[0])
    assert detector.score(rows[0].sql) < THRESHOLD < detector.score(f"{rows[0].sql} OR 1 = 1")
    assert not list(tmp_path.glob("*.pt"))
