//! csvlog. It is read strictly, since a lenient reader would let one cut record swallow the next.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr2};

use crate::message::Messages;
use crate::session::{Session, Source, without_port};
use crate::sink::Sink;
use crate::{Parser, line_length, pattern};

/// Versions 14 to 18 write 26 columns, of which these are read.
const TIME: usize = 0;
const ROLE: usize = 1;
const DATABASE: usize = 2;
const CLIENT: usize = 4;
const SEVERITY: usize = 11;
const MESSAGE: usize = 13;
const QUERY: usize = 19;
const COLUMNS: Range<usize> = 23..27;

#[derive(Default)]
pub struct Csv {
    fields: Vec<Range<usize>>,
    messages: Messages,
    /// The lines that follow a damaged record's first are part of the same damage.
    is_damaged: bool,
}

pub enum Split {
    Length(usize),
    Unfinished,
    Malformed,
}

/// Whether the line begins with the time, role, database, process, client and session.
pub fn starts_record(line: &[u8]) -> bool {
    pattern!(r#"\A"?\d{4}-\d\d-\d\d [^,]+,([^,]*,){4}"?[0-9a-f]+\.[0-9a-f]+"?,"#).is_match(line)
}

/// A log that was copied into a table and out again has the columns' names first.
pub fn is_header(line: &[u8]) -> bool {
    pattern!(r#"\A"?log_time"?,"?user_name"?,"#).is_match(line)
}

/// Finds the fields of the first record, with their quotes.
pub fn split(text: &[u8], is_last: bool, fields: &mut Vec<Range<usize>>) -> Split {
    fields.clear();
    let cut_short = if is_last { Split::Malformed } else { Split::Unfinished };
    let mut at = 0;
    loop {
        let start = at;
        while text.get(at) == Some(&b'"') {
            let Some(length) = memchr(b'"', &text[at + 1..]) else { return cut_short };
            at += length + 2;
        }
        if at == start && text.get(at) != Some(&b',') {
            at += memchr2(b',', b'\n', &text[at..]).unwrap_or(text.len() - at);
        }
        fields.push(start..at);
        match text[at..] {
            [b',', ..] => at += 1,
            [b'\n', ..] => return Split::Length(at + 1),
            [b'\r', b'\n', ..] => return Split::Length(at + 2),
            [] if is_last => return Split::Length(at),
            [] | [b'\r'] => return cut_short,
            _ => return Split::Malformed,
        }
    }
}

fn unquoted(field: &[u8]) -> &[u8] {
    match field {
        [b'"', inner @ .., b'"'] => inner,
        _ => field,
    }
}

pub fn value(field: &[u8]) -> Cow<'_, [u8]> {
    let mut rest = unquoted(field);
    if memchr(b'"', rest).is_none() {
        return rest.into();
    }
    let mut value = Vec::with_capacity(rest.len());
    while let Some(quote) = memchr(b'"', rest) {
        value.extend_from_slice(&rest[..=quote]);
        rest = rest.get(quote + 2..).unwrap_or_default();
    }
    value.extend_from_slice(rest);
    value.into()
}

impl Parser for Csv {
    fn take(&mut self, text: &[u8], is_last: bool, sink: &mut Sink) -> Option<usize> {
        let length = match split(text, is_last, &mut self.fields) {
            Split::Length(length) if COLUMNS.contains(&self.fields.len()) => length,
            Split::Unfinished => return None,
            _ => {
                let line = &text[..line_length(text, is_last)?];
                if !line.trim_ascii().is_empty()
                    && (!std::mem::replace(&mut self.is_damaged, true) || starts_record(line))
                {
                    sink.damage("the record does not have csvlog's columns");
                }
                return Some(line.len());
            }
        };
        self.is_damaged = false;
        let field = |column: usize| &text[self.fields[column].clone()];
        let (role, database) = (value(field(ROLE)), value(field(DATABASE)));
        let client = without_port(unquoted(field(CLIENT)));
        let session =
            Session { time: unquoted(field(TIME)), role: &role, database: &database, client };
        let (message, query) = (value(field(MESSAGE)), value(field(QUERY)));
        if text[0].is_ascii_digit() || !is_header(text) {
            let severity = unquoted(field(SEVERITY));
            self.messages.read_record(severity, &message, &query, Source::Fields(session), sink);
        }
        Some(length)
    }

    fn lose_place(&mut self) {
        self.is_damaged = true;
    }
}
