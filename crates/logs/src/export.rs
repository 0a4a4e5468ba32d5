//! The entries that a cloud's log service hands out. Each is a message or a line of one, and they
//! often come newest first.

use std::time::{Duration, UNIX_EPOCH};

use crate::sink::{Position, Sink};
use crate::stream::Streams;
use crate::{MAX_RECORD, Place, lines, stderr};

/// So much is put in order at a time.
const BATCH_BYTES: usize = 16 << 20;
/// What an entry costs besides its text.
const ENTRY_BYTES: usize = 100;

#[derive(Default)]
pub struct Export {
    batch: Vec<(Option<Duration>, Position, Vec<u8>)>,
    held_bytes: usize,
    streams: Streams,
}

/// CloudWatch counts milliseconds, and the others write a date.
fn since_epoch(time: &str) -> Option<Duration> {
    let written = || humantime::parse_rfc3339_weak(time).ok()?.duration_since(UNIX_EPOCH).ok();
    time.parse().ok().map(Duration::from_millis).or_else(written)
}

impl Export {
    pub fn add(&mut self, time: &str, entry: &[u8], sink: &mut Sink) {
        let mut text = Vec::with_capacity(entry.len() + 1);
        for line in lines(entry) {
            // A service that joins a message's lines may take their tabs off.
            if !text.is_empty() && !line.starts_with(b"\t") && stderr::split_line(line).is_none() {
                text.push(b'\t');
            }
            text.extend(line);
        }
        if !text.ends_with(b"\n") {
            text.push(b'\n');
        }
        self.held_bytes += ENTRY_BYTES + text.len();
        // Where the newest come first, a message is whole once its first line has come.
        let is_due = self.held_bytes > BATCH_BYTES
            && stderr::split_line(&text).is_some_and(|(_, label, _)| label.begins_message());
        self.batch.push((since_epoch(time), sink.position.at_time(time.as_bytes()), text));
        if is_due || self.held_bytes > MAX_RECORD {
            self.read_batch(sink);
        }
    }

    fn read_batch(&mut self, sink: &mut Sink) {
        let mut batch = std::mem::take(&mut self.batch);
        if batch.iter().all(|(time, ..)| time.is_some()) {
            // Entries of one moment keep their order, or its reverse.
            if batch.first().map(|first| first.0) > batch.last().map(|last| last.0) {
                batch.reverse();
            }
            batch.sort_by_key(|(time, ..)| *time);
        }
        for (_, position, text) in batch {
            sink.position = position;
            self.streams.push(b"", &text, sink);
        }
        self.held_bytes = 0;
    }

    pub fn tick(&mut self, sink: &mut Sink) {
        self.read_batch(sink);
        self.streams.tick(sink);
    }

    pub fn first_held(&self) -> Option<Place> {
        let waiting = self.batch.first().map(|(_, position, _)| position.place);
        waiting.into_iter().chain(self.streams.first_held()).min()
    }

    pub fn finish(&mut self, sink: &mut Sink) {
        self.read_batch(sink);
        self.streams.finish(sink);
    }
}
