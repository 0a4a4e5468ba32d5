"""A recipe-sharing app's calls to the REST API: saving, relating, filtering and counting objects."""

import json
from typing import Any

from .visitor import NAMES, WORDS, Visitor, chance, day, phrase, pick, rng, some, some_of

APP = {"X-Parse-Application-Id": "recipes"}
TAGS = ["quick", "vegan", "dessert", "spicy", "kids"]
CUISINES = ["thai", "french", "peruvian", "polish"]
ORDERS = ["-createdAt", "title", "-likes,title", "minutes", "-updatedAt", "nutrition.calories"]
Json = dict[str, Any]


def pointer(kind: str, key: str) -> Json:
    return {"__type": "Pointer", "className": kind, "objectId": key}


def moment() -> Json:
    return {"__type": "Date", "iso": f"{day()}T12:00:00.000Z"}


class Cook(Visitor):
    def __init__(self, name: str) -> None:
        super().__init__(APP)
        login = {"username": name, "password": "recording"}
        self.call("POST", "parse/users", {**login, "email": f"{name}@mail.invalid"})
        session = self.call("POST", "parse/login", login)
        self.me = pointer("_User", session["objectId"])
        self.headers["X-Parse-Session-Token"] = session["sessionToken"]
        device = {"installationId": f"{name}-phone", "deviceType": "android"}
        self.call("POST", "parse/installations", {**device, "channels": some(TAGS)})

    def find(self, kind: str, where: Json, **options: object) -> None:
        self.get(f"parse/classes/{kind}", {"where": json.dumps(where), **options})


def publish(cook: Cook) -> str:
    recipe = {"title": phrase(), "author": cook.me, "likes": 0, "tags": some(TAGS)}
    details: dict[str, list[Any]] = {
        "cuisine": CUISINES,
        "minutes": [10, 25, 60],
        "notes": [phrase(3, 8)],
        "draft": [True, False],
        "cookedAt": [moment()],
        "nutrition": [{"calories": rng.randint(100, 900), "diet": pick(TAGS)}],
        "ACL": [{"*": {"read": True}, cook.me["objectId"]: {"read": True, "write": True}}],
    }
    saved = cook.call("POST", "parse/classes/Recipe", {**recipe, **some_of(details, 4, 7)})
    return str(saved["objectId"])


def change(cook: Cook, recipe: str) -> None:
    edits: dict[str, list[Any]] = {
        "title": [phrase()],
        "likes": [{"__op": "Increment", "amount": 1}],
        "tags": [{"__op": op, "objects": some(TAGS)} for op in ("Add", "AddUnique", "Remove")],
        "notes": [phrase(3, 8), {"__op": "Delete"}],
        "nutrition.calories": [350, {"__op": "Increment", "amount": 20}],
        "fans": [{"__op": op, "objects": [cook.me]} for op in ("AddRelation", "RemoveRelation")],
    }
    cook.call("PUT", f"parse/classes/Recipe/{recipe}", some_of(edits, 1, 2))
    review = {"recipe": pointer("Recipe", recipe), "by": cook.me, "stars": rng.randint(1, 5)}
    saved = cook.call("POST", "parse/classes/Review", {**review, "text": phrase(2, 6)})
    if chance(0.2):
        cook.request("DELETE", f"parse/classes/Review/{saved.get('objectId')}")


def filters(cook: Cook, most: int) -> Json:
    word = pick(WORDS)
    conditions: dict[str, list[Any]] = {
        "title": [
            {"$regex": rf"^\Q{word}\E"},
            {"$regex": rf"\Q{word}\E", "$options": "i"},
            {"$text": {"$search": {"$term": word}}},
        ],
        "cuisine": [pick(CUISINES), {"$in": some(CUISINES)}, {"$nin": some(CUISINES)}],
        "tags": [pick(TAGS), {"$all": some(TAGS)}, {"$in": some(TAGS)}],
        "minutes": [{"$lte": 30}, {"$gt": 10, "$lt": 90}],
        "draft": [False, {"$ne": True}],
        "author": [cook.me, {"$ne": cook.me}],
        "fans": [cook.me],
        "notes": [{"$exists": True}],
        "createdAt": [{"$gte": moment()}],
        "nutrition.calories": [{"$lt": 500}],
        "nutrition.diet": [pick(TAGS)],
    }
    return some_of(conditions, 1, most)


def browse(cook: Cook, recipe: str) -> None:
    where = {"$or": [filters(cook, 1), filters(cook, 1)]} if chance(0.12) else {}
    view: Json = {}
    choices: dict[str, list[Any]] = {"order": ORDERS, "skip": [20], "count": [1]}
    choices |= {"include": ["author"], "keys": ["title,likes"]}
    for _ in range(rng.randint(1, 3)):
        where |= filters(cook, 1)
        view |= some_of(choices, 0, 2)
        cook.find("Recipe", where, **view)
    inner = {"$inQuery": {"className": "Recipe", "where": filters(cook, 1)}}
    wanted = {"recipe": [pointer("Recipe", recipe), inner], "stars": [{"$gte": 4}], "by": [cook.me]}
    cook.find("Review", some_of(wanted, 1, 2), order="-createdAt", include="by")
    cook.find("_User", {"$relatedTo": {"object": pointer("Recipe", recipe), "key": "fans"}})


def administer(admin: Visitor, cook: Cook) -> None:
    key = pick(["$cuisine", "$author", None, {"month": {"$month": "$createdAt"}}])
    totals = some_of({"n": [{"$sum": 1}], "time": [{"$avg": "$minutes"}, {"$max": "$minutes"}]})
    match = [{"$match": {"likes": {"$gt": 0}}}] * chance(0.4)
    pipeline = json.dumps([*match, {"$group": {"_id": key, **totals}}])
    query = pick([{"pipeline": pipeline}, {"distinct": pick(["cuisine", "tags", "author"])}])
    admin.get("parse/aggregate/Recipe", query)
    admin.get(f"parse/{pick(['schemas', 'users', 'roles', 'sessions', 'config', 'installations'])}")
    if chance(0.1):
        members = {"users": {"__op": "AddRelation", "objects": [cook.me]}}
        admin.call("POST", "parse/roles", {"name": pick(TAGS), "ACL": {}, **members})
        admin.call("PUT", "parse/config", {"params": {"banner": phrase()}})


def main() -> None:
    cooks = [Cook(name) for name in NAMES]
    admin = Visitor({**APP, "X-Parse-Master-Key": "recording"})
    recipes = [publish(cook) for cook in cooks * 2]
    for _ in range(250):
        cook = pick(cooks)
        if chance(0.2):
            recipes.append(publish(cook))
        if chance(0.5):
            change(cook, pick(recipes))
        browse(cook, pick(recipes))
        if chance(0.2):
            administer(admin, cook)
    print(dict(cooks[0].statuses), dict(admin.statuses))


if __name__ == "__main__":
    main()
