//! syslog, journald and Heroku. A message comes in numbered parts, among those of other processes.

mod header;
mod parts;

use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::RangeInclusive;

pub use header::Header;

use crate::sink::{Extent, Position, Sink};
use crate::stderr::{self, Stderr};
use crate::{MAX_RECORD, Parser, Place, line_length, pattern, without_line_end};

/// A message is taken for whole when this many lines have come since its last part.
const PATIENCE: u64 = 5000;
/// rsyslog cuts a message at 8096 bytes with its header, and leaves no mark.
const RSYSLOG_LIMIT: RangeInclusive<usize> = 8000..=8096;
const MAX_PROGRAMS: usize = 1000;
/// What a part costs besides its text.
const PART_BYTES: usize = 64;

/// The host, program and process, and the message's number if it has one.
type Key = (Vec<u8>, Option<u64>);

struct Message {
    key: Key,
    position: Position,
    /// By their numbers. One with no number is a line of its own.
    parts: Vec<(Option<u64>, Vec<u8>)>,
    has_first_part: bool,
    /// The count of lines when its last part came.
    touched: u64,
    extent: Extent,
}

#[derive(Default)]
pub struct Syslog {
    /// In the order in which they began, which is the order in which they are read.
    waiting: VecDeque<Message>,
    /// How many messages have left `waiting`. Those in it are counted on from there.
    done: usize,
    by_key: HashMap<Key, usize>,
    /// The message to which the last part was added.
    latest: Option<usize>,
    line_count: u64,
    line_count_at_tick: u64,
    held_bytes: usize,
    /// The values of `syslog_ident` that have been seen.
    programs: HashSet<Vec<u8>>,
    /// The line before was another program's, and so is an indented line after it.
    is_in_foreign: bool,
    stderr: Stderr,
}

pub fn has_header(line: &[u8]) -> bool {
    header::split(without_line_end(line)).is_some()
}

pub fn is_postgres_line(line: &[u8]) -> bool {
    header::split(without_line_end(line))
        .is_some_and(|(_, message)| is_numbered(message) || stderr::is_surely_postgres(message))
}

/// `journalctl -o cat` prints no header. A stderr log's prefix can begin with such numbers too, but
/// then a label follows.
pub fn is_bare_part(line: &[u8]) -> bool {
    is_numbered(line) && stderr::split_line(line).is_none()
}

pub fn is_journal_note(line: &[u8]) -> bool {
    pattern!(r"\A-- (Logs begin|Journal begins|Boot [0-9a-f]{32}|Reboot --|No entries --)")
        .is_match(line)
}

fn is_numbered(message: &[u8]) -> bool {
    matches!(numbers(message), (Some(_), Some(_), _))
}

/// `[7-2] text` gives both numbers and the text. Without `syslog_sequence_numbers` or
/// `syslog_split_messages` there is only one.
fn numbers(message: &[u8]) -> (Option<u64>, Option<u64>, &[u8]) {
    let Some(found) = pattern!(r"\A ?\[(\d{1,18})(?:-(\d{1,18}))?\](?: |\z)").captures(message)
    else {
        return (None, None, message);
    };
    let number = |at| str::from_utf8(found.get(at)?.as_bytes()).ok()?.parse().ok();
    (number(1), number(2), &message[found[0].len()..])
}

impl Syslog {
    pub fn add(&mut self, header: &Header, message: &[u8], sink: &mut Sink) {
        self.line_count += 1;
        self.is_in_foreign = !self.is_postgres(header, message);
        if self.is_in_foreign {
            let loss = pattern!(
                r"messages lost due to rate-limiting|\ASuppressed \d+ messages from .*postgres|\Amessage too long"
            );
            if loss.is_match(message) {
                sink.damage("the system's logger says that it dropped or cut messages");
            }
            return;
        }
        if pattern!(r"\A\[[\d.]+[BKM] blob data\]").is_match(message) {
            return sink.damage("journalctl left the text out; give it --all");
        }
        let position = sink.position.at_time(header.time);
        let message = parts::unescaped(message);
        let (first, second, text) = numbers(&message);
        let sender = [header.host, header.program, header.process].join(&b' ');
        let begins = || {
            !matches!(text, [b'\t', ..] | [b' ', b' ', ..])
                && stderr::split_line(text).is_some_and(|(_, label, _)| label.begins_message())
        };
        let number = second.and(first);
        let key = (sender, number);
        let open = self.by_key.get(&key).map(|index| &self.waiting[index - self.done]);
        let follows = |open: &Message| first == Some(open.parts.len() as u64 + 1);
        let (part, is_first) = match (first, second) {
            (_, Some(part)) => (Some(part), part == 1),
            // A part's number counts on from the last. So does that of a process's second message.
            (Some(part), None) if open.is_some_and(follows) && (part > 2 || !begins()) => {
                (first, false)
            }
            (Some(_), None) => (Some(1), true),
            (None, None) => (None, begins()),
        };
        // Heroku can deliver a message's first part after its others.
        if open.is_none_or(|open| is_first && (open.has_first_part || number.is_none())) {
            self.by_key.insert(key.clone(), self.done + self.waiting.len());
            self.waiting.push_back(Message {
                key: key.clone(),
                position,
                parts: Vec::new(),
                has_first_part: false,
                touched: 0,
                extent: Extent::Whole,
            });
        }
        let index = self.by_key[&key];
        let text = if second.is_some() { text.into() } else { parts::with_newlines(text) };
        let message = &mut self.waiting[index - self.done];
        message.has_first_part |= is_first;
        if RSYSLOG_LIMIT.contains(&text.len()) {
            sink.damage(
                "rsyslog seems to have cut the message at 8 kB; turn syslog_split_messages on",
            );
            message.extent = Extent::Cut;
        }
        self.append(index, part, text, sink);
    }

    fn is_postgres(&mut self, header: &Header, message: &[u8]) -> bool {
        if header.program == b"postgres" || self.programs.contains(header.program) {
            return true;
        }
        let is_sure = is_numbered(message) || stderr::is_surely_postgres(message);
        if is_sure && self.programs.len() < MAX_PROGRAMS {
            self.programs.insert(header.program.into());
        }
        is_sure
    }

    fn append(&mut self, index: usize, part: Option<u64>, text: Vec<u8>, sink: &mut Sink) {
        self.held_bytes += PART_BYTES + text.len();
        self.latest = Some(index);
        let message = &mut self.waiting[index - self.done];
        message.parts.push((part, text));
        message.touched = self.line_count;
        while let Some(oldest) = self.waiting.front_mut() {
            if self.line_count - oldest.touched < PATIENCE {
                if self.held_bytes < MAX_RECORD {
                    break;
                }
                oldest.extent = oldest.extent.max(Extent::Doubtful);
            }
            self.read_oldest(sink);
        }
    }

    fn doubt_latest(&mut self) {
        if let Some(index) = self.latest {
            let extent = &mut self.waiting[index - self.done].extent;
            *extent = Extent::Doubtful.max(*extent);
        }
    }

    fn read_oldest(&mut self, sink: &mut Sink) {
        let Some(mut message) = self.waiting.pop_front() else { return };
        if self.by_key.get(&message.key) == Some(&self.done) {
            self.by_key.remove(&message.key);
        }
        self.latest = self.latest.filter(|&index| index != self.done);
        self.done += 1;
        if message.parts.iter().all(|(number, _)| number.is_some()) {
            message.parts.sort_by_key(|(number, _)| *number);
        }
        let (mut text, mut previous, mut expected, mut has_gap) = (Vec::new(), None, 1, false);
        let head = &message.parts[0].1[..message.parts[0].1.len().min(stderr::MAX_PREFIX)];
        for (number, part) in &message.parts {
            self.held_bytes -= PART_BYTES + part.len();
            if let Some(previous) = previous {
                text.extend(number.map_or(&b"\n"[..], |_| parts::separator(head, previous, part)));
            }
            if let Some(number) = *number {
                has_gap |= number != expected;
                expected = number + 1;
            }
            text.extend(part);
            previous = Some(part);
        }
        text.push(b'\n');
        sink.position = message.position;
        if has_gap {
            message.extent = Extent::Cut;
            sink.damage("a part of the message is missing");
        }
        sink.with_extent(message.extent, |sink| self.stderr.read_all(&text, sink));
    }
}

impl Parser for Syslog {
    fn take(&mut self, text: &[u8], is_last: bool, sink: &mut Sink) -> Option<usize> {
        let length = line_length(text, is_last)?;
        let line = without_line_end(&text[..length]);
        if let Some((header, message)) = header::split(line) {
            self.add(&header, message, sink);
        } else if is_numbered(line) {
            self.add(&Header::default(), line, sink);
        } else if line.first().is_none_or(u8::is_ascii_whitespace) {
            // journalctl indents the later lines of a message.
            match self.latest {
                _ if self.is_in_foreign || line.trim_ascii().is_empty() => {}
                Some(index) => self.append(index, None, realigned(line), sink),
                None => sink.damage("the line continues a message that is not here"),
            }
        } else if !is_journal_note(line) {
            sink.damage("the line has no syslog header");
            self.doubt_latest();
        }
        if !text[..length].ends_with(b"\n") {
            self.doubt_latest();
        }
        Some(length)
    }

    fn lose_place(&mut self) {
        self.doubt_latest();
    }

    fn tick(&mut self, sink: &mut Sink) {
        while self.waiting.front().is_some_and(|oldest| oldest.touched <= self.line_count_at_tick) {
            self.read_oldest(sink);
        }
        self.line_count_at_tick = self.line_count;
    }

    fn first_held(&self) -> Option<Place> {
        self.waiting.front().map(|oldest| oldest.position.place)
    }

    fn finish(&mut self, sink: &mut Sink) {
        while !self.waiting.is_empty() {
            self.read_oldest(sink);
        }
    }
}

/// Takes journalctl's indent off a line such as STATEMENT.
fn realigned(line: &[u8]) -> Vec<u8> {
    let text = line.trim_ascii_start();
    let is_own_line = !line[..line.len() - text.len()].contains(&b'\t')
        && stderr::split_line(text).is_some_and(|(_, label, _)| !label.begins_message());
    if is_own_line { text.into() } else { line.into() }
}
