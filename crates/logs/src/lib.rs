//! Reads statements from PostgreSQL's logs and from scripts, as a stream and in bounded memory.

mod csvlog;
mod jsonlog;
mod message;
mod script;
mod session;
mod stderr;

use std::io::{self, BufRead, BufReader, Read};
use std::sync::LazyLock;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use regex::bytes::Regex;

pub use session::{Prefix, Session};

/// The longest entry or statement that is read.
pub const MAX_RECORD: usize = 48 << 20;
const CHUNK: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Stderr,
    Csv,
    Json,
    Script,
}

/// Why the log holds a statement. It can hold one execution for several reasons.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mention {
    Ran,
    Audited,
    /// It stands beside an error.
    Failed,
    /// It stands beside a syntax error, so its data may lex as names.
    Unparsed,
}

pub struct Entry<'a> {
    pub statement: &'a [u8],
    pub mention: Mention,
    source: session::Source<'a>,
}

impl<'a> Entry<'a> {
    pub fn session(&self, prefix: &Prefix) -> Session<'a> {
        self.source.read(prefix)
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
    #[error("it is no stderr log with English messages, no csvlog, no jsonlog and no SQL script")]
    UnknownFormat,
}

/// Takes whole records off the front of a text.
trait Parser {
    /// The length of the first record, or nothing if more text is needed. With `is_last` there is none.
    fn take(&mut self, text: &[u8], is_last: bool, visit: &mut dyn FnMut(Event)) -> Option<usize>;
}

/// Undoes gzip, and takes a byte-order mark for what it says.
pub fn unpack<'a>(file: impl Read + 'a) -> io::Result<impl Read + 'a> {
    let mut file = BufReader::with_capacity(CHUNK, file);
    let is_gzip = file.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    let file: Box<dyn Read> =
        if is_gzip { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file))
}

/// Visits each event with the line on which its record begins. With no `format`, the text tells.
pub fn read(
    mut file: impl Read,
    format: Option<Format>,
    visit: &mut dyn FnMut(u64, Event),
) -> Result<(), Error> {
    let (mut buffer, mut line, mut parser) = (Vec::new(), 1, None);
    loop {
        // Doubling keeps the time for one long record linear.
        let wanted = CHUNK.max(buffer.len()).min(MAX_RECORD - buffer.len());
        // What came before a failure, such as the end of a cut gzip file, is still read.
        let outcome = file.by_ref().take(wanted as u64).read_to_end(&mut buffer);
        let is_last = outcome.as_ref().map_or(true, |&count| count < wanted);
        if buffer.trim_ascii().is_empty() && is_last {
            return Ok(outcome.map(drop)?);
        }
        let parser = match &mut parser {
            Some(parser) => parser,
            None => parser.insert(parser_for(
                format.or_else(|| detect(&buffer)).ok_or(Error::UnknownFormat)?,
            )),
        };
        let mut at = 0;
        while at < buffer.len() {
            let rest = &buffer[at..];
            let length = match parser.take(rest, is_last, &mut |event| visit(line, event)) {
                Some(length) => length,
                None if rest.len() < MAX_RECORD => break,
                None => {
                    visit(line, Event::Damaged("the record is longer than 48 MB"));
                    memchr::memrchr(b'\n', rest).map_or(rest.len(), |end| end + 1)
                }
            };
            line += memchr::memchr_iter(b'\n', &rest[..length]).count() as u64;
            at += length;
        }
        if is_last {
            return Ok(outcome.map(drop)?);
        }
        buffer.drain(..at);
    }
}

fn parser_for(format: Format) -> Box<dyn Parser> {
    match format {
        Format::Stderr => Box::<stderr::Stderr>::default(),
        Format::Csv => Box::<csvlog::Csv>::default(),
        Format::Json => Box::new(jsonlog::Json),
        Format::Script => Box::<script::Script>::default(),
    }
}

/// By the first line that belongs to a log, since a file can begin in the middle of a record.
fn detect(sample: &[u8]) -> Option<Format> {
    static SCRIPT: LazyLock<Regex> = LazyLock::new(|| {
        let verbs = "select|insert|update|delete|with|create|alter|drop|set|begin|do|copy|grant";
        Regex::new(&format!(r"(?i-u)\A\s*(--|/\*|\\|({verbs})\s)")).expect("a valid pattern")
    });
    let of_log = sample.split(|&byte| byte == b'\n').find_map(|line| match line {
        _ if line.starts_with(b"{\"")
            && memchr::memmem::find(line, b"\"timestamp\":").is_some() =>
        {
            Some(Format::Json)
        }
        _ if csvlog::starts_record(line) => Some(Format::Csv),
        [b'\t', ..] => None,
        _ => stderr::split_line(line).map(|_| Format::Stderr),
    });
    of_log.or_else(|| SCRIPT.is_match(sample).then_some(Format::Script))
}

/// The length of the first line with its newline, or nothing if more text is needed.
fn line_length(text: &[u8], is_last: bool) -> Option<usize> {
    memchr::memchr(b'\n', text).map(|end| end + 1).or(is_last.then_some(text.len()))
}
