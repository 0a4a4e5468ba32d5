"""Training runs and registered models, and searches in MLflow's filter language."""

from contextlib import suppress
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from .visitor import NAMES, WORDS, chance, pick, rng, some

METRICS = ["loss", "accuracy", "auc", "recall"]
PARAMETERS = ["depth", "rate", "optimizer", "batch"]


def matches(field: str) -> str:
    return f"{field} {pick(['=', '=', '!=', 'LIKE', 'ILIKE'])} '{pick(WORDS[:20])}'"


def ordering(keys: list[str]) -> list[str]:
    return [f"{key} {pick(['ASC', 'DESC'])}" for key in some(keys, 0, 2)]


def train(client: Any, experiment: str, model: str) -> str:
    run: str = client.create_run(experiment, tags={"by": pick(NAMES)}).info.run_id
    metrics = [Metric(name, rng.random(), 0, 0) for name in some(METRICS, 1, 4)]
    parameters = [Param(name, pick(WORDS)) for name in some(PARAMETERS, 1, 4)]
    client.log_batch(run, metrics, parameters, [RunTag("team", pick(WORDS))])
    client.log_metric(run, pick(METRICS), rng.random(), step=rng.randint(1, 50))
    client.set_tag(run, "note", pick(WORDS))
    client.set_terminated(run, pick(["FINISHED", "FAILED"]))
    client.get_metric_history(run, pick(METRICS))
    if chance(0.4):
        version = client.create_model_version(model, "model", run, tags={"by": "ann"}).version
        client.set_registered_model_alias(model, pick(["best", "next"]), version)
        client.transition_model_version_stage(model, version, pick(["Staging", "Production"]), True)
        client.update_model_version(model, version, pick(WORDS))
        client.get_latest_versions(model)
    elif chance(0.3):
        client.delete_tag(run, "note")
        client.delete_run(run)
    return run


def search(client: Any, experiments: list[str], runs: list[str]) -> None:
    conditions = [
        f"metrics.{pick(METRICS)} {pick(['<', '>', '>='])} {rng.random():.2f}",
        f"metrics.{pick(METRICS)} > 0.5",
        matches(f"params.{pick(PARAMETERS)}"),
        matches("tags.team"),
        matches("attributes.run_name"),
        f"attributes.status {pick(['=', '!='])} 'FAILED'",
        f"attributes.start_time > {rng.randint(10**12, 2 * 10**12)}",
        f"attributes.run_id IN ({', '.join(map(repr, some(runs)))})",
        matches("datasets.name"),
    ]
    where = " AND ".join(some(conditions, 0, 3))
    keys = [f"metrics.{pick(METRICS)}", "params.depth", "tags.by", "attributes.start_time"]
    among, view = some(experiments, 1, 2), pick([1, 1, 1, 3])
    for _ in range(rng.randint(1, 2)):
        order = ordering(keys)
        if token := client.search_runs(among, where, view, 3, order).token:
            client.search_runs(among, where, view, 3, order, token)
    where = " AND ".join(some([matches("name"), matches("tags.team"), matches("tags.by")], 0, 2))
    method, keys = pick(
        [
            (client.search_experiments, ["name", "creation_time", "last_update_time"]),
            (client.search_registered_models, ["name", "last_updated_timestamp"]),
            (client.search_model_versions, ["name", "version_number", "creation_timestamp"]),
        ]
    )
    method(filter_string=where, order_by=ordering(keys))


def main() -> None:
    client = MlflowClient()
    experiments: list[str] = []
    runs: list[str] = []
    for _ in range(5):
        name = f"{pick(WORDS[:20])}-{rng.randint(1, 9999)}"
        experiments.append(client.create_experiment(name, tags={"team": pick(WORDS)}))
        client.create_registered_model(name, tags={"team": pick(WORDS)})
        for _ in range(10):
            runs.append(train(client, pick(experiments), name))
            for _ in range(5):
                with suppress(MlflowException):
                    search(client, experiments, runs)
        client.rename_registered_model(name, f"{name}-old")
        if chance(0.5):
            client.delete_registered_model(f"{name}-old")
    client.delete_experiment(experiments[0])


if __name__ == "__main__":
    main()
