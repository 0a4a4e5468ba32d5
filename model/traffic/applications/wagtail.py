"""Pages are written, moderated and searched for; reports are filtered."""

from typing import Any

from .visitor import Visitor, day, phrase, pick, rng, some_of

ACTIONS = ["action-publish", "action-publish", "action-submit", "action-draft"]


def look(user: Visitor) -> None:
    orders = [sign + key for sign in ("", "-") for key in ("title", "latest_revision_created_at")]
    listing = {"q": [phrase(1, 3)], "ordering": [*orders, "live"], "p": "1"}
    explorer = {"owner": "1", "edited_by": "1", "site": "2", "has_child_pages": ["true", "false"]}
    changed = {f"latest_revision_created_at_{end}": [day()] for end in ("from", "to")}
    stamps = {f"timestamp_{end}": [day()] for end in ("from", "to", "after", "before")}
    history = {**stamps, "action": ["wagtail.publish", "wagtail.edit"], "user": "1"}
    tree = {pick(["child_of", "descendant_of", "ancestor_of"]): "345", "has_children": ["true"]}
    pages: dict[str, Any] = {
        f"admin/pages/{pick('334')}/": {**listing, **explorer, **changed},
        "admin/pages/search/": {**listing, "content_type": ["home.homepage"]},
        "admin/reports/site-history/": {**history, "label": [phrase()], "object_type": ["1"]},
        f"admin/pages/{rng.randint(3, 9)}/history/": history,
        "admin/reports/aging-pages/": {"live": ["true", "false"], "last_published_at": [day()]},
        "admin/reports/workflow/": {
            "status": ["approved"],
            "workflow": "1",
            "reviewable": ["true"],
        },
        "admin/api/main/pages/": {
            **tree,
            "order": ["title", "-id"],
            "search": [phrase()],
            "limit": "5",
        },
        f"admin/{pick(['users', 'images', 'documents', 'redirects'])}/": {"q": [phrase()]},
        "search/": {"query": [phrase(1, 4)], "page": "12"},
    }
    page = pick(list(pages))
    user.get(page, some_of(pages[page], 0, 4))


def main() -> None:
    user = Visitor()
    user.fill("admin/login/", {"username": "ann", "password": "recording"})
    for number in range(14):
        page = {"title": phrase(2, 4), "slug": f"page-{rng.randint(1, 99999)}", pick(ACTIONS): "1"}
        user.fill(f"admin/pages/add/home/homepage/{rng.randint(3, 3 + number // 4)}/", page)
        change = {"title": phrase(2, 4), pick(ACTIONS): "1"}
        user.fill(f"admin/pages/{rng.randint(4, 4 + number)}/edit/", change)
        for _ in range(20):
            look(user)
    starts = ["admin/", "admin/pages/3/", "admin/pages/5/edit/"]
    starts += [
        f"admin/{page}/" for page in ("groups", "collections", "workflows/list", "searchpicks")
    ]
    user.wander(starts, 250, r"logout|account|users/.*1/|sites|pages/[13]/\w|bulk", 35)


if __name__ == "__main__":
    main()
