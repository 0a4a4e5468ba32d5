"""A bookkeeper opens the books each day, enters and corrects transactions, and sends invoices."""

import ctypes
import os
import sys
from datetime import datetime
from typing import Any

import gnucash
from gnucash import gnucash_business as business

from .visitor import NAMES, chance, day, phrase, pick, rng, some

BOOKS = f"postgres://postgres@{os.environ['PGHOST']}:{os.environ['PGPORT']}/books"
ACCOUNTS = ["BANK", "CASH", "CREDIT", "INCOME", "EXPENSE", "RECEIVABLE"]


def date() -> datetime:
    return datetime.fromisoformat(day())


def money(cents: int) -> Any:
    return gnucash.GncNumeric(cents, 100)


def jot(*setters: Any) -> None:
    """Fills in some of the optional boxes of a dialog."""
    for setter in some(setters, 0, len(setters)):
        setter(phrase())


class Books:
    def __init__(self, book: Any) -> None:
        self.book, self.root = book, book.get_root_account()
        self.euro = book.get_table().lookup("CURRENCY", "EUR")
        self.accounts = {
            kind: self.root.lookup_by_name(kind) or self.open_account(kind, kind)
            for kind in ACCOUNTS
        }

    def open_account(self, name: str = "", kind: str = "EXPENSE") -> Any:
        account = gnucash.Account(self.book)
        account.BeginEdit()
        account.SetName(name or phrase())
        account.SetType(getattr(gnucash, f"ACCT_TYPE_{kind}"))
        account.SetCommodity(self.euro)
        jot(account.SetDescription, account.SetNotes, account.SetCode)
        self.root.append_child(account)
        account.CommitEdit()
        return account

    def transfer(self) -> None:
        transaction, cents = gnucash.Transaction(self.book), rng.randint(100, 90000)
        transaction.BeginEdit()
        transaction.SetCurrency(self.euro)
        transaction.SetDatePostedSecs(date())
        jot(transaction.SetDescription, transaction.SetNotes, transaction.SetNum)
        for kind, amount in zip(rng.sample(ACCOUNTS[:5], 2), (cents, -cents), strict=True):
            split = gnucash.Split(self.book)
            split.SetParent(transaction)
            split.SetAccount(self.accounts[kind])
            split.SetValue(money(amount))
            split.SetAmount(money(amount))
            jot(split.SetMemo)
        transaction.CommitEdit()

    def correct(self) -> None:
        if not (splits := self.accounts[pick(["CASH", "CREDIT"])].GetSplitList()):
            return
        split = pick(splits)
        transaction = split.GetParent()
        transaction.BeginEdit()
        if chance(0.2):
            transaction.Destroy()
        else:
            split.SetReconcile(pick("cy"))
            jot(transaction.SetDescription, transaction.SetNotes)
        transaction.CommitEdit()

    def partner(self, kind: str) -> Any:
        key = pick(NAMES)
        partner = getattr(self.book, f"{kind}LookupByID")(key)
        partner = partner or getattr(business, kind)(self.book, key, self.euro, key.title())
        partner.BeginEdit()
        address = partner.GetAddr()
        jot(partner.SetNotes, address.SetAddr1, address.SetAddr2)
        partner.CommitEdit()
        return partner

    def bill(self) -> None:
        customer = self.partner("Customer")
        invoice = business.Invoice(
            self.book, str(rng.randrange(10**6)), self.euro, customer, date()
        )
        jot(invoice.SetNotes, invoice.SetBillingID)
        for _ in range(rng.randint(1, 3)):
            entry = business.Entry(self.book, invoice, date())
            entry.SetDescription(phrase())
            entry.SetQuantity(gnucash.GncNumeric(rng.randint(1, 9), 1))
            entry.SetInvAccount(self.accounts["INCOME"])
            entry.SetInvPrice(money(rng.randint(500, 9000)))
        if chance(0.8):
            invoice.PostToAccount(
                self.accounts["RECEIVABLE"], date(), date(), phrase(), True, False
            )
            if chance(0.6):
                invoice.ApplyPayment(
                    None,
                    self.accounts["BANK"],
                    invoice.GetTotal(),
                    money(100),
                    date(),
                    phrase(),
                    "",
                )

    def note_exchange_rate(self) -> None:
        price = gnucash.GncPrice(self.book)
        price.begin_edit()
        price.set_commodity(self.book.get_table().lookup("CURRENCY", pick(["USD", "CHF"])))
        price.set_currency(self.euro)
        price.set_time64(date())
        price.set_value(money(rng.randint(80, 120)))
        price.commit_edit()
        self.book.get_price_db().add_price(price)


def main() -> None:
    # GnuCash looks for its back ends only where it would be installed.
    engine = ctypes.CDLL("libgnc-engine.so")
    engine.qof_load_backend_library(os.fsencode(sys.argv[1]), b"gncmod-backend-dbi")
    modes = gnucash.SessionOpenMode
    with gnucash.Session(BOOKS, modes.SESSION_NEW_STORE) as session:
        Books(session.book)
    for _ in range(12):
        with gnucash.Session(BOOKS, modes.SESSION_NORMAL_OPEN) as session:
            books = Books(session.book)
            for _ in range(20):
                pick(
                    [books.transfer] * 4
                    + [books.correct, books.bill] * 2
                    + [books.note_exchange_rate]
                )()
            books.partner("Vendor")
            books.open_account()


if __name__ == "__main__":
    main()
