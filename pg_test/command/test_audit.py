"""sqlguard audit and sqlguard.audit_functions()."""

import json
import re
from pathlib import Path

from support import findings, require, sqlguard

ROUTINES = Path(__file__).with_name("routines.sql")
NAMES = re.findall(r"^CREATE \w+ (\w+)\(", ROUTINES.read_text(), re.M)
FAULTY = {name for name in NAMES if name.startswith("faulty_")}
VIEW = """
@app.route("/find")
def find():
    sql = f"SELECT * FROM users WHERE name = '{request.args['name']}'"
    return cursor.execute(sql)
"""


def test_the_file_and_the_database_give_the_same(db):
    assert {one["function"] for one in findings("audit", ROUTINES)} == FAULTY
    db.admin(ROUTINES.read_text())
    rows = db.admin(
        "SELECT function, security_definer FROM sqlguard.audit_functions()"
    ).splitlines()
    assert {row.partition("(")[0].removeprefix("public.") for row in rows} == FAULTY
    assert rows[0].endswith("|t") and rows == sorted(rows, key=lambda row: row.endswith("|f"))


def test_a_finding_has_its_line_path_and_fix(db):
    db.admin(
        """CREATE FUNCTION find(wanted text) RETURNS void LANGUAGE plpgsql AS $$
        DECLARE query text := 'SELECT 1 FROM users WHERE id = ' || wanted;
        BEGIN
            EXECUTE query;
        END $$"""
    )
    line, path, fix = db.admin("SELECT line, path, fix FROM sqlguard.audit_functions()").split("|")
    assert (line, path) == ("4", "wanted -> query -> EXECUTE") and "USING" in fix


def test_plpython(db):
    require("plpython3")
    template = """CREATE FUNCTION {}(name text) RETURNS void LANGUAGE plpython3u AS $$
        plpy.execute("SELECT 1 FROM users WHERE name = %s" % {})
    $$"""
    db.admin(
        "CREATE EXTENSION plpython3u",
        template.format("faulty", "name"),
        template.format("safe", "plpy.quote_literal(name)"),
    )
    assert db.admin("SELECT function::regproc, line FROM sqlguard.audit_functions()") == "faulty|2"


def test_fewer_mistakes_than_plpgsql_check(db):
    require("plpgsql_check")
    db.admin(ROUTINES.read_text(), "CREATE EXTENSION plpgsql_check")
    warned = db.admin(
        """SELECT DISTINCT proname FROM pg_proc,
            plpgsql_check_function_tb(oid, CASE prorettype WHEN 'trigger'::regtype THEN 'items'::regclass ELSE 0 END,
                security_warnings => true, fatal_errors => false)
        WHERE proname ~ '^(faulty|safe)_' AND level = 'security'"""
    ).split()
    missed, mistaken = FAULTY - set(warned), set(warned) - FAULTY
    print(
        f"plpgsql_check misses {len(missed)} of {len(FAULTY)}, and flags {len(mistaken)} of {len(NAMES) - len(FAULTY)}."
    )
    assert warned and missed and mistaken


def test_sarif_for_a_folder(tmp_path):
    (tmp_path / "my app").mkdir()
    (tmp_path / "my app/views.py").write_text(VIEW)
    done = sqlguard("audit", ".", "--format=sarif", cwd=tmp_path)
    (result,) = json.loads(done.stdout)["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (done.returncode, place["artifactLocation"]["uri"], place["region"]["startLine"]) == (
        1,
        "my%20app/views.py",
        5,
    )


def test_sarif_has_what_github_requires(tmp_path):
    def run(source):
        (tmp_path / "views.py").write_text(source)
        return json.loads(sqlguard("audit", tmp_path, "--format=sarif").stdout)["runs"][0]

    first, moved = run(VIEW * 2), run("\n" + VIEW * 2)
    (rule,) = first["tool"]["driver"]["rules"]
    assert all(rule[name]["text"] for name in ("shortDescription", "fullDescription", "help"))
    assert 7 <= float(rule["properties"]["security-severity"]) < 9
    region = first["results"][0]["locations"][0]["physicalLocation"]["region"]
    assert set(region) == {"startLine", "startColumn", "endLine", "endColumn"}
    before, after = ([one["partialFingerprints"] for one in r["results"]] for r in (first, moved))
    assert before == after and before[0] != before[1]


def test_what_cannot_be_audited_is_named(tmp_path):
    (tmp_path / "broken.sql").write_text("SELECT 1;\nDO $$ BEGIN EXECUTE; END $$;\n")
    done = sqlguard("audit", tmp_path, "--format=sarif")
    assert done.returncode == 2 and "broken.sql:2: not fully audited" in done.stderr
    assert done.stderr.endswith("Unread: 1 part.\n")
    assert not json.loads(done.stdout)["runs"][0]["invocations"][0]["executionSuccessful"]
    (tmp_path / "views.py").write_text(VIEW)
    assert sqlguard("audit", tmp_path).returncode == 1
    assert sqlguard("audit", tmp_path / "absent").returncode == 2
