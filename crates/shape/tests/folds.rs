//! What the model sees of expressions that the server can compute from the text alone.

use sqlguard_shape::{
    Dialect, Features, MAX_WINDOW, View, WINDOW_MARGIN, Word, excerpt, normalise,
    normalise_for_model,
};

fn seen(text: &str) -> Vec<Features> {
    let mut features = Vec::new();
    normalise(text.as_bytes(), Dialect::default(), &mut |window| {
        let all: Vec<Features> = window.features().collect();
        let core = window.core_features();
        assert!(all.len() <= MAX_WINDOW && core.end <= all.len());
        features.extend(&all[core]);
    })
    .unwrap();
    features
}

fn words(text: &str) -> Vec<Word> {
    seen(text).iter().map(|token| Word::ALL[usize::from(token[0])]).collect()
}

fn is_one_token(value: &str) -> bool {
    seen(&format!("select a from t where b = {value}")).len()
        == seen("select a from t where b = 7").len()
}

#[test]
fn the_unfolded_view_has_every_token() {
    let text = format!("select {} abs(-7)", "(select abs(7)::int), ".repeat(900));
    let mut windows = 0;
    normalise_for_model(text.as_bytes(), Dialect::default(), View::Unfolded, None, &mut |window| {
        assert_eq!(window.features().count(), window.tokens.len());
        assert!(window.tokens.len() <= MAX_WINDOW);
        windows += 1;
    })
    .unwrap();
    assert!(windows > 10);
}

#[test]
fn a_computed_constant_is_one_token() {
    for value in [
        "(7 + 0)",
        "pg_catalog.abs(-7)::bit(32)::int",
        "(~ (~ 7))",
        "int8 '7'::int",
        "pg_size_bytes('7 bytes')",
        "(select n from cast(7 as int) n group by grouping sets ((n)))",
        "cast('7' as double precision)",
        "(array[[7]])[1][1]",
        "(row(7, 'x')).f1",
        "overlay('a' placing ('' || '') from abs(1) for 0)",
        "case when 1 = 1 then 7 end",
        "(select max(n) filter (where n > 0) from (values (7), (0)) as v(n))",
        "(with a(n) as (values (7)), b as (table a) select n from b fetch first row only)",
        "(with recursive r(n) as (select 7 union select n from r) select n from r)",
        "(select y.n from (select 7 as n) x, lateral (select x.n) y)",
        "(select n from (select 7 n) x join (select 7 n) y using (n))",
        "(select value from json_each_text('{}') with ordinality)",
        "(select v from rows from (unnest(array[7])) as x(v))",
        "(select first_value(7) over (rows between unbounded preceding and current row))",
    ] {
        assert!(is_one_token(value), "{value}");
    }
}

#[test]
fn whatever_reads_or_acts_stays_in_sight() {
    for value in [
        "abs(c)",
        "abs($1)",
        "own_function(7)",
        "pg_relation_size('u')",
        "count(*)",
        "length(version())",
        "(select v from unnest(array[current_user]) v)",
        "(select v from unnest($1) v)",
        "(select 1 from unnest(array['a']) p where c like p)",
        "(select 1 from pg_sleep(5))",
        "(5).pg_sleep",
        "('/etc/passwd'::text).lo_import",
        "length(table_to_xml_and_xmlschema('u', true, true, '')::text)",
        "(select 1 from (values (1)) v fetch first ascii(pg_sleep(5)::text) rows only)",
        "(select password from (values (1)) password(x))",
        "(with w as (delete from u returning 1) select 1)",
    ] {
        assert!(!is_one_token(value), "{value}");
    }
}

#[test]
fn a_local_name_does_not_hide_a_stored_table() {
    for value in [
        "(with u as (select * from u) select * from u)",
        "(with w as (select * from u), u as (select 1) select * from w)",
        "(with recursive as (select 1), u as (select * from u) table u)",
        "(with recursive r(n) as (select 1) cycle n set u using p select * from u)",
        "((with u as (select 1) select 1) union select * from u)",
        "(select u.c from (u cross join (select 1) x))",
        "(select u.c, 1 as u from (select 1) x join (select 1) y on true, u)",
        "(with w as (select 1 u, 1 c) select c distinct from u)",
        "((with w as (select 1 u, 1 c) select c as case from u))",
        "(select * from operator)",
        "(with u as (select 1) select * from u())",
    ] {
        assert!(!is_one_token(value), "{value}");
    }
}

#[test]
fn rows_and_arms_are_no_values() {
    use Word::*;
    let arm = words("select a union ((select 1, abs(2)))");
    assert_eq!(arm[3..], [Union, Open, Open, Select, Number, Comma, Number, Close, Close, End]);
    let rows = words("values (abs(1)), (lower('a'))");
    assert_eq!(rows[1..], [Values, Open, Number, Close, Comma, Open, String, Close, End]);
}

#[test]
fn the_length_of_a_constant_changes_nothing() {
    let with = |depth: usize| {
        let value = format!("{}7{}", "abs(0 + ".repeat(depth), ")".repeat(depth));
        seen(&format!("select a from t where b = 1 and ascii(substr(c, {value}, 1)) > {value}"))
    };
    assert_eq!(with(3), with(400));
}

#[test]
fn a_constant_keeps_its_comment_and_says_whether_it_is_a_probe() {
    let last = |value: &str| *seen(&format!("select {value}")).iter().nth_back(1).unwrap();
    assert_ne!(last("abs(7 /* ' */)"), last("abs(7)"));
    assert_ne!(
        last("case when abs(4417) = 4417 then 1 end"),
        last("case when abs(4417) = 0 then 1 end")
    );
    assert_eq!(
        last("case when abs(3600) = 2024 then 1 end"),
        last("case when abs(4417) = 0 then 1 end")
    );
    assert_eq!(words("select (select count(*) from generate_series(1, 9))")[2], Word::Series);
}

#[test]
fn a_long_statement_is_cut_by_what_the_model_sees() {
    for (terms, times) in [(0, 3000), (5, 900), (300, 40), (3000, 4)] {
        let item = format!("c = abs(7{})", " + 0".repeat(terms));
        let text = format!("select {}", vec![item; times].join(", "));
        let (mut tokens, mut comparisons) = (0, 0);
        normalise(text.as_bytes(), Dialect::default(), &mut |window| {
            let (core, all) = (window.core_features(), window.features().count());
            let is_last = window.tokens.last().unwrap().word == Word::End;
            assert!(all <= MAX_WINDOW && (terms > 5 || is_last || all - core.end == WINDOW_MARGIN));
            tokens += window.core.len();
            for at in core {
                comparisons += usize::from(excerpt(window, window.tokens_of(at..at + 1)) == b"=");
            }
        })
        .unwrap();
        assert_eq!((tokens, comparisons), (times * (7 + 2 * terms) + 2, times));
    }
}
