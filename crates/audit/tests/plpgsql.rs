//! How the PL/pgSQL audit reads and follows code. `pg_test/command/routines.sql` has its labelled cases.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sqlguard_audit::{Audit, Routines, STACK_BYTES};

fn audit(sql: &str) -> Audit {
    let work = || {
        let mut routines = Routines::default();
        routines.add(sql.as_bytes(), 7);
        routines.audit().into_values().next().unwrap_or_default()
    };
    let deep = std::thread::Builder::new().stack_size(STACK_BYTES);
    std::thread::scope(|scope| deep.spawn_scoped(scope, work).unwrap().join().unwrap())
}

fn function(declarations: &str, body: &str) -> String {
    format!(
        "CREATE FUNCTION f(a text, b text, n int) RETURNS void LANGUAGE plpgsql AS $$ DECLARE q text := 'SELECT 1'; r record; {declarations} BEGIN {body} END $$;"
    )
}

/// The path of each finding, once everything could be read.
fn paths(sql: &str) -> Vec<String> {
    let audit = audit(sql);
    assert_eq!(audit.skipped, [], "{sql}");
    audit.findings.iter().map(|found| found.path_text()).collect()
}

#[test]
fn each_kind_of_statement_carries_a_value() {
    for (declarations, body) in [
        ("t s.tally%ROWTYPE;", "t.label := a; t.n := 1; q := t.label;"),
        ("g geometry; k int;", "SELECT 1, a, 2 INTO STRICT g, q, k;"),
        ("x ALIAS FOR $1;", "q = x;"),
        ("list text[];", "list[1] := a; list[2] := 'b'; q := list[1];"),
        ("c NO SCROLL CURSOR (k int) FOR SELECT a AS x;", "FOR r IN c(1) LOOP q := r.x; END LOOP;"),
        ("c refcursor;", "OPEN c FOR SELECT a; FETCH NEXT FROM c INTO q; CLOSE c;"),
        ("", "INSERT INTO t VALUES (a) RETURNING name INTO q;"),
        (
            "x text;",
            "<<l>> FOR i IN REVERSE 9..1 BY 2 LOOP q := x; x := a; EXIT l WHEN i = 3; END LOOP l;",
        ),
        ("", "LOOP IF n > 1 THEN q := a; EXIT; END IF; END LOOP;"),
        ("", "<<l>> BEGIN q := a; EXIT l; END;"),
        ("", "q := a; DECLARE q text := 'x'; BEGIN GET DIAGNOSTICS n = ROW_COUNT; END;"),
        ("", "CASE n WHEN 1, 2 THEN q := a; ELSE NULL; END CASE;"),
        ("", "BEGIN q := a; COMMIT; EXCEPTION WHEN SQLSTATE '22012' OR others THEN RAISE; END;"),
        ("\"Open\" text; close text;", "\"Open\" := a; close := \"Open\"; q := close;"),
        ("", "WITH w(x) AS (SELECT a) SELECT y INTO q FROM (SELECT x AS y FROM w) s;"),
        ("", "SELECT 'x' AS c INTO r; SELECT * INTO r FROM t; q := r.c;"),
    ] {
        assert_eq!(
            paths(&function(declarations, &format!("{body} EXECUTE q;"))).len(),
            1,
            "{body}"
        );
    }
}

#[test]
fn a_check_holds_only_where_it_was_passed() {
    for (body, count) in [
        ("IF a = 'x' THEN EXECUTE a; END IF;", 0),
        ("IF 'x' <> lower(a) AND a IS NOT NULL THEN RETURN; END IF; EXECUTE a;", 0),
        ("ASSERT a = ANY (ARRAY['x', 'y']); EXECUTE a;", 0),
        ("CASE a WHEN 'x', 'y' THEN NULL; END CASE; EXECUTE a;", 0),
        ("EXECUTE CASE WHEN a = 'x' THEN a ELSE quote_ident(a) END;", 0),
        ("q := 'TO %s'; IF a <> 'x' THEN q := 'TO %I'; END IF; EXECUTE format(q, a);", 0),
        ("FOR r IN SELECT * FROM t LOOP CONTINUE WHEN r.c NOT IN ('x'); EXECUTE r.c; END LOOP;", 0),
        ("SELECT c INTO q FROM t WHERE c IN ('x', 'y'); EXECUTE q;", 0),
        ("SELECT a INTERSECT SELECT unnest(ARRAY['x']) INTO q; EXECUTE q;", 0),
        ("EXECUTE 'ANALYZE t' || encode(sha224(a::bytea), 'hex');", 0),
        ("IF a = 'x' THEN RETURN; END IF; EXECUTE a;", 1),
        ("IF a IN ('x') THEN RAISE 'no'; END IF; EXECUTE a;", 1),
        ("IF a = 'x' OR n > 1 THEN EXECUTE a; END IF;", 1),
        ("IF a = b THEN EXECUTE a; END IF;", 1),
        ("IF a = current_setting('app.x') THEN EXECUTE a; END IF;", 1),
        ("IF left(a, 1) = 'x' THEN EXECUTE a; END IF;", 1),
        ("IF 'x' = ANY (a::text[]) THEN EXECUTE a; END IF;", 1),
        ("q := 'TO %s'; IF a <> 'x' THEN q := 'TO %I'; END IF; EXECUTE format(q, b);", 1),
        ("q := 'TO %s'; IF a <> 'x' THEN q := 'TO %I'; END IF; a := b; EXECUTE format(q, a);", 1),
        ("SELECT * INTO r FROM t; IF r.c = 'x' THEN NULL; END IF; EXECUTE r.c;", 1),
        ("SELECT a EXCEPT SELECT 'x' INTO q; EXECUTE q;", 1),
    ] {
        assert_eq!(paths(&function("", body)).len(), count, "{body}");
    }
}

#[test]
fn a_type_made_of_numbers_holds_no_sql() {
    for (definition, count) in [
        ("DOMAIN spot AS int", 0),
        ("TYPE spot AS (x int, y int)", 0),
        ("TYPE spot AS (x text)", 1),
    ] {
        let routine = function("s spot := a;", "EXECUTE 'SELECT ' || s;");
        assert_eq!(paths(&format!("CREATE {definition}; {routine}")).len(), count, "{definition}");
    }
}

#[test]
fn values_are_followed_across_a_file() {
    let helpers = "
        CREATE FUNCTION quoted(x text) RETURNS text LANGUAGE sql AS 'SELECT quote_ident($1)';
        CREATE FUNCTION kept() RETURNS text LANGUAGE sql AS 'SELECT name FROM t';
        CREATE FUNCTION pair(x text, y text, OUT safe text, OUT raw text) LANGUAGE plpgsql
            AS $$ BEGIN safe := quoted(x); raw := y; END $$;
        CREATE FUNCTION run(sql text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE sql; END $$;";
    for (body, expected) in [
        ("EXECUTE 'ANALYZE ' || quoted(a);", None),
        ("EXECUTE 'SELECT ''' || quoted(a) || '''';", Some("a -> quoted() -> EXECUTE")),
        ("EXECUTE 'ANALYZE ' || kept();", Some("name -> kept() -> EXECUTE")),
        ("SELECT safe INTO q FROM pair(a, b); EXECUTE 'ANALYZE ' || q;", None),
        ("r := pair(a, 'x'); EXECUTE 'ANALYZE ' || r.raw;", None),
        (
            "SELECT raw INTO q FROM pair(y => b, x => a); EXECUTE q;",
            Some("b -> pair() -> q -> EXECUTE"),
        ),
        ("PERFORM run('ANALYZE ' || a);", Some("a -> run")),
        ("PERFORM run(format('ANALYZE %I', a)); PERFORM f(a, b, n);", None),
    ] {
        let expected: Vec<_> = ["sql -> EXECUTE"].into_iter().chain(expected).collect();
        let mut found = paths(&(function("", body) + helpers));
        found.sort_by_key(|path| path != expected[0]);
        assert_eq!(found, expected, "{body}");
    }
}

#[test]
fn a_function_that_another_creates_is_read() {
    let inner = function("", "EXECUTE a;");
    assert_eq!(
        paths(&format!("DO $do$ BEGIN IF true THEN {inner} END IF; END $do$")),
        ["a -> EXECUTE"]
    );
}

#[test]
fn one_input_is_found_in_long_and_deep_code() {
    let around = |step: &str, fault: &str| format!("{0}{fault}{0}", step.repeat(1000));
    for body in [
        format!("{}q := a;{}", "IF n > 0 THEN ".repeat(1000), "END IF;".repeat(1000)),
        around("q := q || ' AND c = ' || quote_literal(b);", "q := q || a;"),
        around("IF n > 0 THEN q := q || ' AND c = ' || quote_literal(b); END IF;", "q := q || a;"),
        around(
            "q := q || ' OR c = ''x';  q := q || '''';",
            "q := q || ' = ''' || quote_literal(a) || '''';",
        ),
        format!("q := q{};", around(" || ', ' || quote_ident(b)", " || a")),
    ] {
        assert_eq!(paths(&function("", &format!("{body} EXECUTE q;"))), ["a -> q -> EXECUTE"]);
    }
}

#[test]
fn what_cannot_be_followed_is_reported() {
    for sql in [
        function(
            "",
            &format!("{}EXECUTE a;{}", "IF n > 0 THEN ".repeat(3000), "END IF;".repeat(3000)),
        ),
        function("", &format!("EXECUTE ('' {});", "|| a".repeat(3000))),
        function("", "IF a THEN EXECUTE a;"),
        function("", "EXECUTE a b c;"),
        "{{ create }} f() LANGUAGE plpgsql AS $$ BEGIN EXECUTE $1; END $$".into(),
        "CREATE FUNCTION :name() AS $$ BEGIN EXECUTE $1; END $$".into(),
        "CREATE FUNCTION f(text) RETURNS void LANGUAGE plperl AS 'spi_exec_query($_[0])'".into(),
    ] {
        assert_eq!(audit(&sql).skipped.len(), 1, "{sql}");
    }
}

const FRAGMENTS: &str = "EXECUTE a;|EXECUTE format('%1$s %0$I %99999999999999999999$L é%', a, b);|a := a ~~ 'é' ~~ b;|a := replace(a, '', b);|IF a IN ('x') THEN |ELSE |END IF;|RAISE 'x';|SELECT * INTO r FROM t;|SELECT s.* INTO a, b FROM unnest(a, b) WITH ORDINALITY s(x, y, z, w);|r.a := $1;|FOR r IN EXECUTE a LOOP |END LOOP;|PERFORM dblink();|PERFORM format();|q := f(a, q, 1);|RETURN;|EXIT;|BEGIN |END;|EXCEPTION WHEN x THEN |FETCH |INTO |DECLARE |CASE |(|<<|.|'|\"|\0";

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn findings_in_any_body_are_on_its_line(parts in prop::collection::vec(prop::sample::select(FRAGMENTS.split('|').collect::<Vec<_>>()), 0..8)) {
        let audit = audit(&function("", &parts.concat().replace("~~", "||")));
        prop_assert!(audit.findings.iter().all(|found| found.line == 7));
        prop_assert!(audit.skipped.iter().all(|(line, _)| *line == 7));
    }
}
