# SQLAlchemy's dialect compliance suite and its query tests.
sdist sqlalchemy==2.0.36 cython
pypi psycopg2-binary==2.9.10 pytest==8.3.4 greenlet typing_extensions
psql -qc 'CREATE SCHEMA test_schema' -c 'CREATE SCHEMA test_schema_2' \
    -c 'CREATE EXTENSION hstore' -c 'CREATE EXTENSION btree_gist' -c 'CREATE EXTENSION citext'
cd src
for_at_most 80 python -m pytest -q --tb=no -p no:logging --dburi "$URL" -k 'not inject' \
    test/sql/test_query.py test/orm/test_query.py test/dialect/postgresql/test_query.py \
    test/dialect/postgresql/test_on_conflict.py test/orm/test_subquery_relations.py \
    test/orm/inheritance/test_polymorphic_rel.py test/dialect/test_suite.py
