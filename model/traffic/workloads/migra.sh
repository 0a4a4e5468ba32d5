# A schema diff by migra, then the migration that it wrote.
pypi migra==3.0.1663481299 psycopg2-binary==2.9.10 'sqlalchemy<2' 'setuptools<80'
shop_schema
createdb empty
for pair in "${URL%/*}/empty $URL" "$URL ${URL%/*}/empty"; do
    migra --unsafe --with-privileges $pair >change.sql || true
    psql -Xq "${pair% *}" -c "BEGIN; $(cat change.sql) ROLLBACK;" || true
done
