//! Tags and application names, as clients and attackers write them.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sqlguard_origin::{MAX_TAGS, MAX_VALUE, tags, without_client_port};

fn read(text: &str) -> String {
    let found = tags(text.as_bytes(), b"route, action");
    found.iter().map(|(key, value)| format!("{key}:{value}")).collect::<Vec<_>>().join(" ")
}

#[test]
fn listed_keys_are_read_from_either_end() {
    let comment = "/*action='show',route='%2Fusers%2F%3Aid',user='alice'*/";
    for text in [
        format!("SELECT 1 {comment}"),
        format!("SELECT 1 {comment} ;\n"),
        format!(" {comment} SELECT 1"),
    ] {
        assert_eq!(read(&text), "action:show route:/users/:id");
    }
    assert_eq!(read(r"SELECT 1 /* route='it\'s' */"), "route:it's");
}

#[test]
fn the_applications_comment_outweighs_an_inputs() {
    assert_eq!(read("SELECT 1 /*route='forged'*/ -- ' /*route='real'*/"), "route:real");
    assert_eq!(read("/*route='real'*/ SELECT 1 /*route='forged'*/"), "route:real");
}

#[test]
fn a_literal_holds_no_tags() {
    assert_eq!(read("SELECT '/*route=''secret''*/'"), "");
    assert_eq!(read("SELECT $$/*route='secret'*/$$"), "");
}

#[test]
fn only_a_poolers_port_is_left_out() {
    for (given, kept) in [
        ("shop - 192.0.2.7:51234", "shop - 192.0.2.7"),
        ("a - b - [2001:db8::7]:51234", "a - b - [2001:db8::7]"),
        ("cut short - 192.0.2.7:", "cut short - 192.0.2.7"),
        ("shop - unix(4711@web1):6432", "shop - unix"),
        ("worker - queue:12", "worker - queue:12"),
        ("192.0.2.7:80", "192.0.2.7:80"),
    ] {
        assert_eq!(without_client_port(given.as_bytes()), kept.as_bytes());
    }
}

fn hostile_text() -> impl Strategy<Value = Vec<u8>> {
    let marks =
        ["/*", "*/", "route='", "'", ",", "%", "%0A", "%00", "\\", " - ", ":", "unix(", ";"];
    let piece = prop_oneof![
        4 => prop::sample::select(marks.to_vec()).prop_map(|mark| mark.as_bytes().to_vec()),
        1 => prop::collection::vec(any::<u8>(), 0..300),
    ];
    prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn tags_are_bounded_and_printable(text in hostile_text()) {
        for text in [[b"/*route='", &text[..], b"'*/"].concat(), text] {
            let found = tags(&text, b"route");
            prop_assert!(found.len() <= MAX_TAGS);
            for (key, value) in found {
                prop_assert_eq!(key, "route");
                prop_assert!(value.len() <= MAX_VALUE && value.bytes().all(|byte| (b' '..=b'~').contains(&byte)));
            }
        }
    }

    #[test]
    fn a_name_only_loses_its_end(name in hostile_text()) {
        prop_assert!(name.starts_with(without_client_port(&name)));
    }
}
