"""The select page with its conditions, functions and sort keys, and the forms around it."""

import os

from .visitor import WORDS, Visitor, chance, day, phrase, pick, rng, some

# Text columns, number columns and a date column.
TABLES = {
    "customers": ("name email city segment", "id region_id", "created_at"),
    "orders": ("status channel note", "id customer_id total", "created_at"),
    "employees": ("name department", "id salary manager_id", "hired"),
    "payments": ("method", "id order_id amount", "paid_at"),
    "tickets": ("subject state", "id priority customer_id", "opened_at"),
    "users": ("login role", "id", "last_login"),
    "requests": ("host path", "status duration_ms user_id", "at"),
}


def condition(texts: list[str], numbers: list[str], date: str) -> tuple[str, str, str]:
    return pick(
        [
            (pick(texts), pick(["=", "!=", "~", "LIKE %%", "ILIKE %%", "NOT LIKE"]), pick(WORDS)),
            (pick(numbers), pick(["=", "=", "<", ">", ">=", "!="]), str(rng.randint(1, 60))),
            (pick(numbers), pick(["IN", "NOT IN"]), ",".join(some("123456789", 2, 5))),
            (date, pick(["<", ">="]), day()),
            (pick([*texts, date]), pick(["IS NULL", "IS NOT NULL"]), ""),
            ("", pick(["=", "LIKE %%"]), pick([pick(WORDS), "7"])),
        ]
    )


def explore(user: Visitor, home: str) -> None:
    table = pick(list(TABLES))
    texts, numbers, (date,) = (names.split() for names in TABLES[table])
    view: dict[str, object] = {"select": table}
    for step in range(rng.randint(2, 6)):
        user.get(home, view)
        if chance(0.5):
            for part, value in zip(
                ["col", "op", "val"], condition(texts, numbers, date), strict=True
            ):
                view[f"where[{step}][{part}]"] = value
        elif chance(0.6):
            view |= {"order[0]": pick([*texts, *numbers, date]), "desc[0]": pick(["", "1"])}
        elif chance(0.5):
            view |= {"limit": pick([10, 20]), "page": pick([0, 1, 2])}
        else:
            view |= {"columns[0][col]": pick(texts), "columns[0][fun]": pick(["", "", "lower"])}
            total = pick(["", "sum", "avg", "max", "count", "count distinct"])
            view |= {"columns[1][col]": pick(numbers), "columns[1][fun]": total}
    if chance(0.4):
        row = pick([f"&where[id]={rng.randint(1, 12)}", ""])
        user.fill(f"{home}&edit={table}{row}", {f"fields[{pick(texts)}]": phrase()})


def main() -> None:
    user = Visitor()
    server = f"{os.environ['PGHOST']}:{os.environ['PGPORT']}"
    login = {"driver": "pgsql", "server": server, "username": "postgres", "password": "x"}
    user.fill("", {f"auth[{name}]": value for name, value in login.items()})
    home = f"?pgsql={server}&username=postgres&db=postgres&ns=public"
    for _ in range(3):
        for _ in range(110):
            explore(user, home)
        for table in TABLES:
            for page in ("table", "indexes", "foreign", "create", "dump", "trigger"):
                user.get(home, {page: table})
            user.fill(f"{home}&dump={table}", {"output": "text", "format": pick(["sql", "csv"])})
            user.fill(f"{home}&create={table}", {"Comment": phrase(), "drop": None})
            user.fill(
                home, {"query": pick(WORDS), "search": "Search", "tables[]": some(list(TABLES))}
            )
            user.wander([f"{home}&select={table}"], 25, r"^(?!.*&(select|edit)=)")
        for page in ("schema", "processlist", "variables", "view", "procedure", "sequence", "type"):
            user.get(home, {page: ""})


if __name__ == "__main__":
    main()
