"""sqlguard scan, on logs that a real server wrote."""

import csv
import gzip

import psycopg
import pytest

from harness.cluster import ROOT, Cluster, major_version
from support import HONEST, SPLICED, eventually, findings, outcome, require, sqlguard

MULTILINE = "SELECT name\n\tFROM users -- \"a, b\"\nWHERE name = 'topsecret' OR 1=1"
PREPARED = "SELECT name FROM users WHERE name = %s UNION SELECT password FROM users --'"
BROKEN = "SELECT id FROM users WHERE name = '' OR 1=1 --' AND x = 'a\n' topsecret '"


def record(settings):
    """The text of each log that a server with no guard writes of the same traffic."""
    common = {"logging_collector": "on", "log_filename": "server.log", "lc_messages": "C"}
    with Cluster(common | settings) as cluster:
        cluster.sql(
            "CREATE ROLE app LOGIN SUPERUSER",
            "CREATE TABLE users (id int, name text, password text)",
        )
        with psycopg.connect(cluster.dsn(user="app"), autocommit=True) as app:
            assert [outcome(app, sql) for sql in (HONEST, MULTILINE, MULTILINE)] == ["ok"] * 3
            assert outcome(app, PREPARED, "x", prepare=True) == "ok"
            assert outcome(app, BROKEN) == "42601"
        cluster.stop()
        files = list((cluster.data / "log").iterdir())
        eventually(lambda: sum("is shut down" in file.read_text() for file in files) == len(files))
        return {file.suffix: file.read_text() for file in files}


@pytest.fixture(scope="module")
def logs():
    destinations = "stderr, csvlog" + ", jsonlog" * (major_version() >= 15)
    return record(
        {
            "log_destination": destinations,
            "log_statement": "all",
            "log_line_prefix": "%m [%p] %q%u@%d ",
        }
    )


def scan(tmp_path, content, *options):
    (tmp_path / "log").write_bytes(content.encode() if isinstance(content, str) else content)
    return findings("scan", tmp_path / "log", *options)


def assert_complete(found):
    assert sorted((one["count"], one["cause"]) for one in found) == [
        (1, "model"),
        (1, "probe"),
        (2, "model"),
    ]
    assert all(list(one["roles"]) == ["app"] and one["first_seen"] for one in found)
    assert "topsecret" not in str(found)


def test_each_format_gives_the_same(logs, tmp_path):
    for text in logs.values():
        for content in (
            text,
            gzip.compress(text.encode()),
            text.replace("\n", "\r\n").encode("utf-16"),
        ):
            assert_complete(scan(tmp_path, content))


@pytest.mark.parametrize(
    ("prefix", "settings"),
    [
        ("%t [%p]: [%l-1] user=%u,db=%d,app=%a,client=%h ", {"log_min_duration_statement": 0}),
        (
            "%t:%r:%u@%d:[%p]:",
            {"log_statement": "all", "log_duration": "on", "log_error_verbosity": "verbose"},
        ),
        ("%n|%-10u|%c|", {"log_statement": "all", "log_min_duration_statement": 0}),
        ("%m [%p] %q%u@%d ", {"shared_preload_libraries": "pgaudit", "pgaudit.log": "all"}),
        (
            "%m [%p] %q%u@%d ",
            {"shared_preload_libraries": "pgaudit", "pgaudit.log": "all", "log_statement": "all"},
        ),
    ],
)
def test_each_way_of_logging_counts_an_execution_once(tmp_path, prefix, settings):
    if "pgaudit.log" in settings:
        require("pgaudit")
    log = record({"log_line_prefix": prefix} | settings)[".log"]
    assert_complete(scan(tmp_path, log, "--prefix", prefix))
    if "|" not in prefix:
        assert_complete(scan(tmp_path, log))


def test_a_damaged_line_is_named_and_the_scan_goes_on(logs, tmp_path):
    for text in logs.values():
        first, rest = text.split("\n", 1)
        assert_complete(scan(tmp_path, f'{first}\n\x00"damage\n{rest}'))
        assert f"{tmp_path / 'log'}:2: " in sqlguard("scan", tmp_path / "log").stderr


def test_what_cannot_be_read_is_an_error(logs, tmp_path):
    for content, cause in [
        (gzip.compress(b"LOG:  statement: SELECT 1\n")[:-5], "could not read"),
        (b"\x89PNG\r\n", "no SQL script"),
        (b"2026-01-01 00:00:00 UTC LOG:  checkpoint starting\n", "log_statement"),
    ]:
        (tmp_path / "log").write_bytes(content)
        done = sqlguard("scan", tmp_path / "log")
        assert done.returncode == 2 and cause in done.stderr


def test_literals_are_shown_only_when_asked_for(logs, tmp_path):
    assert scan(tmp_path, logs[".csv"], "--no-redact")[0]["statement"] == MULTILINE


def test_a_dump_is_clean(db, tmp_path):
    db.admin("INSERT INTO users VALUES (3, $$' OR 1=1; --$$)")
    db.cluster.client("pg_dump", "-f", tmp_path / "dump.sql", database=db.name)
    assert findings("scan", tmp_path / "dump.sql") == []


def test_two_models_are_compared(logs, tmp_path):
    shipped = ROOT / "model/statement.onnx"
    assert scan(tmp_path, logs[".log"], "--compare", shipped) == []
    # With another activation the model still loads, and its verdicts change.
    (tmp_path / "other.onnx").write_bytes(
        shipped.read_bytes().replace(b"\x22\x04Relu", b"\x22\x04Sign")
    )
    changed = scan(tmp_path, logs[".log"], "--compare", tmp_path / "other.onnx")
    assert changed and all((one["score"] >= 0.5) != (one["other_score"] >= 0.5) for one in changed)


def test_a_baseline_from_a_log_can_be_imported(logs, db, tmp_path):
    scan(tmp_path, logs[".csv"], "--write-baseline", tmp_path / "policy.json")
    db.admin(f"SELECT sqlguard.import_policy($json${(tmp_path / 'policy.json').read_text()}$json$)")
    db.set_for_app("baseline = strict")
    app = db.connect()
    assert [outcome(app, sql) for sql in (HONEST, SPLICED, MULTILINE)] == ["ok", "42Q01", "42Q01"]


def test_no_cell_of_the_csv_is_a_formula(logs):
    hostile = logs[".csv"].replace('"app"', '"=cmd()"')
    rows = list(
        csv.DictReader(sqlguard("scan", "-", "--format=csv", input=hostile).stdout.splitlines())
    )
    assert rows[0]["roles"] == "'=cmd() (2)"


def test_the_injectable_query_is_named_as_the_extension_names_it(db):
    attempts = [SPLICED, f"{HONEST} OR 1=1", f"{HONEST} UNION SELECT password FROM users", SPLICED]
    app = db.connect()
    for sql in [HONEST] * 3 + attempts:
        outcome(app, sql)
    (point,) = set(db.alerts("point"))
    marked = "select name from users where id = <<input>>"
    log = "".join(f"app@shop LOG:  statement: {sql}\n" for sql in [HONEST] * 3 + attempts)
    rows = csv.DictReader(sqlguard("scan", "-", "--format=csv", input=log).stdout.splitlines())
    for found in (findings("scan", "-", input=log), rows):
        assert {(one["point"], one["injectable_query"]) for one in found} == {(point, marked)}
    done = sqlguard("scan", "-", input=log)
    listed = f"injectable query  4 attempts, of 3 shapes\n  {marked}\n  point      {point} (sealed)"
    assert listed in done.stdout and "  1 time  " in done.stdout
    assert done.stderr == "7 statements judged; 4 flagged, of 3 shapes; 1 injection point.\n"
