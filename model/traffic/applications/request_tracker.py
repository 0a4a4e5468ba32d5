"""Tickets, searches in RT's own query language, charts and administration."""

from .visitor import NAMES, WORDS, Visitor, chance, day, phrase, pick, rng, some, some_of

QUEUES = ["General", "Billing", "Network"]
STATES = ["new", "open", "stalled", "resolved"]
KEYS = ["id", "Subject", "Status", "Queue", "Owner", "Priority", "Due", "Created", "LastUpdated"]


def condition() -> str:
    word, name, equal = pick(WORDS[:20]), pick(NAMES), pick(["=", "=", "!="])
    return pick(
        [
            f"Queue {equal} '{pick(QUEUES)}'",
            f"Status {equal} '{pick(STATES)}'",
            "Status = '__Active__'",
            f"Owner {equal} '{pick([name, 'Nobody'])}'",
            f"Subject {pick(['LIKE', 'NOT LIKE'])} '{word}'",
            f"Content LIKE '{word}'",
            f"{pick(['Priority', 'id', 'TimeWorked'])} {pick('<>=')} {rng.randint(1, 50)}",
            f"{pick(['Created', 'Due', 'Resolved', 'Updated'])} {pick('<>=')} '{day()}'",
            f"{pick(['Requestor', 'Cc', 'Watcher'])}.EmailAddress {pick([equal, 'LIKE'])} '{name}'",
            f"CF.{{Area}} {pick([equal, 'LIKE'])} '{word}'",
            pick(["CF.{Area} IS NULL", "DependsOn IS NOT NULL", "MemberOf = 3", "LinkedTo = 2"]),
            f"Creator {equal} '{name}'",
        ]
    )


def search(user: Visitor) -> None:
    query = condition()
    view: dict[str, object] = {"RowsPerPage": 5}
    for _ in range(rng.randint(1, 4)):
        user.get("Search/Results.html", {"Query": query, **view})
        if chance(0.5):
            query += pick([f" AND {condition()}", f" AND ({condition()} OR {condition()})"])
        elif chance(0.2):
            query += f" OR {condition()}"
        else:
            keys = [*KEYS, "Requestor.EmailAddress", "CF.{Area}"]
            view |= some_of({"OrderBy": keys, "Order": ["ASC", "DESC"], "Page": "12"})
    if chance(0.2):
        groups = ["Status", "Queue", "Owner.Name", "Created.Monthly", "Creator.Name"]
        user.get("Search/Chart.html", {"Query": query, "GroupBy": some(groups, 1, 2)})
    if chance(0.2):
        user.get("Search/Simple.html", {"q": f"{pick(WORDS[:20])} {pick([*STATES, *NAMES])}"})


def log_in(name: str, password: str) -> Visitor:
    user = Visitor()
    user.post("", {"user": name, "pass": password})
    return user


def rest(user: Visitor, path: str, **fields: object) -> None:
    content = "".join(f"{name}: {value}\n" for name, value in fields.items())
    user.post(f"REST/1.0/{path}", {"content": content})


def main() -> None:
    root = log_in("root", "password")
    for name in QUEUES[1:]:
        rest(root, "queue/new", Name=name)
    for name in NAMES:
        details = {"EmailAddress": f"{name}@mail.invalid", "Password": "recording", "Privileged": 1}
        rest(root, "user/new", Name=name, **details)
    field = {"Name": "Area", "TypeComposite": "Freeform-1", "LookupType": "RT::Queue-RT::Ticket"}
    root.fill("Admin/CustomFields/Modify.html?Create=1", field)
    root.post("Admin/CustomFields/Objects.html", {"id": 2, "AddCustomField-2": 0, "UpdateObjs": 1})
    rights = "SeeQueue ShowTicket CreateTicket OwnTicket ModifyTicket SeeCustomField".split()
    root.post(
        "Admin/Global/GroupRights.html",
        {"SetRights-4-RT::System-1": rights, "CheckACL": "4-RT::System-1"},
    )
    users = [root, log_in("ann", "recording")]
    for number in range(1, 16):
        people = {"Requestor": f"{pick(NAMES)}@mail.invalid", "Owner": pick(["ann", "Nobody"])}
        text = {"Subject": phrase(2, 5), "Text": phrase(4, 9), "CF-Area": pick(WORDS)}
        rest(root, "ticket/new", id="ticket/new", Queue=pick(QUEUES), **people, **text)
        ticket = f"ticket/{rng.randint(1, number)}"
        rest(root, f"{ticket}/comment", Action=pick(["comment", "correspond"]), Text=phrase(3, 8))
        rest(root, f"{ticket}/edit", **some_of({"Status": STATES, "Priority": [9], "Due": [day()]}))
        rest(root, f"{ticket}/links", **{pick(["DependsOn", "MemberOf", "RefersTo"]): number})
        for _ in range(7):
            search(pick(users))
    avoid = "Logout|NoAuth|Shredder|Scrip|Templ|Condition|Action|Theme|Config|Rights|Lifecycle|Users/Mod"
    root.wander(["", "Ticket/Display.html?id=2", "Admin/"], 220, avoid, 45)


if __name__ == "__main__":
    main()
