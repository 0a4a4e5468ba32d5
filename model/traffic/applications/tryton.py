"""Parties, products and stock moves, and searches such as the client's filter bar makes."""

import datetime
from contextlib import suppress
from decimal import Decimal
from typing import Any

from proteus import Model, config

from .visitor import WORDS, chance, day, phrase, pick, rng, some

MODELS = (
    "party.party party.address party.contact_mechanism product.product product.template "
    "product.category stock.move stock.location stock.shipment.internal res.user"
).split()


def create(model: str, **values: object) -> Any:
    record = Model.get(model)(**values)
    record.save()
    return record


def set_up(settings: Any) -> None:
    if not Model.get("company.company").find():
        currency = create("currency.currency", name="Euro", code="EUR", symbol="E")
        owner = create("party.party", name="Acme")
        company = create("company.company", party=owner, currency=currency)
        user = Model.get("res.user")(1)
        user.companies.append(company)
        user.company = company
        user.save()
    settings._context = Model.get("res.user").get_preferences(True, {})


def work() -> None:
    party = create("party.party", name=phrase())
    create("party.address", party=party, city=pick(["Oslo", "Lyon"]), street=phrase())
    create("party.contact_mechanism", party=party, type="other", value=phrase())
    (unit,) = Model.get("product.uom").find([("name", "=", "Unit")])
    template = create("product.template", name=phrase(), type="goods", default_uom=unit)
    template.categories.append(create("product.category", name=phrase()))
    template.save()
    locations = {place.code: place for place in Model.get("stock.location").find()}
    source, target = pick([("SUP", "STO"), ("STO", "CUS")])
    move = Model.get("stock.move")(from_location=locations[source], to_location=locations[target])
    move.product, move.quantity = template.products[0], rng.randint(1, 20)
    move.unit_price, move.currency = Decimal(rng.randint(1, 90)), move.company.currency
    move.click(pick(["do", "do", "cancel"]))
    with config.get_config().set_context(locations=[locations["STO"].id]):
        Model.get("product.product").find([("quantity", pick("<>"), rng.randint(0, 9))])


def clause(name: str, field: dict[str, Any]) -> tuple[str, str, object]:
    kind, word = field["type"], pick(WORDS)
    if kind == "selection" and isinstance(field["selection"], list):
        return name, pick(["in", "not in"]), [key for key, _ in some(field["selection"])]
    if kind == "boolean":
        return name, "=", chance(0.5)
    if kind in ("integer", "float", "numeric"):
        return name, pick(["=", ">=", "<="]), rng.randint(1, 40)
    if kind in ("date", "datetime", "timestamp"):
        moment = datetime.datetime.fromisoformat(day())
        return name, pick([">=", "<="]), moment.date() if kind == "date" else moment
    if kind in ("many2one", "one2many", "many2many"):
        choices: list[tuple[str, str, object]] = [
            (f"{name}.rec_name", "ilike", f"%{word}%"),
            (name, "in", some(range(1, 9))),
            (name, pick(["=", "!="]), None),
        ]
        return pick(choices)
    return name, pick(["ilike", "ilike", "not ilike", "="]), pick([f"%{word}%", f"{word}%"])


def search() -> None:
    model = Model.get(pick(MODELS))
    fields = {
        name: field
        for name, field in sorted(model._fields.items())
        if field.get("searchable") and field["type"] not in ("binary", "dict", "reference")
    }
    names = list(fields)
    domain: list[object] = []
    order = None
    for _ in range(rng.randint(1, 4)):
        clauses = [clause(name, fields[name]) for name in some(names, 2, 2)]
        if chance(0.7):
            domain.append(["OR", *clauses] if chance(0.25) else clauses[0])
        else:
            sortable = [name for name in names if fields[name].get("sortable")]
            order = [(pick(sortable), pick(["ASC", "DESC"]))]
        # Some fields offer only some operators.
        with suppress(Exception):
            for record in model.find(domain, pick([0, 0, 0, 10]), 10, order)[:1]:
                getattr(record, pick(names))


def main() -> None:
    set_up(config.set_trytond("erp"))
    for _ in range(12):
        work()
        for _ in range(12):
            search()


if __name__ == "__main__":
    main()
