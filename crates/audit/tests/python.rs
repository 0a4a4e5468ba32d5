//! What the Python audit finds, and that no source upsets either audit.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sqlguard_audit::{Audit, Routines, STACK_BYTES, audit_python};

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
fn code_that_is_nested_too_deep_is_reported() {
    let audits = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| {
        let python = format!("cur.execute('select ' {})", "+ a".repeat(50_000));
        let sql = format!("DO $$ BEGIN EXECUTE 'select ' {}; END $$", "|| a".repeat(50_000));
        [audit_python(python.as_bytes(), false), audit_sql(&sql)]
    });
    assert_eq!(audits.unwrap().join().unwrap().map(|audit| audit.skipped.len()), [1, 1]);
}

const PYTHON: &str = "def f(a, b: int):|\n|\n  |if a in (|else:|for a in b:|cur.execute(|)|(|'select é from t where a = '|\"%(a)s %d %\"|f'{a:d}{{{|}|'|+|%|a|.format(|.join(|.replace(|,|=|return |@x.route(|lambda|[|]|self.a|\0";
const PLPGSQL: &str = "EXECUTE a;|EXECUTE format('%1$s %0$I %99999999999999999999$L é%', a, b);|a := a ~~ 'é' ~~ b;|a := replace(a, '', b);|IF a IN ('x') THEN|ELSE|END IF;|RAISE 'x';|SELECT * INTO r FROM t;|r.a := $1;|FOR r IN EXECUTE a LOOP|END LOOP;|PERFORM dblink();|PERFORM format();|RETURN;|'|\0";

fn texts(fragments: &'static str) -> impl Strategy<Value = String> {
    let fragment = prop::sample::select(fragments.split('|').collect::<Vec<_>>());
    prop::collection::vec(fragment, 0..14).prop_map(|parts| parts.concat().replace("~~", "||"))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn findings_in_any_python_are_on_its_lines(source in texts(PYTHON)) {
        let lines = 1..=source.split('\n').count();
        prop_assert!(audit_python(source.as_bytes(), true).findings.iter().all(|found| lines.contains(&found.line)));
    }

    #[test]
    fn findings_in_any_plpgsql_are_on_its_line(body in texts(PLPGSQL)) {
        let sql = format!("CREATE FUNCTION f(a text, b int) RETURNS void LANGUAGE plpgsql AS $$ DECLARE r record; BEGIN {body} END $$");
        let mut audit = Audit::default();
        Routines::default().audit(sql.as_bytes(), 7, &mut audit);
        prop_assert!(audit.findings.iter().all(|found| found.line == 7));
    }
}
