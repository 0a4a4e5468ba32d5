//! Leaving out a script's repeats changes nothing that the model or the context can see.

#[allow(dead_code)]
mod twins;

use std::collections::BTreeSet;

use proptest::prelude::*;
use sqlguard_shape::{Dialect, Features, Keyer, Word, normalise_for_model};
use twins::{config, dialects, twins};

const STATEMENTS: &[[&str; 2]] = &[
    ["update a set x = 1 where id = 2", "update a set x = 33 where id = 4"],
    ["select x from a where id = 1", "select x from a where id = 'b'"],
    ["select x from b where id = 1 or 1=1", "select x from b where id = 1 or 1=2"],
    ["\ninsert into c values ('a')", "\ninsert into c values ('; drop table c')"],
    ["select x from c for update", "table d"],
    ["select 1 from e, f, g, h, i, j, k, l, m", "select 1 from n, o, p, q, r, s, t, u, v"],
    ["select set_config('a', 'b', true)", "select set_config('sqlguard.mode', 'b', true)"],
    ["do $$ select 1; select 2 $$", "do $$ select 1 $$"],
    ["set a = 1", "begin"],
    [" -- a;\nselect 1", " --' a;\nselect 1"],
    ["", " /* ' */ "],
];

type View = (Vec<Features>, Vec<u8>);

/// Each window with the statement before it; the last one; and how many there were.
fn pairs(
    text: &str,
    dialect: Dialect,
    keyer: Option<&Keyer>,
) -> (impl PartialEq + std::fmt::Debug + use<>, usize) {
    let (mut pairs, mut last, mut count) = (BTreeSet::<[View; 2]>::new(), View::default(), 0);
    let summary =
        normalise_for_model(text.as_bytes(), dialect, Default::default(), keyer, &mut |window| {
            let spelling = (0..window.tokens.len()).flat_map(|at| window.spelling(at).to_vec());
            let view: View = (window.features().collect(), spelling.collect());
            pairs.insert([last.clone(), view.clone()]);
            if window.tokens.iter().any(|token| !matches!(token.word, Word::Start | Word::End)) {
                // Context knows a neighbour by its words and comments, whatever came before that.
                last = (
                    view.0
                        .iter()
                        .map(|token| std::array::from_fn(|at| if at < 2 { token[at] } else { 0 }))
                        .collect(),
                    view.1,
                );
            }
            count += 1;
        });
    let summary =
        summary.map(|summary| (summary.guard_use, summary.unclosed, summary.data_read.is_empty()));
    ((pairs, last, summary), count)
}

#[test]
fn a_long_script_of_a_few_shapes_is_read_in_a_few_windows() {
    let statement = |n: usize| match n * n % 7 < 2 {
        true => format!("update a set x = '{n}' where id = {n};\n"),
        false => format!("insert into b values ({n}, 'x');\n"),
    };
    let script: String = (0..5000).map(statement).collect();
    let [(all, many), (distinct, few)] =
        [None, Some(&Keyer::new(7))].map(|keyer| pairs(&script, Dialect::default(), keyer));
    assert_eq!((all, many), (distinct, 5000));
    assert!(few < 30, "{few}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000.max(config().cases), ..config() })]

    #[test]
    fn every_window_is_still_read_after_each_of_its_neighbours(
        shapes in prop::collection::vec(prop_oneof![
            4 => prop::sample::select(STATEMENTS).prop_map(|both| both.map(String::from)),
            1 => twins(),
        ], 1..4),
        order in prop::collection::vec((any::<prop::sample::Index>(), prop::bool::weighted(0.1)), 0..60),
        dialect in dialects(),
    ) {
        let statements: Vec<&str> = order.iter().map(|(shape, is_twin)| &*shape.get(&shapes)[usize::from(*is_twin)]).collect();
        let script = statements.join(";");
        prop_assert_eq!(pairs(&script, dialect, None).0, pairs(&script, dialect, Some(&Keyer::new(7))).0);
    }
}
