# Piccolo's own table, column and query tests.
sdist piccolo==1.22.0
pypi 'piccolo[postgres]==1.22.0' pytest==8.3.4 python-dateutil
cd src
export PG_HOST=$PGHOST PG_PORT=$PGPORT PG_USER=postgres PG_DATABASE=postgres
PICCOLO_CONF=tests.postgres_conf for_at_most 60 python -m pytest -q --tb=line -k 'not inject' \
    --continue-on-collection-errors tests/table tests/columns tests/query
