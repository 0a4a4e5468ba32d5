//! Seeded properties of the readers. `pg_test/command` has logs that real servers wrote.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sqlguard_logs::{Event, Format, GrowingLog, Place, Prefix, read};

const FORMATS: [Format; 7] = [
    Format::Stderr,
    Format::Csv,
    Format::Json,
    Format::Script,
    Format::Syslog,
    Format::Container,
    Format::Table,
];
const FRAGMENTS: &str = "\n|\n\t|\r\n|\"|,|'|;|\\|\\.|$$|(|é|/*|--|LOG:  statement: |ERROR:  |STATEMENT:  |AUDIT: |duration: 1 ms  |execute a: |copy t from stdin|2026-01-01 00:00:00 UTC,|{\"timestamp\":|1767225600.000 |a@b |%q%-5u| |DETAIL:  |[7-2] ";
/// The marks of the formats that wrap a log.
const WRAPPINGS: &str = "\n|\n |\t|{|}|[|]|,|\"|:|1|null|{\"events\":[|{\"log\":\"|\\n\"}|{\"textPayload\":\"|\"}|{\"record\":|{\"errorLevel\":\"LOG\",\"message\":\"|{\"__REALTIME_TIMESTAMP\":\"99999999999999999\",\"MESSAGE\":\"|Mar  3 10:00:01 h postgres[7]: |2026-01-01T00:00:00Z |app[postgres.1]: |stderr P |[1-1] |[1-2] |[2] |#012|#011|message,timestamp\n|LOG:  |STATEMENT: x|statement: x|duration: 1 ms  plan:|Query Text: |<explain><Query-Text>| (cost=1..2 rows=1 width=1)|é";
const HEADER: &str = "Mar  3 10:00:01 db1 postgres";

fn made_of(fragments: &'static str) -> impl Strategy<Value = String> {
    let fragment = prop::sample::select(fragments.split('|').collect::<Vec<_>>());
    prop::collection::vec(fragment, 0..30).prop_map(|parts| parts.concat())
}

fn fragments() -> impl Strategy<Value = String> {
    made_of(FRAGMENTS)
}

/// The lines that the server and rsyslog make of one message.
fn syslog_lines(process: usize, message: &str) -> Vec<String> {
    let mut parts = Vec::new();
    for mut line in message.split('\n').filter(|line| !line.is_empty()) {
        while !line.is_empty() {
            let mut end = line.floor_char_boundary(900);
            if line[end..].starts_with(|next: char| !next.is_whitespace()) {
                end = line[..end].rfind(char::is_whitespace).filter(|&at| at > 0).unwrap_or(end);
            }
            let text = line[..end].replace('\t', "#011").replace('\r', "#015");
            parts.push(format!("{HEADER}[{process}]: [1-{}] {text}\n", parts.len() + 1));
            line = &line[end..];
        }
    }
    parts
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

/// Each record of a log, in one of the forms that hold records back.
fn held_back(form: usize, statements: &[String]) -> Vec<String> {
    let wrap = |(number, sql): (usize, &String)| {
        let plain = record(Format::Stderr, sql);
        let lines = plain.split_inclusive('\n');
        match form {
            0..3 => record(FORMATS[form], sql),
            3 => syslog_lines(number, &plain).concat(),
            4 => lines.map(|line| format!("db-1  | {line}web-1  | GET /\n")).collect(),
            5 => lines.map(|line| format!("{}\n", serde_json::json!({"log": line}))).collect(),
            _ => format!("{}\n", serde_json::json!({"timestamp": number, "message": plain})),
        }
    };
    statements.iter().enumerate().map(wrap).collect()
}

fn collect(statements: &mut Vec<String>) -> impl FnMut(u64, Event) {
    |line, event| match event {
        Event::Statement(entry) => statements.push(String::from_utf8_lossy(entry.statement).into()),
        Event::Damaged(why) => panic!("line {line}: {why}"),
    }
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
    fn syslogs_parts_are_joined_however_they_interleave(texts in prop::collection::vec((fragments(), 0..2000_usize, fragments()), 1..4), turns in any::<[u8; 32]>()) {
        let statements: Vec<_> = texts.iter().map(|(one, gap, other)| format!("select {one}{}{other} 1", "x".repeat(*gap))).collect();
        let mut lines: Vec<_> = statements.iter().enumerate().map(|(process, sql)| syslog_lines(process, &record(Format::Stderr, sql)).into_iter()).collect();
        let order = (0..lines.len()).chain(turns.map(|turn| usize::from(turn) % statements.len()));
        let mut log: String = order.filter_map(|process| lines[process].next()).collect();
        log.extend(lines.into_iter().flatten());
        // A cut before a tab looks like a newline.
        let (read, damage) = events(log.as_bytes(), None);
        let blurred = |texts: Vec<String>| texts.iter().map(|text| text.replace('\t', "\n")).collect::<Vec<_>>();
        prop_assert_eq!((blurred(read), damage), (blurred(statements), vec![]));
    }

    #[test]
    fn a_lost_part_is_reported(lost in 0..3_usize) {
        let mut lines = syslog_lines(7, &record(Format::Stderr, "select 1\n,2\n,3\n,4"));
        lines.remove(lost);
        prop_assert_eq!(events(lines.concat().as_bytes(), None).1, [1]);
    }

    #[test]
    fn a_wrapped_log_gives_its_statements(texts in prop::collection::vec(fragments(), 1..5), size in 120..200_usize, format in prop::sample::select(&FORMATS[..3])) {
        let statements: Vec<_> = texts.iter().map(|text| format!("select {text} 1")).collect();
        let log: String = statements.iter().map(|sql| record(format, sql)).collect();
        let characters: Vec<_> = log.chars().collect();
        let docker: String = characters.chunks(size).map(|piece| format!("{}\n", serde_json::json!({"log": String::from_iter(piece), "stream": "stderr"}))).collect();
        let compose: String = log.split_inclusive('\n').map(|line| format!("db-1  | {line}")).collect();
        for wrapped in [docker, compose] {
            prop_assert_eq!(events(wrapped.as_bytes(), None), (statements.clone(), vec![]));
        }
    }

    #[test]
    fn a_json_array_is_whole_across_the_readers_chunks(slack in 0..300_usize, is_pretty: bool) {
        let statements = vec![format!("select {}", "x".repeat((256 << 10) - slack)), "select 2".into()];
        let entries: Vec<_> = statements.iter().map(|sql| serde_json::json!({"message": record(Format::Stderr, sql)})).collect();
        let export = serde_json::json!({"events": entries, "next": [1]});
        let log = if is_pretty { format!("{export:#}") } else { export.to_string() };
        prop_assert!(events(log.as_bytes(), None) == (statements, vec![]));
    }

    #[test]
    fn a_growing_log_gives_each_record_by_the_second_tick(texts in prop::collection::vec(fragments(), 1..4), size in 1..300_usize, form in 0..7_usize) {
        let statements: Vec<_> = texts.iter().map(|text| format!("select {} 1", text.replace('\t', " "))).collect();
        let (mut log, mut read, records) = (GrowingLog::new(None, Place::default()), Vec::new(), held_back(form, &statements));
        for (done, record) in records.iter().enumerate() {
            for piece in record.as_bytes().chunks(size) {
                log.append(piece, &mut collect(&mut read)).unwrap();
            }
            (0..2).for_each(|_| log.tick(&mut collect(&mut read)));
            prop_assert_eq!(&read, &events(records[..=done].concat().as_bytes(), None).0);
        }
        let text = records.concat();
        prop_assert_eq!(log.resume_at(), Place { offset: text.len() as u64, line: text.lines().count() as u64 + 1 });
    }

    #[test]
    fn a_second_reader_goes_on_where_the_first_stopped(texts in prop::collection::vec(fragments(), 1..6), stop in any::<prop::sample::Index>(), form in 0..7_usize) {
        let statements: Vec<_> = texts.iter().map(|text| format!("select {text} 1")).collect();
        let text = held_back(form, &statements).concat().into_bytes();
        let (mut first, mut read) = (GrowingLog::new(None, Place::default()), Vec::new());
        first.append(&text[..stop.index(text.len())], &mut collect(&mut read)).unwrap();
        first.tick(&mut collect(&mut read));
        let mut second = GrowingLog::new(first.format(), first.resume_at());
        second.append(&text[first.resume_at().offset as usize..], &mut collect(&mut read)).unwrap();
        second.finish(&mut collect(&mut read)).unwrap();
        prop_assert_eq!(read, events(&text, None).0);
    }

    #[test]
    fn any_wrapping_is_read_to_its_end(texts in prop::collection::vec(made_of(WRAPPINGS), 20)) {
        for (text, format) in texts.iter().flat_map(|text| FORMATS.map(Some).into_iter().chain([None]).map(move |format| (text, format))) {
            let lines = text.split('\n').count() as u64;
            prop_assert!(events(text.as_bytes(), format).1.iter().all(|line| (1..=lines).contains(line)));
        }
    }

    #[test]
    fn any_bytes_are_read_to_their_end(text in fragments(), noise in any::<Vec<u8>>(), format in prop::option::of(prop::sample::select(&FORMATS[..]))) {
        let bytes = [text.as_bytes(), &noise, text.as_bytes()].concat();
        let lines = bytes.split(|byte| b"\r\n".contains(byte)).count() as u64;
        prop_assert!(events(&bytes, format).1.iter().all(|line| (1..=lines).contains(line)));
        let _ = Prefix::new(&text);
    }
}
