"""Repositories, issues and pull requests, then the lists with their filters."""

from typing import Any

from .visitor import NAMES, WORDS, Visitor, chance, day, phrase, pick, rng, some, some_of

REPOSITORIES = ["acme/shop", "acme/docs", "acme/infra"]
SORTS = "latest oldest recentupdate leastupdate mostcomment nearduedate farduedate priority".split()


def api(user: Visitor, path: str, method: str = "POST", /, **body: object) -> Any:
    return user.call(method, f"api/v1/{path}", body)


def set_up(admin: Visitor) -> None:
    api(admin, "orgs", username="acme")
    units = ["repo.code", "repo.issues", "repo.pulls", "repo.releases"]
    team = {"name": "developers", "permission": "write", "includes_all_repositories": True}
    api(admin, "orgs/acme/teams", units=units, **team)
    for name in NAMES[1:4]:
        api(admin, f"teams/2/members/{name}", "PUT")
    for repository in REPOSITORIES:
        options = {"auto_init": True, "issue_labels": "Default", "private": "infra" in repository}
        api(admin, "orgs/acme/repos", name=repository[5:], readme="Default", **options)
        api(admin, f"repos/{repository}/milestones", title=phrase())
        api(admin, f"repos/{repository}/releases", tag_name=f"v{rng.randint(1, 999)}")
        api(admin, f"repos/{repository}/topics/{pick(WORDS[:9])}", "PUT")


def work(user: Visitor) -> None:
    name = pick(REPOSITORIES)
    repo = f"repos/{name}"
    details: dict[str, Any] = {
        "labels": [some(range(1, 8))],
        "milestone": [1],
        "assignees": [some(NAMES[:4])],
    }
    issue = api(user, f"{repo}/issues", title=phrase(2, 5), body=phrase(), **some_of(details, 0))
    path = f"{repo}/issues/{rng.randint(1, issue.get('number', 1))}"
    api(user, f"{path}/comments", body=f"{phrase(3, 8)} #1 @{pick(NAMES)}")
    api(user, f"{path}/times", time=rng.randint(60, 900))
    api(user, f"{path}/reactions", content="+1")
    api(user, path, "PATCH", **some_of({"state": ["closed", "open"], "title": [phrase(2, 4)]}))
    api(user, pick([f"user/starred/{name}", f"user/following/{pick(NAMES)}"]), "PUT")
    if chance(0.25):
        branch = f"topic-{rng.randint(1, 9999)}"
        api(user, f"{repo}/contents/{branch}.txt", content="aGk=", new_branch=branch)
        pull = api(user, f"{repo}/pulls", title=phrase(), head=branch, base="main").get("number")
        api(user, f"{repo}/pulls/{pull}/requested_reviewers", reviewers=["ann"])
        api(user, f"{repo}/pulls/{pull}/reviews", event="COMMENT", body=phrase())
        api(user, f"{repo}/pulls/{pull}/merge", Do="merge")


def look(user: Visitor) -> None:
    labels = [",".join(some(["1", "2", "3", "-4", "-5"])), "0"]
    listing = {"q": [phrase(1, 2)], "state": ["open", "closed", "all"], "page": "12"}
    roles = ["assigned", "created_by", "mentioned", "review_requested", "reviewed_by"]
    issues = {**listing, "sort": SORTS, "type": roles, "labels": labels}
    in_repo = {**issues, "milestone": ["1", "-1"], "assignee": ["2", "(none)"], "poster": NAMES}
    dates = {"since": [f"{day()}T00:00:00Z"], "before": [f"{day()}T00:00:00Z"]}
    orders = ["newest", "alphabetically", "recentupdate", "moststars", "fewestforks", "size"]
    flags = dict.fromkeys(["archived", "fork", "mirror", "template", "private", "topic"], "01")
    repositories = {"q": WORDS, "sort": orders, "language": ["Go"], **flags}
    pages: dict[str, Any] = {
        f"{pick(REPOSITORIES)}/issues": in_repo,
        f"acme/shop/{pick(['issues', 'pulls', 'milestone/1'])}": {**in_repo, "project": ["-1"]},
        pick(["issues", "pulls", "org/acme/issues"]): issues,
        pick(["explore/repos", "acme", "ann", "-/admin/repos"]): repositories,
        pick(["explore/users", "explore/organizations"]): {"q": NAMES, "sort": orders[:3]},
        "api/v1/repos/issues/search": {**listing, **dates, **dict.fromkeys(roles[::2], "1")},
        "api/v1/repos/acme/shop/issues": {
            **listing,
            **dates,
            "labels": ["bug"],
            "created_by": NAMES,
        },
        "api/v1/repos/search": {"q": WORDS, "uid": "126", "mode": ["source", "fork"], **flags},
        "api/v1/notifications": {**dates, "all": "1", "subject-type": ["issue", "pull"]},
    }
    page = pick(list(pages))
    user.get(page, some_of(pages[page], 0, 4))


def main() -> None:
    users = [Visitor({"X-WEBAUTH-USER": name}) for name in NAMES[:4]]
    set_up(users[0])
    for _ in range(20):
        work(pick(users))
        for _ in range(14):
            look(pick([*users, Visitor()]))
    avoid = "logout|login|migrate|hooks|auths|config|monitor|self_check|security|account|swagger|archive"
    for user in users[:2]:
        user.headers["X-Csrf-Token"] = user.cookies["_csrf"]
        user.wander(
            ["", "acme/shop", "ann"], 180, avoid + r"|delete|admin(/users/\d|$)|settings$", 25
        )


if __name__ == "__main__":
    main()
