\i pg_test/prelude.sql
SET sqlguard.mode = block;
CREATE TABLE orders (id int, owner int REFERENCES users ON DELETE CASCADE, note text) PARTITION BY HASH (id);
CREATE TABLE orders_all PARTITION OF orders FOR VALUES WITH (MODULUS 1, REMAINDER 0);
BEGIN \; INSERT INTO orders VALUES (1, 1, 'x''); DROP TABLE users; --') \; UPDATE orders SET owner = 2 \; COMMIT;
SELECT note FROM orders WHERE 1=1 AND (owner = 2 OR 1=0) -- don't page
;
SELECT name FROM users WHERE id = 1 UNION SELECT name FROM users WHERE role = 'user' ORDER BY 1;
SELECT count(*) FROM information_schema.columns WHERE table_schema = 'app' AND table_name = 'users';
CREATE MATERIALIZED VIEW names AS SELECT id, name FROM users;
CREATE UNIQUE INDEX ON names (id);
DELETE FROM users WHERE id = 2;
REFRESH MATERIALIZED VIEW CONCURRENTLY names;
DO $$ BEGIN EXECUTE format('ANALYZE %I', 'orders'); PERFORM pg_sleep(0); END $$;
SELECT count(*) FROM orders;
SELECT count(*) AS alerts FROM alerts();
