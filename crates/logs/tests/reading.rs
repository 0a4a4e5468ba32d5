//! Seeded properties of the readers. `pg_test/command` has logs that real servers wrote.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sqlguard_logs::{Event, Format, Prefix, read};

const FORMATS: [Format; 4] = [Format::Stderr, Format::Csv, Format::Json, Format::Script];
const FRAGMENTS: &str = "\n|\n\t|\r\n|\"|,|'|;|\\|\\.|$$|(|é|/*|--|LOG:  statement: |ERROR:  |STATEMENT:  |AUDIT: |duration: 1 ms  |execute a: |copy t from stdin|2026-01-01 00:00:00 UTC,|{\"timestamp\":|1767225600.000 |a@b |%q%-5u";

fn fragments() -> impl Strategy<Value = String> {
    let fragment = prop::sample::select(FRAGMENTS.split('|').collect::<Vec<_>>());
    prop::collection::vec(fragment, 0..30).prop_map(|parts| parts.concat())
}

/// As the server writes it.
fn record(format: Format, sql: &str) -> String {
    let message = format!("statement: {sql}");
    match format {
        Format::Stderr => format!(
            "2026-01-01 00:00:00 UTC [7] app@shop LOG:  {}\n",
            message.replace('\n', "\n\t")
        ),
        Format::Csv => format!(
            "2026-01-01 00:00:00.000 UTC,\"app\",\"shop\",7,\"[local]\",1a.7,1,\"idle\",,3/1,0,LOG,00000,\"{}\",,,,,,,,,\"psql\",\"client backend\",,0\n",
            message.replace('"', "\"\"")
        ),
        _ => format!(
            "{}\n",
            serde_json::json!({"timestamp": "2026-01-01 00:00:00", "user": "app", "error_severity": "LOG", "message": message})
        ),
    }
}

/// The statements and the lines of damage.
fn events(text: &[u8], format: Option<Format>) -> (Vec<String>, Vec<u64>) {
    let (mut statements, mut damage) = (Vec::new(), Vec::new());
    static PREFIX: std::sync::LazyLock<Prefix> = std::sync::LazyLock::new(Prefix::default);
    let _ = read(text, format, &mut |line, event| match event {
        Event::Statement(entry) => {
            entry.session(&PREFIX).time();
            statements.push(String::from_utf8_lossy(entry.statement).into_owned());
        }
        Event::Damaged(_) => damage.push(line),
    });
    (statements, damage)
}

#[test]
fn a_script_is_split_as_psql_would() {
    let script = "\\set x 1\nSELECT ';\n';\nCOPY t FROM stdin;\na'b\n\\.\nSELECT 1; SELECT 2; -- both\nSELECT 3";
    let expected =
        ["SELECT ';\n';", "COPY t FROM stdin;", "SELECT 1; SELECT 2; -- both", "SELECT 3"];
    assert_eq!(
        events(script.as_bytes(), Some(Format::Script)),
        (expected.map(String::from).into(), vec![])
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_statement_can_pose_as_the_logs_own_text(texts in prop::collection::vec(fragments(), 1..5), format in prop::sample::select(&FORMATS[..3])) {
        let statements: Vec<_> = texts.iter().map(|text| format!("select {text} 1")).collect();
        let log: String = statements.iter().map(|sql| record(format, sql)).collect();
        prop_assert_eq!(events(log.as_bytes(), None), (statements, vec![]));
    }

    #[test]
    fn records_are_whole_across_the_readers_chunks(text in fragments(), slack in 0..400_usize, format in prop::sample::select(&FORMATS[..3])) {
        let statements = vec![format!("select {}", "x".repeat((256 << 10) - slack)), format!("select {text} 1"), "select 2".into()];
        let log: String = statements.iter().map(|sql| record(format, sql)).collect();
        prop_assert!(events(log.as_bytes(), Some(format)) == (statements, vec![]));
    }

    #[test]
    fn a_cut_record_costs_no_other(cut in any::<prop::sample::Index>(), format in prop::sample::select(&FORMATS[..3])) {
        let whole = record(format, "select 1");
        let log = format!("{whole}{}\n{}", &whole[..1 + cut.index(whole.len() - 3)], record(format, "select 2"));
        let (statements, damage) = events(log.as_bytes(), None);
        prop_assert_eq!([&statements[0], &statements[statements.len() - 1]], ["select 1", "select 2"]);
        prop_assert!(damage.iter().all(|&line| line == 2));
    }

    #[test]
    fn any_bytes_are_read_to_their_end(text in fragments(), noise in any::<Vec<u8>>(), format in prop::option::of(prop::sample::select(&FORMATS[..]))) {
        let bytes = [text.as_bytes(), &noise, text.as_bytes()].concat();
        let lines = bytes.split(|&byte| byte == b'\n').count() as u64;
        prop_assert!(events(&bytes, format).1.iter().all(|line| (1..=lines).contains(line)));
        let _ = Prefix::new(&text);
    }
}
