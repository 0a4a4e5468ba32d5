# Airflow's migrations, a scheduler running one DAG, and clean-up.
pypi apache-airflow==2.10.4 psycopg2-binary==2.9.10 'setuptools<80' 'flask-limiter<3.11' 'marshmallow<4' 'click<8.2'
export AIRFLOW_HOME=$PWD/home AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=$URL AIRFLOW__CORE__LOAD_EXAMPLES=false
export AIRFLOW__USAGE_DATA_COLLECTION__ENABLED=false
mkdir -p home/dags
cat >home/dags/nightly.py <<'PY'
import datetime
from airflow import DAG, Dataset
from airflow.operators.empty import EmptyOperator
start = datetime.datetime(2024, 1, 1)
with DAG("nightly", start_date=start, schedule="@once", is_paused_upon_creation=False):
    EmptyOperator(task_id="load") >> EmptyOperator(task_id="publish", outlets=[Dataset("orders")])
with DAG("report", start_date=start, schedule=[Dataset("orders")], is_paused_upon_creation=False):
    EmptyOperator(task_id="send")
PY
for command in 'db migrate' 'dags reserialize' 'dags test nightly' 'scheduler -n 3 --skip-serve-logs' \
    'tasks clear -y nightly' 'db clean -y --clean-before-timestamp 2100-01-01' 'dags delete -y report' \
    'db downgrade -y --to-version 2.2.0' 'db migrate'; do
    for_at_most 30 airflow $command >/dev/null
done
