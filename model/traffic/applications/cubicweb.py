"""Authors write and publish posts, and search them from the search box."""

from .clerk import Clerk
from .visitor import NAMES, WORDS, Page, chance, day, phrase, pick, rng, some, some_of

AVOID = (
    r"logout|/doc|siteconfig|siteinfo|cwsource|/schema|CW(EType|RType|Attribute|Relation|Source)"
    r"|vid=(gc|registry|owl)|deleteconf|__action_cancel"
)
FILTERS = {
    "title": ['X title ILIKE "%budget%"', 'X title ILIKE "re%"'],
    "text": ['X has_text "report"'],
    "author": [f'X created_by U, U login "{name}"' for name in NAMES],
    "state": ['X in_state S, S name "draft"', 'X in_state S, S name IN ("draft", "published")'],
    "blog": ['X entry_of B, B title "News"'],
    "date": [f'X creation_date >= "{day()}"', "X modification_date > TODAY - 7"],
}
ORDERS = ["", "ORDERBY D DESC", "ORDERBY N", "ORDERBY D DESC LIMIT 10"]


def log_in(name: str) -> Clerk:
    user = Clerk(AVOID, "^$")
    user.fill("login", {"__login": name, "__password": "recording"})
    return user


def add(user: Clerk, kind: str, change: float = 0, **values: object) -> None:
    fields = {f"{name}-subject:A": value for name, value in values.items()}
    user.enter(user.get(f"add/{kind}"), fields, change)


def add_user(admin: Clerk, name: str) -> None:
    page = admin.get("add/CWUser")
    form = page.form_with("login-subject:A")
    groups = (
        [c.options for c in form.controls if c.name.startswith("from_in_group")] if form else []
    )
    fields = {"login-subject:A": name, "in_group-subject:A": groups[0][-1]}
    passwords = {"upassword-subject:A": "recording", "upassword-subject-confirm:A": "recording"}
    admin.enter(page, fields | passwords)


def search(user: Clerk) -> Page:
    if chance(0.4):
        words = pick([phrase(), f"BlogEntry {pick(WORDS)}", f"Tag name {pick(WORDS)}"])
        return user.get("view", {"rql": words, "__fromsearchbox": 1, "subvid": "tsearch"})
    posts = "X is BlogEntry, X title N, X creation_date D"
    query = f"Any X, N, D {pick(ORDERS)} WHERE {', '.join([posts, *some_of(FILTERS).values()])}"
    return user.get("view", {"rql": query, "vid": pick(["table", "list", "rss", "csvexport"])})


def main() -> None:
    admin = log_in("admin")
    for name in NAMES[:3]:
        add_user(admin, name)
    for title in ("News", "Notes"):
        add(admin, "Blog", title=title, description=phrase())
    users = [admin, *map(log_in, NAMES[:3])]
    menu = admin.get("")
    for _ in range(30):
        add(pick(users), "BlogEntry", 0.7, title=phrase(), content=phrase(4, 9))
        add(pick(users), "Tag", name=pick(WORDS))
        for user in some(users, 2, 3):
            user.carry_on(search(user), rng.randint(0, 2), menu)
            start = pick(["", "BlogEntry", "BlogEntry", "Blog", "Tag", "cwuser", "myprefs"])
            user.carry_on(user.get(start), rng.randint(1, 3), menu)
    print([dict(user.statuses) for user in users])


if __name__ == "__main__":
    main()
