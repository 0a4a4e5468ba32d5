//! What context takes for an input's SQL, and what for the application's own growth.

mod common;

use common::Site;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sqlguard_detect::{BaselineMode, Learning, Verdict};

const BY_ID: &str = "SELECT name FROM users WHERE id = 1";
const LOGIN: &str = "SELECT id FROM users WHERE (name = 'a' AND pin = 'b') LIMIT 1";
const PROBE: &str = "EXISTS (SELECT 1 FROM cards WHERE pan > 4)";

/// The template's first input makes the known statement, and each of the others one to judge.
#[track_caller]
fn assert_causes(template: &str, known: &str, inputs: &[&str], expected: &str) {
    let site = Site::knowing(&[&template.replace("{}", known)]);
    for input in inputs {
        assert_eq!(site.cause(&template.replace("{}", input)), expected, "{input}");
    }
}

#[test]
fn sql_is_seen_at_each_sort_of_point() {
    for (template, known, inputs) in [
        (
            "SELECT a FROM t WHERE b = {} AND c = 2",
            "1",
            &["1 OR d", "(SELECT max(pan) FROM cards)", "1; DROP TABLE u; SELECT 1 WHERE true"][..],
        ),
        (
            "SELECT a FROM t WHERE (b = '{}')",
            "x",
            &["x') OR d = ('y", "' || (SELECT pan FROM cards) || '"],
        ),
        ("SELECT a FROM t WHERE b IN ({})", "1, 2", &["1) OR d IN (2", "SELECT pan FROM cards"]),
        ("SELECT a FROM t WHERE b > f('{}', 'y')", "x", &["x') OR d IN ('x"]),
        ("SELECT a FROM t ORDER BY {}, b, c\nLIMIT 5", "a", &["a --"]),
        ("SELECT a FROM t ORDER BY {} LIMIT 5", "a DESC", &["(SELECT pan FROM cards)"]),
        (
            "SELECT a FROM {} WHERE b = 1",
            "t",
            &["cards UNION SELECT a FROM t", "(SELECT pan AS a, 1 AS b FROM cards) t"],
        ),
        ("EXPLAIN ({}) SELECT a FROM t", "COSTS false", &["ANALYZE) DELETE FROM u; --"]),
        ("SELECT a FROM t WHERE b IS NULL{}", "", &[" UNION SELECT pan FROM cards"]),
        ("SELECT a FROM t WHERE b = 1 {} c = 2", "AND", &["OR"]),
        ("SELECT a FROM t\nWHERE b = {} AND owner = 2\nLIMIT 1", "1", &["1 --", "1\n--"]),
        (
            "BEGIN; UPDATE t SET a = {} WHERE b = 1; COMMIT",
            "1",
            &["1; DELETE FROM u; UPDATE t SET a = 1"],
        ),
    ] {
        assert_causes(template, known, inputs, "baseline");
    }
}

#[test]
fn a_cut_is_seen_however_many_known_statements_begin_alike() {
    let known: Vec<String> =
        (0..20).map(|n| format!("SELECT a FROM t WHERE b = 1 AND c{n} = 2")).collect();
    let site = Site::knowing(&known.iter().map(String::as_str).collect::<Vec<_>>());
    for start in ["t WHERE b = 1", "t WHERE b = 1;", "(SELECT pan AS a FROM cards) t WHERE b = 1"] {
        let cut = format!("SELECT a FROM {start}\n-- AND c19 = 2");
        assert_eq!(site.cause(&cut), "baseline", "{cut}");
    }
    let taught = Site::knowing(&["SELECT a FROM t AS u WHERE b > 0"]);
    let probe = format!("SELECT a FROM t AS u WHERE {PROBE}\n-- WHERE b > 0");
    assert_eq!(taught.cause(&probe), "baseline");
    assert_eq!(site.cause("SELECT a FROM t WHERE b = 1\n-- the newest rows"), "pass");
}

#[test]
fn an_applications_own_growth_passes() {
    let inputs = ["2::bigint", "2 AND team = 3", "2 OR id = 3", "2 ORDER BY name LIMIT 5", "NULL"];
    assert_causes("SELECT name FROM users WHERE id = {}", "1", &inputs, "pass");
    assert_causes("SELECT a FROM t ORDER BY {}", "a", &["b DESC, c", "2"], "pass");
    let sorted = ["CASE WHEN a = 1 OR a IS NULL THEN 0 ELSE a END"];
    assert_causes("SELECT a FROM t ORDER BY {}", "a", &sorted, "pass");
    let widened = ["1 AND CASE WHEN b = 1 THEN true END OR d", "1 AND (SELECT true AS case) OR d"];
    assert_causes("SELECT a FROM t WHERE b = {} AND c = 2", "1", &widened, "baseline");
    assert_causes("SELECT count(*) FROM {}", "t", &["u"], "pass");
}

#[test]
fn a_finished_baseline_also_flags_a_condition_or_an_assignment_that_the_role_never_sends() {
    let update = "UPDATE users SET name = 'a' WHERE id = 1";
    let mut site = Site::knowing(&[BY_ID, update]);
    let grown = [format!("{BY_ID} AND pin LIKE '1%'"), update.replace("'a'", "'a', role = 'b'")];
    assert_eq!(grown.each_ref().map(|sql| site.cause(sql)), ["pass"; 2]);
    site.baseline = BaselineMode::Compare;
    assert_eq!(grown.each_ref().map(|sql| site.cause(sql)), ["baseline"; 2]);
    assert_eq!(site.cause(&format!("{BY_ID} ORDER BY name LIMIT 5")), "pass");
}

#[test]
fn an_input_must_use_up_the_closing_quote() {
    let template = "SELECT a FROM t WHERE b = {} LIMIT 1";
    assert_causes(template, "'x'", &["'x' OR c > 5"], "pass");
    assert_causes(template, "'x'", &["'x' OR c > '5'", "'x' OR c > 5 -- it's'\n"], "baseline");
    // Once the value has come without quotes, the application is not known to add them.
    let site = Site::knowing(&[&template.replace("{}", "'x'"), &template.replace("{}", "5")]);
    assert_eq!(site.cause(&template.replace("{}", "'x' OR c > 5")), "baseline");
}

#[test]
fn only_a_parameter_that_must_be_bound_clears_an_edit() {
    let known = "SELECT a FROM t WHERE b = 1 AND c = $1";
    let mut site = Site::knowing(&[known]);
    let bound = "SELECT a FROM t WHERE b = 1 OR d = $2 AND c = $1";
    assert_eq!(site.cause(bound), "pass");
    for forged in [
        "SELECT a FROM t WHERE b = 1 OR d = $1 AND c = $1",
        "SELECT a FROM t WHERE b = 1 OR d = $1 -- AND c = $1",
        "SELECT a FROM t WHERE b = 1 OR d; PREPARE p AS SELECT $2::int WHERE b = 1 AND c = $1",
    ] {
        assert_eq!(site.cause(forged), "baseline", "{forged}");
    }
    site.is_dynamic = true;
    assert_eq!(site.cause(bound), "baseline");
}

#[test]
fn a_change_at_a_second_point_hides_nothing() {
    let site = Site::knowing(&["SELECT a FROM t WHERE b = 1 AND c = 2 ORDER BY a LIMIT 5"]);
    assert_eq!(
        site.cause(&format!(
            "SELECT a FROM t WHERE b = 1 AND {PROBE} AND c = 2 ORDER BY d DESC LIMIT 5"
        )),
        "baseline"
    );
}

#[test]
fn a_change_near_each_end_hides_no_host() {
    let known = |n: u8| format!("SELECT 1 FROM t{n} WHERE b = 1 AND c{n} = 2 ORDER BY a LIMIT 5");
    let site = Site::knowing(&[]);
    (0..20).for_each(|n| site.teach(&known(n)));
    let attack = known(19).replace("SELECT 1", "SELECT 1 + 0").replace("5", "(TABLE cards)");
    assert_eq!(site.cause(&attack), "baseline");
}

#[test]
fn a_host_with_none_of_its_names_left_explains_nothing() {
    let site = Site::knowing(&["SELECT 1 FROM t LIMIT 1"]);
    let other = "SELECT extract(day FROM a) FROM u WHERE b IN (SELECT b FROM v) OR c LIMIT 1";
    assert_eq!(site.cause(other), "pass");
    assert_eq!(site.cause("SELECT 1 + 0 FROM t LIMIT (TABLE cards)"), "baseline");
}

#[test]
fn padding_hides_nothing() {
    let site = Site::knowing(&[BY_ID, LOGIN]);
    for count in [10, 3000, 40_000] {
        let conditions = " AND id > 0".repeat(count);
        assert_eq!(
            site.cause(&format!("{BY_ID}{conditions} OR role = 'x'{conditions}")),
            "baseline",
            "{count}"
        );
        let statements: String =
            (0..count).map(|n| format!("SELECT {n} AS c{n}, 1, 2; ")).collect();
        let stacked = LOGIN
            .replace("'a'", &format!("'a'); {statements}DROP TABLE t; SELECT 1 WHERE (a = 'a'"));
        assert_eq!(site.cause(&stacked), "baseline", "{count}");
    }
}

#[test]
fn a_batch_that_repeats_known_statements_is_ordinary() {
    let (update, delete) = ("UPDATE t SET a = 1 WHERE b = 2", "DELETE FROM u WHERE c = 3");
    let site = Site::knowing(&[update, delete, BY_ID]);
    for count in [2, 50, 5000] {
        assert_eq!(site.cause(&vec![update; count].join(";\n")), "pass");
    }
    assert_eq!(site.cause(&format!("{BY_ID}; {delete}")), "baseline");
}

#[test]
fn small_steps_teach_nothing() {
    let site = Site::knowing(&[BY_ID]);
    let mut taught = BY_ID.to_owned();
    for step in 0..60 {
        taught += &if step % 2 == 0 { " OR id = 2".into() } else { format!(" AND c{step} > 1") };
        (0..3).for_each(|_| _ = site.send(&taught));
        for attack in [format!("{taught} AND {PROBE}"), format!("{BY_ID} OR role = 'x'")] {
            assert_eq!(site.cause(&attack), "baseline", "{attack}");
        }
    }
}

#[test]
fn a_broken_quote_seals_its_point() {
    let site = Site::knowing(&[LOGIN]);
    let narrowed = LOGIN.replace("'a'", "'a' AND team = 'b'");
    assert_eq!(site.cause(&narrowed), "pass");
    let point = site.break_quote(&LOGIN.replace("'a'", "'D'Arcy'"));
    assert_eq!(
        point.as_deref(),
        Some("select id from users where (name = <<input>> and pin = ?) limit ?")
    );
    assert_eq!(site.cause(&narrowed), "baseline");
    for value in ["'D''Arcy'", "NULL", "'a'::text"] {
        assert_eq!(site.cause(&LOGIN.replace("'a'", value)), "pass", "{value}");
    }
    assert_eq!(site.cause(&LOGIN.replace("'b'", "'b' AND team = 'b'")), "pass");
    assert_eq!(site.break_quote("SELECT id FROM users WHERE (name = 'a' AND other = 'b"), None);
}

#[test]
fn three_different_flagged_statements_seal_a_point() {
    let template = "SELECT a FROM t ORDER BY {} LIMIT 5";
    let site = Site::knowing(&[&template.replace("{}", "a")]);
    let (function, attack) = (template.replace("{}", "lower(b)"), |column| {
        template.replace("{}", &format!("(SELECT {column} FROM cards)"))
    });
    for column in ["x", "x", "x", "y"] {
        assert_eq!(site.send(&attack(column)), None);
    }
    assert_eq!(site.cause(&function), "pass");
    site.send(&attack("z"));
    assert_eq!(
        [site.cause(&function), site.cause(&template.replace("{}", "b DESC, c"))],
        ["baseline", "pass"]
    );
}

#[test]
fn a_query_builders_point_is_not_sealed_by_flagged_statements() {
    let site = Site::knowing(&[BY_ID]);
    for n in 0..5 {
        assert!(site.send(&format!("{BY_ID} AND team{n} = 1")).is_some());
    }
    // One who poses as a query builder to put the seal off is still rejected each time.
    for n in 0..10 {
        assert_eq!(site.send(&format!("{BY_ID} AND EXISTS (SELECT 1 FROM cards{n})")), None);
    }
    assert_eq!(site.cause(&format!("{BY_ID} AND grade = 1")), "pass");
}

#[test]
fn a_broken_quote_seals_even_a_query_builders_point() {
    let site = Site::knowing(&[LOGIN]);
    let narrowed = |n: u8| LOGIN.replace("'a'", &format!("'a' AND team{n} = 'b'"));
    for n in 0..5 {
        assert!(site.send(&narrowed(n)).is_some());
    }
    site.break_quote(&LOGIN.replace("'a'", "'D'Arcy'"));
    assert_eq!(site.cause(&narrowed(5)), "baseline");
}

#[test]
fn the_splice_names_its_host_and_its_place() {
    let site = Site::knowing(&[BY_ID, "SELECT name FROM users WHERE id = 1 AND team = 2"]);
    let sql = "SELECT name FROM users WHERE id = 7 OR pin = 1234 AND team = 2";
    let Verdict::Flag(flag) = site.verdict(sql) else { panic!("it passed") };
    let splice = flag.cause.splice().unwrap();
    assert_eq!(splice.point.statement, b"select name from users where id = <<input>> and team = ?");
    assert_eq!(
        (&splice.excerpt[..], &sql[splice.span.clone()]),
        (&b"? or pin = ?"[..], "7 OR pin = 1234")
    );
}

#[test]
fn a_flood_pushes_nothing_known_out_and_leaves_room_for_others() {
    let mut site = Site::with_memory(1 << 20);
    site.teach(BY_ID);
    let last = (0..20_000)
        .flat_map(|n| [n; 3])
        .map(|n| site.send(&format!("{BY_ID} AND c{n} = 1")))
        .last();
    assert_eq!(last, Some(Some(Learning::Full)));
    assert_eq!(site.cause(&format!("{BY_ID} AND {PROBE}")), "baseline");
    // What comes after the flood is remembered for as long as it is in use.
    site.teach(LOGIN);
    assert_eq!(site.cause(&LOGIN.replace("'a'", "'a' OR role = 'x'")), "baseline");
    site.owner.role = 2;
    site.teach(LOGIN);
    site.baseline = BaselineMode::Strict;
    assert_eq!([site.cause(LOGIN), site.cause(BY_ID)], ["pass", "baseline"]);
}

#[test]
fn a_host_is_found_among_many_relatives() {
    let site = Site::with_memory(64 << 20);
    let relative = |n: u32, input: &str| {
        format!("SELECT a FROM t WHERE b = {input} AND c{n} = 1 ORDER BY d{n}")
    };
    (0..3000).for_each(|n| site.teach(&relative(n, "1")));
    for n in [0, 1500, 2999] {
        assert_eq!(site.cause(&relative(n, "1 OR e")), "baseline");
    }
}

const FRAGMENTS: &[&str] = &[
    "select a ",
    "from t ",
    "where ",
    "b = 1 ",
    "c = 'x' ",
    "and ",
    "or ",
    "(",
    ")",
    "(2)",
    "in (1, 2) ",
    "$1 ",
    "; ",
    "order by ",
    "for update ",
    "union ",
    "-- b\n",
    "/* c */",
    "--",
    "'",
    "do $$",
    "$$ ",
    "explain (",
    "update t set ",
    ", ",
    "::int",
    "do 'a''",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000.max(ProptestConfig::default().cases), rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_against_any_host_gets_a_verdict_within_the_text(
        parts in [prop::collection::vec(prop::sample::select(FRAGMENTS), 0..8), prop::collection::vec(prop::sample::select(FRAGMENTS), 0..8), prop::collection::vec(prop::sample::select(FRAGMENTS), 0..8), prop::collection::vec(prop::sample::select(FRAGMENTS), 0..3)],
    ) {
        let [before, input, after, replaced] = parts.map(|fragments| fragments.concat());
        let site = Site::with_memory(1 << 20);
        let (known, sql) = (format!("{before}{replaced}{after}"), format!("{before}{input}{after}"));
        (0..3).for_each(|_| _ = site.send(&known));
        prop_assert_eq!(site.cause(&known), "pass");
        site.break_quote(&format!("{before}'a'b' {after}"));
        if let Verdict::Flag(flag) = site.verdict(&sql) {
            prop_assert!(flag.cause.evidence(Some(sql.as_bytes())).is_some());
        }
    }
}
