"""A team's task and bookmark lists are shared, synchronised, filtered and sorted."""

import json
from base64 import b64encode
from typing import Any

from .visitor import NAMES, WORDS, Visitor, chance, day, phrase, pick, rng, some, some_of

TEAM = "v1/buckets/team"
STATES = ["open", "waiting", "done"]
ORDERS = ["title", "-priority", "due", "-priority,title", "place.city", "last_modified"]


class Member(Visitor):
    def __init__(self, name: str) -> None:
        super().__init__(
            {"Authorization": "Basic " + b64encode(f"{name}:recording".encode()).decode()}
        )
        self.principal = self.get("v1/").json()["user"]["id"]


def share(owner: Member, members: list[Member]) -> None:
    group = "/buckets/team/groups/editors"
    owner.call("PUT", TEAM, {})
    owner.call("PUT", f"v1{group}", {"data": {"members": [one.principal for one in members[1:3]]}})
    for name in ("tasks", "bookmarks"):
        rights = {"write": [group], "record:create": ["system.Authenticated"]}
        owner.call("PUT", f"{TEAM}/collections/{name}", {"permissions": rights})


def write(member: Member, records: str, colleague: Member) -> None:
    details: dict[str, list[Any]] = {
        "state": STATES,
        "priority": [1, 2, 3],
        "due": [day()],
        "tags": [some(WORDS[:6])],
        "starred": [True, False],
        "place": [{"city": pick(["Oslo", "Zürich"])}],
    }
    rights = {"read": [colleague.principal]} if chance(0.3) else {}
    record = {"title": phrase(), **some_of(details, 3, 6)}
    saved = member.call("POST", records, {"data": record, "permissions": rights})
    own = f"{records}/{saved['data']['id']}"
    if chance(0.5):
        member.call(pick(["PATCH", "PATCH", "PUT"]), own, {"data": some_of(details)})
    if chance(0.15):
        member.request("DELETE", own)


def condition() -> dict[str, Any]:
    conditions: dict[str, list[Any]] = {
        pick(["state", "not_state"]): STATES,
        pick(["in_state", "exclude_state"]): [",".join(some(STATES, 2, 2))],
        pick(["priority", "min_priority", "lt_priority"]): [1, 2, 3],
        pick(["min_due", "max_due"]): [day()],
        "like_title": [pick(WORDS), f"{pick(WORDS)}*"],
        pick(["contains_tags", "contains_any_tags"]): [json.dumps(some(WORDS[:6], 1, 2))],
        pick(["starred", "has_due"]): ["true", "false"],
        "place.city": ["Oslo", "Zürich"],
    }
    return some_of(conditions, 1, 1)


def browse(member: Member, records: str) -> None:
    member.get(records, {"_since": 1_700_000_000_000})
    view: dict[str, Any] = {"_limit": 10}
    for _ in range(rng.randint(1, 4)):
        view |= condition() if chance(0.7) else {"_sort": pick(ORDERS)}
        member.get(records, view)
    if chance(0.2):
        member.request("HEAD", f"{records}?state={pick(STATES)}")


def look_after(owner: Member, records: str) -> None:
    events = {
        "action": ["create", "delete"],
        "collection_id": ["tasks"],
        "resource_name": ["record"],
    }
    owner.get(f"{TEAM}/history", {"_limit": 20, **some_of(events, 0, 2)})
    owner.get(pick(["v1/buckets", f"{TEAM}/collections", f"{TEAM}/groups", "v1/__heartbeat__"]))
    if chance(0.15):
        owner.request("DELETE", f"{records}?state=done&max_due={day()}")


def main() -> None:
    members = [Member(name) for name in NAMES]
    share(members[0], members)
    for _ in range(220):
        member = pick(members)
        records = f"{TEAM}/collections/{pick(['tasks', 'tasks', 'bookmarks'])}/records"
        if chance(0.4):
            write(member, records, pick(members))
        browse(member, records)
        if chance(0.15):
            look_after(members[0], records)
    print(dict(members[0].statuses), dict(members[-1].statuses))


if __name__ == "__main__":
    main()
