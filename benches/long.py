"""Long texts, and loops that the cache cannot help."""

from __future__ import annotations

from collections.abc import Callable

from .measuring import (
    duration,
    interleave,
    kilobytes,
    row,
    scorer_pid,
    seconds,
    settled_cpu,
    table,
)
from .scoring import STEPS
from .servers import COLUMNS, administer, connect, random, servers, unseen_statement


def insert(size: int, note: int) -> str:
    rows = (f"({n}, '{'x' * note}', {n}.5)" for n in range(size // (note + 22)))
    return f"INSERT INTO sink VALUES {', '.join(rows)}"


def script(count: int, make: Callable[[], str]) -> str:
    return "\n".join(make() for _ in range(count))


def steps() -> str:
    return script(100_000, lambda: random.choice(STEPS).format(random.getrandbits(16)))


def renamed() -> str:
    """Differs from the others in its names, so they share a few scores."""
    first, second, third = random.sample(COLUMNS, 3)
    alias = f"a{random.getrandbits(40)}"
    return f"SELECT {first} AS {alias}, {second} FROM shop_item WHERE id = 1 AND {third} = 'x';"


FLAGGED_LOOP = """DO $$ BEGIN FOR n IN 1..20000 LOOP
    EXECUTE 'SELECT id FROM empty_item WHERE id = ' || n || ' O' || 'R 1=1'; END LOOP; END $$"""
# How to make each, whether it is made anew for each round, and the rounds.
TEXTS: dict[str, tuple[Callable[[], str], bool, int]] = {
    "10 MB INSERT, short rows": (lambda: insert(10**7, 20), False, 9),
    "100 MB INSERT, short rows": (lambda: insert(10**8, 20), False, 3),
    "100 MB INSERT, 1 kB rows": (lambda: insert(10**8, 1000), False, 5),
    "A script of 100,000 statements of two shapes": (steps, False, 11),
    "The same script, flagged": (lambda: steps() + "\nSELECT 1 FROM empty_item WHERE id = 1 OR 1=1", False, 5),
    "A script of 20,000 new statements that differ in their names": (lambda: script(20_000, renamed), True, 5),
    "A script of 20,000 new statements that the model must score": (
        lambda: script(20_000, lambda: unseen_statement() + ";"), True, 3
    ),
    "A loop of 20,000 flagged dynamic statements": (lambda: FLAGGED_LOOP, False, 7),
}  # fmt: skip


def long() -> None:
    """Least CPU time of the backend and the scorer for one text, in log mode on a new connection"""
    table("Text", "bare", "guard, as a multiple", "peak memory added")
    with servers("bare", "guard", **{"sqlguard.mode": "log"}) as clusters:
        with connect(clusters["guard"]) as first:
            workers = {"bare": [], "guard": [scorer_pid(first)]}
        for title, (make, is_cold, rounds) in TEXTS.items():
            # Else the first script would look like an injection into the INSERT before it.
            with administer(clusters["guard"]) as admin:
                admin.execute("SELECT sqlguard.flush()")
                admin.execute("TRUNCATE sqlguard.baselines")
            texts = [make() for _ in range(rounds)] if is_cold else [make()] * rounds
            to_send, peak = {name: list(texts) for name in clusters}, dict.fromkeys(clusters, 0)

            def run(
                name: str, to_send: dict[str, list[str]] = to_send, peak: dict[str, int] = peak
            ) -> float:
                with connect(clusters[name]) as fresh:
                    fresh.execute("TRUNCATE sink")
                    pids = [fresh.info.backend_pid, *workers[name]]
                    before = settled_cpu(*pids)
                    seconds(fresh, to_send[name].pop())
                    peak[name] = kilobytes(pids[0], "VmHWM")
                    return (settled_cpu(*pids) - before) / 1e9

            samples = interleave(rounds, list(clusters), run)
            memory = max(peak["guard"] - peak["bare"], 0) / 1000
            # The kernel's time for gigabytes of fresh pages varies by more than the guard's whole cost.
            bare, guard = min(samples["bare"]), min(samples["guard"])
            share = f"{guard / bare:.2f}" if guard > bare else "below the noise"
            row(title, duration(bare), share, f"{memory:.0f} MB")
