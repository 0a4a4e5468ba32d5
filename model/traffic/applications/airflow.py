"""Runs are triggered, cleared and looked for, in the REST API and on the list pages."""

from typing import Any

from .visitor import WORDS, Visitor, day, phrase, pick, rng, some, some_of

FLOWS = ["orders", "invoices", "stock", "report"]
STATES = ["success", "failed", "running", "queued"]
# The columns of each list page that hold text.
LISTS = {
    "dagrun": "dag_id run_id state run_type",
    "taskinstance": "dag_id task_id state pool operator",
    "log": "dag_id event owner task_id",
    "job": "job_type state hostname",
    "variable": "key description",
}


def periods(*names: str) -> dict[str, list[str]]:
    return {f"{name}_{end}": [f"{day()}T00:00:00Z"] for name in names for end in ("gte", "lte")}


def look(user: Visitor) -> None:
    flow, paging = pick([*FLOWS, "~"]), {"limit": [5, 25], "offset": [5]}
    times = {**periods("execution_date", "start_date"), "state": [some(STATES)]}
    tags = [some(["etl", "mail", "stock"])]
    pages: dict[str, Any] = {
        "api/v1/dags": {**paging, "tags": tags, "dag_id_pattern": WORDS, "paused": ["false"]},
        f"api/v1/dags/{flow}/dagRuns": {**paging, **times, "order_by": ["-start_date", "state"]},
        f"api/v1/dags/{flow}/dagRuns/~/taskInstances": {**paging, **times, "duration_gte": [2]},
        "api/v1/eventLogs": {**paging, "dag_id": FLOWS, "owner": ["ann"], "order_by": ["-when"]},
        "home": {"status": ["active", "paused"], "search": WORDS, "sorting_key": ["owners"]},
        f"object/grid_data?dag_id={pick(FLOWS)}": {"run_state": STATES, "run_type": ["manual"]},
    }
    page = pick(list(pages))
    user.get(page, some_of(pages[page], 0, 4))
    name = pick(list(LISTS))
    columns = LISTS[name].split()
    # The number selects the comparison: starts with, ends with, contains, equals or a negation.
    view = {f"_flt_{rng.randint(0, 7)}_{column}": pick(FLOWS) for column in some(columns, 0, 2)}
    model = {"dagrun": "DagRun", "taskinstance": "TaskInstance"}.get(name, name.title())
    for _ in range(rng.randint(1, 2)):
        user.get(f"{name}/list/", view)
        view[f"_oc_{model}ModelView"] = pick(columns)
        view[f"_od_{model}ModelView"] = pick(["asc", "desc"])


def main() -> None:
    user = Visitor()
    user.post("login/", {"username": "ann", "password": "recording"})
    for _ in range(12):
        flow, run = f"api/v1/dags/{pick(FLOWS)}", f"run-{rng.randint(1, 99999)}"
        user.call("POST", f"{flow}/dagRuns", {"dag_run_id": run, "note": phrase()})
        user.call("PATCH", f"{flow}/dagRuns/{run}", {"state": pick(STATES[:2])})
        user.call("POST", f"{flow}/dagRuns/{run}/clear", {"dry_run": False})
        user.call("POST", "api/v1/variables", {"key": pick(WORDS[:20]), "value": phrase()})
        for _ in range(10):
            look(user)
    avoid = "logout|users|roles|password|connection|delete|/log\\?|get_logs|docs|/ui|configuration"
    user.wander(["home", "dags/orders/grid", "pool/list/"], 70, avoid, 20)


if __name__ == "__main__":
    main()
