# Pony ORM's own tests.
pypi pony==0.7.19 psycopg2-binary==2.9.10 pytest==8.3.4
cat >settings.py <<'PY'
import os
settings = dict(provider="postgres", user="postgres", database="postgres",
                host=os.environ["PGHOST"], port=os.environ["PGPORT"])
PY
export pony_test_db=$PWD/settings.py
for_at_most 70 python -m pytest -q --tb=no -k 'not inject' --continue-on-collection-errors \
    --pyargs pony.orm.tests
