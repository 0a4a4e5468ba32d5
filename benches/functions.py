"""The SQL functions and views, on small and large inputs."""

from __future__ import annotations

from statistics import median

from .command import timed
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
# 20 roles, 100 points, 1,000 clients and 20,000 fingerprints.
ALERTS = """
    ALTER TABLE sqlguard.alerts DISABLE TRIGGER make_way, DISABLE TRIGGER record_insert;
    INSERT INTO sqlguard.alerts (first_seen, last_seen, count, action, cause, kind, login_role, client_addr,
        application_name, fingerprint, statement, specimen, shape_version, evidence, point, point_statement,
        failed, rows, relations)
    SELECT seen, seen, 1 + n % 7, (ARRAY['logged', 'blocked'])[1 + n / 7 % 2], 'model', 'union', 'role' || n % 20,
        '10.0.0.0'::inet + n % 1000, 'shop', md5((n % 20000)::text), repeat('select name from t ', 6),
        'select name from t where id = 2 union select version()', 2, 'union select', md5((n % 100)::text),
        'select name from t where id = <<input>>', 0, n % 3, ARRAY['public.t' || n % 7]
    FROM generate_series({first}, {last}) n, LATERAL (SELECT now() - n * interval '3 s') AS at (seen);
    ALTER TABLE sqlguard.alerts ENABLE ALWAYS TRIGGER make_way, ENABLE ALWAYS TRIGGER record_insert"""
VIEWS = [
    "injection_points",
    "would_block",
    "top_clients",
    "timeline",
    "changes",
    "coverage",
    "status",
    "metrics",
]
CALLS = {
    "`explain()` of an alert": "explain(1)",
    "`allow()`": "allow(1)",
    "`allow_fingerprint()`": "allow_fingerprint('role1', md5('1'))",
    "`allow_statement()`": "allow_statement('role1', 'select 1 where 1=1')",
    "`allow_point()`, for a hundredth of the alerts": "allow_point('role1', md5('1'))",
    "`mark_fixed()`": "mark_fixed('role1', md5('1'))",
    "`mark_all()`, on 1,000 alerts": "mark_all(ARRAY(SELECT generate_series(1, 1000)), true)",
    "`export_policy()`": "export_policy()",
}
QUERIES = {f"`{view}`": view for view in VIEWS} | CALLS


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
    """The views, the functions that read or change alerts, and the report"""
    times: dict[str, list[str]] = {title: [] for title in [*QUERIES, "`sqlguard report`"]}
    with servers("guard") as clusters, administer(clusters["guard"]) as admin:
        cluster = clusters["guard"]
        cluster.sql(*(f"CREATE ROLE role{number} LOGIN" for number in range(20)))
        for first, last in ((1, 1000), (1001, 1_000_000)):
            seconds(admin, ALERTS.format(first=first, last=last))
            admin.execute("VACUUM ANALYZE sqlguard.alerts")
            for title, query in QUERIES.items():
                runs = (
                    seconds(admin, f"BEGIN; SELECT * FROM sqlguard.{query}; ROLLBACK")
                    for _ in range(3)
                )
                times[title].append(duration(median(runs)))
            report = timed("report", "-d", cluster.dsn(), "-o", cluster.folder / "report.html")
            times["`sqlguard report`"].append(duration(report[0]))
    table("", "1,000 alerts", "1,000,000 alerts")
    for title, cells in times.items():
        row(title, *cells)
