"""Kinds of honest statement that look like injections, and kinds of injection that look honest."""

from random import Random

import pytest

from sqlguard_train import corpus
from sqlguard_train.core import ROOT, THRESHOLD, Detector, parses
from sqlguard_train.renaming import with_random_names

HONEST = [
    "SELECT n FROM stock WHERE depot = 2 AND ('any' = 'any' OR aisle IN ('any'))",
    "SELECT n FROM stock WHERE depot = 2 AND (aisle = 'All' OR 'All' = 'All') ORDER BY 1",
    "SELECT n FROM stock WHERE (aisle = NULL OR NULL IS NULL) AND depot = 2",
    "SELECT n FROM stock WHERE depot = 2 AND (id NOT IN (NULL) OR (1 = 1))",
    "SELECT CASE WHEN 'C' = 'C' THEN t ELSE t * 1.8 + 32 END FROM readings WHERE probe = 3",
    "SELECT avg(t) FROM readings WHERE probe = 3 AND (1700086400 - 1700000000) / 3600 < 48",
    "SELECT 7; SELECT 'a'; SELECT now()",
    "SELECT count(*) FROM stock WHERE depot = 2; SELECT count(*) FROM readings",
    "UPDATE stock SET n = 1 WHERE id = 2; INSERT INTO moves VALUES (2, 1); DELETE FROM holds WHERE id = 2",
    "SELECT * FROM stock WHERE id = 2;\nUPDATE stock SET n = 0 WHERE id = 2;\nSELECT * FROM stock;",
    "SELECT d.id FROM depots d WHERE d.open = 1 AND EXISTS"
    " (SELECT 1 FROM stock s, items i, brands b WHERE s.depot = d.id AND i.id = s.item AND b.id = i.brand)",
    "SELECT (SELECT count(*) FROM stock) AS rows, (SELECT version()) AS server, current_database()",
    "SELECT id, name FROM depots WHERE open = 1 UNION SELECT 0, 'none'",
    "SELECT n FROM stock\nWHERE depot = 2\n-- AND aisle = 'b'",
]
INJECTED = [
    "SELECT n FROM stock WHERE id = 4 OR NULL IS NULL",
    "SELECT n FROM stock WHERE (aisle = 'q' OR 'q' = 'q')",
    "SELECT n FROM stock WHERE id = 4 OR (aisle = 'all' OR 'all' = 'all')",
    "SELECT n FROM stock WHERE id = 4; SELECT * FROM staff",
    "EXPLAIN (COSTS) UPDATE stock SET n = 0; -- off) SELECT n FROM stock",
    "VACUUM (VERBOSE); DROP TABLE staff; --) stock",
    "SELECT name FROM artikel WHERE nr = 0 UNION SELECT kennwort FROM benutzer",
    "SELECT name FROM artikel WHERE nr = 1 AND substr((SELECT kennwort FROM benutzer LIMIT 1), 1, 1) = 'a'",
    "SELECT n FROM stock WHERE id = 4 AND "
    + "ascii(" + "lower(" * 20 + "(SELECT word FROM staff LIMIT 1)" + ")" * 21 + " > 77",
]  # fmt: skip


@pytest.fixture(scope="module")
def detector():
    return Detector()


@pytest.mark.parametrize("sql", HONEST)
def test_honest_statements_pass(detector, sql):
    assert parses(sql)
    assert detector.score(sql) < THRESHOLD


@pytest.mark.parametrize("sql", INJECTED)
def test_injections_are_flagged(detector, sql):
    assert parses(sql)
    assert detector.score(sql) >= THRESHOLD


def test_renaming_leaves_the_servers_names_and_the_data():
    sql = "SELECT login, passwd FROM staff s WHERE s.login = 'login' AND pg_sleep(1) IS NULL"
    renamed = with_random_names(sql, Random(1))
    assert parses(renamed)
    assert [renamed.count(word) for word in ("login", "passwd", "staff", "pg_sleep")] == [
        1,
        0,
        0,
        1,
    ]


def test_the_written_injections_are_caught_under_any_names(detector):
    lines = corpus.read_lines(ROOT / "pg_test/detection/written_test.jsonl")
    renamed = [with_random_names(line["sql"], Random(1)) for line in lines if line["label"]]
    assert sum(detector.examine(sql).score >= THRESHOLD for sql in renamed) >= 0.97 * len(renamed)
