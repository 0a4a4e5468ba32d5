"""Chat in several rooms, with filtered history, searches, keys and the administration API."""

import json
import subprocess
from typing import Any

from .visitor import NAMES, WORDS, Visitor, chance, phrase, pick, rng, some, some_of

CLIENT = "_matrix/client/v3"
TYPES = ["m.room.message", "m.reaction", "m.room.member", "m.room.topic"]


def address(name: str) -> str:
    return f"@{name}:chat.invalid"


def serial() -> int:
    return rng.randint(1, 10**7)


class Member(Visitor):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.address = address(name)
        account = {"username": name, "password": "recording", "auth": {"type": "m.login.dummy"}}
        self.api("POST", "register", account)
        login = {"type": "m.login.password", "user": name, "password": "recording"}
        self.headers["Authorization"] = "Bearer " + self.api("POST", "login", login)["access_token"]
        self.position: dict[str, str] = {}

    def api(self, method: str, path: str, body: object) -> Any:
        return self.call(method, f"{CLIENT}/{path}", body)

    def say(self, room: str, events: list[str]) -> None:
        kind, content = "m.room.message", dict[str, object](msgtype="m.text", body=phrase(2, 8))
        if events and chance(0.4):
            relation = pick(["m.thread", "m.replace", "m.annotation", "m.reference"])
            content["m.relates_to"] = {"rel_type": relation, "event_id": pick(events), "key": "y"}
            kind = "m.reaction" if relation == "m.annotation" else kind
        if event := self.api("PUT", f"{room}/send/{kind}/{serial()}", content).get("event_id"):
            events.append(event)

    def read(self, room: str, event: str) -> None:
        people = [some(list(map(address, NAMES)))]
        options = {"types": [some(TYPES)], "not_types": [some(TYPES)], "senders": people}
        relations: dict[str, Any] = {
            "contains_url": [True, False],
            "related_by_rel_types": [["m.thread"]],
        }
        wanted = some_of({**options, **relations, "not_senders": people}, 0)
        sync = self.get(f"{CLIENT}/sync", self.position).json()
        self.position = {"since": sync["next_batch"]}
        view = {"dir": pick("bbf"), "limit": pick([5, 20]), "filter": json.dumps(wanted)}
        self.get(f"{CLIENT}/{room}/{pick(['messages', f'context/{event}'])}", view)
        relation = pick(["", "/m.thread", "/m.annotation/m.reaction"])
        path = pick([f"relations/{event}{relation}", "threads", "hierarchy"])
        self.get(f"_matrix/client/v1/{room}/{path}", {"dir": pick("bf")})
        self.get(
            f"{CLIENT}/{pick([f'{room}/members', f'{room}/state', 'devices', 'notifications'])}"
        )
        search = {"search_term": phrase(), "order_by": pick(["rank", "recent"]), "filter": wanted}
        self.api("POST", "search", {"search_categories": {"room_events": search}})
        self.api("POST", f"{room}/receipt/m.read/{event}", {})

    def manage(self, room: str, event: str) -> None:
        keys = {f"curve25519:{serial()}": f"key{n}" for n in range(rng.randint(1, 9))}
        others = some(list(map(address, NAMES)))
        calls: list[tuple[str, str, object]] = [
            ("POST", "keys/upload", {"one_time_keys": keys}),
            ("POST", "keys/query", {"device_keys": {other: [] for other in others}}),
            (
                "PUT",
                f"sendToDevice/m.note/{serial()}",
                {"messages": {o: {"*": {}} for o in others}},
            ),
            ("POST", "user_directory/search", {"search_term": pick(NAMES)[:2]}),
            (
                "POST",
                "publicRooms",
                {"filter": some_of({"generic_search_term": WORDS}, 0), "limit": 2},
            ),
            ("PUT", f"{room}/state/m.room.topic", {"topic": phrase()}),
            ("PUT", f"{room}/redact/{event}/{serial()}", {}),
            ("POST", f"{room}/report/{event}", {"reason": phrase()}),
            ("PUT", f"profile/{self.address}/displayname", {"displayname": phrase()}),
            (
                "PUT",
                f"presence/{self.address}/status",
                {"presence": "online", "status_msg": phrase()},
            ),
            ("PUT", f"user/{self.address}/{room}/tags/m.favourite", {"order": rng.random()}),
            ("PUT", f"pushrules/global/content/r{serial()}", {"pattern": phrase(), "actions": []}),
        ]
        self.api(*pick(calls))

    def administer(self) -> None:
        paging = {"dir": "fb", "from": "02", "limit": "35"}
        users = {"name": NAMES, "guests": ["false"], "deactivated": ["true"], "admins": ["true"]}
        pages: dict[str, Any] = {
            "v2/users": {**users, "order_by": ["name", "displayname", "creation_ts", "admin"]},
            "v1/rooms": {"search_term": WORDS, "order_by": ["name", "joined_members", "creator"]},
            "v1/event_reports": {"user_id": NAMES, "room_id": ["chat"]},
            "v1/statistics/users/media": {"from_ts": [serial()], "search_term": NAMES},
            f"v1/users/{address(pick(NAMES))}/{pick(['media', 'joined_rooms', 'pushers'])}": {},
        }
        page = pick(list(pages))
        self.get(f"_synapse/admin/{page}", some_of({**pages[page], **paging}, 0, 4))


def main() -> None:
    members = [Member(name) for name in NAMES]
    # Synapse's manual makes the first administrator in this way.
    promote = f"UPDATE users SET admin = 1 WHERE name = '{address('ann')}'"
    subprocess.run(["psql", "-Xqc", promote], check=True)
    admin = Member("ann")
    for _ in range(5):
        present = some(members, 2, 5)
        options = {"name": phrase(), "preset": "public_chat", "visibility": "public"}
        room = "rooms/" + present[0].api("POST", "createRoom", options)["room_id"]
        for member in present[1:]:
            present[0].api("POST", f"{room}/invite", {"user_id": member.address})
            member.api("POST", f"{room}/join", {})
        events: list[str] = []
        for _ in range(25):
            pick(present).say(room, events)
            pick(present).read(room, pick(events))
            pick(present).manage(room, pick(events))
            admin.administer()
        for action in ("leave", "forget"):
            present[-1].api("POST", f"{room}/{action}", {})
    admin.call("DELETE", f"_synapse/admin/v1/{room}", {"purge": True})
    for member in members:
        member.api("POST", "logout", {})


if __name__ == "__main__":
    main()
