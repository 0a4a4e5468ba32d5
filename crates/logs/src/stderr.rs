//! The stderr log. The server puts a tab after each newline in a message, so no statement can pose
//! as a line of the log.

use memchr::memchr_iter;

use crate::session::Source;
use crate::{Entry, Event, Mention, Parser, line_length, message};

const LABELS: &[&[u8]] = &[
    b"LOG",
    b"DETAIL",
    b"STATEMENT",
    b"ERROR",
    b"CONTEXT",
    b"HINT",
    b"LOCATION",
    b"WARNING",
    b"FATAL",
    b"PANIC",
    b"NOTICE",
    b"INFO",
    b"DEBUG",
    b"QUERY",
    b"BACKTRACE",
];

#[derive(Default)]
pub struct Stderr {
    /// Set while the lines of an error are being read.
    failure: Option<Mention>,
    joined: Vec<u8>,
}

/// The prefix, the label and the rest.
pub fn split_line(line: &[u8]) -> Option<(&[u8], &'static [u8], &[u8])> {
    memchr_iter(b':', line).find_map(|colon| {
        let rest = line[colon..].strip_prefix(b":  ")?;
        LABELS.iter().find_map(|&label| Some((line[..colon].strip_suffix(label)?, label, rest)))
    })
}

impl Parser for Stderr {
    fn take(&mut self, text: &[u8], is_last: bool, visit: &mut dyn FnMut(Event)) -> Option<usize> {
        let first = line_length(text, is_last)?;
        let mut length = first;
        while text.get(length).map_or(!is_last, |&next| next == b'\t') {
            length += line_length(&text[length..], is_last)?;
        }
        let Some((prefix, label, rest)) = split_line(&text[..first]).filter(|_| text[0] != b'\t')
        else {
            if !text[..length].trim_ascii().is_empty() {
                visit(Event::Damaged("the line has no severity such as LOG or ERROR"));
            }
            return Some(length);
        };
        let mut content = &text[first - rest.len()..length];
        if length > first {
            self.joined.clear();
            let mut lines = content.split_inclusive(|&byte| byte == b'\n');
            self.joined.extend(lines.next().unwrap_or_default());
            lines.for_each(|line| self.joined.extend(&line[1..]));
            content = &self.joined;
        }
        let (content, source) = (content.trim_ascii_end(), Source::Prefix(prefix));
        match label {
            b"LOG" => {
                self.failure = None;
                // Verbose logs put the SQLSTATE first.
                message::read(content.strip_prefix(b"00000: ").unwrap_or(content), source, visit);
            }
            b"ERROR" | b"FATAL" => self.failure = Some(message::failure(content)),
            b"STATEMENT" => {
                if let Some(mention) = self.failure.take() {
                    visit(Event::Statement(Entry { statement: content, mention, source }));
                }
            }
            _ => {}
        }
        Some(length)
    }
}
