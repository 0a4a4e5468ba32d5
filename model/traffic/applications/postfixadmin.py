"""Domains, mailboxes and aliases, managed by an administrator and by one who has a few domains."""

from .visitor import NAMES, WORDS, Visitor, phrase, pick, some, some_of

PASSWORD = {"password": "recording", "password2": "recording"}


def add(user: Visitor, table: str, **values: object) -> None:
    fields: dict[str, object] = {f"value[{name}]": value for name, value in values.items()}
    user.fill(f"edit.php?table={table}", {**fields, "value[welcome_mail]": None})


def log_in(name: str) -> Visitor:
    user = Visitor()
    user.fill("login.php", {"fUsername": f"{name}@mail.invalid", "fPassword": "recording"})
    return user


def main() -> None:
    users = [log_in("ann")]
    domains: list[str] = []
    for word, name in zip(WORDS, NAMES[1:], strict=False):
        domains.append(f"{word}.invalid")
        add(users[0], "domain", domain=domains[-1], description=phrase())
        own = {"domains][": some(domains, 2, 3)}
        add(users[0], "admin", username=f"{name}@mail.invalid", **PASSWORD, **own)
        users.append(log_in(name))
        for person in NAMES:
            domain = pick(domains)
            add(users[0], "mailbox", local_part=person, domain=domain, name=phrase(), **PASSWORD)
            target = f"{person}@{domain}"
            add(users[0], "alias", localpart=pick(WORDS[:20]), domain=domain, goto=target)
        for _ in range(60):
            search = {"search[_]": WORDS + NAMES, "domain": domains, "limit": "05"}
            pick(users).get("list-virtual.php", some_of(search, 1, 2))
            table = pick(["domain", "alias", "mailbox", "admin", "aliasdomain"])
            field = pick(["_", "active", "domain", "description", "goto", "name"])
            mode = pick(["=", "CONT", "LIKE", "!="])
            wanted = {f"search[{field}]": pick(["1", *domains]), f"searchmode[{field}]": mode}
            pick(users).get("list.php", {"table": table, **pick([wanted, {"reset_search": 1}])})
        avoid = r"login|logout|sendmail|broadcast|fetchmail|backup|password|table=admin|delete\.php\?table=domain"
        pick(users[:2]).wander(
            ["main.php", "list-virtual.php"], 120, avoid + "|edit.php.table=mailbox$"
        )


if __name__ == "__main__":
    main()
