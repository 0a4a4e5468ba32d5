# dbt comments every statement and sends several at once. Models, tests, snapshots and docs.
pypi dbt-core==1.9.1 dbt-postgres==1.9.0
shop_schema
export DBT_SEND_ANONYMOUS_USAGE_STATS=false DBT_PROFILES_DIR=.
mkdir -p models seeds snapshots
printf 'name: shop\nprofile: shop\nmodels: {+persist_docs: {relation: true, columns: true}}\n' >dbt_project.yml
echo "shop: {target: dev, outputs: {dev: {type: postgres, host: $PGHOST, port: $PGPORT, user: postgres, password: '', dbname: postgres, schema: marts}}}" >profiles.yml
printf "city,country\nOslo,Norway\nL'Aquila,Italy\n" >seeds/countries.csv
echo "select * from {{ source('public', 'orders') }} -- one row per checkout" >models/staged.sql
echo "{{ config(materialized='table', indexes=[{'columns': ['day']}], grants={'select': ['postgres']}) }}
select {{ dbt.date_trunc('day', 'placed') }} as day, {{ dbt.listagg('note') }} as notes, {{ dbt.hash('min(id)') }} as key,
max({{ dbt.datediff('placed', 'now()', 'week') }}) as age from {{ ref('staged') }} where 1=1 group by 1" >models/daily.sql
echo "{{ config(materialized='materialized_view') }} select * from {{ ref('countries') }}" >models/places.sql
for strategy in append merge delete+insert; do
    echo "{{ config(materialized='incremental', incremental_strategy='$strategy', unique_key='id', on_schema_change='sync_all_columns') }}
select id, total from {{ ref('staged') }} {% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}" >"models/by_${strategy%+*}.sql"
done
cat >models/schema.yml <<'YML'
sources:
  - {name: public, tables: [{name: customers}, {name: orders, loaded_at_field: placed, freshness: {warn_after: {count: 1, period: day}}}]}
models:
  - name: staged
    description: The shop's orders
    columns:
      - {name: id, description: Key, data_tests: [unique, not_null]}
      - {name: state, data_tests: [{accepted_values: {values: [new, paid]}}]}
      - {name: customer_id, data_tests: [{relationships: {to: "source('public', 'customers')", field: id}}]}
YML
cat >snapshots/history.yml <<'YML'
snapshots:
  - {name: by_time, relation: "ref('staged')", config: {strategy: timestamp, unique_key: id, updated_at: placed, hard_deletes: invalidate}}
  - {name: by_check, relation: "ref('staged')", config: {strategy: check, unique_key: id, check_cols: [total, note]}}
YML
for command in build 'build --store-failures' 'source freshness' 'docs generate' 'run --empty'; do
    dbt -q $command || true
done
