"""A user of a web application, who follows its links and fills in its forms with ordinary values.

Every request goes to the loopback port in $PORT, whatever host a link or a redirect names.
"""

from __future__ import annotations

import http.client
import json
import os
import random
import re
import sys
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import Any, TypeVar
from urllib.parse import parse_qsl, quote, urlencode, urljoin, urlsplit

T = TypeVar("T")
Fields = Mapping[str, Any]

WORDS = (
    "draft save login export report invoice printer backup upgrade search mail calendar slow crash "
    "timeout order customer release budget meeting network update table union select O'Neil can't "
    "Zürich 50% follow-up"
).split()
NAMES = ["ann", "bob", "carla", "dmitri", "eve"]
STATIC = re.compile(r"\.(css|js|png|gif|svg|ico|jpg|woff2?|zip|gz|bundle)$")
# The parameters by which one script tells its pages apart.
PAGE_KEYS = {"action", "do", "op", "title", "@template", "@action", "table", "tab"}

rng = random.Random(os.environ.get("SEED", "0"))
pick = rng.choice


def chance(probability: float) -> bool:
    return rng.random() < probability


def some(items: Sequence[T], least: int = 1, most: int = 3) -> list[T]:
    """Favours few items, as people do."""
    count = min(rng.randint(least, most), rng.randint(least, most + 1), len(items))
    return rng.sample(items, count)


def some_of(options: Mapping[str, Sequence[Any]], least: int = 1, most: int = 3) -> dict[str, Any]:
    """A few of the options, in the order of the form, each with one of its values."""
    chosen = some(list(options), least, most)
    return {name: pick(values) for name, values in options.items() if name in chosen}


def phrase(least: int = 1, most: int = 3) -> str:
    return " ".join(some(WORDS, least, most))


def day() -> str:
    return f"{rng.randint(2023, 2028)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"


def typed_into(name: str, kind: str) -> str:
    """What a person would type into a box with this name."""
    label = f"{name} {kind}".lower()
    if re.search("date|due|since|until|start|deadline", label):
        return day()
    if re.search("mail", label):
        return f"{pick(NAMES)}@mail.invalid"
    if re.search(r"number|limit|max|size|count|days|quota|(\b|_)id", label):
        return str(pick([1, 2, 3, 5, 10, 20, 50]))
    if re.search("user|owner|author|reporter|assign|cc", label):
        return pick(NAMES)
    return phrase(3, 9) if kind == "textarea" else phrase(1, 2)


@dataclass
class Control:
    name: str
    kind: str
    value: str
    options: list[str] = field(default_factory=list)
    checked: bool = False


@dataclass
class Form:
    """A link is a form without controls."""

    url: str
    method: str = "GET"
    controls: list[Control] = field(default_factory=list)

    def filled(self, change: float) -> dict[str, list[str]]:
        """Changes each control with this probability, and presses one button."""
        fields: dict[str, list[str]] = {}
        buttons = [control for control in self.controls if control.kind == "submit"]
        for control in self.controls:
            value, changed = control.value, chance(change)
            if control.kind in ("submit", "button", "reset", "file"):
                continue
            if control.kind == "checkbox":
                if control.checked == changed:
                    continue
            elif control.kind == "radio":
                if changed or (control.checked and control.name not in fields):
                    fields[control.name] = [value]
                continue
            elif control.kind == "select":
                value = pick(control.options) if changed and control.options else value
            elif control.kind not in ("hidden", "password") and changed:
                value = typed_into(control.name, control.kind)
            fields.setdefault(control.name, []).append(value)
        if buttons:
            button = pick(buttons) if chance(change) else buttons[0]
            fields[button.name] = [button.value]
        fields.pop("", None)
        return fields


class Page(HTMLParser):
    def __init__(self, url: str, status: int, text: str) -> None:
        super().__init__()
        self.url, self.status, self.text = url, status, text
        self.forms: list[Form] = []
        self.links: list[Form] = []
        self.in_textarea: Control | None = None
        if text.lstrip().startswith("<"):
            self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        controls = self.forms[-1].controls if self.forms else []
        if tag == "a" and given.get("href", "#")[:1] != "#":
            self.links.append(Form(urljoin(self.url, given["href"])))
        elif tag == "form":
            target = urljoin(self.url, given.get("action", ""))
            self.forms.append(Form(target, given.get("method", "get").upper()))
        elif tag in ("input", "button", "select", "textarea") and "disabled" not in given:
            kind = given.get("type", {"input": "text", "button": "submit"}.get(tag, tag)).lower()
            value = given.get("value", "on" if kind == "checkbox" else "")
            controls.append(Control(given.get("name", ""), kind, value, checked="checked" in given))
            self.in_textarea = controls[-1] if tag == "textarea" else None
        elif tag == "option" and controls and controls[-1].kind == "select" and "value" in given:
            if "selected" in given or not controls[-1].options:
                controls[-1].value = given["value"]
            controls[-1].options.append(given["value"])

    def handle_data(self, data: str) -> None:
        if self.in_textarea:
            self.in_textarea.value += data.lstrip("\n")

    def handle_endtag(self, tag: str) -> None:
        self.in_textarea = None

    def form_with(self, name: str) -> Form | None:
        having = (form for form in self.forms if any(c.name == name for c in form.controls))
        return next(having, None)

    def json(self) -> Any:
        try:
            return json.loads(self.text)
        except ValueError:
            return {}


class Visitor:
    def __init__(self, headers: Mapping[str, str] | None = None) -> None:
        self.port = int(os.environ["PORT"])
        self.site = f"http://127.0.0.1:{self.port}/"
        self.headers = dict(headers or {})
        self.cookies: dict[str, str] = {}
        self.statuses: Counter[int] = Counter()

    def request(self, method: str, url: str, body: str = "", kind: str = "", hops: int = 3) -> Page:
        url = urljoin(self.site, url)
        parts = urlsplit(url)
        target = quote(
            parts.path + "?" * bool(parts.query) + parts.query, safe="%/?&=+:@,;!$[]*()|"
        )
        cookies = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        headers = {"Cookie": cookies, "Referer": self.site, **self.headers}
        if kind:
            headers["Content-Type"] = kind
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, target, body.encode() or None, headers)
            response = connection.getresponse()
            text = response.read().decode(errors="replace")
        except (OSError, http.client.HTTPException):
            self.statuses[0] += 1
            return Page(url, 0, "")
        finally:
            connection.close()
        self.statuses[response.status] += 1
        if response.status >= 400 and os.environ.get("VERBOSE"):
            print(response.status, method, target[:150], repr(text[:200]), file=sys.stderr)
        for cookie in response.headers.get_all("Set-Cookie", []):
            name, _, value = cookie.split(";")[0].partition("=")
            self.cookies[name] = value
        if response.status in (301, 302, 303, 307) and hops:
            onward = urljoin(url, response.headers["Location"])
            if onward.startswith(self.site):
                return self.request("GET", onward, hops=hops - 1)
        return Page(url, response.status, text)

    def get(self, url: str, fields: Fields | None = None) -> Page:
        query = ("&" if "?" in url else "?") + urlencode(fields, doseq=True) if fields else ""
        return self.request("GET", url + query)

    def post(self, url: str, fields: Fields) -> Page:
        body = urlencode(fields, doseq=True)
        return self.request("POST", url, body, "application/x-www-form-urlencoded")

    def call(self, method: str, url: str, body: object) -> Any:
        return self.request(method, url, json.dumps(body), "application/json").json()

    def send(self, form: Form, fields: Fields) -> Page:
        if form.method == "POST":
            return self.post(form.url, fields)
        return self.get(form.url.split("?")[0] if form.controls else form.url, fields)

    def fill(self, url: str, fields: Fields, change: float = 0) -> Page:
        """Opens the page and submits the form that has the first of these fields."""
        page = self.get(url)
        form = page.form_with(next(iter(fields)))
        if not form:
            return page
        merged = {**form.filled(change), **fields}
        return self.send(form, {name: value for name, value in merged.items() if value is not None})

    def wander(self, starts: Sequence[str], steps: int, avoid: str, seconds: float = 45) -> None:
        """Prefers kinds of page that were seldom visited, and leaves out URLs that match `avoid`."""
        known: dict[str, dict[str, Form]] = {}
        visits: Counter[str] = Counter()

        def note(form: Form) -> None:
            parts = urlsplit(form.url)
            wanted = form.url.startswith(self.site) and not STATIC.search(parts.path)
            names = [control.name for control in form.controls[:4]]
            if wanted and "logout" not in names and not re.search(avoid, form.url):
                page = [value for key, value in parse_qsl(parts.query) if key in PAGE_KEYS]
                kind = re.sub(r"[0-9a-f]{12,}|\d+", "0", f"{parts.path} {page} {names}")
                known.setdefault(kind, {})[form.url] = form

        for url in starts:
            note(Form(urljoin(self.site, url)))
        deadline = time.monotonic() + seconds
        for _ in range(steps):
            if time.monotonic() > deadline:
                break
            # A page with many links or a form has more to show than a page with one address.
            weights = [
                (min(len(forms), 4) + 6 * bool(next(iter(forms.values())).controls))
                / (1 + visits[kind])
                for kind, forms in known.items()
            ]
            kind = rng.choices(list(known), weights)[0]
            visits[kind] += 1
            form = pick(list(known[kind].values()))
            page = self.send(form, form.filled(pick([0.15, 0.3, 0.6])))
            for found in page.links + page.forms:
                note(found)
        print(f"{len(visits)} of {len(known)} kinds of page, statuses {dict(self.statuses)}")
