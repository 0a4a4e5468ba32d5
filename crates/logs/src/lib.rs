//! Reads statements from PostgreSQL's logs and from scripts, as a stream and in bounded memory.
//!
//! Whatever might have held a statement and could not be read is an [`Event::Damaged`].

mod container;
mod csvlog;
mod detect;
mod export;
mod growing;
mod json;
mod message;
mod plan;
mod repeats;
mod script;
mod session;
mod sink;
mod stderr;
mod stream;
mod syslog;
mod table;
mod unpack;

use std::io::{self, Read};

pub use growing::GrowingLog;
use repeats::Repeats;
use serde::{Deserialize, Serialize};
pub use session::{Prefix, Session};
use sink::Sink;
use stream::{Stream, Supply};
pub use unpack::{unpack, unpacked_name};

/// A pattern over bytes, compiled once.
macro_rules! pattern {
    ($($part:expr),+ $(,)?) => {{
        static PATTERN: std::sync::LazyLock<regex::bytes::Regex> = std::sync::LazyLock::new(|| {
            regex::bytes::Regex::new(&["(?-u)", $($part),+].concat()).expect("a valid pattern")
        });
        &*PATTERN
    }};
}
use pattern;

/// The longest entry or statement that is read.
pub const MAX_RECORD: usize = 48 << 20;
const CHUNK: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    Stderr,
    Csv,
    /// jsonlog, and the JSON in which services hand out a log.
    Json,
    Script,
    /// Also what journalctl and Heroku print.
    Syslog,
    /// Each line begins with a container's name or with a time.
    Container,
    /// CSV with a header, as a cloud's console exports it.
    Table,
}

/// Where in a file a record begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub offset: u64,
    pub line: u64,
}

impl Default for Place {
    fn default() -> Self {
        Self { offset: 0, line: 1 }
    }
}

/// Why the log holds a statement. It can hold one execution for several reasons.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mention {
    Ran,
    /// By pgaudit or auto_explain, or beside a message about it, such as a wait for a lock.
    Audited,
    /// It stands beside an error.
    Failed,
    /// It stands beside a syntax error, so its data may lex as names.
    Unparsed,
    /// Some of its text may be missing, so nothing must be learned from it.
    Partial,
}

pub struct Entry<'a> {
    pub statement: &'a [u8],
    pub mention: Mention,
    source: session::Source<'a>,
    /// When syslog or the like received it.
    receipt_time: &'a [u8],
}

impl<'a> Entry<'a> {
    /// A quick hash that differs between roles and between databases.
    pub fn sender(&self) -> u64 {
        self.source.sender()
    }

    pub fn session(&self, prefix: &Prefix) -> Session<'a> {
        let session = self.source.read(prefix);
        let time = if session.time.is_empty() { self.receipt_time } else { session.time };
        Session { time, ..session }
    }
}

pub enum Event<'a> {
    Statement(Entry<'a>),
    Damaged(&'static str),
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is no PostgreSQL log with English messages in a known format, and no SQL script")]
    UnknownFormat,
}

/// Takes whole records off the front of a text.
trait Parser {
    /// The length of the first record, or nothing if more text is needed. With `is_last` there is none.
    fn take(&mut self, text: &[u8], is_last: bool, sink: &mut Sink) -> Option<usize>;

    /// As `take`, when nothing has been added to the text for a while, though more may come.
    fn take_at_pause(&mut self, text: &[u8], sink: &mut Sink) -> Option<usize> {
        self.take(text, false, sink)
    }

    /// Reads what has been held back since before the last tick. See [`GrowingLog::tick`].
    fn tick(&mut self, _: &mut Sink) {}

    /// Where the earliest record began that was taken, but is still held back.
    fn first_held(&self) -> Option<Place> {
        None
    }

    /// Text was dropped, so what comes next is the middle of a record.
    fn lose_place(&mut self) {}

    /// Reads what was held back for text that might have followed.
    fn finish(&mut self, _: &mut Sink) {}
}

/// Visits each event with the line on which its record begins. With no `format`, the text tells.
pub fn read(
    mut file: impl Read,
    format: Option<Format>,
    visit: &mut dyn FnMut(u64, Event),
) -> Result<(), Error> {
    let mut repeats = Repeats::default();
    let (mut stream, mut sink) =
        (Stream::of_file(Place::default()), Sink::new(&mut repeats, visit));
    let mut ends_lines_with_cr = None;
    loop {
        let held = stream.buffer.len();
        // Doubling keeps the time for one long record linear.
        let wanted = CHUNK.max(held).min(MAX_RECORD - held);
        // What came before a failure, such as the end of a cut gzip file, is still read.
        let outcome = file.by_ref().take(wanted as u64).read_to_end(&mut stream.buffer);
        let is_last = outcome.as_ref().map_or(true, |&count| count < wanted);
        let new = &mut stream.buffer[held..];
        // Beside line feeds, a carriage return is part of a statement.
        if *ends_lines_with_cr
            .get_or_insert_with(|| new.contains(&b'\r') && !new.trim_ascii_end().contains(&b'\n'))
        {
            new.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
        if !stream.has_format() {
            if stream.buffer.trim_ascii().is_empty() && is_last {
                return Ok(outcome.map(drop)?);
            }
            match format.or_else(|| detect::of_file(&stream.buffer)) {
                Some(format) => stream.set_format(format),
                None => return Err(outcome.map_or_else(Error::Io, |_| Error::UnknownFormat)),
            }
        }
        stream.drain(if is_last { Supply::Ended } else { Supply::Flowing }, &mut sink);
        if is_last {
            return Ok(outcome.map(drop)?);
        }
    }
}

/// The length of the first line with its newline, or nothing if more text is needed.
fn line_length(text: &[u8], is_last: bool) -> Option<usize> {
    memchr::memchr(b'\n', text).map(|end| end + 1).or(is_last.then_some(text.len()))
}

/// Each with its newline.
fn lines(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

fn without_line_end(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}
