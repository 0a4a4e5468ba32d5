"""Readers of a blog comment, reply and react, with or without an account, and its owner moderates."""

from .visitor import NAMES, WORDS, Visitor, chance, phrase, pick, rng, some, some_of

POSTS = [f"/posts/{word}/" for word in WORDS[:8]]


def register(name: str) -> Visitor:
    user, login = Visitor(), {"email": f"{name}@mail.invalid", "password": "recording"}
    user.call("POST", "api/user", {**login, "display_name": name.title()})
    user.headers["Authorization"] = (
        f"Bearer {user.call('POST', 'api/token', login)['data']['token']}"
    )
    return user


def read(reader: Visitor, post: str) -> list[int]:
    """Returns the comments on show."""
    reader.get("api/comment", {"type": "count", "url": ",".join(some(POSTS, 1, 5))})
    reader.get("api/article", {"path": ",".join(some(POSTS, 1, 5)), "type": "time"})
    counter = pick(["time", "time", f"reaction{rng.randrange(5)}"])
    reader.call("POST", "api/article", {"path": post, "type": counter})
    if chance(0.2):
        reader.get(pick(["api/comment?type=recent", "api/user?pageSize=5"]))
    order = pick(["insertedAt_desc", "insertedAt_asc", "like_desc"])
    page = reader.get("api/comment", {"path": post, "sortBy": order}).json()
    return [comment["objectId"] for comment in page["data"]["data"]]


def write(reader: Visitor, post: str, shown: list[int]) -> None:
    name = pick(NAMES)
    author = some_of(
        {"nick": [name], "mail": [f"{name}@mail.invalid"], "link": ["blog.invalid"]}, 0
    )
    reply = dict.fromkeys(["pid", "rid"], pick(shown)) if shown and chance(0.4) else {}
    comment = {"url": post, "comment": phrase(3, 9), "ua": "Mozilla/5.0", **author, **reply}
    saved = reader.call("POST", "api/comment", comment).get("data")
    if saved and reader.headers and chance(0.3):
        own = f"api/comment/{saved['objectId']}"
        reader.call(pick(["PUT", "PUT", "DELETE"]), own, {"comment": phrase(3, 9)})
        reader.call("PUT", "api/user", some_of({"display_name": NAMES, "url": ["blog.invalid"]}))


def moderate(owner: Visitor, shown: list[int]) -> None:
    states = ["approved", "waiting", "spam"]
    wanted = some_of({"owner": ["mine"], "status": states, "keyword": WORDS, "page": [2]}, 0)
    owner.get("api/comment", {"type": "list", **wanted})
    owner.get("api/user", some_of({"page": [1, 2], "email": ["bob@mail.invalid"]}, 1, 1))
    if shown:
        change = some_of({"status": states, "sticky": [0, 1], "comment": [phrase()]}, 1, 1)
        owner.call(pick(["PUT"] * 4 + ["DELETE"]), f"api/comment/{pick(shown)}", change)
    if chance(0.2):
        owner.call("PUT", f"api/user/{rng.randint(2, 5)}", {"label": pick(WORDS)})


def main() -> None:
    # The first account becomes the administrator.
    readers = [*map(register, NAMES), *(Visitor() for _ in range(4))]
    for _ in range(300):
        reader, post = pick(readers), pick(POSTS)
        shown = read(reader, post)
        if chance(0.6):
            write(reader, post, shown)
        if shown and chance(0.3):
            reader.call("PUT", f"api/comment/{pick(shown)}", {"like": chance(0.8)})
        if chance(0.3):
            moderate(readers[0], shown)
    print(dict(readers[0].statuses), dict(readers[-1].statuses))


if __name__ == "__main__":
    main()
