# The SQL tests of web2py's database layer. It inlines every literal.
sdist pydal==20241204.1
pypi psycopg2-binary==2.9.10 pytest==8.3.4
psql -qc 'CREATE EXTENSION IF NOT EXISTS hstore'
cd src
DB=postgres://postgres:@$PGHOST:$PGPORT/postgres for_at_most 50 python -m pytest -q --tb=line \
    -k 'not inject and not Connection and not Gis' tests/sql.py tests/smart_query.py tests/restapi.py
