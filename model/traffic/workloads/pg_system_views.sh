# The queries that define PostgreSQL's own views, and the scripts of its contrib modules.
share=$(pg_config --sharedir)
quiet() { PGOPTIONS='-c log_statement=none' psql -XqAt "$@"; }
quiet -0 -c "SELECT definition FROM pg_views" | xargs -0n1 psql -Xq -o /dev/null -c
# Each file holds DDL with inline SQL functions.
sed 's/information_schema/standard_schema/g' "$share/information_schema.sql" |
    psql -Xq -o /dev/null 2>/dev/null
for script in earthdistance--1.1 citext--1.4 tablefunc--1.0 pg_stat_statements--1.4; do
    quiet -c 'CREATE EXTENSION IF NOT EXISTS cube'
    sed "/^\\\\echo/d; s|MODULE_PATHNAME|${script%--*}|; s/@extschema[:a-z]*@/public/g" \
        "$share/extension/$script.sql" | psql -Xq -o /dev/null 2>/dev/null
done
