//! A log that is read while it is being written.

use memchr::memrchr;

use crate::repeats::Repeats;
use crate::sink::Sink;
use crate::stream::{Stream, Supply};
use crate::{CHUNK, Error, Event, Format, Place, detect};

/// Takes uncompressed text in pieces of any size, and visits events as [`crate::read`] does.
pub struct GrowingLog {
    stream: Stream,
    repeats: Repeats,
    format: Option<Format>,
    start: Place,
}

impl GrowingLog {
    /// The text will begin at `start` in its file. With no `format`, the text tells.
    pub fn new(format: Option<Format>, start: Place) -> Self {
        let mut stream = Stream::of_file(start);
        format.inspect(|&format| stream.set_format(format));
        Self { stream, repeats: Repeats::default(), format, start }
    }

    pub fn format(&self) -> Option<Format> {
        self.format
    }

    /// Every record before this place has been visited, so another reader can go on from it.
    pub fn resume_at(&self) -> Place {
        self.stream.first_held().unwrap_or(self.start)
    }

    pub fn append(&mut self, text: &[u8], visit: &mut dyn FnMut(u64, Event)) -> Result<(), Error> {
        self.stream.append(text, &mut Sink::new(&mut self.repeats, visit));
        if self.format.is_none() && self.stream.buffer.len() >= CHUNK {
            self.detect(self.stream.buffer.len());
            self.format.ok_or(Error::UnknownFormat)?;
        }
        Ok(())
    }

    fn detect(&mut self, length: usize) {
        if self.format.is_none() {
            self.format = detect::of_file(&self.stream.buffer[..length]);
            self.format.inspect(|&format| self.stream.set_format(format));
        }
    }

    /// In most formats only later text shows that a record has ended. So call this at short, regular
    /// intervals: a record of whole lines that has not grown between two ticks is taken as it is.
    pub fn tick(&mut self, visit: &mut dyn FnMut(u64, Event)) {
        if self.format.is_none() {
            // Half a line can look like another format.
            self.detect(memrchr(b'\n', &self.stream.buffer).map_or(0, |end| end + 1));
        }
        self.stream.tick(&mut Sink::new(&mut self.repeats, visit));
    }

    /// No more text will come.
    pub fn finish(&mut self, visit: &mut dyn FnMut(u64, Event)) -> Result<(), Error> {
        self.detect(self.stream.buffer.len());
        if self.format.is_none() && !self.stream.buffer.trim_ascii().is_empty() {
            return Err(Error::UnknownFormat);
        }
        self.stream.drain(Supply::Ended, &mut Sink::new(&mut self.repeats, visit));
        Ok(())
    }
}
