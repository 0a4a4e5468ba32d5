# The queries of Superset's charts, as viewers change a dashboard's filters. Superset keeps its own
# tables in SQLite here, so only what it sends to the data source is recorded.
export PORT=$(free_port) SUPERSET_HOME=$PWD/home SUPERSET_CONFIG_PATH=$PWD/settings.py FLASK_APP=superset
company_schema
rm -rf home
cat >settings.py <<'PY'
SECRET_KEY = "recording-only"
WTF_CSRF_ENABLED = TALISMAN_ENABLED = RATELIMIT_ENABLED = False
FEATURE_FLAGS = {"ENABLE_TEMPLATE_PROCESSING": True, "ALLOW_ADHOC_SUBQUERY": True}
PY
pypi apache-superset==4.1.4 psycopg2-binary==2.9.10 'marshmallow<4' 'setuptools<80'
{
    superset db upgrade
    superset fab create-admin --username ann --firstname Ann --lastname Lee --email ann@mail.invalid --password recording
    superset init
} >setup.log 2>&1
serve superset run -h 127.0.0.1 -p "$PORT"
drive superset_dashboards
