\i pg_test/prelude.sql
CREATE TEMP TABLE people (id serial, name text);
INSERT INTO people (name) VALUES
    ('Sean O''Brien'),
    ('Select a table from the list, or drop us a line.'),
    ('größe 表示'),
    (''),
    (NULL),
    ('admin'' --'),
    ('x'' OR ''1''=''1'),
    ('x%2527%2520UNION%2520SELECT%2520password%2520FROM%2520users--'),
    (repeat('plain words ', 50000)),
    (repeat('plain words ', 50000) || ''' OR 1=1 --');
SELECT id FROM people WHERE sqlguard.score_input(name) >= 0.5 ORDER BY id;
SELECT id FROM people WHERE sqlguard.score_input(name) IS NULL;
