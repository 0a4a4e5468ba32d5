"""Charts are built step by step, then viewed on dashboards whose filters and periods change."""

from typing import Any

from .visitor import Visitor, chance, pick, rng, some

Query = dict[str, Any]

MEASURES = {
    "Orders": [
        *(f"Orders.{name}" for name in "count revenue average buyers cancelledShare".split()),
        "Orders.monthRevenue",
        "Items.units",
        "Customers.count",
    ],
    "Tickets": ["Tickets.count", "Tickets.hoursToClose"],
}
CUSTOMERS = {
    "Customers.city": ["Oslo", "Lyon", "L'Aquila"],
    "Customers.segment": ["retail", "trade", "public"],
    "Customers.name": ["customer 1", "O'Neil"],
}
TEXTS = {
    "Orders": {
        "Orders.status": ["new", "paid", "sent"],
        "Orders.channel": ["web", "phone", "shop"],
        "Orders.size": ["large", "small"],
        "Products.category": ["tools", "garden", "paint"],
        "Employees.department": ["sales", "support"],
        **CUSTOMERS,
    },
    "Tickets": {"Tickets.state": ["open", "waiting", "closed"], **CUSTOMERS},
}
NUMBERS = {
    "Orders": ["Orders.total", "Products.price", "Orders.count"],
    "Tickets": ["Tickets.priority", "Tickets.count"],
}
SEGMENTS = {"Orders": ["Orders.online", "Customers.active"], "Tickets": ["Customers.active"]}
PERIODS = ["last 7 days", "last 30 days", "this month", "last quarter"]


def condition(cube: str) -> Query:
    if chance(0.2):
        operator = pick(["gt", "gte", "lt"])
        return {"member": pick(NUMBERS[cube]), "operator": operator, "values": [pick("259")]}
    member = pick(list(TEXTS[cube]))
    if chance(0.1):
        return {"member": member, "operator": pick(["set", "notSet"])}
    operator = pick(["equals"] * 4 + ["notEquals", "contains", "notContains", "startsWith"])
    return {"member": member, "operator": operator, "values": some(TEXTS[cube][member])}


def edited(cube: str, query: Query) -> Query:
    period = {"dimension": f"{cube}.time", "dateRange": pick(PERIODS)}
    series = {**period, "granularity": pick(["day", "week", "month"])}
    added = {"or": [condition(cube), condition(cube)]} if chance(0.1) else condition(cube)
    edits: list[Query] = [
        {"measures": some(MEASURES[cube])},
        {"dimensions": some(list(TEXTS[cube]), 1, 2)},
        {"timeDimensions": [pick([period, series, series])]},
        {"filters": [*query.get("filters", [])[-2:], added]},
        {"segments": some(SEGMENTS[cube], 0, 1)},
        {"order": {query["measures"][0]: pick(["asc", "desc"])}, "limit": pick([10, 100])},
    ]
    return query | pick(edits)


def load(user: Visitor, query: Query) -> None:
    user.call("POST", "cubejs-api/v1/load", {"query": {**query, "renewQuery": True}})


def main() -> None:
    user = Visitor()
    charts: list[tuple[str, Query]] = []
    for _ in range(30):
        cube = pick(["Orders", "Orders", "Tickets"])
        query: Query = {"measures": MEASURES[cube][:1]}
        for _ in range(rng.randint(2, 7)):
            query = edited(cube, query)
            load(user, query)
        charts.append((cube, query))
        for _ in range(3):
            shared = {cube: [condition(cube)] if chance(0.4) else [] for cube in MEASURES}
            zone = pick(["UTC", "Europe/Oslo", "America/Lima", "Asia/Tokyo"])
            for cube, query in some(charts, 3, 6):
                filters = query.get("filters", []) + shared[cube]
                load(user, {**query, "filters": filters, "timezone": zone})
    print(dict(user.statuses))


if __name__ == "__main__":
    main()
