//! CSV with a header, as the consoles of CloudWatch, Cloud Logging and Azure Monitor export it.

use std::ops::Range;

use crate::csvlog::{self, Split};
use crate::export::Export;
use crate::sink::Sink;
use crate::{Parser, Place, line_length};

const MESSAGE_NAMES: &[&str] = &["textPayload", "@message", "message", "Message"];
const TIME_NAMES: &[&str] = &["timestamp", "@timestamp", "TimeGenerated"];

#[derive(Clone, Copy)]
struct Columns {
    count: usize,
    message: usize,
    time: Option<usize>,
}

#[derive(Default)]
pub struct Table {
    columns: Option<Columns>,
    fields: Vec<Range<usize>>,
    export: Export,
}

fn columns(header: &[u8]) -> Option<Columns> {
    let mut fields = Vec::new();
    let Split::Length(_) = csvlog::split(header, true, &mut fields) else { return None };
    let find = |names: &[&str]| {
        names.iter().find_map(|name| {
            let is_named = |field: &Range<usize>| {
                csvlog::value(&header[field.clone()]).trim_ascii() == name.as_bytes()
            };
            fields.iter().position(is_named)
        })
    };
    Some(Columns { count: fields.len(), message: find(MESSAGE_NAMES)?, time: find(TIME_NAMES) })
}

pub fn is_header(line: &[u8]) -> bool {
    columns(line).is_some() && !csvlog::is_header(line) && !crate::stderr::is_surely_postgres(line)
}

impl Parser for Table {
    fn take(&mut self, text: &[u8], is_last: bool, sink: &mut Sink) -> Option<usize> {
        let line = &text[..line_length(text, is_last)?];
        match (csvlog::split(text, is_last, &mut self.fields), self.columns) {
            (Split::Unfinished, _) => return None,
            (Split::Length(length), Some(columns)) if self.fields.len() == columns.count => {
                let field = |column: usize| csvlog::value(&text[self.fields[column].clone()]);
                let time = columns.time.map(field).unwrap_or_default();
                let time = String::from_utf8_lossy(&time);
                self.export.add(time.trim(), &field(columns.message), sink);
                return Some(length);
            }
            (_, None) if is_header(line) => self.columns = columns(line),
            _ if line.trim_ascii().is_empty() => {}
            _ => sink.damage("the row does not have the header's columns"),
        }
        Some(line.len())
    }

    fn tick(&mut self, sink: &mut Sink) {
        self.export.tick(sink);
    }

    fn first_held(&self) -> Option<Place> {
        self.export.first_held()
    }

    fn finish(&mut self, sink: &mut Sink) {
        self.export.finish(sink);
    }
}
