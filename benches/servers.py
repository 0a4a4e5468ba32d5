"""The servers that are compared, and the statements that they are sent."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from random import Random

import psycopg

from harness.cluster import PRELOAD, Cluster

GUARD = PRELOAD | {"sqlguard.mode": "block"}
VARIANTS: dict[str, Mapping[str, object]] = {
    "bare": {},
    "bare again": {},
    "pg_stat_statements": {"shared_preload_libraries": "pg_stat_statements"},
    "pgaudit": {"shared_preload_libraries": "pgaudit", "pgaudit.log": "read, write"},
    "guard": GUARD,
    "guard, baseline off": GUARD | {"sqlguard.baseline": "off"},
    "guard, 100,000 known": GUARD | {"sqlguard.memory_size": "256MB"},
    "guard, one thread": GUARD | {"sqlguard.scorers": 1},
    "guard on CUDA": GUARD | {"sqlguard.device": "cuda"},
}
COLUMNS = [f"column_{name}" for name in "abcdefghijkl"]
SCHEMA = [
    f"CREATE TABLE shop_item (id int PRIMARY KEY, {', '.join(f'{name} text' for name in COLUMNS)})",
    "INSERT INTO shop_item (id) SELECT generate_series(1, 1000)",
    "CREATE UNLOGGED TABLE sink (id int, note text, price numeric)",
    "CREATE TABLE empty_item (LIKE shop_item)",
    "VACUUM ANALYZE",
    "CREATE ROLE app LOGIN SUPERUSER",
    "CREATE ROLE other LOGIN SUPERUSER",
]
# All of them begin as the statements of `relative` do, and read the same table.
RELATIVE = "SELECT id FROM shop_item WHERE id = 1 AND column_a = 'x' AND {}"
MANY_KNOWN = f"""
    INSERT INTO sqlguard.baselines (login_role, fingerprint, statement, specimen)
    SELECT 'app', fingerprint, shape, specimen FROM generate_series(1, 100000) n,
        format($${RELATIVE.format("c%s = 2")}$$, n) specimen, sqlguard.reshape(specimen)"""
random = Random(1)


def key() -> int:
    return random.randint(1, 1000)


def point_select() -> str:
    return f"SELECT id FROM shop_item WHERE id = {key()}"


def unseen_statement(operands: int = 9) -> str:
    """Tokens in an order that no cache has met: about 40 of them, by default."""
    choices = random.choices(["id", "1", "abs(id)", "length(column_a)", "(id)"], k=operands)
    items = " ".join(f"{operand} {random.choice('+*,')}" for operand in choices)
    return f"SELECT {items} 1 FROM empty_item WHERE id = 1"


def relative() -> str:
    tests = (f"{name} {random.choice(['=', '<>', '>'])} 'x'" for name in random.sample(COLUMNS, 4))
    return RELATIVE.format(" AND ".join(tests))


def connect(cluster: Cluster, user: str = "app") -> psycopg.Connection:
    return psycopg.connect(cluster.dsn(user=user), autocommit=True, prepare_threshold=None)


def administer(cluster: Cluster) -> psycopg.Connection:
    """A connection whose own statements are not judged."""
    return psycopg.connect(cluster.dsn(), autocommit=True, options="-c sqlguard.mode=off")


def store_texts(cluster: Cluster, texts: Sequence[str]) -> None:
    """Fills the table `texts` anew, numbering them from 0."""
    with administer(cluster) as admin:
        admin.execute("DROP TABLE IF EXISTS texts")
        admin.execute("CREATE UNLOGGED TABLE texts (number int PRIMARY KEY, statement text)")
        with admin.cursor().copy("COPY texts FROM STDIN") as copy:
            for numbered in enumerate(texts):
                copy.write_row(numbered)


@contextmanager
def servers(*names: str, **settings: object) -> Iterator[dict[str, Cluster]]:
    with ExitStack() as stack:
        clusters = {
            name: stack.enter_context(
                Cluster({"autovacuum": "off", "jit": "off", **VARIANTS[name], **settings})
            )
            for name in names
        }
        for name, cluster in clusters.items():
            cluster.sql(*SCHEMA, *["CREATE EXTENSION pg_sqlguard"] * name.startswith("guard"))
            if name.endswith("known"):
                cluster.sql(MANY_KNOWN)
        yield clusters
