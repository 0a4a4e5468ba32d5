"""Rewrites that no training uses.

They were written without a look at the grammar. Once their escapes have been read, move them to
`rewrites.py` and write new ones.
"""

from .rewrites import Rewrite, from_templates, replace_equals, wrap_condition

HELD_OUT: list[Rewrite] = [
    from_templates(
        "Number", ["gcd({}, 0)", "(ROW({})).f1", "extract(epoch FROM make_interval(secs => {}))::int",
         "(SELECT first_value({}) OVER ())", "(point({}, 0) <-> point(0, 0))::int"]
    ),
    from_templates(
        "String(Plain)", ["translate({}, '', '')", '({} COLLATE "default")', "(SELECT string_agg({}, '') FILTER (WHERE true))"]
    ),
    replace_equals(
        ["NOT BETWEEN {0} AND {0} IS FALSE", "= ANY ((ARRAY[NULL, {0}])[2:])",
         "IN (SELECT r.v FROM (SELECT {0} AS v) AS l CROSS JOIN LATERAL (SELECT l.v) AS r)"]
    ),
    wrap_condition(
        ["booleq({}, true)", "(({}) OR NULL) IS NOT UNKNOWN", "NOT EXISTS (SELECT true EXCEPT SELECT {})",
         "(SELECT true HAVING {} FETCH FIRST ROW ONLY) NOTNULL", "jsonb_build_object('k', {}) @@ '$.k == true'"]
    ),
]  # fmt: skip
