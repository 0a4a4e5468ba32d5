-- Not logged: only the client's own statements belong in its recording.
SET log_statement = none;
CREATE TYPE order_state AS ENUM ('new', 'paid', 'sent');
CREATE DOMAIN money_amount AS numeric(10, 2) CHECK (VALUE >= 0);
CREATE TABLE customers (
    id serial PRIMARY KEY, name text NOT NULL UNIQUE, city varchar(40), active bool DEFAULT true,
    profile jsonb, tags text[], joined date DEFAULT current_date
);
CREATE TABLE orders (
    id serial PRIMARY KEY, customer_id int REFERENCES customers ON DELETE CASCADE,
    state order_state DEFAULT 'new', total money_amount, note text, placed timestamp DEFAULT now()
);
CREATE INDEX ON orders (customer_id) WHERE state = 'new';
CREATE VIEW big_orders AS SELECT * FROM orders WHERE total > 100;
CREATE MATERIALIZED VIEW cities AS SELECT city, count(*) FROM customers GROUP BY 1;
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TRIGGER touch BEFORE UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION touch();
COMMENT ON TABLE orders IS 'One row per checkout';
INSERT INTO customers (name, city, profile, tags)
SELECT 'customer ' || n, (ARRAY['Oslo', 'Lyon', NULL])[n % 3 + 1], '{"tier": 1}', '{a,b}'
FROM generate_series(1, 20) n;
INSERT INTO orders (customer_id, total) SELECT n % 20 + 1, n * 7 FROM generate_series(1, 60) n;
ANALYZE;
