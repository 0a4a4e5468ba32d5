"""People describe a city's places, look for them by kind and area, and follow recent changes."""

from .visitor import NAMES, WORDS, Fields, Visitor, chance, phrase, pick, rng, some, some_of

KINDS = ["Pubs", "Museums", "Children's Shops", "Parks"]
AREAS = ["Soho", "King's Cross", "Camden"]
PLACES = [f"{name.title()}{kind}" for name in NAMES for kind in ("'s_Cafe", "_Gallery", "_Park")]


def describe(user: Visitor) -> None:
    page = {
        "content": f"{phrase(3, 9)} [[{pick(PLACES).replace('_', ' ')}]]",
        "Save": "Save",
        "preview": None,
    }
    facts: dict[str, list[str]] = {
        "categories": ["\r\n".join(some(KINDS))],
        "locales": AREAS,
        "phone": ["020 7946 0000"],
        "summary": [phrase()],
        "comment": [phrase()],
        "edit_type": ["Minor tidying"],
    }
    position = {"os_x": rng.randint(529000, 531000), "os_y": rng.randint(180000, 182000)}
    fields = {**page, "username": pick(NAMES), **some_of(facts, 2, 5), **position}
    user.fill(f"wiki.cgi?action=edit&id={pick(PLACES)}", fields)


def look_around(user: Visitor) -> None:
    place = {"id": pick(PLACES)}
    changes = some_of(
        {"username": NAMES, "category": KINDS, "locale": AREAS, "ignore_minor_edits": [1]}, 0
    )
    span = some_of({"items": [10], "days": [7]}, 0, 1)
    lacking = some_of({"exclude_locales": [1], "exclude_categories": [1]}, 0)
    pages: list[Fields] = [
        place,
        {**place, "version": 1},
        {**place, "version": 2, "diffversion": 1},
        {**place, "action": pick(["list_all_versions", "show_backlinks"])},
        {"id": pick(["Home", "RecentChanges", "Category_Pubs", "Locale_Soho"])},
        {"action": "index", **some_of({"cat": KINDS, "loc": AREAS}, 0)},
        *[{"action": "rc", "format": pick(["rss", "atom"]), **changes, **span}] * 3,
        {"action": "userstats", "username": pick(NAMES)},
        {"action": "random", **some_of({"category": KINDS, "locale": AREAS}, 0)},
        {"action": "metadata", "type": pick(["category", "locale"]), "format": "json"},
        {"action": "show_missing_metadata", "metadata_type": pick(["phone", "summary"]), **lacking},
        {"action": pick(["show_wanted_pages", "show_needing_moderation", "admin"])},
    ]
    user.get("wiki.cgi", pick(pages))
    if chance(0.1):
        near = {"os_x": 530000, "os_y": 181000, "os_dist": 800}
        user.get("search.cgi", {"search": pick(WORDS), **(near if chance(0.5) else {})})


def moderate(user: Visitor) -> None:
    actions: list[Fields] = [
        {"action": "set_moderation", "moderation_flag": pick("01")},
        {"action": "moderate", "version": rng.randint(1, 3)},
        {"action": "delete", **some_of({"version": [1, 2]}, 0)},
    ]
    user.post("wiki.cgi", {"id": pick(PLACES), "password": "recording", **pick(actions)})


def main() -> None:
    user = Visitor()
    for turn in range(50):
        describe(user)
        for _ in range(7):
            look_around(user)
        if turn > 15 and chance(0.4):
            moderate(user)
    print(dict(user.statuses))


if __name__ == "__main__":
    main()
