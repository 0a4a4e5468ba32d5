# pg_partman's PL/pgSQL, with the statements that it builds while managing partitions.
debian postgresql-15-partman
script=$(find root -regex '.*/pg_partman--[0-9.]*\.sql' | sort -V | tail -1)
psql -Xqc 'CREATE SCHEMA partman'
# Loaded as plain SQL, since installing the extension would change the system's PostgreSQL.
sed 's/@extschema@/partman/g; /pg_extension_config_dump/d' "$script" | psql -Xq -o /dev/null
PGOPTIONS='-c auto_explain.log_min_duration=0' psql -Xq -o /dev/null <<'SQL'
CREATE TABLE visits (id int NOT NULL, at timestamptz NOT NULL) PARTITION BY RANGE (at);
CREATE TABLE tickets (id bigint PRIMARY KEY, seat int);
SELECT partman.create_parent('public.visits', 'at', 'native', 'daily', '{id}');
INSERT INTO visits SELECT n, now() - n * interval '1 day' FROM generate_series(1, 9) n;
INSERT INTO tickets SELECT n, n FROM generate_series(1, 90) n;
SELECT partman.create_parent('public.tickets', 'id', 'partman', '10');
SELECT * FROM partman.check_default();
CALL partman.partition_data_proc('public.visits', p_wait := 0);
SELECT partman.partition_data_id('public.tickets', 20);
UPDATE partman.part_config SET retention = '5 days', optimize_constraint = 1 WHERE control = 'at';
CALL partman.run_maintenance_proc();
SELECT partman.apply_constraints('public.visits'), partman.reapply_privileges('public.tickets');
SELECT partman.drop_partition_id('public.tickets', 50);
SELECT partman.undo_partition('public.tickets', 20);
SQL
