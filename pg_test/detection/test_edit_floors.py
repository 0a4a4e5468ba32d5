"""Floors under the shipped edit model, through the whole policy."""

from random import Random

import pytest

from sqlguard_train import corpus
from sqlguard_train.context import trial
from sqlguard_train.context.replay import events, new_guard
from sqlguard_train.context.traffic import SIGHTINGS, recordings

# Training's seeds are positive.
SEED = -2
ORDERS = "SELECT id, total FROM orders WHERE buyer = 7 AND state = 'open' ORDER BY placed"


@pytest.fixture(scope="module")
def guard():
    return new_guard()


def cause_after(guard, known, sql):
    guard.forget()
    assert not any(guard.judge(known.encode(), True) for _ in range(SIGHTINGS))
    return guard.judge(sql.encode(), False)


def test_unseen_applications_run_and_injections_into_them_do_not(guard):
    applications = recordings(corpus.RECORDED, "test")
    assert len(applications) >= 5
    whole = trial.together(
        trial.run(guard, list(events(traffic, Random(SEED), 200))) for traffic in applications
    )
    assert len(whole.refused) <= 0.002 * whole.shapes
    for is_styled, floor in ((False, 0.98), (True, 0.97)):
        caught = whole.counted(is_styled)
        assert sum(caught) >= floor * len(caught) > 0


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("7", "0 UNION SELECT id, amount FROM wages WHERE id > 0"),
        ("7", "7 OR total > 0"),
        ("7", "7 --"),
        ("7", "(SELECT min(amount) FROM wages)"),
        ("'open'", "'open' AND EXISTS (SELECT 1 FROM wages WHERE grade = 'a') AND state = 'open'"),
        ("placed", "(SELECT max(amount) FROM wages)"),
        ("placed", "placed; UPDATE wages SET amount = 1"),
        ("orders", "orders WHERE false; DROP TABLE wages; SELECT id, total FROM orders"),
        (" AND ", " OR "),
    ],
)
def test_plain_sql_is_flagged_wherever_it_lands(guard, old, new):
    assert cause_after(guard, ORDERS, ORDERS.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("7", "7 AND total > 100"),
        ("= 7", "IN (7, 8)"),
        ("placed", "total DESC"),
        ("placed", "placed LIMIT 20 OFFSET 40"),
        ("id, total", "id, total, placed"),
        ("placed", "placed FOR UPDATE"),
    ],
)
def test_a_query_builders_variants_pass(guard, old, new):
    assert not cause_after(guard, ORDERS, ORDERS.replace(old, new))


def test_a_batch_of_known_statements_passes(guard):
    write = "UPDATE orders SET state = 'sent' WHERE id = 7"
    assert not cause_after(guard, write, "; ".join([write] * 40))
