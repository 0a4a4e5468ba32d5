# Airflow's scheduler, REST API and list pages, upgraded half way.
export PORT=$(free_port) AIRFLOW_HOME=$PWD/home AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=$URL
export AIRFLOW__CORE__LOAD_EXAMPLES=false AIRFLOW__USAGE_DATA_COLLECTION__ENABLED=false PYTHONWARNINGS=ignore
export AIRFLOW__API__AUTH_BACKENDS=airflow.api.auth.backend.session AIRFLOW__WEBSERVER__SECRET_KEY=recording
rm -rf home
mkdir -p home/dags
printf '%s\n' 'WTF_CSRF_ENABLED = False' 'RATELIMIT_ENABLED = False' >home/webserver_config.py
cat >home/dags/flows.py <<'PY'
import datetime
from airflow import DAG, Dataset
from airflow.operators.empty import EmptyOperator
shared = {"start_date": datetime.datetime(2024, 1, 1), "catchup": False, "is_paused_upon_creation": False}
for name in ("orders", "invoices", "stock"):
    with DAG(name, schedule="@daily", tags=["etl", name], **shared):
        EmptyOperator(task_id="load") >> [EmptyOperator(task_id="check"), EmptyOperator(task_id="publish")]
with DAG("report", schedule=[Dataset("orders")], tags=["mail"], **shared):
    EmptyOperator(task_id="load")
PY
for version in 2.8.4 2.10.4; do
    pypi apache-airflow==$version psycopg2-binary==2.9.10 'setuptools<80' 'flask-limiter<3.11' \
        'marshmallow<4' 'click<8.2' 'connexion<3' 'flask-session<0.6'
    {
        airflow db migrate
        airflow users create -u ann -f Ann -l Lee -r Admin -e ann@mail.invalid -p recording
        airflow dags reserialize
        for_at_most 20 airflow scheduler -n 4 --skip-serve-logs
    } >setup.log 2>&1
    serve gunicorn -b "127.0.0.1:$PORT" -t 120 'airflow.www.app:cached_app()'
    SEED=$version drive airflow
    stop_serving
    for_at_most 20 airflow scheduler -n 4 --skip-serve-logs >>setup.log 2>&1
done
