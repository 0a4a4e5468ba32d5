"""A user of an application whose tasks lead through several forms in a row."""

from __future__ import annotations

import re

from .visitor import Fields, Form, Page, Visitor, chance, pick, rng


class Clerk(Visitor):
    """`avoid` matches the URLs and buttons to leave alone, and `numeric` the boxes for numbers."""

    def __init__(self, avoid: str, numeric: str) -> None:
        super().__init__({"User-Agent": "Mozilla/5.0"})
        self.avoid, self.numeric = re.compile(avoid, re.IGNORECASE), re.compile(numeric)

    def submit(self, form: Form, fields: Fields | None = None, change: float = 0) -> Page:
        """A field given as None is left out."""
        controls = [
            control
            for control in form.controls
            if control.kind != "submit" or not self.avoid.search(f"{control.name}={control.value}")
        ]
        filled = Form(form.url, form.method, controls).filled(change)
        for control in controls:
            is_typed = control.kind == "text" and filled.get(control.name) != [control.value]
            if is_typed and self.numeric.search(control.name):
                filled[control.name] = [str(pick([1, 2, 3, 5, 10, 25, 80]))]
        merged = {**filled, **(fields or {})}
        return self.send(form, {name: value for name, value in merged.items() if value is not None})

    def enter(self, page: Page, fields: Fields, change: float = 0) -> Page:
        """Submits the form that has the first of these fields."""
        form = page.form_with(next(iter(fields)))
        return self.submit(form, fields, change) if form else page

    def is_wanted(self, form: Form) -> bool:
        hidden = [f"{one.name}={one.value}" for one in form.controls if one.kind == "hidden"]
        return form.url.startswith(self.site) and not any(
            self.avoid.search(text) for text in [form.url, *hidden] if len(text) < 400
        )

    def carry_on(self, page: Page, steps: int, menu: Page | None = None) -> None:
        """Goes on from a page, by its forms or by those of its links that the menu lacks."""
        in_menu = {link.url for link in menu.links} if menu else set()
        for _ in range(steps):
            forms = [form for form in page.forms if self.is_wanted(form)]
            links = [one for one in page.links if one.url not in in_menu and self.is_wanted(one)]
            if links and (not forms or chance(0.45)):
                page = self.submit(pick(links))
            elif forms:
                form = rng.choices(forms, [min(len(one.controls), 20) + 1 for one in forms])[0]
                page = self.submit(form, change=pick([0.03, 0.1, 0.25]))
