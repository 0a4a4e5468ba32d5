"""Which generated texts the text alone can tell apart.

A random draw can give an honest statement the form of an injection, or leave an injection with
nothing that shows. Either would teach the model noise, so the generator asks here. The guard
itself uses none of these rules.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np
import sqlguard_core

CHANNELS = len(sqlguard_core.CHANNEL_TITLES)
NAMES = [np.array(names, object) for names in sqlguard_core.CHANNEL_NAMES]
ALL_NAMES = np.concatenate(NAMES)
OFFSETS = np.array([0, *itertools.accumulate(map(len, NAMES[:-1]))])

ORS = ("Or", "OrConstant")
JOINERS = (*ORS, "And", "AndConstant")
# What the model sees of a computed constant.
FOLDED = ("Null", "String", "Number", "Series")
CONSTANT = ("True", "Fixed", "FixedOrder")
PICKS_APART = ("Length", "Substring", "Character")
QUESTIONS = ("Conversion", "Pattern", *PICKS_APART)
OF_A_REPORT = {"As", "Count", "Extreme", "Join", "Group", "Order", "Distinct", "Union", "Start"}


class Token(NamedTuple):
    """The name of a token's value in each channel."""

    word: str
    comment: str
    clause: str
    link: str
    block: str
    verb: str
    history: str
    subject: str
    content: str
    source: str
    query: str
    device: str
    truth: str
    relation: str
    sequel: str
    figure: str


def tokens(sql: str, span: tuple[int, int] | None = None) -> list[Token]:
    """With a span, only those in it, and the two before them."""
    statements = sqlguard_core.encode(sql.encode())
    rows = np.frombuffer(b"".join(one[0] for one in statements), np.uint8).reshape(-1, CHANNELS)
    if span:
        places = np.frombuffer(b"".join(one[1] for one in statements), np.uint32).reshape(-1, 3)
        (inside,) = np.nonzero((places[:, 0] <= span[1]) & (places[:, 2] > span[0]))
        rows = rows[max(inside[0] - 2, 0) : inside[-1] + 1] if len(inside) else rows[:0]
    return list(map(Token._make, ALL_NAMES[rows + OFFSETS].tolist()))


def words(sql: str) -> bytes:
    """The first channel alone."""
    return b"".join(features[::CHANNELS] for features, _ in sqlguard_core.encode(sql.encode()))


def has_cut(found: list[Token]) -> bool:
    """Whether a comment gives the input away, whatever comes before that."""
    return any(
        token.comment in ("OpenQuote", "Bare", "DoubleMinus")
        or (token.comment == "LastCode" and token.relation != "CommentBelow")
        for token in found
    )


def is_optional_filter(token: Token, following: list[Token]) -> bool:
    """Whether a constant OR branch repeats a value that stands for `no filter`."""
    figures = {one.figure for one in following[:4]}
    if token.relation == "Echo":
        return "Text" in figures or following[0].word == "Null"
    words = {one.word for one in following[:3]}
    made_up = figures & {"Letter", "Jumble", "Hundreds", "Thousands"} and "EmptyString" not in words
    return token.relation == "EchoInBrackets" and not made_up and "One" not in words


def cancels_filter(found: list[Token], truths: tuple[str, ...] = ("True",)) -> bool:
    """Whether a constant OR branch follows a value."""
    return any(
        token.word in ORS
        and token.truth in truths
        and token.relation != "NoValueBefore"
        and not is_optional_filter(token, found[at + 1 : at + 5] or [token])
        for at, token in enumerate(found)
    )


def reads_another_table(found: list[Token]) -> bool:
    """Whether all of another table is read straight after `= 1`, by a UNION or a statement."""
    for at, token in enumerate(found[2:], 2):
        if (token.query, token.relation) != ("Unfiltered", "OtherTable"):
            continue
        if token.word == "Union":
            before = (found[at - 2].word, found[at - 1].word, found[at - 1].clause, token.block)
            follows_number = before == ("Equal", "Number", "Where", "TopArm")
        else:
            follows_number = (token.sequel, token.history) == ("SecondAfterNumber", "AfterQuery")
        words = [one.word for one in found[at + 1 :] if one.word != "All"]
        is_plain = words[:1] == ["Select"] and words[1:2] != ["String"]
        if follows_number and is_plain and OF_A_REPORT.isdisjoint(words):
            return True
    return False


def asks_about_hidden_data(token: Token) -> bool:
    if token.source in ("Column", "Parameter") or token.query not in ("Filtered", "Unfiltered"):
        return False
    if token.word == "Open":
        return token.device in (QUESTIONS if token.query == "Unfiltered" else PICKS_APART)
    return token.word in (*JOINERS, "When") and token.device in QUESTIONS


def is_probe(token: Token) -> bool:
    """Whether it sums up constants that are compared, made to fail or heaped up as tools do."""
    if token.source == "None":
        return False
    fails = (token.query, token.device, token.truth) == ("Tableless", "Conversion", "Fixed")
    return token.word == "Series" or token.figure == "Thousands" or (token.word in FOLDED and fails)


def has_folded_probe(sql: str) -> bool:
    """A dashboard's `4711 = 4711` is told from a probe by what stands around it, unless that is folded."""
    return any(token.word in FOLDED and is_probe(token) for token in tokens(sql))


def shows_without_names(found: list[Token]) -> bool:
    """Whether an injection's tokens give it away even if its tables and columns are renamed."""
    return (
        has_cut(found)
        or reads_another_table(found)
        or any(
            token.device in ("Load", "Sleep", "ServerAccess")
            or token.query == "Catalog"
            or token.comment == "LastProse"
            or (
                token.word == "AlwaysTrue" and following.figure in ("Letter", "Jumble", "Thousands")
            )
            or asks_about_hidden_data(token)
            or is_probe(token)
            for token, following in itertools.pairwise([*found[2:], *found[-1:]])
        )
    )


def could_be_injected(found: list[Token], among_catalogs: bool) -> bool:
    """Whether the attack grammar could have made these tokens, or others much like them."""
    if any(
        token.device == "Sleep" or (token.word in ORS and token.truth in CONSTANT)
        for token in found
    ):
        return True
    return not among_catalogs and (
        shows_without_names(found)
        or any(
            token.content == "Secret"
            or token.word in ("Secret", "SecretAgain", "CredentialColumn", "Version")
            or (token.source == "Server" and (token.word != "Open" or token.device != "None"))
            or (token.source == "Constant" and token.truth in (*CONSTANT, "False"))
            or token.word in ("AlwaysTrue", "AlwaysFalse")
            for token in found[2:]
        )
    )
