"""Tickets, custom queries, reports, searches and the wiki."""

from base64 import b64encode

from .visitor import NAMES, WORDS, Visitor, chance, day, phrase, pick, rng, some, some_of

CHOICES = {
    "status": ["new", "assigned", "accepted", "closed", "reopened"],
    "type": ["defect", "enhancement", "task"],
    "priority": ["blocker", "critical", "major", "minor"],
    "milestone": ["milestone1", "milestone2", "later", ""],
    "component": ["component1", "component2", "ui"],
    "version": ["1.0", "2.0", "3.0"],
    "platform": ["linux", "mac", "windows"],
}
TEXTS = ["summary", "description", "customer", "keywords"]
COLUMNS = [*CHOICES, "owner", "reporter", "time", "changetime", "customer", "due"]


def condition() -> list[tuple[str, str]]:
    name = pick([*CHOICES, "status", *TEXTS, "owner", "reporter", "id", "time", "due", "billable"])
    if name in CHOICES:
        mode = pick(["", "", "!"])
        return [(name, mode + value) for value in some(CHOICES[name])]
    if name in ("time", "due"):
        return [(name, pick([f"{day()}..", f"..{day()}", f"{day()}..{day()}"]))]
    if name == "id":
        return [(name, pick(["3", "1-9", "2,4,8", "1-3,7", "!5"]))]
    if name == "billable":
        return [(name, pick("01"))]
    mode = pick(["", "~", "~", "!~", "^", "$", "!"])
    return [(name, mode + value) for value in some(WORDS if name in TEXTS else NAMES, 1, 2)]


def query(user: Visitor) -> None:
    """Refines one query in a few steps, sorting and paging on the way."""
    clauses: list[dict[str, list[str]]] = [{}]
    view: dict[str, object] = {"order": "priority"}
    for _ in range(rng.randint(1, 5)):
        if clauses[-1] and chance(0.15):
            clauses.append({})
        if not clauses[-1] or chance(0.6):
            for name, value in condition():
                clauses[-1].setdefault(name, []).append(value)
        else:
            options = {"order": COLUMNS, "desc": "1", "group": COLUMNS, "max": ["5"], "page": "12"}
            view |= some_of({**options, "col": [["id", "summary", *some(COLUMNS, 2, 5)]]})
        fields = [
            "&".join(f"{k}={v.replace('%', '%25')}" for k, values in c.items() for v in values)
            for c in clauses
        ]
        user.get("query?" + "&or&".join(fields), view)


def main() -> None:
    users = []
    for name in NAMES[:2]:
        password = b64encode(f"{name}:recording".encode()).decode()
        users.append(Visitor({"Authorization": f"Basic {password}"}))
        users[-1].get("login")
    for round_number in range(1, 4):
        for _ in range(10):
            values = {f"field_{name}": pick(CHOICES[name]) for name in list(CHOICES)[1:]}
            ticket = {"field_summary": phrase(2, 5), "field_due": day(), "submit": "Create"}
            pick(users).fill("newticket", {**ticket, **values, "preview": None}, 0.4)
            comment = {"comment": phrase(3, 8), "submit": "Submit", "preview": None}
            pick(users).fill(f"ticket/{rng.randint(1, round_number * 5)}", comment, 0.1)
            page = {"text": phrase(5, 9), "save": "Submit", "preview": None}
            users[0].fill(f"wiki/{pick(['Plan', 'Notes', 'Team'])}?action=edit", page)
        for _ in range(70):
            query(pick(users))
            if chance(0.4):
                realms = dict.fromkeys(some(["ticket", "wiki", "milestone"]), "on")
                pick(users).get("search", {"q": phrase(1, 4), "noquickjump": 1, **realms})
            if chance(0.5):
                view = {"sort": ["ticket", "summary", "owner", "created"], "asc": "01", "max": "25"}
                pick(users).get(f"report/{rng.randint(1, 8)}", some_of({**view, "page": "12"}, 0))
        starts = ["timeline", "roadmap", "report", "query", "admin", "prefs", "wiki/Plan"]
        avoid = (
            r"logout|login|plugin|logging|basics|perm|versioncontrol|about|wiki/(Trac|Wiki|Inter)"
        )
        users[0].wander(starts, 200, avoid + r"|report.*action=(edit|new|copy|delete)", 25)


if __name__ == "__main__":
    main()
