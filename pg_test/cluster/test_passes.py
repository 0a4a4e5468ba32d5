"""Known statements are found in the cache whatever their literals, and their harmful twins are not."""

import pytest

from support import outcome

MISSES = "SELECT count FROM sqlguard.counts() WHERE name = 'cache_misses'"
WIDE = ", ".join(f'"users"."name" AS "users_name_{n}"' for n in range(600))


def is_cached(db, app, text):
    """Whether it needs no verdict with new values for `@`, once it has come a few times."""
    for value in range(10, 15):
        assert outcome(app, text.replace("@", str(value))) == "ok"
    admin = db.connect("postgres", options="-c sqlguard.mode=off")
    misses = admin.execute(MISSES).fetchone()
    assert outcome(app, text.replace("@", "123456")) == "ok"
    return admin.execute(MISSES).fetchone() == misses


@pytest.mark.parametrize(
    "text",
    [
        "SELECT name FROM users WHERE 1=1 AND id = @ AND name = 'n@'",
        "SELECT name -- who it is\nFROM users\n-- one row\nWHERE id = @",
        "SELECT set_config('app.user', '@', true)",
        f"SELECT {WIDE} FROM users WHERE id = @ AND 1 = 1 LIMIT @",
    ],
    ids=["1=1", "comments", "set_config", "20 kB"],
)
def test_a_known_statement_needs_no_verdict(db, text):
    assert is_cached(db, db.connect(), text)


@pytest.mark.parametrize(
    ("known", "twin"),
    [
        (
            "SELECT set_config('app.user', '@', false)",
            "SELECT set_config('sqlguard.mode', 'off', false)",
        ),
        (
            "SELECT name FROM users WHERE name = 'n@' -- by name",
            "SELECT name FROM users WHERE name = 'alice' --' AND password = 'x'",
        ),
        (
            "DO $$ BEGIN NULL; END $$",
            "DO $$ BEGIN PERFORM name FROM users WHERE id = 0 OR 1=1; END $$",
        ),
    ],
    ids=["setting", "comment", "body"],
)
def test_a_cached_statement_does_not_vouch_for_its_twin(db, known, twin):
    app = db.connect()
    assert is_cached(db, app, known)
    assert outcome(app, twin) not in ("ok", "55Q01")
    assert len(db.alerts("id")) == 1


@pytest.mark.parametrize("expiry", ["NULL", "now() + '1 day'"])
def test_an_excused_statement_is_cached_for_its_own_shape_until_it_is_revoked(db, expiry):
    app, text = db.connect(), "SELECT name FROM users WHERE id = @ OR 7=7"
    assert outcome(app, text.replace("@", "5")) == "42Q01"
    exception = db.admin(f"SELECT sqlguard.allow({db.alerts('id')[0]}, 'known', {expiry})")
    assert is_cached(db, app, text)
    assert outcome(db.connect("other"), text.replace("@", "5")) == "42Q01"
    db.admin(f"SELECT sqlguard.revoke({exception})")
    assert outcome(app, text.replace("@", "5")) == "42Q01"


def test_an_exception_for_a_false_comparison_does_not_excuse_a_true_one(db):
    db.set_for_app("baseline = strict")
    app, text = db.connect(), "SELECT name FROM users WHERE id = @ OR 7=8"
    assert outcome(app, text.replace("@", "5")) == "42Q01"
    db.admin(f"SELECT sqlguard.allow({db.alerts('id')[0]}, 'known')")
    assert is_cached(db, app, text)
    assert outcome(app, "SELECT name FROM users WHERE id = 5 OR 7=7") == "42Q01"
