//! Seeded properties of the lexer, the normaliser and the cache key.

mod twins;

use proptest::prelude::*;
use sqlguard_shape::lexer::Lexer;
use sqlguard_shape::{Dialect, Features, Keyer, MAX_WINDOW, input, normalise};
use twins::{FRAGMENTS, config, dialects, model_input, twins};

proptest! {
    #![proptest_config(ProptestConfig { cases: 30_000.max(config().cases), ..config() })]

    #[test]
    fn equal_keys_mean_equal_model_input([one, other] in twins(), dialect in dialects()) {
        let keyer = Keyer::new(7);
        let input = model_input(one.as_bytes(), dialect);
        if keyer.text(one.as_bytes(), dialect) == keyer.text(other.as_bytes(), dialect)
            && normalise(one.as_bytes(), dialect, &mut |_| {}).is_ok_and(|summary| summary.data_read.is_empty())
        {
            prop_assert_eq!(input, model_input(other.as_bytes(), dialect));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2_000.max(config().cases), ..config() })]

    #[test]
    fn lexemes_cover_all_but_white_space(text in any::<Vec<u8>>(), dialect in dialects()) {
        let mut covered = 0;
        for lexeme in Lexer::new(&text, dialect) {
            prop_assert!(lexeme.start < lexeme.end);
            prop_assert!(text[covered..lexeme.start].iter().all(|byte| b" \t\n\r\x0b\x0c".contains(byte)));
            covered = lexeme.end;
        }
        model_input(&text, dialect);
        Keyer::new(7).text(&text, dialect);
    }

    #[test]
    fn long_texts_stay_within_windows([text, _] in twins(), times in 1..200_usize, dialect in dialects()) {
        model_input(text.repeat(times).as_bytes(), dialect);
    }

    #[test]
    fn literals_change_no_key(numbers in any::<[u64; 2]>(), strings in any::<[String; 2]>(), padding in 0..2100_usize) {
        let [one, other] = [0, 1].map(|side| {
            let (number, string) = (numbers[side], strings[side].replace('\'', "''"));
            let name = "n".repeat(padding);
            let text = format!("select \"a 1\", x{name} from t where a = {number} and b = '{string}' and c in ({number}, 1, {number}) and d in ('a', '{string}','b') limit {number}");
            Keyer::new(7).text(text.as_bytes(), Dialect::default())
        });
        prop_assert_eq!(one, other);
    }

    #[test]
    fn any_value_is_read_in_bounded_windows(
        parts in prop::collection::vec(prop_oneof![
            prop::sample::select(FRAGMENTS).prop_map(Vec::from),
            "[%\\\\&#;+xu0-9a-f]{1,6}".prop_map(Vec::from),
            any::<[u8; 3]>().prop_map(Vec::from),
        ], 0..20),
        times in 1..100_usize,
    ) {
        let mut windows = 0;
        input::windows(&parts.concat().repeat(times), &mut |tokens, core| {
            assert!(tokens.len() <= MAX_WINDOW && core.end <= tokens.len());
            let in_range = |token: &Features| token.iter().zip(input::CHANNEL_SIZES).all(|(&value, size)| usize::from(value) < size);
            assert!(tokens.iter().all(in_range));
            windows += 1;
        });
        prop_assert!(windows > 0);
    }

    #[test]
    fn layers_of_encoding_are_undone(layers in prop::collection::vec(0..5_u8, 1..4)) {
        let last_window = |value: &str| {
            let mut last = Vec::new();
            input::windows(value.as_bytes(), &mut |tokens, _| last = tokens.to_vec());
            last
        };
        let plain = "x' OR 1=1--";
        let encoded = layers.iter().fold(plain.to_owned(), |text, layer| {
            text.bytes().map(|byte| match layer {
                0 => format!("%{byte:02X}"),
                1 => format!("&#{byte};"),
                2 => format!("\\u{byte:04x}"),
                3 => format!("%u{byte:04x}"),
                _ => format!("\\x{byte:02x}"),
            }).collect()
        });
        prop_assert_eq!(last_window(&encoded), last_window(plain));
    }

    #[test]
    fn every_byte_of_code_changes_the_key(length in 1..3000_usize, at in any::<prop::sample::Index>()) {
        let mut text = vec![b'n'; length];
        let before = Keyer::new(7).text(&text, Dialect::default());
        text[at.index(length)] = b'm';
        prop_assert_ne!(before, Keyer::new(7).text(&text, Dialect::default()));
    }

    #[test]
    fn numbers_hide_none_of_the_code_between_them(
        lengths in prop::collection::vec((prop_oneof![1..4_usize, 1..140_usize], 0..9_usize), 1..120),
        at in any::<prop::sample::Index>(),
    ) {
        let key = |text: &[u8]| Keyer::new(7).text(text, Dialect::default());
        let part = |digits, letters| format!("{} {}+", "7".repeat(digits), "n".repeat(letters));
        let mut text: Vec<u8> = lengths.iter().flat_map(|&(digits, letters)| part(digits, letters).into_bytes()).collect();
        let short: String = lengths.iter().map(|&(_, letters)| part(1, letters)).collect();
        prop_assert_eq!(key(&text), key(short.as_bytes()));
        let code: Vec<usize> = (0..text.len()).filter(|&at| !text[at].is_ascii_digit()).collect();
        text[*at.get(&code)] = b',';
        prop_assert_ne!(key(&text), key(short.as_bytes()));
    }
}
