"""Editing, the special pages with their filters, and each query module of the API."""

from typing import Any

from .visitor import NAMES, WORDS, Visitor, chance, day, phrase, pick, some, some_of

ARTICLES = ["Oslo", "Lyon", "O'Neil", "Trade union", "Zürich", "Harbour", "Town hall"]
CATEGORIES = ["Category:Cities", "Category:People"]
TITLES = [*ARTICLES, *CATEGORIES, "Template:Box", "Talk:Oslo", "User:Bob", "Help:Editing"]
USERS = [name.title() for name in NAMES]
HIDDEN = "minor bots anons liu myself patrolled categorization pageedits newpages log".split()


def api(user: Visitor, action: str, /, **fields: object) -> Any:
    return user.post("api.php", {"action": action, "format": "json", **fields}).json()


def log_in(name: str) -> tuple[Visitor, str]:
    user = Visitor()
    user.fill(
        "index.php?title=Special:UserLogin", {"wpName": name, "wpPassword": "recording-only-1"}
    )
    return user, api(user, "query", meta="tokens")["query"]["tokens"]["csrftoken"]


def wikitext() -> str:
    extras = ["{{Box}}", "[[File:Map.png]]", "[[Missing]]", "[http://town.invalid/ site]"]
    links = [f"[[{title}]]" for title in some(TITLES, 1, 4)]
    return " ".join([phrase(4, 9), *links, *some(extras, 0, 3)])


def value_for(parameter: dict[str, Any]) -> str:
    """Chooses from what the API says about one of its parameters."""
    name, kind = parameter["name"], parameter["type"]
    choices = kind
    if kind == "namespace":
        choices = ["0", "1", "2", "10", "14"]
    elif kind == "user" or "user" in name:
        choices = kind if isinstance(kind, list) else USERS
    elif kind in ("integer", "limit"):
        choices = ["1", "2", "5", "10", "20"]
    elif kind == "timestamp":
        choices = [f"{day()}T00:00:00Z"]
    elif not isinstance(kind, list):
        choices = CATEGORIES if "categor" in name else WORDS if "search" in name else TITLES
    return "|".join(some(choices or [""], 1, 3 if "multi" in parameter else 1))


def query(user: Visitor, module: dict[str, Any]) -> None:
    parameters = [p for p in module["parameters"] if p["name"] != "continue"]
    needed = [p for p in parameters if "required" in p or p["name"] == "title"]
    fields = {module["prefix"] + p["name"]: value_for(p) for p in needed + some(parameters, 0, 4)}
    fields |= {module["group"]: module["name"], "cmtitle": pick(CATEGORIES)}
    if module["name"] == "usercontribs":
        fields.setdefault("ucuser", pick(USERS))
    if module["group"] == "prop":
        fields["titles"] = "|".join(some(TITLES))
    if following := api(user, "query", **fields).get("continue"):
        api(user, "query", **fields | following)


def special_page(user: Visitor) -> None:
    common = {"namespace": "012", "invert": "1", "limit": ["5", "50"], "tagfilter": ["mw-replace"]}
    changes = {**common, **{f"hide{kind}": "01" for kind in HIDDEN}, "days": "137"}
    paging = {"offset": [f"{day()} 12:00:00+00"], "dir": ["prev"], "start": [day()], "end": [day()]}
    pages: dict[str, Any] = {
        "RecentChanges": {**changes, "userExpLevel": ["newcomer", "learner;experienced"]},
        "Watchlist": changes,
        f"RecentChangesLinked/{pick(ARTICLES)}": {**changes, "showlinkedto": "1"},
        f"Contributions/{pick(USERS)}": {**common, **paging, "topOnly": "1", "newOnly": "1"},
        "Log": {**paging, "type": ["move", "delete", "block"], "user": USERS, "page": TITLES},
        "NewPages": {**common, **paging, "username": USERS, "hideredirs": "0", "size": ["90"]},
        f"WhatLinksHere/{pick(TITLES)}": {**common, "hidelinks": "1", "hidetrans": "1"},
        "ListUsers": {"group": ["sysop"], "editsOnly": "1", "creationSort": "1", "desc": "1"},
    }
    title = pick(list(pages))
    user.get("index.php", {"title": f"Special:{title}", **some_of(pages[title], 0, 4)})
    if chance(0.2):
        user.get("index.php", {"search": phrase(), "fulltext": 1, **some_of({"ns1": "1"}, 0, 1)})


def main() -> None:
    sessions = [log_in(name) for name in USERS[:3]]
    admin, admin_token = sessions[0]
    for title in TITLES * 2:
        user, token = pick(sessions)
        options = some_of({"minor": "1", "watchlist": ["watch"], "summary": [phrase()]})
        api(user, "edit", title=title, text=wikitext(), **options, token=token)
        user.get(
            "index.php", {"title": pick(TITLES), **some_of({"action": ["history", "info"]}, 0)}
        )
    for title in some(ARTICLES, 3, 3):
        api(admin, "move", **{"from": title}, to=f"{title} {phrase()}", token=admin_token)
        api(admin, "protect", title=title, protections="move=sysop", token=admin_token)
        for action in ("delete", "undelete"):
            api(admin, action, title=title, reason=phrase(), token=admin_token)
        for action in ("block", "unblock"):
            api(admin, action, user=pick(USERS[3:]), expiry="1 week", token=admin_token)
    modules = api(admin, "paraminfo", modules="query+*")["paraminfo"]["modules"]
    modules = [module for module in modules if module["group"] != "meta"]
    for _ in range(200):
        user, _ = pick(sessions)
        special_page(user)
        for module in some(modules, 2, 3):
            query(user, module)
    starts = ["index.php?title=Special:SpecialPages", "index.php?title=Oslo"]
    avoid = "(?i)logout|login|import|upload|Special:Block|credentials|password|lockdb|allmessages|version"
    admin.wander(starts, 350, avoid, 45)


if __name__ == "__main__":
    main()
