# What a logical subscriber asks of its publisher, and what foreign keys and partitions run.
shop_schema
createdb replica
PGOPTIONS="-c log_statement=none" pg_dump --schema-only | PGOPTIONS='-c log_statement=none' psql -Xq replica >/dev/null
psql -Xq <<SQL
CREATE PUBLICATION shop FOR TABLE customers (id, name, city), orders WHERE (id > 0);
SELECT pg_create_logical_replication_slot('shop', 'pgoutput');
\c replica
CREATE SUBSCRIPTION shop CONNECTION '$URL' PUBLICATION shop WITH (create_slot = false);
SELECT pg_sleep(3);
ALTER SUBSCRIPTION shop REFRESH PUBLICATION;
SELECT subname, received_lsn, now() - last_msg_receipt_time AS lag FROM pg_stat_subscription;
DROP SUBSCRIPTION shop;
SQL
PGOPTIONS='-c auto_explain.log_min_duration=0' psql -Xq >/dev/null <<'SQL'
DROP PUBLICATION shop;
CREATE TABLE events (id int, day date, kind text, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
CREATE TABLE events_2024 PARTITION OF events FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');
CREATE TABLE events_2025 PARTITION OF events FOR VALUES FROM ('2025-01-01') TO (MAXVALUE);
INSERT INTO events SELECT n, date '2024-12-20' + n, 'view' FROM generate_series(1, 30) n;
CREATE TABLE marks AS SELECT id, day, id AS customer FROM events WHERE id < 5;
ALTER TABLE marks ADD FOREIGN KEY (id, day) REFERENCES events MATCH FULL ON UPDATE CASCADE ON DELETE SET NULL;
ALTER TABLE marks ADD FOREIGN KEY (customer) REFERENCES customers ON DELETE SET DEFAULT;
UPDATE events SET id = id + 100 WHERE id = 1;
DELETE FROM events WHERE id = 2;
DELETE FROM customers WHERE id = 3;
UPDATE customers SET id = 900 WHERE id = 4 AND false;
ALTER TABLE events DETACH PARTITION events_2025;
CREATE UNIQUE INDEX ON cities (city);
REFRESH MATERIALIZED VIEW CONCURRENTLY cities;
SELECT pg_get_viewdef('big_orders'), table_to_xml('orders', true, false, ''), schema_to_xmlschema('public', true, false, '');
SQL
