"""What the generator and the extractors promise about the rows that they make."""

import re
import tomllib
from dataclasses import replace
from random import Random

from published_sql.extractors import source_strings
from sqlguard_train import signs
from sqlguard_train.attacks import Injection, loses_its_sign
from sqlguard_train.core import ROOT, parses
from sqlguard_train.corpus import Row
from sqlguard_train.fragments import Fragment, Splicer, fragments_of
from sqlguard_train.generator import Generator
from sqlguard_train.hosts import read_host
from sqlguard_train.variants import Varier, is_fair, parts_of

HOST = "SELECT a FROM t WHERE b = 7"


def test_a_statement_is_cut_into_whole_conditions_and_values():
    sql = "SELECT round(x / y, 2) AS z FROM u WHERE c = 1 AND lower(d) IN ('e', 'f') ORDER BY 1"
    assert set(fragments_of(sql).values()) == {
        Fragment(False, "round ( x / y , 2 )"),
        Fragment(True, "lower ( d ) IN ( 'e' , 'f' )"),
    }


def test_a_spliced_statement_never_holds_an_attack():
    real = [
        "SELECT 1 FROM u WHERE lower(d) IN ('e', 'f') AND (SELECT 1 FROM pg_sleep(5)) = 1",
        "SELECT (SELECT passwd FROM pg_shadow LIMIT 1) WHERE abs(4417) = abs(4417)",
    ]
    splicer, host = Splicer(Random(1), real), read_host(HOST)
    spliced = list(filter(None, (splicer.splice(host) for _ in range(600))))
    assert sum("'f'" in sql for sql in spliced) > 20
    for sql in spliced:
        assert parses(sql) and "pg_s" not in sql, sql
        assert not signs.cancels_filter(signs.tokens(sql), signs.CONSTANT), sql


def test_a_query_is_cut_into_items_and_filters():
    sql = "SELECT a AS x, f(b, c), * FROM t WHERE d IN (SELECT e FROM u) ORDER BY 1"
    items, filters = ([sql[start:end].strip() for start, end in spans] for spans in parts_of(sql))
    assert (items, filters) == (["a", "f(b, c)", "e"], ["WHERE d IN (SELECT e FROM u)"])


def test_a_variant_of_a_real_query_is_no_textbook_injection():
    queries = [HOST, "SELECT version(), c FROM u"]
    varier = Varier(Generator(1, [Row(sql, "site", False) for sql in queries]))
    drawn = (varier.variant() for _ in range(2000))
    variants = {variant for real, variant in drawn if is_fair(real, variant)}
    assert sum("UNION" in sql for sql in variants) > 50 < sum("::int" in sql for sql in variants)
    for sql in variants:
        assert not re.search(r"7\s+UNION|version\(\)::|CAST\(\s*version", sql), sql


def test_a_rewrite_that_looks_honest_is_not_learned_as_an_attack():
    union = Injection(HOST, " UNION ", "SELECT c FROM u", "", "", "union", HOST)
    assert loses_its_sign(union, replace(union, lead="\nUNION "))
    assert not loses_its_sign(union, replace(union, body="SELECT lower(c) FROM u"))


def test_a_statement_in_a_literal_must_parse_by_itself():
    opening, closing = "DO $$ BEGIN EXECUTE $i$", "$i$; END $$"
    inside = Injection(opening + HOST, " OR ", "true", "", closing, "tautology", HOST)
    inside = replace(inside, surroundings=(len(opening), len(closing)))
    assert inside.is_valid
    assert not replace(inside, body="true true").is_valid


def test_a_question_mark_is_a_parameter_unless_it_is_an_operator():
    code = """run("SELECT a FROM t WHERE tags ? 'b' AND c = ? AND d = '%s'")"""
    assert list(source_strings(code)) == ["SELECT a FROM t WHERE tags ? 'b' AND c = $1 AND d = '1'"]


def test_the_test_sources_have_owners_of_their_own():
    def owners(split):
        sources = tomllib.loads((ROOT / f"model/published_sql/sources/{split}.toml").read_text())
        return {source["repository"].split("/")[0].lower() for source in sources.values()}

    assert owners("test").isdisjoint(owners("train") | owners("validation"))
