//! jsonlog. Its strings are in each database's own encoding, so they are read as bytes.

use std::borrow::Cow;

use serde::Deserialize;

use crate::session::{Session, Source};
use crate::{Event, Parser, line_length, message};

#[derive(Default, Deserialize)]
struct Bytes<'a>(#[serde(borrow, with = "serde_bytes")] Cow<'a, [u8]>);

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Record<'a> {
    timestamp: Bytes<'a>,
    user: Bytes<'a>,
    dbname: Bytes<'a>,
    remote_host: Bytes<'a>,
    error_severity: Bytes<'a>,
    message: Bytes<'a>,
    statement: Bytes<'a>,
}

pub struct Json;

impl Parser for Json {
    fn take(&mut self, text: &[u8], is_last: bool, visit: &mut dyn FnMut(Event)) -> Option<usize> {
        let line = &text[..line_length(text, is_last)?];
        match serde_json::from_slice::<Record>(line) {
            Ok(record) if !record.error_severity.0.is_empty() => {
                let source = Source::Fields(Session {
                    time: &record.timestamp.0,
                    role: &record.user.0,
                    database: &record.dbname.0,
                    client: &record.remote_host.0,
                });
                message::read_record(
                    &record.error_severity.0,
                    &record.message.0,
                    &record.statement.0,
                    source,
                    visit,
                );
            }
            _ if line.trim_ascii().is_empty() => {}
            _ => visit(Event::Damaged("the line is no jsonlog record")),
        }
        Some(line.len())
    }
}
