# SQLObject's own tests. It inlines every literal.
pypi sqlobject==3.12.0 'psycopg[binary]==3.2.3' pytest==8.3.4 'setuptools<80'
cd venv/lib/python3*/site-packages/sqlobject
# The modules left out name other servers.
for_at_most 50 python -m pytest -q --tb=no --continue-on-collection-errors . \
    -D "postgres://postgres@$PGHOST:$PGPORT/postgres?driver=psycopg" \
    -k 'not inject and not test_postgres and not test_mysql and not test_parse_uri'
