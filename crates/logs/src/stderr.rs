//! The stderr log. The server puts a tab after each newline in a message, so no statement can pose
//! as a line of the log. Editors and log shippers turn that tab into spaces.

use memchr::memchr_iter;

use crate::message::{Label, Messages};
use crate::session::Source;
use crate::sink::{Extent, Sink};
use crate::{Parser, line_length, lines, pattern};

/// Longer than any prefix.
pub const MAX_PREFIX: usize = 4096;
const RDS_CUT: &[u8] = b"[Your log message was truncated]";

#[derive(Default)]
pub struct Stderr {
    messages: Messages,
    joined: Vec<u8>,
    /// The Docker image is making its first cluster, and initdb and psql write into the log.
    is_initialising: bool,
}

/// The prefix, the label and the rest.
pub fn split_line(line: &[u8]) -> Option<(&[u8], Label, &[u8])> {
    memchr_iter(b':', line).find_map(|colon| {
        let rest = line[colon..].strip_prefix(b": ")?;
        let (prefix, label) = Label::ending(&line[..colon])?;
        match rest.strip_prefix(b" ") {
            Some(rest) => Some((prefix, label, rest)),
            // With one space, it could be the end of a name in the prefix, such as CATALOG.
            None if prefix.last().is_some_and(u8::is_ascii_alphabetic) => None,
            None => Some((prefix, label, rest)),
        }
    })
}

/// Other programs write ERROR and INFO too, and quote the server's errors.
pub fn is_surely_postgres(line: &[u8]) -> bool {
    let sure = pattern!(
        r"(LOG|STATEMENT):  |\bLOG: (duration:|statement:|execute|AUDIT:) |\d\d:\d\d.*\bSTATEMENT: "
    );
    sure.is_match(line)
}

/// Of the text's first line, or nothing if more text is needed.
fn has_label(text: &[u8], is_last: bool) -> Option<bool> {
    let start = &text[..text.len().min(MAX_PREFIX)];
    let line = &start[..line_length(start, is_last || start.len() == MAX_PREFIX)?];
    Some(split_line(line).is_some())
}

/// Without the server's tab, or the spaces that it became.
fn unindented(line: &[u8]) -> &[u8] {
    let spaces = || line.iter().take(8).take_while(|&&byte| byte == b' ').count();
    line.strip_prefix(b"\t").unwrap_or_else(|| &line[spaces()..])
}

/// Whether `line` goes on with the record that begins with `head`.
fn continues(head: &[u8], line: &[u8]) -> bool {
    let has_prefix =
        |line| split_line(line).is_some_and(|(prefix, ..)| !prefix.trim_ascii().is_empty());
    match line {
        // A padded prefix begins with spaces too, but not if it begins with the time.
        [b' ', ..] => {
            pattern!(r"\A\d{4}-\d\d").is_match(head) || !(has_prefix(line) && has_prefix(head))
        }
        _ => line.starts_with(b"\t") || line.trim_ascii().is_empty(),
    }
}

impl Stderr {
    /// Reads text that no more will be added to.
    pub fn read_all(&mut self, mut text: &[u8], sink: &mut Sink) {
        while !text.is_empty() {
            text = &text[self.take(text, true, sink).unwrap_or(text.len())..];
        }
    }

    fn pass_over(&mut self, record: &[u8], sink: &mut Sink) {
        let is_first = pattern!(r"\A(\*{80}|The files belonging to this database system)");
        let is_last = pattern!(
            r"\APostgreSQL (init process complete|Database directory appears to contain a database)"
        );
        if is_last.is_match(record) {
            self.is_initialising = false;
        } else if is_first.is_match(record) {
            self.is_initialising = true;
        } else if !self.is_initialising && !record.trim_ascii().is_empty() {
            sink.damage("the line has no severity such as LOG or ERROR");
        }
    }
}

impl Parser for Stderr {
    fn take(&mut self, text: &[u8], is_last: bool, sink: &mut Sink) -> Option<usize> {
        let head = &text[..line_length(text, is_last)?];
        let mut length = head.len();
        while text.get(length).map_or(!is_last, u8::is_ascii_whitespace) {
            let line = &text[length..length + line_length(&text[length..], is_last)?];
            if !continues(head, line) {
                break;
            }
            length += line.len();
        }
        let Some((prefix, label, rest)) = split_line(head).filter(|_| head[0] != b'\t') else {
            self.pass_over(&text[..length], sink);
            return Some(length);
        };
        let cut = text[..length].trim_ascii_end().strip_suffix(RDS_CUT);
        let extent = match &text[length..] {
            _ if cut.is_some() => {
                sink.damage("RDS cut the message at the end of a downloaded portion");
                Extent::Cut
            }
            [] if !text.ends_with(b"\n") => Extent::Doubtful,
            [] => Extent::Whole,
            // A line that begins as this one does has a prefix, and needs no closer look.
            next if prefix.len() > 8 && next.starts_with(&prefix[..8]) => Extent::Whole,
            next if self.is_initialising || has_label(next, is_last)? => Extent::Whole,
            // It may be more of this record, and have lost its tab. It is reported in its turn.
            _ => Extent::Cut,
        };
        let mut content = &text[head.len() - rest.len()..length];
        if length > head.len() {
            self.joined.clear();
            self.joined.extend(rest);
            lines(&text[head.len()..length]).for_each(|line| self.joined.extend(unindented(line)));
            content = &self.joined;
        }
        if cut.is_some() {
            content = content.trim_ascii_end().strip_suffix(RDS_CUT).unwrap_or(content);
        }
        // Only the real server listens on the network.
        self.is_initialising = self.is_initialising && !content.starts_with(b"listening on IP");
        let (messages, source) = (&mut self.messages, Source::Prefix(prefix));
        sink.with_extent(extent, |sink| {
            messages.read(label, content.trim_ascii_end(), source, sink);
        });
        Some(length)
    }

    /// Only the next record shows that one has ended, but the server writes each in one go.
    fn take_at_pause(&mut self, text: &[u8], sink: &mut Sink) -> Option<usize> {
        self.take(text, text.ends_with(b"\n"), sink)
    }
}
