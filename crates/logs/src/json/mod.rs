//! JSON records: one a line, spread over lines, or in an array of any length.

mod record;
mod services;

use std::io::Read;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::de::IgnoredAny;
use serde_json::Deserializer;

use crate::sink::Sink;
use crate::{Parser, Place, line_length, lines, pattern};
use record::{Cell, Jsonlog, Record};
use services::Services;

#[derive(Default)]
pub struct Json {
    services: Services,
    /// The records are the items of an object's first field, such as "events".
    is_in_wrapper: bool,
    /// So many bytes ahead hold no line that begins with a brace.
    searched: usize,
    /// The lines that follow a damaged record's first are part of the same damage.
    is_damaged: bool,
}

impl Json {
    /// A line that begins with a brace begins a record, so a cut record cannot swallow the next.
    fn end_of_record(&mut self, text: &[u8]) -> Option<usize> {
        static NEXT: LazyLock<Finder> = LazyLock::new(|| Finder::new(b"\n{"));
        let found = NEXT.find(&text[self.searched..]).map(|at| self.searched + at);
        self.searched = found.unwrap_or(text.len() - 1);
        found.map(|newline| newline + 1)
    }

    /// The length of the value or punctuation with which the text begins.
    fn read(&mut self, text: &[u8], sink: &mut Sink) -> serde_json::Result<usize> {
        let wrapper = pattern!(
            r#"\A\{\s*("queryLanguage"\s*:\s*"\w*",\s*)?"(events|records|entries|results)"\s*:\s*\["#
        );
        match text {
            _ if text.starts_with(br#"{"timestamp":""#) => {
                let mut records = Deserializer::from_slice(text).into_iter::<Jsonlog>();
                if let Some(Ok(record)) = &records.next()
                    && !record.error_severity.is_empty()
                {
                    self.is_damaged = false;
                    self.services.read_jsonlog(record, sink);
                    return Ok(records.byte_offset());
                }
            }
            [b'{', ..] if let Some(opening) = wrapper.find(text) => {
                self.is_in_wrapper = true;
                return Ok(opening.end());
            }
            [b'[', ..] if self.is_in_wrapper => {
                let mut rows = Deserializer::from_slice(text).into_iter::<Vec<Cell>>();
                self.services.read_row(&rows.next().transpose()?.unwrap_or_default(), sink);
                return Ok(rows.byte_offset());
            }
            [b']', fields @ ..] if self.is_in_wrapper => {
                // The wrapper's other fields are read as those of an object of their own.
                const OPENING: &[u8] = br#"{"":0"#;
                let mut rest =
                    Deserializer::from_reader(OPENING.chain(fields)).into_iter::<IgnoredAny>();
                rest.next().transpose()?;
                self.is_in_wrapper = false;
                return Ok(1 + rest.byte_offset() - OPENING.len());
            }
            [b'[' | b']' | b',', ..] => return Ok(1),
            _ => {}
        }
        let mut records = Deserializer::from_slice(text).into_iter::<Record>();
        if let Some(record) = records.next().transpose()? {
            self.is_damaged = false;
            self.services.read(&record, sink);
        }
        Ok(records.byte_offset())
    }

    fn length(&mut self, text: &[u8], is_last: bool, sink: &mut Sink) -> Option<usize> {
        let blank = text.len() - text.trim_ascii_start().len();
        if blank > 0 {
            return Some(blank);
        }
        let end = self.end_of_record(text);
        let record = &text[..end.unwrap_or(text.len())];
        let length = match self.read(record, sink) {
            Ok(length) => return Some(length + usize::from(text.get(length) == Some(&b'\n'))),
            Err(error) if error.is_eof() => end.or(is_last.then_some(text.len()))?,
            Err(error) => {
                let start = lines(record).take(error.line().saturating_sub(1)).flatten().count();
                let is_bounded = is_last || end.is_some();
                (start + line_length(&record[start..], is_bounded)?).max(1)
            }
        };
        if !std::mem::replace(&mut self.is_damaged, true) || text[0] == b'{' {
            sink.damage("the text is no whole JSON record");
        }
        Some(length)
    }
}

impl Parser for Json {
    fn take(&mut self, text: &[u8], is_last: bool, sink: &mut Sink) -> Option<usize> {
        let length = self.length(text, is_last, sink)?;
        self.searched = self.searched.saturating_sub(length);
        Some(length)
    }

    fn lose_place(&mut self) {
        (self.searched, self.is_damaged) = (0, true);
    }

    fn tick(&mut self, sink: &mut Sink) {
        self.services.tick(sink);
    }

    fn first_held(&self) -> Option<Place> {
        self.services.first_held()
    }

    fn finish(&mut self, sink: &mut Sink) {
        self.services.finish(sink);
    }
}
