# Optuna's storage layer, during two studies.
pypi optuna==4.1.0 psycopg2-binary==2.9.10 'sqlalchemy<2.1'
python - <<'PY'
import os, optuna
optuna.logging.set_verbosity(optuna.logging.ERROR)
storage = optuna.storages.RDBStorage(os.environ["URL"], heartbeat_interval=1)
def objective(trial):
    x = trial.suggest_float("x", -5, 5)
    trial.set_user_attr("kind", trial.suggest_categorical("kind", ["a", "b"]))
    trial.report(x, 1)
    trial.should_prune()
    return x * x
for direction in ("minimize", "maximize"):
    study = optuna.create_study(storage=storage, study_name=direction, direction=direction)
    study.set_user_attr("owner", "O'Neil")
    study.enqueue_trial({"x": 1})
    study.optimize(objective, n_trials=8)
    study.best_trial
optuna.get_all_study_summaries(storage)
optuna.copy_study(from_study_name="minimize", from_storage=storage, to_storage=storage,
                  to_study_name="copy")
optuna.delete_study(study_name="copy", storage=storage)
PY
