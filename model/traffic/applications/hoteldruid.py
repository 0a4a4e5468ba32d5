"""A hotel's rates are set, guests book and pay, and the desk looks things up."""

import os
from datetime import date, timedelta

from .clerk import Clerk
from .visitor import NAMES, Fields, Form, Page, chance, phrase, pick, rng, some_of

AVOID = (
    r"backup|crea_modelli|interconn|sorgente|aggiorna\.php|creaanno"
    r"|cancella_anno|logout|gestione_utenti|personalizza|messaggi"
)
NUMERIC = (
    "^num|^n_|prezzo|percent|caparra|sconto|val|saldo"
    "|commissioni|arrotond|quantita|cambia1|paga|priorita|max"
)
SURNAMES = ["Lee", "O'Neil", "Müller", "Rossi", "Okafor", "Dubois", "Novak", "De la Cruz"]
TABLES = "prenotazioni clienti costi periodi appartamenti regole inventario statistiche".split()
YEAR = date.today().year


def confirm(user: Clerk, page: Page, times: int) -> Page:
    for _ in range(times):
        page = user.submit(page.forms[0])
    return page


def install(user: Clerk) -> None:
    database = {"tipo_db": "postgresql", "database_phprdb": "postgres", "database_esistente": "SI"}
    server = {"host_phprdb": os.environ["PGHOST"], "port_phprdb": os.environ["PGPORT"]}
    login = {"user_phprdb": "postgres", "password_phprdb": "unused", "prefisso_tab": ""}
    hotel = {"lingua": "en", "nomeappartamenti": "camere", "numappartamenti": 12, "numletti": 0}
    page = user.post("creadb.php", {**database, **server, **login, **hotel, "creabase": 1})
    rooms = {f"maxoccupanti{n}": 2 + n % 3 for n in range(1, 13)}
    confirm(user, user.enter(page, rooms | {f"piano{n}": n % 3 + 1 for n in range(1, 13)}), 2)
    for rate in ("tariffa1", "tariffa2", "tariffa3"):
        prices = {"prezzoperiodo1": rng.randint(50, 120), "tipotariffa": rate}
        span = {"inizioperiodo1": f"{YEAR}-01-01", "fineperiodo1": f"{YEAR}-12-31"}
        user.enter(user.get("creaprezzi.php"), {**prices, **span, "elimina_casella": None})


def stay() -> tuple[str, str]:
    arrival = date(YEAR, 1, 1) + timedelta(days=rng.randrange(120))
    return str(arrival), str(arrival + timedelta(days=rng.randint(1, 7)))


class Receptionist(Clerk):
    def send(self, form: Form, fields: Fields) -> Page:
        """The pages add their lists of dates with JavaScript."""
        dates: dict[str, str] = {}
        if form.controls and not form.url.endswith("prenota.php"):
            for suffix in ("", "1"):
                dates[f"inizioperiodo{suffix}"], dates[f"fineperiodo{suffix}"] = stay()
        return super().send(form, {**dates, **fields})


def book(user: Clerk) -> None:
    arrival, departure = stay()
    guest = {"cognome": pick(SURNAMES), "nome": pick(NAMES).title(), "numpersone1": pick("123")}
    dates = {"inizioperiodo1": arrival, "fineperiodo1": departure, "aggiungi_tipologie": None}
    wishes = some_of(
        {
            "appartamento1": ["01", "05"],
            "sconto1": [10],
            "caparra1": [40],
            "commento1_1": [phrase()],
        },
        0,
    )
    rate = {"nometipotariffa1": f"tariffa{pick('123')}"}
    page = user.enter(user.get("prenota.php"), {**guest, **dates, **rate, **wishes})
    # The guest's details, then the confirmation. The page's first two forms belong to the menu.
    for _ in range(2):
        if forms := page.forms[2:]:
            longest = max(forms, key=lambda form: len(form.controls))
            page = user.submit(longest, change=0.15 * chance(0.5))


def look_up(user: Clerk, bookings: int) -> Page:
    first, last = stay()
    period = {"cerca_prenota": "SI", "cerca_ini": first, "cerca_fine": last}
    listing = some_of(
        {
            "sel_tab_prenota": ["tutte", "correnti", "future", "partcorr"],
            "opz_cerc_pren": ["arr", "part", "ins"],
        }
    )
    free = {"inizioperiodo": first, "fineperiodo": last, "numpersone": pick(["", 2, 3])}
    pages: list[tuple[str, dict[str, object]]] = [
        ("visualizza_tabelle", {"tipo_tabella": "prenotazioni", **listing}),
        ("visualizza_tabelle", {"tipo_tabella": "prenotazioni", **period, **listing}),
        ("visualizza_tabelle", {"tipo_tabella": "clienti", "cognome_cerca": pick(SURNAMES)}),
        ("visualizza_tabelle", {"tipo_tabella": pick(TABLES)}),
        ("modifica_prenota", {"id_prenota": rng.randint(1, bookings)}),
        ("modifica_cliente", {"idclienti": rng.randint(1, 8)}),
        ("disponibilita", free),
        ("tabella", {"mese": rng.randint(1, 5)}),
        (pick(["costi", "crearegole", "creaprezzi", "storia_soldi", "punto_vendita"]), {}),
        (pick(["clienti", "costi", "crearegole", "creaprezzi"]), {}),
    ]
    script, fields = pick(pages)
    return user.get(f"{script}.php", {"anno": YEAR, **fields})


def main() -> None:
    user = Receptionist(AVOID, NUMERIC)
    install(user)
    menu = user.get("inizio.php")
    for bookings in range(1, 121):
        book(user)
        for _ in range(6):
            user.carry_on(look_up(user, bookings), rng.randint(0, 4), menu)
    print(dict(user.statuses))


if __name__ == "__main__":
    main()
