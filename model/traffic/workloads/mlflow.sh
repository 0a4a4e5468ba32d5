# MLflow's migrations, tracking store and model registry.
export MLFLOW_DISABLE_TELEMETRY=true MLFLOW_TRACKING_URI=$URL
pypi mlflow-skinny==2.19.0 'alembic<1.15' 'sqlalchemy<2.1' 'pandas<3' psycopg2-binary==2.9.10 'setuptools<80'
python - <<'PY'
import mlflow
client = mlflow.MlflowClient()
experiment = client.create_experiment("churn", tags={"team": "ml"})
for n in range(3):
    with mlflow.start_run(experiment_id=experiment) as run:
        mlflow.log_params({"depth": n}), mlflow.log_metrics({"loss": n}), mlflow.set_tag("by", "Ann")
        mlflow.log_metric("loss", 0.5, step=2)
run = run.info.run_id
for where in ["", "metrics.loss < 1", "params.depth = '1' and tags.by LIKE 'A%'", "attributes.status != 'FAILED'"]:
    for order in [None, ["metrics.loss DESC"], ["params.depth", "attributes.start_time"]]:
        client.search_runs([experiment], where, order_by=order)
client.search_experiments(filter_string="tags.team = 'ml' AND name ILIKE 'c%'")
client.search_runs([])
client.create_registered_model("churn", tags={"a": "b"})
client.create_model_version("churn", "model", run)
client.set_registered_model_alias("churn", "best", 1)
client.search_registered_models("tags.a = 'b'"), client.search_model_versions("name = 'churn'")
client.get_metric_history(run, "loss"), client.rename_registered_model("churn", "old")
client.delete_registered_model("old"), client.delete_run(run), client.delete_experiment(experiment)
PY
