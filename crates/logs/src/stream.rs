//! Holds a log's text until its records are whole. The log is a file, or is wrapped in another log.

use std::collections::{BTreeMap, VecDeque};

use memchr::{memchr, memchr_iter, memrchr};

use crate::sink::{Position, Sink};
use crate::{CHUNK, Format, MAX_RECORD, Parser, Place, detect};

const MAX_DEPTH: usize = 4;
const MAX_STREAMS: usize = 1000;
/// Further lines of one record take the position of an earlier one.
const MAX_MARKS: usize = 10_000;

/// Whether more text will come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Supply {
    Flowing,
    Paused,
    Ended,
}

#[derive(Default)]
pub struct Stream {
    pub buffer: Vec<u8>,
    parser: Option<Box<dyn Parser>>,
    /// Of the buffer's start.
    position: Position,
    is_file: bool,
    /// For a wrapped log: offsets in the buffer, and where in the file their text stood.
    marks: VecDeque<(usize, Position)>,
    /// The buffer's length at which another try is worth its time.
    next_try: usize,
    /// The buffer begins inside a line that was too long.
    is_in_lost_line: bool,
    /// The first of the text that was dropped while no format was known.
    dropped: Option<Position>,
    /// Text has come since the last tick.
    is_fresh: bool,
}

impl Stream {
    pub fn of_file(start: Place) -> Self {
        let mut stream = Self { is_file: true, ..Self::default() };
        stream.position.place = start;
        stream
    }

    pub fn has_format(&self) -> bool {
        self.parser.is_some()
    }

    pub fn set_format(&mut self, format: Format) {
        self.parser = Some(match format {
            Format::Stderr => Box::<crate::stderr::Stderr>::default(),
            Format::Csv => Box::<crate::csvlog::Csv>::default(),
            Format::Json => Box::<crate::json::Json>::default(),
            Format::Script => Box::<crate::script::Script>::default(),
            Format::Syslog => Box::<crate::syslog::Syslog>::default(),
            Format::Container => Box::<crate::container::Container>::default(),
            Format::Table => Box::<crate::table::Table>::default(),
        });
    }

    /// Reads the records that are whole.
    pub fn drain(&mut self, supply: Supply, sink: &mut Sink) {
        let Some(parser) = &mut self.parser else { return };
        let mut at = 0;
        while at < self.buffer.len() {
            while let Some((_, position)) = self.marks.pop_front_if(|(offset, _)| *offset <= at) {
                self.position = position;
            }
            sink.position = self.position;
            let rest = &self.buffer[at..];
            let length = if self.is_in_lost_line {
                let end = memchr(b'\n', rest);
                self.is_in_lost_line = end.is_none();
                end.map_or(rest.len(), |end| end + 1)
            } else if let Some(length) = match supply {
                Supply::Paused => parser.take_at_pause(rest, sink),
                _ => parser.take(rest, supply == Supply::Ended, sink),
            } {
                length
            } else if rest.len() < MAX_RECORD {
                break;
            } else {
                sink.damage("the record is longer than 48 MB");
                parser.lose_place();
                self.is_in_lost_line = true;
                memrchr(b'\n', rest).unwrap_or(rest.len())
            };
            if self.is_file {
                self.position.place.offset += length as u64;
                self.position.place.line += memchr_iter(b'\n', &rest[..length]).count() as u64;
            }
            at += length;
        }
        if supply == Supply::Ended {
            parser.finish(sink);
        }
        self.buffer.drain(..at);
        self.marks.iter_mut().for_each(|(offset, _)| *offset = offset.saturating_sub(at));
        self.next_try = if self.buffer.len() < 1024 { 0 } else { 2 * self.buffer.len() };
    }

    fn push(&mut self, text: &[u8], sink: &mut Sink) {
        if self.marks.len() < MAX_MARKS {
            self.marks.push_back((self.buffer.len(), sink.position));
        }
        if !self.has_format()
            && let Some(format) = detect::of_log(text).filter(|_| sink.depth < MAX_DEPTH)
        {
            self.set_format(format);
        }
        self.append(text, sink);
        if !self.has_format() && self.buffer.len() >= CHUNK {
            self.drop_text();
        }
    }

    pub fn append(&mut self, text: &[u8], sink: &mut Sink) {
        self.buffer.extend_from_slice(text);
        self.is_fresh = true;
        if self.buffer.len() >= self.next_try.min(MAX_RECORD) {
            self.drain(Supply::Flowing, sink);
        }
    }

    pub fn tick(&mut self, sink: &mut Sink) {
        let is_fresh = std::mem::take(&mut self.is_fresh);
        self.drain(if is_fresh { Supply::Flowing } else { Supply::Paused }, sink);
        if let Some(parser) = &mut self.parser {
            parser.tick(sink);
        }
    }

    /// Text in no known format is not waited for, since it may be another program's.
    pub fn first_held(&self) -> Option<Place> {
        let inner = self.parser.as_ref()?.first_held();
        let own = (self.is_file || !self.buffer.is_empty()).then_some(self.position.place);
        inner.into_iter().chain(own).min()
    }

    fn drop_text(&mut self) {
        let first = self.marks.front().filter(|_| !self.buffer.trim_ascii().is_empty());
        self.dropped = self.dropped.or(first.map(|(_, position)| *position));
        self.buffer.clear();
        self.marks.clear();
    }
}

/// The logs that are wrapped in one file, by the name of what wrote each.
#[derive(Default)]
pub struct Streams {
    by_name: BTreeMap<Vec<u8>, Stream>,
    held_bytes: usize,
}

impl Streams {
    /// A named stream in which no line is PostgreSQL's is another program's, and is passed over.
    pub fn push(&mut self, name: &[u8], text: &[u8], sink: &mut Sink) {
        let position = sink.position;
        if self.by_name.len() > MAX_STREAMS || self.held_bytes > 2 * MAX_RECORD {
            self.finish(sink);
        }
        let stream = self.by_name.entry(name.into()).or_default();
        self.held_bytes -= stream.buffer.len();
        (sink.position, sink.depth) = (position, sink.depth + 1);
        stream.push(text, sink);
        (sink.position, sink.depth) = (position, sink.depth - 1);
        self.held_bytes += stream.buffer.len();
    }

    pub fn tick(&mut self, sink: &mut Sink) {
        sink.depth += 1;
        self.by_name.values_mut().for_each(|stream| stream.tick(sink));
        sink.depth -= 1;
        self.held_bytes = self.by_name.values().map(|stream| stream.buffer.len()).sum();
    }

    pub fn first_held(&self) -> Option<Place> {
        self.by_name.values().filter_map(Stream::first_held).min()
    }

    pub fn finish(&mut self, sink: &mut Sink) {
        sink.depth += 1;
        for (name, mut stream) in std::mem::take(self).by_name {
            stream.drain(Supply::Ended, sink);
            stream.drop_text();
            if let Some(position) =
                stream.dropped.filter(|_| stream.has_format() || name.is_empty())
            {
                sink.position = position;
                sink.damage("the text from here on is no PostgreSQL log with English messages");
            }
        }
        sink.depth -= 1;
    }
}
