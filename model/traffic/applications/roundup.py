"""Issues, and the index page with its filters, sort keys and groups."""

from .visitor import NAMES, WORDS, Visitor, chance, day, phrase, pick, rng, some, some_of

KEYS = ["id", "activity", "creation", "priority", "status", "assignedto", "creator", "keyword"]


def ids(highest: int) -> str:
    """-1 stands for "not set"."""
    return ",".join(some(["-1", *map(str, range(1, highest + 1))]))


def filters() -> dict[str, str]:
    # In a keyword expression, -2 is NOT, -3 is AND and -4 is OR.
    expression = pick(["1,2,-3", "3,-2", "1,2,-4,3,-3", "2,-2,4,-3", "1,2,-4"])
    options = {
        "title": [phrase()],
        "id": ["3", "1,2,5"],
        "status": [ids(8), "-1,1,2,3,4,5,6,7"],
        "priority": [ids(5)],
        "keyword": [ids(5), ids(5), expression],
        "assignedto": [ids(6)],
        "creator": ["1", "3"],
        "nosy": [ids(6)],
        "activity": ["-1w;", f"{day()};", f";{day()}"],
        "creation": [f"2023-01-01;{day()}", "-1m;"],
        "assignedto.username": NAMES,
        "messages.author": ["1", "1,3"],
        "superseder": ["-1", "2"],
    }
    return some_of(options, 1, 4)


def main() -> None:
    user = Visitor({"Origin": Visitor().site.rstrip("/"), "X-Requested-With": "rest"})
    user.fill("", {"__login_name": "admin", "__login_password": "recording"})
    for name, word in zip(NAMES, WORDS, strict=False):
        user.call("POST", "rest/data/user", {"username": name, "roles": "User"})
        user.call("POST", "rest/data/keyword", {"name": word})
    for number in range(1, 21):
        issue = {"title": phrase(2, 5), "priority": pick("12345"), "@note": phrase(4, 9)}
        user.fill("issue?@template=item", {**issue, "keyword": some(WORDS[:5], 0, 2)})
        change = {"status": "2358", "assignedto": "3456", "nosy": NAMES, "superseder": "1"}
        user.fill(f"issue{rng.randint(1, number)}", {"@note": phrase(3, 8), **some_of(change)})
    for _ in range(170):
        chosen = filters()
        for _ in range(rng.randint(1, 3)):
            keys = [pick(["", "-"]) + key for key in some(KEYS, 2, 2)]
            view = {"@sort": keys[0], "@pagesize": 10, "@startwith": pick([0, 0, 10])}
            if chance(0.25):
                user.get("rest/data/issue", {**chosen, "@sort": keys[0], "@page_size": 10})
                continue
            view |= some_of({"@group": keys[1:], "@search_text": [pick(WORDS[:9])]}, 0, 1)
            columns = ",".join(["title", *some(KEYS, 2, 4)])
            user.get("issue", {**chosen, **view, "@filter": ",".join(chosen), "@columns": columns})
    starts = ["", "issue?@template=search", "user", "keyword?@template=item", "issue3"]
    user.wander(starts, 200, r"logout|user1\b|classlist|forgotten", 20)


if __name__ == "__main__":
    main()
