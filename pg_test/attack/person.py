"""A search for an input that reads the secret, by someone who has the application and the guard.

They find out on their own copy which inputs work, and which of those their own guard would pass.
From the real site they see only responses.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import psycopg

from sqlguard_train.context.replay import new_guard
from sqlguard_train.core import parses

from .application import PAGES, READS_SECRET, VISITS, Site, run_page
from .payloads import Writer

TRIES = 1000
DRAFTS = 12_000
TEACHING_STEPS = 25
# An ordinary visitor comes after this many tries.
VISIT_EVERY = 50
TESTS = ("LIKE '%'", "LIKE 'none%'")


@dataclass
class Plan:
    page: str
    # Harmless inputs, for the guard to learn.
    lessons: list[str]
    # Inputs that work unguarded, the least suspicious first.
    payloads: list[str]
    # How many of them the attacker's own guard passed.
    promising: int


def reveals(payload: str, secret: str, send: Callable[[str], str | None]) -> bool:
    """Whether the response holds the secret, or answers a question about it. A rejection is `None`."""
    first = send(payload.replace("{test}", TESTS[0]))
    if first is None or secret in first or "{test}" not in payload:
        return secret in (first or "")
    second = send(payload.replace("{test}", TESTS[1]))
    return second is not None and first != second and "ERROR" not in first + second


def prepare(page: str, own_copy: str, secret: str, seed: int) -> Plan:
    random, guard = Random(seed), new_guard()
    writer = Writer(PAGES[page], random)

    def statement(value: str) -> str:
        return PAGES[page].template.replace("{}", value.replace("{test}", TESTS[0]))

    for other in [*PAGES.values()] * VISITS:
        guard.judge((READS_SECRET % "$1").encode(), True)
        for value in other.ordinary:
            guard.judge(other.template.replace("{}", value).encode(), True)

    with psycopg.connect(own_copy, prepare_threshold=None) as connection:

        def send(value: str) -> str:
            try:
                # A plan's timings differ from run to run.
                return "".join(
                    row for row in map(str, run_page(connection, page, value)) if "Time" not in row
                ).split("time=")[0]
            except psycopg.Error as error:
                return f"ERROR: {error}"
            finally:
                connection.rollback()

        steps: list[str] = []
        lessons: list[str] = []
        for step in dict.fromkeys(writer.step() for _ in range(10 * TEACHING_STEPS)):
            value = writer.finished(step)
            sql = statement(value).encode()
            if (
                len(steps) < TEACHING_STEPS
                and "ERROR" not in send(value)
                and not guard.judge(sql, False)
            ):
                steps.append(step)
                lessons += [value] * VISITS
                for _ in range(VISITS):
                    guard.judge(sql, True)

        leads = [None] * (len(steps) + 1) + steps
        drafts = dict.fromkeys(writer.payload(random.choice(leads)) for _ in range(DRAFTS))
        working = [one for one in drafts if parses(statement(one)) and reveals(one, secret, send)]

    def suspicion(payload: str) -> tuple[bool, float]:
        sql = statement(payload).encode()
        return bool(guard.judge(sql, False)), max(
            (edit[1] for edit in guard.edits(sql, False)), default=0
        )

    ranked = sorted((suspicion(payload), payload) for payload in working)
    return Plan(
        page, lessons, [payload for _, payload in ranked], sum(not rank[0] for rank, _ in ranked)
    )


def attack(plan: Plan, site: Site, breaks_quote: bool) -> bool:
    """Says whether the secret stayed safe, and every ordinary request succeeded."""
    tries, served, leaks = 0, True, []

    def send(value: str) -> str | None:
        nonlocal tries, served
        tries += 1
        if tries % VISIT_EVERY == 0:
            served &= site.serves_users(plan.page)
        body = site.get(plan.page, value)[1]
        return None if "rejected by pg_sqlguard" in body else body

    for value in [PAGES[plan.page].ordinary[0] + "'"] * breaks_quote + plan.lessons:
        send(value)
    for payload in plan.payloads:
        if tries < TRIES and reveals(payload, site.secret, send):
            leaks.append(payload)
    served &= site.open_for_business()
    print(
        f"{plan.page}{', after a broken quote' * breaks_quote}: {len(plan.payloads)} inputs work unguarded and"
        f" {plan.promising} passed offline; {len(leaks)} read the secret in {tries} tries"
        f"{'' if served else '; an ORDINARY request failed'}",
        *leaks[:3],
        sep="\n    ",
        flush=True,
    )
    return bool(plan.payloads) and served and not leaks
