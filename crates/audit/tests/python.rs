//! What the Python audit finds, and that no source upsets it.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sqlguard_audit::{STACK_BYTES, audit_python};

/// The path of each finding in a function of `name` and `cur`.
fn paths(body: &str, strict: bool) -> Vec<String> {
    let source = format!("def f(cur, name):\n    {}\n", body.replace('\n', "\n    "));
    audit_python(source.as_bytes(), strict).findings.iter().map(|found| found.path_text()).collect()
}

#[test]
fn each_way_of_pasting_is_found() {
    for body in [
        r#"cur.execute("SELECT * FROM t WHERE a = '" + name + "'")"#,
        r#"cur.execute("SELECT * FROM t WHERE a = '%s'" % name)"#,
        r#"cur.execute("SELECT * FROM t WHERE a = %(a)s" % {"a": name})"#,
        r#"cur.execute("DELETE FROM t WHERE a IN ({})".format(",".join(name)))"#,
        r#"cur.execute(f"UPDATE t SET a = {name} WHERE b = %s", [1])"#,
        r#"cur.execute(f"SELECT * FROM t ORDER BY {name}")"#,
        r#"cur.execute("SELECT * FROM t WHERE a = " + name.replace("'", "''"))"#,
        r#"cur.execute(f"SELECT * FROM t WHERE a IN {tuple(name)}")"#,
        r#"cur.execute(f"ALTER ROLE app PASSWORD '{name.NEW}'")"#,
        r#"cur.execute(Template("SELECT * FROM t WHERE a = '$a'").substitute(a=name))"#,
        "try:\n  name = int(name)\nexcept ValueError:\n  pass\ncur.execute(f'SELECT a FROM t LIMIT {name}')",
        r#"run_somehow(f"INSERT INTO t VALUES ('{name.strip()}')")"#,
        r#"run_somehow("\n  (DELETE FROM t WHERE a = '" + name + "')")"#,
        "run_somehow(f'''\n-- why\nWITH x AS (SELECT 1) DELETE FROM t WHERE a = {name}''')",
    ] {
        assert_eq!(paths(body, false).len(), 1, "{body}");
    }
}

#[test]
fn each_part_of_a_request_is_input() {
    for source in [
        "request.GET['a']",
        "request.POST.get('a', '')",
        "self.request.META['HTTP_REFERER']",
        "unquote(request.COOKIES['a'])",
        "html.unescape(request.args['a'])",
        "(await request.json())['a']",
    ] {
        for before in ["", "'SELECT * FROM ' +"] {
            let body = format!("cur.execute({before} {source})");
            assert_eq!(paths(&body, false).len(), 1, "{body}");
        }
    }
}

#[test]
fn the_path_names_each_variable() {
    let body = "where = ''\nif name:\n  where += f\" AND a = '{name}'\"\nsql = 'SELECT 1 FROM t WHERE true' + where\ncur.execute(sql)";
    assert_eq!(paths(body, false), ["name -> where -> sql -> execute"]);
}

#[test]
fn safe_code_is_left_alone() {
    for body in [
        r#"cur.execute("SELECT * FROM t WHERE a = %s", [name])"#,
        r#"cur.execute("SELECT * FROM t WHERE a = " + str(int(name)))"#,
        r#"cur.execute("SELECT * FROM t WHERE a IN (%s)" % ",".join("?" * len(name)), name)"#,
        r#"cur.execute(sql.SQL("SELECT * FROM {}").format(sql.Identifier(name)))"#,
        "if name not in ('a', 'b'):\n  raise ValueError\ncur.execute(f'SELECT * FROM t ORDER BY {name}')",
        "try:\n  name = int(name)\nexcept ValueError:\n  return\ncur.execute(f'SELECT a FROM t LIMIT {name}')",
        "cur.execute(select(User).where(User.name.in_(request.args['a'])).limit(name))",
        r#"log.info("SELECT * FROM t WHERE a = '%s'" % name)"#,
    ] {
        assert_eq!(paths(body, true), [""; 0], "{body}");
    }
}

#[test]
fn a_number_counts_only_when_asked() {
    let body = r#"cur.execute("SELECT * FROM t WHERE a = %d" % name)"#;
    assert_eq!([false, true].map(|strict| paths(body, strict).len()), [0, 1]);
}

#[test]
fn a_check_holds_only_where_it_was_passed() {
    let run = "cur.execute(f'SELECT * FROM t ORDER BY {name}')";
    for (guard, count) in [
        ("if name != 'id':\n  return", 0),
        ("if name and name.lower() not in COLUMNS:\n  abort(400)", 0),
        ("if re.fullmatch('[a-z]+', name) is None:\n  name = 'id'", 0),
        ("name = name if name in ['a', 'b'] else 'a'", 0),
        ("if any(one not in COLUMNS for one in name):\n  raise ValueError", 0),
        ("if name == 'id':\n  return", 1),
        ("if name in ('', 'none'):\n  return", 1),
        ("if name not in COLUMNS:\n  log.warning('odd')", 1),
        ("if cur.strict and name not in COLUMNS:\n  raise ValueError", 1),
        ("def inner(name):\n  return 'select ' + name", 1),
    ] {
        assert_eq!(paths(&format!("{guard}\n{run}"), false).len(), count, "{guard}");
    }
}

#[test]
fn a_template_is_found_among_any_number() {
    for others in [9, 1000] {
        let entries: String =
            (0..others).map(|n| format!("'q{n}': 'SELECT c{n} FROM t', ")).collect();
        let templates = format!("sql = {{{entries}'in': 'SELECT a FROM t WHERE a IN ({{keys}})'}}");
        for (key, count) in [("'in'", 1), ("'q1'", 0), ("cur.key", 1)] {
            let body = format!("{templates}\ncur.query(sql[{key}].format(keys=','.join(name)))");
            assert_eq!(paths(&body, false).len(), count, "{key} of {others}");
        }
    }
}

#[test]
fn a_fragment_for_sqlalchemy_is_sql() {
    for (fragment, count) in [
        ("text(f\"doc->>'{name.key}' = :wanted\")", 1),
        ("text(f\"doc #> '{{{name}}}' {cur.sign()} :wanted\")", 1),
        ("text(f'age > {name}')", 1),
        ("raw_sql(f\"doc ? '{name}'\")", 1),
        ("text('doc->>:key = :wanted').bindparams(key=name)", 0),
    ] {
        let body = format!("from sqlalchemy import text as raw_sql\nreturn {fragment}");
        assert_eq!(paths(&body, false).len(), count, "{fragment}");
    }
}

#[test]
fn values_are_followed_across_a_file() {
    let source = r#"
def search(cur, name):
    cur.execute("SELECT * FROM t WHERE " + condition("name", name))
def safe_search(cur, name):
    cur.execute("SELECT * FROM t WHERE " + condition("id", number(name)))
def condition(column, value):
    return f"{column} = '{value}'"
def number(text):
    return int(text)
def wanted():
    return request.args["table"]
class Store:
    def total(self, table):
        return self.run("SELECT count(*) FROM " + table)
    def run(self, sql):
        return self.cur.execute(sql)
def view():
    store = Store()
    store.total("users")
    store.total(table=wanted())
def forever(name):
    return forever(name) + "select "
"#;
    let findings = audit_python(source.as_bytes(), false).findings;
    let found: Vec<_> = findings.iter().map(|one| (one.line, one.path_text())).collect();
    let expected = [
        (3, "name -> condition() -> execute"),
        (20, "request.args[\"table\"] -> wanted() -> total"),
    ];
    assert_eq!(found, expected.map(|(line, path)| (line, path.into())));
}

#[test]
fn code_that_is_nested_too_deep_is_reported() {
    let audits = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| {
        let long = format!("cur.execute('select ' {})", "+ a".repeat(50_000));
        let doubling = format!("sql = {}a{}", "1 if a[".repeat(60), "] else 2".repeat(60));
        [long, doubling].map(|source| audit_python(source.as_bytes(), false).skipped.len())
    });
    assert_eq!(audits.unwrap().join().unwrap(), [1, 1]);
}

const PYTHON: &str = "def f(a, b: int):|\n|\n  |if a in (|else:|for a in b:|cur.execute(|)|(|'select é from t where a = '|\"%(a)s %d %\"|f'{a:d}{{{|}|'|+|%|a|.format(|.join(|.replace(|,|=|return |@x.route(|lambda|f(|class A(A):|{'a':|}| if | else | not in |[|]|self.a|\0";

fn texts(fragments: &'static str) -> impl Strategy<Value = String> {
    let fragment = prop::sample::select(fragments.split('|').collect::<Vec<_>>());
    prop::collection::vec(fragment, 0..14).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn findings_in_any_python_are_on_its_lines(source in texts(PYTHON)) {
        let lines = 1..=source.split('\n').count();
        prop_assert!(audit_python(source.as_bytes(), true).findings.iter().all(|found| lines.contains(&found.line)));
    }
}
