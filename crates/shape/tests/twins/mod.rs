//! Pairs of odd texts that a cache key might confuse.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sqlguard_shape::{DataRead, Dialect, Features, MAX_WINDOW, Outline, Summary, normalise};

pub const FRAGMENTS: &[&str] = &[
    " ",
    " ",
    " ",
    " ",
    "\n",
    "\r",
    "\x0b",
    "\0",
    "é",
    "select ",
    " from ",
    " where ",
    " or ",
    " in ",
    "values",
    "do ",
    "execute ",
    "language ",
    "set ",
    "uescape",
    "query_to_xml(",
    "set_config(",
    "sqlguard",
    "operator(",
    " union ",
    "a = 'a' or 'a'",
    " 1=1 ",
    " and 'a'<'b'",
    "--a\n",
    " not in (",
    " is null",
    "array[",
    "abs(",
    "(with a as (",
    "case when ",
    " end",
    "a",
    "e",
    "x",
    "b",
    "u&",
    "_",
    "name",
    "'",
    "'",
    "''",
    "\"",
    "\\",
    "$",
    "$$",
    "$a$",
    "$1",
    "--",
    "/*",
    "*/",
    "-",
    "+",
    "*",
    "/",
    "=",
    "<",
    "?",
    "||",
    "::",
    ".",
    ",",
    ";",
    "(",
    ")",
    "[",
    "]",
    "0",
    "1",
    "42",
    "null",
    "\"column 1\"",
    "a_long_name_that_crosses_a_block_0123456789",
];
/// Data that may stand in the same place in two texts.
const DATA: &[[&str; 2]] = &[
    ["0", "1"],
    ["7", "123456789012345678901234567890123456789012345678901234567890123456789"],
    ["(1, 2", "(33333333333333,4"],
    ["(1, 2", "(1, 2, 3"],
    ["(1234567890123, 2 3", "(1, 2"],
    ["(123456789012345 6", "(1"],
    ["(12345678901234,  6", "(1, 6"],
    ["(12345678901234,,6", "(1,6"],
    ["'a'", "''"],
    ["'a', 'b','c'", "'', 'b'', ','c'"],
    ["'a', 'b'", "'a', 'b'\n'c'"],
    ["'a'", "'select 1 or 1=1'"],
    ["'a'", "'a'\n'b'"],
    ["'a'", "'a'--'\n''"],
    ["'!'", "'sqlguard.mode'"],
    ["'a'", "'\\'"],
    ["$$a$$", "$q$ $$ $q$"],
    ["/*a*/", "/* b */"],
    ["/*a*/", "/*\n*/"],
    [" ", "\n"],
    ["/*a*/", "/*'*/"],
    ["--a\n", "--' and b = 1\n"],
    ["--1\n", "--22\n"],
    ["--\"\n1", "--\"\n2"],
    ["/*a*/", "/*--*/"],
    ["/*a*/--and b", "/*)*/--and b"],
    [" 1=1", " 1=2"],
    ["(1=1", "(21=1"],
    ["(3, 1=1", "(4, 1=1"],
    [" 4417=abs(4417)", " 4417=abs(4400)"],
    ["(1, 2)", "(1, 'a')"],
    [" 1.5=1.5", " 1.5=1.6"],
    [" 'a'='a'", " 'a'='b'"],
    [" a='b' or 'b'='b'", " a='c' or 'b'='b'"],
    [" values ('a'),('a') union table b", " values ('a'),('\n') union table b"],
    ["do $$a$$ language 'sql'", "do $$a$$ language 'c'"],
];

pub fn config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

pub fn dialects() -> impl Strategy<Value = Dialect> {
    (14..=18_u8, any::<bool>())
        .prop_map(|(major, standard_strings)| Dialect { major, standard_strings })
}

/// Two texts that differ only in what is meant as data, though the fragments around it may make it code.
pub fn twins() -> impl Strategy<Value = [String; 2]> {
    let part = prop_oneof![
        4 => prop::sample::select(FRAGMENTS).prop_map(|code| [code, code]),
        1 => prop::sample::select(DATA),
    ];
    prop_oneof![prop::collection::vec(part.clone(), 0..12), prop::collection::vec(part, 0..80)]
        .prop_map(|parts| [0, 1].map(|side| parts.iter().map(|part| part[side]).collect()))
}

pub fn model_input(text: &[u8], dialect: Dialect) -> (Vec<Features>, Vec<u8>, Option<Summary>) {
    let (mut features, mut outline) = (Vec::new(), Outline::new(usize::MAX));
    let summary = normalise(text, dialect, &mut |window| {
        assert!(window.features().count() <= MAX_WINDOW && window.core.end <= window.tokens.len());
        assert!(window.tokens.iter().all(|token| token.span.end <= text.len()));
        features.extend(window.features());
        outline.add(window);
    });
    (
        features,
        outline.finish().0,
        summary.ok().map(|summary| Summary {
            data_read: DataRead::default(),
            data_in_shape: DataRead::default(),
            ..summary
        }),
    )
}
