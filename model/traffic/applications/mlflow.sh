# MLflow's tracking store and model registry, upgraded half way.
export MLFLOW_DISABLE_TELEMETRY=true MLFLOW_TRACKING_URI=$URL GIT_PYTHON_REFRESH=quiet
pypi mlflow-skinny==2.9.2 'alembic<1.15' 'sqlalchemy<2.1' 'pandas<3' psycopg2-binary==2.9.10 'setuptools<80'
drive mlflow
pypi mlflow-skinny==2.22.0
mlflow db upgrade "$URL" 2>upgrade.log
SEED=1 drive mlflow
for_at_most 30 mlflow gc --backend-store-uri "$URL" >/dev/null
