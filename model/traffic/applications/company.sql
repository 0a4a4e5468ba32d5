-- A larger schema than shop.sql, for clients with which a person explores data.
CREATE TABLE regions (id serial PRIMARY KEY, name text NOT NULL, country char(2));
CREATE TABLE employees (
    id serial PRIMARY KEY, name text NOT NULL, department text, salary numeric(9, 2), hired date,
    manager_id int REFERENCES employees, region_id int REFERENCES regions
);
CREATE TABLE customers (
    id serial PRIMARY KEY, name text NOT NULL, email text, city text, segment text, active bool DEFAULT true,
    region_id int REFERENCES regions, profile jsonb, created_at timestamptz DEFAULT now()
);
CREATE TABLE products (
    id serial PRIMARY KEY, sku text UNIQUE, name text, category text, price numeric(8, 2), stock int, tags text[]
);
CREATE TABLE orders (
    id serial PRIMARY KEY, customer_id int REFERENCES customers ON DELETE CASCADE, employee_id int REFERENCES employees,
    status text DEFAULT 'new', channel text, total numeric(10, 2), note text, created_at timestamptz DEFAULT now()
);
CREATE TABLE order_items (
    id serial PRIMARY KEY, order_id int REFERENCES orders ON DELETE CASCADE, product_id int REFERENCES products,
    quantity int, price numeric(8, 2)
);
CREATE TABLE payments (
    id serial PRIMARY KEY, order_id int REFERENCES orders ON DELETE CASCADE, method text, amount numeric(10, 2),
    refunded bool DEFAULT false, paid_at timestamptz
);
CREATE TABLE tickets (
    id serial PRIMARY KEY, customer_id int REFERENCES customers ON DELETE CASCADE, subject text, priority int,
    state text, opened_at timestamptz, closed_at timestamptz
);
CREATE TABLE users (id serial PRIMARY KEY, login text UNIQUE, role text, password_hash text, last_login timestamptz);
CREATE TABLE requests (at timestamptz, host text, path text, status int, duration_ms float8, user_id int REFERENCES users);
CREATE VIEW big_orders AS SELECT * FROM orders WHERE total > 300;

INSERT INTO regions (name, country) VALUES ('North', 'NO'), ('South', 'FR'), ('East', 'PL'), ('West', 'IE');
INSERT INTO employees (name, department, salary, hired, manager_id, region_id)
SELECT 'employee ' || n, (ARRAY['sales', 'support', 'it'])[n % 3 + 1], 40000 + n * 900, date '2020-01-01' + n * 50,
    nullif(n / 4, 0), n % 4 + 1
FROM generate_series(1, 20) n;
INSERT INTO customers (name, email, city, segment, active, region_id, profile, created_at)
SELECT 'customer ' || n, 'c' || n || '@mail.invalid', (ARRAY['Oslo', 'Lyon', 'Cork', NULL])[n % 4 + 1],
    (ARRAY['retail', 'trade', 'public'])[n % 3 + 1], n % 7 > 0, n % 4 + 1, jsonb_build_object('tier', n % 3),
    now() - n * interval '9 days'
FROM generate_series(1, 60) n;
INSERT INTO products (sku, name, category, price, stock, tags)
SELECT 'P-' || n, 'product ' || n, (ARRAY['tools', 'garden', 'paint'])[n % 3 + 1], n * 3.5, n * 7 % 40, '{sale}'
FROM generate_series(1, 30) n;
INSERT INTO orders (customer_id, employee_id, status, channel, total, created_at)
SELECT n % 55 + 1, n % 20 + 1, (ARRAY['new', 'paid', 'sent', 'cancelled'])[n % 4 + 1],
    (ARRAY['web', 'phone', 'shop'])[n % 3 + 1], n * 37 % 500 + 1, now() - n * interval '29 hours'
FROM generate_series(1, 300) n;
INSERT INTO order_items (order_id, product_id, quantity, price)
SELECT n % 300 + 1, n % 28 + 1, n % 5 + 1, n % 90 + 1 FROM generate_series(1, 600) n;
INSERT INTO payments (order_id, method, amount, refunded, paid_at)
SELECT id, (ARRAY['card', 'invoice'])[id % 2 + 1], total, id % 17 = 0, created_at FROM orders WHERE status <> 'new';
INSERT INTO tickets (customer_id, subject, priority, state, opened_at, closed_at)
SELECT n % 60 + 1, 'late delivery ' || n, n % 4 + 1, (ARRAY['open', 'waiting', 'closed'])[n % 3 + 1],
    now() - n * interval '2 days', CASE WHEN n % 3 = 2 THEN now() - n * interval '1 day' END
FROM generate_series(1, 80) n;
INSERT INTO users (login, role, last_login)
SELECT 'user' || n, (ARRAY['admin', 'staff', 'guest'])[n % 3 + 1], now() - n * interval '5 days' FROM generate_series(1, 12) n;
INSERT INTO requests
SELECT now() - n * interval '17 minutes', 'web' || n % 3 + 1, (ARRAY['/', '/cart', '/api/orders'])[n % 3 + 1],
    (ARRAY[200, 200, 200, 404, 500])[n % 5 + 1], n * 13 % 900, n % 12 + 1
FROM generate_series(1, 500) n;
ANALYZE;
