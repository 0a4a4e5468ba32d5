//! Tells a format from its text.

use crate::{Format, container, csvlog, lines, pattern, stderr, syslog, table};

/// By the first line that belongs to a log, since a file can begin in the middle of a record.
pub fn of_log(sample: &[u8]) -> Option<Format> {
    lines(sample).find_map(|line| {
        if syslog::is_postgres_line(line) {
            return Some(Format::Syslog);
        }
        match container::untagged(line) {
            Some(inner) => of_plain_line(inner).map(|_| Format::Container),
            None => of_plain_line(line),
        }
    })
}

fn of_plain_line(line: &[u8]) -> Option<Format> {
    let json = pattern!(r#"\A\{.*"(error_severity|logging_pod|textPayload|errorLevel|log)" ?:"#);
    match line {
        [b'\t', ..] => None,
        _ if json.is_match(line) => Some(Format::Json),
        _ if csvlog::starts_record(line) => Some(Format::Csv),
        _ => stderr::is_surely_postgres(line).then_some(Format::Stderr),
    }
}

/// A whole file is known to be meant for us, so weaker signs count too.
pub fn of_file(sample: &[u8]) -> Option<Format> {
    if pattern!(r#"\A\s*(\[\s*)*(\{\s*"|\]\s*\z)"#).is_match(sample) {
        return Some(Format::Json);
    }
    if lines(sample).next().is_some_and(table::is_header) {
        return Some(Format::Table);
    }
    let script = pattern!(
        r"(?i)\A\s*(--|/\*|\\|",
        r"(select|insert|update|delete|with|create|alter|drop|set|begin|do|copy|grant)\s)"
    );
    // journalctl begins with what looks like a comment.
    let is_script = script.is_match(sample) && !syslog::is_journal_note(sample);
    let format = of_log(sample).or(is_script.then_some(Format::Script));
    // No statement in a stderr log can begin a line, so none can pose as a part.
    if matches!(format, None | Some(Format::Stderr)) && lines(sample).any(syslog::is_bare_part) {
        return Some(Format::Syslog);
    }
    format.or_else(|| {
        lines(sample).find_map(|line| match line {
            _ if syslog::has_header(line) => Some(Format::Syslog),
            _ if container::untagged(line).is_some() => Some(Format::Container),
            _ => stderr::split_line(line).map(|_| Format::Stderr),
        })
    })
}
