"""Sets `sqlguard.audit_functions()` beside plpgsql_check, on the corpus's functions that use EXECUTE."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psycopg

from harness.cluster import Cluster
from sqlguard_train.corpus import read_lines

DYNAMIC = re.compile(
    r"create (?:or replace )?function (?:\w+\.)?(\w+).*\bexecute\b(?! function| procedure)",
    re.I | re.S,
)
# Model-labelled: these paste a text argument into SQL, and the others do not.
FAULTY = {
    "create_v1_hash_partitions", "create_v1_olap_partition_with_date_and_status", "create_v1_partition_with_status",
    "create_v1_range_partition", "create_v1_weekly_range_partition",
}  # fmt: skip
TOOLS = {
    "audit_functions()": "SELECT FROM sqlguard.audit_functions() WHERE function = %s::oid",
    "plpgsql_check": """SELECT FROM pg_proc, plpgsql_check_function_tb(oid, CASE prorettype WHEN 'trigger'::regtype
        THEN 'pg_class'::regclass ELSE 0 END, security_warnings => true, fatal_errors => false)
        WHERE oid = %s AND level = 'security'""",
}


def report(corpus: Path) -> None:
    counts = Counter[tuple[str, bool, bool]]()
    with Cluster() as cluster:
        for number, path in enumerate(sorted(corpus.glob("projects/*.jsonl*"))):
            statements = [line["sql"] for line in read_lines(path)]
            if not any("plpgsql" in sql.lower() and DYNAMIC.search(sql) for sql in statements):
                continue
            cluster.sql(f"CREATE DATABASE project{number}")
            with psycopg.connect(cluster.dsn(f"project{number}"), autocommit=True) as connection:
                connection.execute("CREATE EXTENSION pg_sqlguard; CREATE EXTENSION plpgsql_check")
                for sql in (
                    sql for sql in statements if re.search(r"(?im)^\s*(create|alter|drop) ", sql)
                ):
                    # A migration may need an extension or a role that is not here.
                    with suppress(psycopg.Error):
                        connection.execute(sql.encode())
                        if "plpgsql" in sql.lower() and (found := DYNAMIC.search(sql)):
                            latest = "SELECT oid FROM pg_proc WHERE proname = %s ORDER BY age(xmin) LIMIT 1"
                            oid = connection.execute(latest, [found[1].lower()]).fetchone()
                            # The text may only mention a function, in a string or a comment.
                            for tool, query in TOOLS.items() if oid else ():
                                counts[
                                    tool,
                                    found[1] in FAULTY,
                                    connection.execute(query, oid).rowcount > 0,
                                ] += 1
    print(
        "\n| Migrations' functions | Caught | Missed | False alarms | Rightly passed |\n|---|--:|--:|--:|--:|"
    )
    for tool in TOOLS:
        cells = (
            counts[tool, faulty, flagged] for faulty in (True, False) for flagged in (True, False)
        )
        print(f"| {tool} | {' | '.join(map(str, cells))} |")
