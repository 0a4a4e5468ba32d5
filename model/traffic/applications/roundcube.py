"""Mail is read, sorted and flagged, and contacts are kept, grouped and searched."""

import re

from .visitor import (
    NAMES,
    WORDS,
    Fields,
    Page,
    Visitor,
    chance,
    day,
    phrase,
    pick,
    rng,
    some,
    some_of,
)

SURNAMES = ["Lee", "O'Neil", "Müller", "Rossi", "Okafor", "De la Cruz"]
FOLDERS = ["INBOX", "INBOX", "Sent", "Trash"]


class Reader(Visitor):
    def __init__(self) -> None:
        super().__init__()
        inbox = self.fill("", {"_user": "ann", "_pass": "recording"})
        self.token = re.findall(r'"request_token":"(\w+)"', inbox.text)[0]
        self.headers["X-Roundcube-Request"] = self.token

    def look(self, task: str, action: str, fields: Fields) -> Page:
        return self.get(f"?_task={task}&_action={action}&_remote=1", fields)

    def act(self, task: str, action: str, fields: Fields) -> Page:
        return self.post(
            f"?_task={task}&_action={action}", {"_token": self.token, "_remote": 1, **fields}
        )


def read_mail(user: Reader) -> None:
    folder = {"_mbox": pick(FOLDERS)}
    order = f"{pick(['date', 'subject', 'from', 'size'])}_{pick(['ASC', 'DESC'])}"
    listing = user.look("mail", "list", {**folder, "_sort": order})
    if shown := re.findall(r"add_message_row\((\d+)", listing.text):
        message = {**folder, "_uid": pick(shown)}
        user.get("?_task=mail&_action=preview", message)
        user.act("mail", "mark", {**message, "_flag": pick(["read", "unread", "flagged"])})
        if chance(0.3):
            user.act("mail", pick(["copy", "move"]), {**message, "_target_mbox": pick(FOLDERS)})
    user.look("mail", "search", {**folder, "_q": pick(WORDS)})
    user.act("mail", "refresh", folder)
    user.act("mail", "autocomplete", {"_search": pick([*NAMES, "ann lee", "Ros", "O'N"])})


def keep_contacts(user: Reader) -> None:
    name = pick(NAMES)
    card = {"_firstname": name.title(), "_surname": pick(SURNAMES), "_source": 0}
    card |= {"_email[]": f"{name}{rng.randrange(99)}@mail.invalid", "_subtype_email[]": "home"}
    card |= some_of({"_organization": WORDS, "_notes": [phrase()], "_birthday[]": [day()]}, 0)
    user.act("addressbook", "save", card | ({"_cid": rng.randint(1, 20)} if chance(0.3) else {}))
    chosen = {"_source": 0, "_cid": ",".join(map(str, some(range(1, 40))))}
    group = {"_source": 0, "_gid": rng.randint(1, 6)}
    requests: list[tuple[str, Fields]] = [
        ("group-create", {"_source": 0, "_name": phrase(1, 1)}),
        ("group-rename", {**group, "_name": phrase()}),
        ("group-addmembers", {**group, **chosen}),
        ("group-addmembers", {**group, **chosen}),
        ("group-delmembers", {**group, **chosen}),
        ("delete", chosen),
    ]
    user.act("addressbook", *pick(requests))


def find_contacts(user: Reader) -> None:
    scope = {"_source": 0, **some_of({"_gid": [1, 2, 3], "_page": [2]}, 0, 1)}
    user.look("addressbook", "list", scope)
    user.get("?_task=addressbook&_action=show&_source=0", {"_cid": rng.randint(1, 20)})
    if chance(0.6):
        within = pick(["*", ",".join(some(["name", "firstname", "surname", "email"], 1, 4))])
        words = " ".join(some(NAMES + SURNAMES, 1, 2))
        found = user.look("addressbook", "search", {**scope, "_q": words, "_headers": within})
    else:
        boxes = {
            "name": NAMES,
            "surname": SURNAMES,
            "email": NAMES,
            "organization": WORDS,
            "notes": WORDS,
        }
        form = {f"_search_{box}": value for box, value in some_of(boxes).items()}
        found = user.act("addressbook", "search", {"_adv": 1, **form})
    if (search := re.search(r'"search_request":"(\w+)"', found.text)) and chance(0.2):
        user.act("addressbook", "search-create", {"_search": search[1], "_name": phrase()})
        user.look("addressbook", "search", {"_sid": rng.randint(1, 3)})
    if chance(0.1):
        user.get("?_task=addressbook&_action=export", {**scope, "_token": user.token})


def change_settings(user: Reader) -> None:
    user.fill(
        "?_task=settings&_action=edit-prefs&_section=addressbook",
        {"_addressbook_pagesize": 10},
        0.4,
    )
    for kind, key in (("identity", "_iid"), ("response", "_id")):
        page = pick([f"add-{kind}", f"edit-{kind}&{key}={rng.randint(1, 2)}"])
        fields = {"_name": phrase(), "_text": phrase(3, 8), "_email": f"{pick(NAMES)}@mail.invalid"}
        user.fill(f"?_task=settings&_action={page}", fields)
    user.get("?_task=mail&_action=compose")


def main() -> None:
    for _ in range(14):
        user = Reader()
        for _ in range(30):
            pick([read_mail, keep_contacts, find_contacts, find_contacts])(user)
        change_settings(user)
        user.get("?_task=logout", {"_token": user.token})
    print(dict(user.statuses))


if __name__ == "__main__":
    main()
