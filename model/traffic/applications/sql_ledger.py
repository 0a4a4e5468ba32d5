"""Customers, goods, orders, invoices and payments are entered, and reports are drawn from them."""

import os
from datetime import date, timedelta

from .clerk import Clerk
from .visitor import NAMES, WORDS, Fields, chance, phrase, pick, rng

LOGIN = {"path": "bin/mozilla", "login": "admin@firm"}
AVOID = (
    r"=e-?mail|log(out|in\.pl)|backup|restore|lock_|yearend|monitor"
    r"|snapshot|=(save_)?preferences|=config|template|im\.pl"
)
NUMERIC = (
    "amount|qty|price|cost|paid_|debit|credit|rate|terms"
    "|discount|threshold|weight|onhand|rop|markup|ship_|leadtime"
)
FIRMS = ["Acme", "Borealis", "O'Neil & Sons", "Delta Tools", "Zürich Paper", "Union Mills"]
GOODS = ["part", "part", "service", "labor"]


def recent_day() -> str:
    return str(date.today() - timedelta(days=rng.randrange(200)))


def create_firm(user: Clerk) -> None:
    server = {"dbhost": os.environ["PGHOST"], "dbport": os.environ["PGPORT"], "dbuser": "postgres"}
    dataset = {"db": "firm", "dbdriver": "Pg", "dbdefault": "postgres", "encoding": "UTF8"}
    defaults = {"chart": "Default", "mastertemplates": "Default", "path": LOGIN["path"]}
    user.get("admin.pl", {"action": "dbcreate", **server, **dataset, **defaults})
    # The first login upgrades the new data set.
    user.get("login.pl", {"action": "login", **LOGIN})


def add(user: Clerk, url: str, fields: dict[str, object], change: float = 0) -> None:
    user.enter(user.get(url, LOGIN), {**fields, "action": "Save"}, change)


def add_names(user: Clerk, number: int) -> None:
    for kind in ("customer", "vendor"):
        firm = {"name": FIRMS[number], f"{kind}number": f"N{number}", "city": pick(WORDS)}
        add(user, f"ct.pl?action=add&db={kind}", {**firm, "notes": phrase(), "terms": 30})
    item = {"partnumber": f"P{number}", "description": phrase(), "sellprice": 20, "lastcost": 9}
    add(user, f"ic.pl?action=add&item={GOODS[number % 4]}", item)
    add(user, "hr.pl?action=add&db=employee", {"name": NAMES[number % 5], "sales": 1})
    add(user, "pe.pl?action=add&type=project", {"projectnumber": number, "description": phrase()})
    add(user, "pe.pl?action=add&type=partsgroup", {"partsgroup": WORDS[number]})
    add(user, f"am.pl?action=add_{pick(['department', 'warehouse'])}", {"description": phrase()})


def trade(user: Clerk, items: int) -> None:
    line: Fields = {"partnumber_1": f"P{rng.randrange(items)}", "qty_1": rng.randint(1, 9)}
    amount: Fields = {"amount_1": rng.randint(10, 900)}
    script, kind, fields, button = pick(
        [
            ("is", "invoice", line, "Post"),
            ("ir", "invoice", line, "Post"),
            ("ar", "transaction", amount, "Post"),
            ("ap", "transaction", amount, "Post"),
            ("oe", pick(["sales_order", "purchase_order"]), line, "Save"),
            ("oe", pick(["sales_quotation", "request_quotation"]), line, "Save"),
        ]
    )
    page = user.get(f"{script}.pl?action=add&type={kind}", LOGIN)
    for party in ("customer", "vendor"):
        form = page.form_with(party)
        names = [c.options for c in form.controls if c.name == party] if form else []
        if names and any(names[0]):
            page = user.enter(page, {party: pick([*filter(None, names[0])]), "action": "Update"})
    page = user.enter(page, {**fields, "transdate": recent_day(), "action": "Update"})
    paid = {"paid_1": 10, "datepaid_1": recent_day()} if chance(0.4) else {}
    user.enter(page, {"description": phrase(), **paid, "action": button})


def main() -> None:
    user = Clerk(AVOID, NUMERIC)
    create_firm(user)
    menu = user.get("menu.pl", {"action": "acc_menu", "js": 1, **LOGIN})
    tasks = [link for link in menu.links if user.is_wanted(link) and "menu.pl" not in link.url]
    reports = [link for link in tasks if "Reports" in link.url]
    for number in range(len(FIRMS)):
        add_names(user, number)
        for _ in range(10):
            trade(user, number + 1)
            for _ in range(4):
                user.carry_on(user.submit(pick(pick([tasks, reports]))), rng.randint(1, 4))
    print(dict(user.statuses))


if __name__ == "__main__":
    main()
