"""Dashboards whose charts are all queried again whenever a viewer changes a filter."""

import os
from dataclasses import dataclass
from typing import Any

from .visitor import Visitor, chance, day, pick, rng, some

VALUES: dict[str, list[Any]] = {
    "status": ["new", "paid", "sent", "cancelled"],
    "channel": ["web", "phone", "shop"],
    "city": ["Oslo", "Lyon", "Cork", None],
    "segment": ["retail", "trade", "public"],
    "region": ["North", "South", "East", "West"],
    "category": ["tools", "garden", "paint"],
    "method": ["card", "invoice"],
    "refunded": [True, False],
    "state": ["open", "waiting", "closed"],
    "priority": [1, 2, 3, 4],
    "host": ["web1", "web2", "web3"],
    "path": ["/", "/cart", "/api/orders"],
    "role": ["admin", "staff", "guest"],
}
RANGES = ["No filter", "Last week", "Last month", "Last quarter", "previous calendar year"]


@dataclass
class Dataset:
    name: str
    time: str
    amount: str
    dimensions: list[str]
    sql: str = ""


# Those with SQL take the dashboard's variables in the ways that templates commonly do.
DATASETS = [
    Dataset("orders", "created_at", "total", ["status", "channel"]),
    Dataset("requests", "at", "duration_ms", ["host", "path"]),
    Dataset("payments", "paid_at", "amount", ["method", "refunded"]),
    Dataset("sales", "created_at", "total", ["region", "city", "segment", "status"], """
SELECT o.created_at, o.total, o.status, c.city, c.segment, r.name AS region
FROM orders o
JOIN customers c ON c.id = o.customer_id
LEFT JOIN regions r ON r.id = c.region_id
{% set regions = filter_values('region', 'all', remove_filter=True) %}
WHERE ('all' IN {{ regions | where_in }} OR r.name IN {{ regions | where_in }})"""),
    Dataset("lines", "created_at", "revenue", ["category", "channel", "status"], """
SELECT o.created_at, o.channel, o.status, p.category, i.quantity * i.price AS revenue
FROM order_items i, orders o, products p
WHERE 1 = 1 AND o.id = i.order_id AND p.id = i.product_id
{% if filter_values('category') %} AND p.category IN {{ filter_values('category') | where_in }}{% endif %}
{% if from_dttm %} AND o.created_at >= '{{ from_dttm }}'{% endif %}"""),
    Dataset("backlog", "opened_at", "hours", ["state", "priority", "segment"], """
WITH ages AS (
  SELECT t.*, extract(epoch FROM coalesce(closed_at, now()) - opened_at) / 3600 AS hours FROM tickets t
)
SELECT a.opened_at, a.state, a.priority, a.hours, c.segment
FROM ages a JOIN customers c ON c.id = a.customer_id
{% set segment = filter_values('segment', 'All')[0] %}
WHERE ('{{ segment }}' = 'All' OR c.segment = '{{ segment }}') -- one segment at a time"""),
    Dataset("cash", "at", "amount", ["method", "channel"], """
SELECT p.paid_at AS at, p.amount, p.method, o.channel FROM payments p JOIN orders o ON o.id = p.order_id
{% if filter_values('method') != ['invoice'] %}
UNION ALL
SELECT paid_at, -amount, method, 'refund' FROM payments WHERE refunded
{% endif %}"""),
    Dataset("visits", "at", "duration_ms", ["host", "path", "role"], """
SELECT r.at, r.host, r.path, r.duration_ms, (SELECT role FROM users u WHERE u.id = r.user_id) AS role
FROM requests r
WHERE r.host ~ '^({{ filter_values('host', '.*') | join('|') }})$'
{% if filter_values('role') %}
  AND r.user_id IN (SELECT id FROM users WHERE role IN {{ filter_values('role') | where_in }})
{% endif %}"""),
]  # fmt: skip


def metric(data: Dataset) -> dict[str, object]:
    if chance(0.6):
        aggregate = pick(["SUM", "SUM", "AVG", "MAX", "COUNT", "COUNT_DISTINCT"])
        simple = {"expressionType": "SIMPLE", "column": {"column_name": data.amount}}
        return {**simple, "aggregate": aggregate, "label": f"{aggregate}({data.amount})"}
    label, sql = pick(
        [
            ("count", "COUNT(*)"),
            ("p95", f"percentile_cont(0.95) WITHIN GROUP (ORDER BY {data.amount})"),
            (
                "Large %",
                f"100.0 * count(*) FILTER (WHERE {data.amount} > 200) / NULLIF(count(*), 0)",
            ),
            ("Small", f"SUM(CASE WHEN {data.amount} < 50 THEN 1 ELSE 0 END)"),
            ("Per customer", f"SUM({data.amount}) / (SELECT count(*) FROM customers)"),
        ]
    )
    return {"expressionType": "SQL", "sqlExpression": sql, "label": label}


def chart(data: Dataset) -> dict[str, Any]:
    metrics = list({str(m["label"]): m for m in (metric(data), metric(data))}.values())
    metrics, groups = some(metrics, 1, 2), some(data.dimensions, 1, 2)
    ranked = {"metrics": metrics, "columns": groups, "orderby": [[metrics[0], False]]}
    series = {"metrics": metrics, "is_timeseries": True}
    charts: list[dict[str, Any]] = [
        {"metrics": metrics[:1]},
        series,
        {**series, "columns": groups},
        {**series, "columns": groups, "series_limit": 3, "series_limit_metric": metrics[0]},
        {**ranked, "row_limit": 10},
        {**ranked, "extras": {"having": "COUNT(*) > 2"}},
        {"columns": [data.time, *groups, data.amount], "orderby": [[data.time, False]]},
    ]
    return pick(charts)


def choice(data: Dataset, column: str) -> dict[str, object]:
    if column == data.amount:
        return {"col": column, "op": pick([">=", "<="]), "val": rng.randint(10, 400)}
    return {"col": column, "op": pick(["IN"] * 5 + ["NOT IN"]), "val": some(VALUES[column])}


def view(user: Visitor, source: int, data: Dataset, charts: list[dict[str, Any]]) -> None:
    filters: dict[str, object] = {}
    period, grain = "Last quarter", "P1D"
    for _ in range(rng.randint(3, 7)):
        shared = {"granularity": data.time, "time_range": period, "filters": list(filters.values())}
        queries = [
            {**shared, **query, "extras": {"time_grain_sqla": grain, **query.get("extras", {})}}
            for query in charts
        ]
        for query in queries:
            body = {
                "datasource": {"id": source, "type": "table"},
                "queries": [query],
                "force": True,
            }
            user.call("POST", "api/v1/chart/data", body)
        column = pick([*data.dimensions, *data.dimensions, data.amount])
        if chance(0.3):
            period = pick([*RANGES, f"2022-06-01 : {day()}"])
            grain = pick([grain, "PT1H", "P1W", "P1M"])
        elif column in filters and chance(0.4):
            del filters[column]
        else:
            user.get(f"api/v1/datasource/table/{source}/column/{column}/values/")
            filters[column] = choice(data, column)


def main() -> None:
    user = Visitor()
    user.post("login/", {"username": "ann", "password": "recording"})
    database = {"database_name": "company", "sqlalchemy_uri": os.environ["URL"]}
    user.call("POST", "api/v1/database/", database)
    dashboards = []
    for data in DATASETS:
        table = {
            "database": 1,
            "schema": "public",
            "table_name": data.name,
            "sql": data.sql or None,
        }
        source = user.call("POST", "api/v1/dataset/", table)["id"]
        dashboards += [(source, data, [chart(data) for _ in range(4)]) for _ in range(2)]
    for _ in range(110):
        view(user, *pick(dashboards))


if __name__ == "__main__":
    main()
