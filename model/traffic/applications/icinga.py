"""Icinga Web's lists with filter expressions and sort orders, and an operator's commands."""

from collections.abc import Mapping, Sequence

from .visitor import Visitor, chance, phrase, pick, rng, some_of

HOSTS = [f"{kind}{n}" for kind in ("web", "db", "mail") for n in (1, 2, 3)]
SERVICES = ["disk", "load", "backup"]
SHARED = {
    "host_name": [*HOSTS, "web*", "*1"],
    "hostgroup_name": ["web", "db", "mail"],
    "service_description": [*SERVICES, "back*"],
    "servicegroup_name": SERVICES,
    "_host_os": ["Linux", "Win*"],
    "_service_team": ["ops"],
}
HOST = {"host_state": "01", "host_problem": "01", "host_acknowledged": "01"}
SERVICE = {"service_state": "0123", "service_handled": "01", "service_in_downtime": "01"}
# Each list's own filters and sort keys.
LISTS: dict[str, tuple[Mapping[str, Sequence[str]], str]] = {
    "hosts": (HOST, "host_severity host_state host_display_name host_last_check"),
    "services": (HOST | SERVICE, "service_severity service_state host_display_name service_last_check"),
    "servicegrid": (SERVICE, "host_display_name service_display_name"),
    "hostgroups": ({}, "hostgroup_alias hosts_severity services_total"),
    "servicegroups": ({}, "servicegroup_alias services_severity"),
    "comments": ({"comment_type": ["comment", "ack"]}, "comment_timestamp comment_type"),
    "downtimes": ({"downtime_is_in_effect": "01"}, "downtime_start downtime_author_name"),
    "notifications": ({"notification_state": "012"}, "notification_timestamp"),
    "contacts": ({"contact_name": ["ann", "b*"]}, "contact_name contact_alias"),
    "eventhistory": ({"type": ["notify", "hard_state", "comment"]}, "timestamp"),
}  # fmt: skip


def refine(user: Visitor) -> None:
    name = pick([*LISTS, *["hosts", "services"] * 4])
    own, keys = LISTS[name]
    columns = {**SHARED, **own}

    def condition() -> str:
        column = pick(list(columns))
        return column + pick(["=", "=", "=", "!="]) + pick(columns[column])

    terms: list[str] = []
    view: dict[str, object] = {}
    for _ in range(rng.randint(2, 5)):
        user.get(f"monitoring/list/{name}?{'&'.join(terms)}".rstrip("?"), view)
        if chance(0.6):
            terms.append(f"({condition()}|{condition()})" if chance(0.25) else condition())
        else:
            view |= some_of(
                {"sort": keys.split(), "dir": ["asc", "desc"], "limit": "5", "page": "2"}
            )


def main() -> None:
    user = Visitor({"X-Icinga-Accept": "text/html"})
    user.cookies["_chc"] = "1"
    user.fill("authentication/login", {"username": "ann", "password": "recording"})
    for _ in range(30):
        target = f"host={pick(HOSTS)}&service={pick(SERVICES)}"
        kind = pick(["host", "service"])
        command = pick(["add-comment", "acknowledge-problem", "schedule-downtime"])
        user.fill(f"monitoring/{kind}/{command}?{target}", {"comment": phrase(2, 6)})
        user.get(f"monitoring/{kind}/{pick(['show', 'history'])}?{target}")
        for _ in range(4):
            refine(user)
    starts = [
        "dashboard",
        "monitoring/tactical",
        "monitoring/health/info",
        "search?q=web",
        "user/list",
    ]
    user.wander(
        starts, 150, "logout|config|about|timeline|pdf|user=ann|role|dashboard/|navigation", 30
    )


if __name__ == "__main__":
    main()
