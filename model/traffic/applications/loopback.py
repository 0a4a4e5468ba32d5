"""A help desk's agents sign in, file and answer issues, and filter, sort and count them."""

import json
from typing import Any

from .visitor import NAMES, WORDS, Visitor, chance, day, phrase, pick, rng, some, some_of

# Text columns, a number column, a date column, and the relations that a list may show.
LISTS = {
    "Clients": ("name city plan", "seats", "since", "issues"),
    "Issues": ("title state body", "priority", "due", "client replies labels"),
    "Replies": ("body author", "minutes", "sent", "issue"),
}


def sign_in(name: str) -> Visitor:
    agent, login = Visitor(), {"email": f"{name}@mail.invalid", "password": "recording"}
    agent.call("POST", "api/Users", login)
    agent.headers["Authorization"] = agent.call("POST", "api/Users/login", login)["id"]
    return agent


def record(kind: str, least: int = 2) -> dict[str, Any]:
    texts, number, date, _ = LISTS[kind]
    boxes: dict[str, list[Any]] = {text: [phrase()] for text in texts.split()}
    return some_of({**boxes, number: [1, 2, 5], date: [day()]}, least, least + 3)


def work(agent: Visitor, clients: list[int]) -> None:
    if not clients or chance(0.3):
        clients.append(agent.call("POST", "api/Clients", record("Clients"))["id"])
    client = f"api/Clients/{pick(clients)}"
    issue = f"api/Issues/{agent.call('POST', f'{client}/issues', record('Issues'))['id']}"
    steps: list[tuple[str, str, object]] = [
        ("POST", f"{issue}/replies", record("Replies")),
        ("PUT", f"{issue}/labels/rel/{rng.randint(1, 6)}", {}),
        ("PATCH", issue, record("Issues", 1)),
        ("PATCH", client, record("Clients", 1)),
    ]
    for step in some(steps, 1, 4):
        agent.call(*step)
    agent.get(f"{issue}/{pick(['labels', 'client', 'replies/count', 'exists'])}")
    if chance(0.15):
        agent.request("DELETE", pick([issue, f"{issue}/replies"]))


def condition(kind: str) -> dict[str, Any]:
    texts, number, date, _ = LISTS[kind]
    word = pick(WORDS)
    on_text = [word, None, {"neq": word}, {"ilike": f"%{word}%"}, {"regexp": f"^{word}"}]
    conditions: list[dict[str, Any]] = [
        {pick(texts.split()): pick(on_text)},
        {pick(texts.split()): {pick(["inq", "nin"]): some(WORDS)}},
        {number: pick([2, {"gt": 1}, {"lte": 3}])},
        {date: pick([{"gte": day()}, {"between": sorted([day(), day()])}])},
        {"or": [{text: {"ilike": f"%{word}%"}} for text in texts.split()]},
    ]
    return pick(conditions)


def browse(agent: Visitor) -> None:
    kind = pick([*LISTS, "Issues"])
    texts, number, date, relations = LISTS[kind]
    view: dict[str, Any] = {"limit": 10, "include": some(relations.split(), 0, 2)}
    for _ in range(rng.randint(2, 4)):
        agent.get(f"api/{kind}", {"filter": json.dumps(view)})
        if chance(0.55):
            view["where"] = view.get("where", {}) | condition(kind)
            agent.get(f"api/{kind}/count", {"where": json.dumps(view["where"])})
        elif chance(0.7):
            view["order"] = f"{pick([*texts.split(), number, date])} {pick(['ASC', 'DESC'])}"
        else:
            view["skip"] = 10


def main() -> None:
    agents = [sign_in(name) for name in NAMES]
    agents[0].call("POST", "api/Labels", [{"name": word} for word in WORDS[:6]])
    clients: list[int] = []
    for _ in range(280):
        if chance(0.4):
            work(pick(agents), clients)
        browse(pick(agents))
    print(dict(agents[0].statuses))


if __name__ == "__main__":
    main()
