# One scrape by Prometheus's exporter.
debian prometheus-postgres-exporter
shop_schema
port=$(free_port)
queries=$(find root -name 'queries.yaml' | head -1)
DATA_SOURCE_NAME="$URL?sslmode=disable" timeout 5 prometheus-postgres-exporter \
    --web.listen-address "127.0.0.1:$port" --auto-discover-databases \
    ${queries:+--extend.query-path "$queries"} &
sleep 2
curl -s --noproxy '*' "http://127.0.0.1:$port/metrics" >/dev/null
wait
