"""Sessions in which a query is run, changed a little, and run again."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field

from .visitor import WORDS, chance, day, pick, rng, some


@dataclass(frozen=True)
class Table:
    """In the SQL here, @ stands for the table's qualifier, # for a number and ~ for a date."""

    alias: str
    columns: str
    category: str
    values: str
    amount: str
    time: str
    conditions: list[str]


TABLES = {
    "orders": Table(
        "o", "id customer_id status channel total note", "status", "new paid sent cancelled",
        "total", "created_at",
        [
            "@customer_id = #", "@channel <> 'web'", "@note IS NULL",
            "@customer_id IN (SELECT id FROM customers WHERE city = 'Oslo')",
            "@total > (SELECT avg(total) FROM orders)",
            "@id NOT IN (SELECT order_id FROM payments)",
            "@employee_id = (SELECT id FROM employees WHERE name = 'employee #')",
            "EXISTS (SELECT 1 FROM order_items i WHERE i.order_id = !id AND i.quantity > #)",
        ],
    ),
    "customers": Table(
        "c", "id name email city segment active", "segment", "retail trade public",
        "region_id", "created_at",
        [
            "@active", "NOT @active", "@city IS NULL", "@name ILIKE '%$%'", "@profile->>'tier' = '2'",
            "lower(@email) = 'c#@mail.invalid'", "@name = 'O''Neil'",
            "@id IN (SELECT customer_id FROM tickets WHERE state = 'open')",
            "NOT EXISTS (SELECT 1 FROM orders WHERE customer_id = !id)",
            "(SELECT count(*) FROM orders x WHERE x.customer_id = !id) > #",
        ],
    ),
    "products": Table(
        "p", "id sku name category price stock", "category", "tools garden paint", "price", "",
        [
            "@stock = 0", "@sku = 'P-#'", "'sale' = ANY (@tags)", "@name ~* '^$'",
            "@id IN (SELECT product_id FROM order_items GROUP BY 1 HAVING sum(quantity) > #)",
            "@price = (SELECT max(price) FROM products)",
        ],
    ),
    "employees": Table(
        "e", "id name department salary manager_id", "department", "sales support it",
        "salary", "hired",
        [
            "@manager_id IS NULL", "@manager_id = #", "extract(year FROM @hired) = 2021",
            "@region_id IN (SELECT id FROM regions WHERE country = 'NO')",
            "@salary > (SELECT salary FROM employees m WHERE m.id = !manager_id)",
        ],
    ),
    "payments": Table(
        "pay", "id order_id method amount refunded", "method", "card invoice", "amount", "paid_at",
        [
            "@refunded = true", "@order_id = #",
            "@amount <> (SELECT total FROM orders WHERE orders.id = !order_id)",
        ],
    ),
    "tickets": Table(
        "t", "id customer_id subject priority state", "state", "open waiting closed",
        "priority", "opened_at",
        [
            "@closed_at IS NULL", "@subject LIKE '%$%'", "@closed_at - @opened_at > interval '# days'",
            "@customer_id = (SELECT id FROM customers WHERE name = 'customer #')",
        ],
    ),
    "users": Table(
        "u", "id login role", "role", "admin staff guest", "id", "last_login",
        [
            "@login = 'user#'", "@password_hash IS NULL", "length(@password_hash) < #",
            "@id IN (SELECT DISTINCT user_id FROM requests WHERE status = 500)",
        ],
    ),
    "requests": Table(
        "r", "host path status duration_ms user_id", "host", "web1 web2 web3", "duration_ms", "at",
        [
            "@status >= 500", "@status IN (404, 500)", "@path LIKE '/api/%'",
            "@user_id = (SELECT id FROM users WHERE login = 'user#')",
        ],
    ),
    "pg_stat_activity": Table(
        "a", "pid usename state query wait_event", "state", "active idle", "pid", "query_start",
        ["@pid <> pg_backend_pid()", "@datname = current_database()", "@query ILIKE '%$%'",
         "@pid IN (SELECT pid FROM pg_locks WHERE NOT granted)"],
    ),
    "pg_stat_user_tables": Table(
        "s", "relname n_live_tup n_dead_tup seq_scan", "relname", "orders payments",
        "n_dead_tup", "last_analyze",
        ["@seq_scan > @idx_scan", "pg_total_relation_size(@relid) > # * 1024"],
    ),
}  # fmt: skip
# A table, its foreign key, and the table that the key refers to.
KEYS = [
    ("orders", "customer_id", "customers"),
    ("orders", "employee_id", "employees"),
    ("payments", "order_id", "orders"),
    ("tickets", "customer_id", "customers"),
    ("requests", "user_id", "users"),
]
KEYWORD = re.compile(r"'(?:[^']|'')*'|\b([A-Z]{2,})\b")


@dataclass
class Draft:
    """The query in the editor. Its text is kept in parts, as the person would change them."""

    name: str
    aliased: bool
    separator: str
    columns: list[str] = field(default_factory=list)
    joins: dict[str, str] = field(default_factory=dict)
    conditions: list[str] = field(default_factory=list)
    group: str = ""
    union: str = ""
    order: str = ""
    limit: str = ""
    around: str = "{}"

    @property
    def table(self) -> Table:
        return TABLES[self.name]

    def fill(self, template: str, name: str = "") -> str:
        """! is a qualifier that a subquery needs even where the query has no alias."""
        alias = TABLES[name or self.name].alias
        text = re.sub(r"@(?!mail)", f"{alias}." if self.aliased else "", template)
        text = text.replace("!", f"{alias if self.aliased else self.name}.")
        text = re.sub("#", lambda _: str(rng.randint(1, 60)), text)
        return text.replace("'~'", f"'{day()}'").replace("$", pick(WORDS[:20]))

    def condition(self) -> str:
        name = pick([self.name, self.name, *self.joins])
        table = TABLES[name]
        values = [f"'{value}'" for value in some(table.values.split(), 2, 3)]
        choices = [
            f"@{table.category} = {values[0]}",
            f"@{table.category} IN ({', '.join(values)})",
            f"@{table.amount} {pick(['> #', '<= #', 'BETWEEN # AND #00'])}",
            f"@{table.columns.split()[0]} = '#'" if name == "requests" else f"@{table.amount} = #",
        ]
        if table.time:
            periods = ["> now() - interval '# days'", ">= '~'", "::date = current_date"]
            choices.append(f"@{table.time} {pick(periods)}".replace(" ::", "::"))
        return self.fill(pick(choices + table.conditions), name)

    def column(self) -> str:
        name = pick([self.name, *self.joins])
        return self.fill("@" + pick(TABLES[name].columns.split()), name)

    def source(self) -> str:
        return f"{self.name} {self.table.alias}" if self.aliased else self.name

    def where(self) -> list[str]:
        return [f"WHERE {self.conditions[0]}", *self.conditions[1:]] if self.conditions else []

    def text(self) -> str:
        start = [f"SELECT {', '.join(self.columns) or '*'}", f"FROM {self.source()}"]
        end = [self.group, self.union, self.order, self.limit]
        lines = [*start, *self.joins.values(), *self.where(), *end]
        return self.around.replace("{}", self.separator.join(filter(None, lines)))

    def add_filter(self) -> None:
        self.conditions.append(("AND " if self.conditions else "") + self.condition())

    def add_alternative(self) -> None:
        if len(self.conditions) > 1 and self.conditions[-1][:3] == "AND" and chance(0.6):
            last = self.conditions[-1][4:]
            self.conditions[-1] = pick([f"AND ({last} OR {self.condition()})", f"OR {last}"])
        elif self.conditions:
            self.conditions.append(f"OR {self.condition()}")

    def drop_filter(self) -> None:
        del self.conditions[-1:]

    def change_value(self) -> None:
        number = str(rng.randint(1, 90))
        self.conditions = [re.sub(r"(?<=[=<>] )\d+", number, text) for text in self.conditions]

    def toggle_comment(self) -> None:
        if len(self.conditions) < 2:
            return
        at = rng.randrange(1, len(self.conditions))
        text = self.conditions[at]
        if text[:2] in ("--", "/*"):
            self.conditions[at] = text[3:].removesuffix(" */")
        else:
            self.conditions[at] = f"-- {text}" if "\n" in self.separator else f"/* {text} */"

    def add_column(self) -> None:
        if not self.group and not self.union:
            amount, category = self.table.amount, self.table.category
            computed = [
                f"rank() OVER (PARTITION BY @{category} ORDER BY @{amount} DESC)",
                f"CASE WHEN {self.condition()} THEN 'yes' ELSE 'no' END AS flag",
                f"(SELECT max({amount}) FROM {self.name}) AS top",
                f"coalesce(@{category}, '-') || ' ' || @{amount} AS label",
            ]
            added = [self.fill(pick(computed)) if chance(0.3) else self.column()]
            if not self.columns:
                added = [self.column(), self.column(), *added]
            self.columns = list(dict.fromkeys(self.columns + added))

    def add_join(self) -> None:
        links = [key for key in KEYS if self.name in key]
        if links and self.aliased and not self.union:
            child, key, parent = pick(links)
            other = parent if child == self.name else child
            on = f"{TABLES[child].alias}.{key} = {TABLES[parent].alias}.id"
            self.joins[other] = f"{pick(['', 'LEFT '])}JOIN {other} {TABLES[other].alias} ON {on}"

    def add_grouping(self) -> None:
        if self.group:
            self.group = self.group.split(" HAVING")[0] + self.fill(" HAVING count(*) > #")
        elif not self.union:
            month = f"date_trunc('month', @{self.table.time})"
            key = self.fill(month) if self.table.time and chance(0.3) else self.column()
            total = self.fill(f"{pick(['sum', 'avg', 'max'])}(@{self.table.amount})")
            self.columns = [key, "count(*)", total][: pick([2, 3])]
            self.group, self.order = f"GROUP BY {pick(['1', key])}", ""

    def add_union(self) -> None:
        if self.union:
            self.union = ""
            return
        operator = pick(["UNION", "UNION ALL", "UNION ALL", "EXCEPT", "INTERSECT"])
        other = pick(list(TABLES))
        if self.group:
            rest = ", ".join(self.columns[1:])
            self.union = f"UNION ALL SELECT NULL, {rest} FROM {self.source()}"
        elif self.joins or chance(0.4):
            self.columns = [
                self.fill(f"@{self.table.category}"),
                self.fill(f"@{self.table.amount}"),
            ]
            self.union = (
                f"{operator} SELECT {TABLES[other].category}, {TABLES[other].amount} FROM {other}"
            )
        else:
            columns = ", ".join(self.columns) or "*"
            self.union = (
                f"{operator} SELECT {columns} FROM {self.source()} WHERE {self.condition()}"
            )
        self.order = ""

    def change_order(self) -> None:
        key = pick(["1", "2"]) if self.group or self.union else self.column()
        self.order = f"ORDER BY {key}{pick(['', ' DESC', ' DESC NULLS LAST'])}"

    def change_limit(self) -> None:
        self.limit = pick(["LIMIT 10", "LIMIT 50", "LIMIT 5", "LIMIT 20 OFFSET 20", ""])

    def wrap(self) -> None:
        wrappers = [
            "EXPLAIN {}",
            "EXPLAIN ANALYZE {}",
            "EXPLAIN (ANALYZE, BUFFERS) {}",
            "SELECT count(*) FROM ({}) x",
            "WITH found AS ({}) SELECT * FROM found",
            "COPY ({}) TO STDOUT WITH CSV HEADER",
            "-- for the weekly report\n{}",
        ]
        self.around = pick(wrappers) if self.around == "{}" else "{}"

    def second_statement(self) -> str:
        other = pick(list(TABLES))
        count = " ".join([f"SELECT count(*) FROM {self.source()}", *self.where()[:1]])
        return pick([count, f"SELECT * FROM {other} LIMIT 3", "SELECT now()"])

    def trial_change(self) -> list[str]:
        """People try a change on the rows that they have just looked at, then roll it back."""
        assignment = f"{self.table.category} = '{pick(self.table.values.split())}'"
        start = pick([f"UPDATE {self.source()} SET {assignment}", f"DELETE FROM {self.source()}"])
        change = self.separator.join([start, *self.where(), *some(["RETURNING *"], 0, 1)])
        return ["BEGIN", change, self.text(), "ROLLBACK"]


EDITS: dict[Callable[[Draft], None], int] = {
    Draft.change_value: 5,
    Draft.add_filter: 8,
    Draft.add_alternative: 3,
    Draft.drop_filter: 2,
    Draft.toggle_comment: 4,
    Draft.add_column: 4,
    Draft.add_join: 3,
    Draft.add_grouping: 2,
    Draft.add_union: 1,
    Draft.change_order: 3,
    Draft.change_limit: 2,
    Draft.wrap: 2,
}


def session(lower_case: bool, separator: str) -> list[str]:
    draft = Draft(pick(list(TABLES)), chance(0.5), separator)
    typed = [rf"\d {draft.name}"] if chance(0.2) else []
    for edit in [Draft.add_filter, *some([Draft.add_column, Draft.change_limit], 0, 2)]:
        edit(draft)
    for _ in range(rng.randint(4, 18)):
        statements = [draft.text()]
        if chance(0.05):
            # \; makes psql send both statements in one text.
            statements = [f"{draft.text()}\n\\; {draft.second_statement()}"]
        elif chance(0.04) and draft.conditions and not draft.name.startswith("pg_"):
            statements = draft.trial_change()
        for sql in statements:
            if lower_case:
                sql = KEYWORD.sub(lambda word: word[0].lower() if word[1] else word[0], sql)
            typed.append(sql + ("\n;" if "--" in sql.splitlines()[-1] else ";"))
        before = draft.text()
        # Draws until an edit applies to this query, or the person reruns it unchanged.
        while not chance(0.12) and draft.text() == before:
            rng.choices(list(EDITS), list(EDITS.values()))[0](draft)
    return typed


def main() -> None:
    for _ in range(30):
        # A person keeps one style through a sitting.
        style = chance(0.6), pick([" ", "\n", "\n", "\n  "])
        lines = [line for _ in range(10) for line in session(*style)]
        # Like a person's, a few of the edits do not run.
        subprocess.run(["psql", "-Xq"], input="\n".join(lines), text=True, capture_output=True)


if __name__ == "__main__":
    main()
