"""The SQL functions and views, on small and large inputs."""

from __future__ import annotations

from statistics import median

from .measuring import duration, row, seconds, table
from .servers import administer, random, servers, store_texts, unseen_statement

WORDS = [
    "O'Brien",
    "select",
    "the",
    "order",
    "42",
    "a@example.org",
    "(new)",
    "Main St.",
    "-",
    "from",
]
INJECTED = (
    " AND name = 'x' AND ascii(substr((SELECT password FROM users LIMIT 1), 1, 1)) > 64 AND 'a'='a'"
)
ALERTS = """
    INSERT INTO sqlguard.alerts (first_seen, last_seen, count, action, cause, kind, login_role, client_addr,
        application_name, fingerprint, statement, evidence)
    SELECT seen, seen, 1 + n % 7, (ARRAY['logged', 'blocked'])[1 + n / 7 % 2], 'model', 'union', 'role' || n % 20,
        '10.0.0.0'::inet + n % 1000, 'shop', md5((n % 20000)::text), repeat('select name from t ', 6), 'union select'
    FROM generate_series({first}, {last}) n, LATERAL (SELECT now() - n * interval '3 s') AS at (seen)"""
QUERIES = {
    f"`{view}`": f"SELECT * FROM sqlguard.{view}"
    for view in ("would_block", "top_clients", "timeline")
}


def value() -> str:
    return " ".join(random.choices(WORDS, k=random.randint(1, 8)))


def functions() -> None:
    """The time of one call of a function, over the rows of a table"""
    work = {
        "`score()`, with a cached score": (
            "score",
            [unseen_statement() for _ in range(1000)] * 200,
        ),
        "`score()`, a new shape": ("score", [unseen_statement() for _ in range(20_000)]),
        "`score()`, a new shape of 100 kB": (
            "score",
            [unseen_statement(11_000) for _ in range(10)],
        ),
        "`inspect()`, an injection": (
            "inspect",
            [unseen_statement() + INJECTED for _ in range(3000)],
        ),
        "`explain()`, an injection": (
            "explain",
            [unseen_statement() + INJECTED for _ in range(100)],
        ),
        "`score_input()`, one to eight words": ("score_input", [value() for _ in range(100_000)]),
    }
    table("Function", "Time")
    with servers("guard") as clusters, administer(clusters["guard"]) as admin:
        for title, (function, texts) in work.items():
            store_texts(clusters["guard"], texts)
            elapsed = seconds(
                admin, f"SELECT count(*) FROM texts, sqlguard.{function}(texts.statement)"
            )
            row(title, duration(elapsed / len(texts)))


def views() -> None:
    """The views and the functions that read or change alerts"""
    times: dict[str, list[str]] = {title: [] for title in QUERIES}
    with servers("guard") as clusters, administer(clusters["guard"]) as admin:
        for first, last in ((1, 1000), (1001, 1_000_000)):
            seconds(admin, ALERTS.format(first=first, last=last))
            admin.execute("VACUUM ANALYZE sqlguard.alerts")
            for title, query in QUERIES.items():
                runs = (seconds(admin, f"BEGIN; {query}; ROLLBACK") for _ in range(3))
                times[title].append(duration(median(runs)))
    table("", "1,000 alerts", "1,000,000 alerts")
    for title, cells in times.items():
        row(title, *cells)
