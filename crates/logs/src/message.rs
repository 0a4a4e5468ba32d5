//! The messages that hold a statement, whatever the log's format.

use memchr::memmem;

use crate::session::Source;
use crate::{Entry, Event, Mention, csvlog};

/// pgaudit's fields are the type, two ids, class, command, object type, object name and statement.
const AUDITED_STATEMENT: usize = 7;

/// Reads a message of severity LOG.
pub fn read(message: &[u8], source: Source, visit: &mut dyn FnMut(Event)) {
    if let Some(audit) = message.strip_prefix(b"AUDIT: ") {
        let mut fields = Vec::with_capacity(10);
        csvlog::split(audit, true, &mut fields);
        match fields.get(AUDITED_STATEMENT).map(|field| csvlog::value(&audit[field.clone()])) {
            Some(statement) if statement.starts_with(b"<previously logged>") => {}
            Some(statement) => {
                visit(Event::Statement(Entry {
                    statement: &statement,
                    mention: Mention::Audited,
                    source,
                }));
            }
            None => visit(Event::Damaged("the pgaudit record has no statement")),
        }
    } else if let Some(statement) = statement_of(message) {
        visit(Event::Statement(Entry { statement, mention: Mention::Ran, source }));
    }
}

/// Parse, bind and fetch messages repeat the statement of an execute message.
fn statement_of(mut message: &[u8]) -> Option<&[u8]> {
    if let Some(timed) = message.strip_prefix(b"duration: ") {
        message = timed[timed.iter().position(|&byte| byte == b' ')?..].strip_prefix(b" ms  ")?;
    }
    match message.strip_prefix(b"execute ") {
        Some(named) if named.starts_with(b"fetch from ") => None,
        Some(named) => Some(&named[memmem::find(named, b": ")? + 2..]),
        None => message.strip_prefix(b"statement: "),
    }
}

/// How to take the statement that stands beside this error.
pub fn failure(message: &[u8]) -> Mention {
    // The server's lexer and grammar end each of their messages so.
    let is_syntax = [&b" at or near \""[..], b" at end of input"]
        .iter()
        .any(|ending| memmem::find(message, ending).is_some());
    if is_syntax { Mention::Unparsed } else { Mention::Failed }
}

/// For the formats that hold a message and its statement in one record.
pub fn read_record(
    severity: &[u8],
    message: &[u8],
    statement: &[u8],
    source: Source,
    visit: &mut dyn FnMut(Event),
) {
    match severity {
        b"LOG" => read(message, source, visit),
        b"ERROR" | b"FATAL" if !statement.is_empty() => {
            visit(Event::Statement(Entry { statement, mention: failure(message), source }));
        }
        _ => {}
    }
}
