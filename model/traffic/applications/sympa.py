"""Owners manage their lists' members and read the logs, while others subscribe and browse."""

from .clerk import Clerk
from .visitor import NAMES, WORDS, chance, phrase, pick, rng, some, some_of

AVOID = (
    r"logout|sympa/help|close_list|purge|rename|move_list|set_session_email"
    r"|skins|template|edit_config|passwd|delete_account|/sso|set_lang"
)
LISTS = ["news", "staff", "help", "talk", "forum"]
PEOPLE = [f"{name}{number}@mail.invalid" for name in NAMES for number in ("", 2, 3, 4)]
LIST_PAGES = (
    "info review reviewbouncing viewlogs stats show_exclude"
    " subindex suboptions subscribe signoff admin"
).split()
SITE_PAGES = (
    "lists my pref active_lists latest_lists get_inactive_lists"
    " get_biggest_lists lists/computing serveradmin/users"
).split()


def log_in(name: str) -> Clerk:
    user = Clerk(AVOID, "size|delay|count|for")
    user.fill("sympa/login", {"email": f"{name}@mail.invalid", "passwd": "recording"})
    return user


def manage(owner: Clerk, name: str) -> None:
    members = "\n".join(f"{person} {phrase(1, 2)}" for person in some(PEOPLE, 1, 4))
    if chance(0.3):
        page = owner.enter(owner.get(f"sympa/import/{name}"), {"dump": members, "quiet": 1})
        owner.enter(page, {"response_action_confirm": "Confirm"})
    listing: dict[str, list[object]] = {
        "sortby": ["email", "domain", "name", "date", "sources"],
        "size": [5, 25],
    }
    owner.carry_on(owner.get(f"sympa/review/{name}", some_of({**listing, "page": [2]})), 1)
    owner.enter(owner.get(f"sympa/review/{name}"), {"filter": pick(NAMES + WORDS)})
    owner.carry_on(owner.get(f"sympa/editsubscriber/{name}", {"email": pick(PEOPLE)}), 1)
    owner.enter(owner.get(f"sympa/viewlogs/{name}"), {"target_type": "none"}, 0.3)


def main() -> None:
    users = [log_in(name) for name in NAMES]
    for _ in range(30):
        manage(pick(users[:2]), pick(LISTS))
        for user in (pick(users[:2]), pick(users), pick(users)):
            page = pick([f"{pick(LIST_PAGES)}/{pick(LISTS)}"] * 2 + [pick(SITE_PAGES)])
            user.carry_on(user.get(f"sympa/{page}"), rng.randint(0, 3))
        search = pick(users)
        search.enter(search.get("sympa/search_list_request"), {"filter_list": pick(LISTS + WORDS)})
    print(dict(users[0].statuses))


if __name__ == "__main__":
    main()
