"""The calls that the reader's JavaScript makes."""

import json
import re

from .visitor import WORDS, Visitor, chance, day, phrase, pick, rng, some, some_of

# Starred, published, fresh, all and recently read articles; a label; then real feeds.
FEEDS = [-1, -2, -3, -4, -4, -6, 0, -1026, 1, 2, 3, 4, "budget"]
MODES = ["adaptive", "all_articles", "unread", "marked", "published", "has_note"]


class Reader(Visitor):
    def __init__(self) -> None:
        super().__init__()
        self.post("public.php", {"op": "login", "login": "admin", "password": "password"})
        found = re.search(r'__csrf_token = "(\w+)"', self.get("index.php").text)
        self.token = found[1] if found else ""

    def do(self, op: str, method: str, **fields: object) -> None:
        self.post("backend.php", {"op": op, "method": method, "csrf_token": self.token, **fields})


def search_term() -> str:
    word = pick(WORDS[:20])
    flags = [f"{flag}:{pick(['true', 'false'])}" for flag in ("star", "unread", "note", "pub")]
    term = pick([word, word, f"title:{word}", f"author:{word}", f"@{day()}", "label:Later", *flags])
    return pick(["", "", "", "-"]) + term


def read(user: Reader) -> None:
    view: dict[str, object] = {"feed": pick(FEEDS), "view_mode": "adaptive", "cat": "false"}
    if chance(0.2):
        view |= {"feed": pick([0, 1, 2, -1, -2]), "cat": "true"}
    for _ in range(rng.randint(1, 4)):
        user.do("feeds", "view", **view)
        query = " ".join(search_term() for _ in range(rng.randint(1, 3)))
        orders = ["feed_dates", "date_reverse", "title"]
        view |= some_of(
            {"view_mode": MODES, "order_by": orders, "query": [query], "skip": [30]}, 1, 2
        )
    if chance(0.1):
        period = pick(["all", "1day", "1week"])
        user.do("rpc", "catchupFeed", feed_id=view["feed"], is_cat=view["cat"], mode=period)


def act(user: Reader) -> None:
    ids = ",".join(map(str, some(range(1, 30), 1, 5)))
    one = {"id": rng.randint(1, 30)}
    rule = {"reg_exp": pick(WORDS[:20]), "filter_type": pick("1236"), "feed_id": [pick("0123")]}
    actions = {"rule[]": json.dumps(rule), "action[]": json.dumps({"action_id": pick("23")})}
    calls: list[tuple[str, str, dict[str, object]]] = [
        (
            "rpc",
            f"{pick(['catchup', 'mark', 'publish'])}Selected",
            {"ids": ids, "cmode": pick("012")},
        ),
        ("rpc", pick(["mark", "publ"]), {**one, "mark": 1, "pub": 1}),
        ("rpc", "getAllCounters", {"seq": 1}),
        ("article", "setArticleTags", {**one, "tags_str": ", ".join(some(WORDS))}),
        ("article", pick(["assigntolabel", "removefromlabel"]), {"ids": ids, "lid": 1}),
        ("article", "setScore", {"id": ids, "score": rng.randint(1, 9)}),
        ("pref-labels", "add", {"caption": pick(["Later", phrase()])}),
        (
            "pref-filters",
            pick(["add", "testFilterDo"]),
            {**actions, "enabled": "on", "limit": 50, "offset": 0},
        ),
        (
            "pref-feeds",
            pick(["getfeedtree", "inactiveFeeds", "editfeed"]),
            {"id": 2, "mode": pick("12")},
        ),
        (f"pref-{pick(['prefs', 'users', 'filters', 'feeds'])}", "index", {}),
    ]
    op, method, fields = pick(calls)
    user.do(op, method, **fields)


def main() -> None:
    user = Reader()
    for _ in range(30):
        user.do("feeds", "update_debugger", feed_id=rng.randint(1, 6), action="do_update")
        for _ in range(12):
            read(user)
            act(user)


if __name__ == "__main__":
    main()
