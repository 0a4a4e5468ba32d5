//! Tells from a JSON record's fields who wrote it, and where the server's message is in it.

use std::time::{Duration, UNIX_EPOCH};

use super::record::{Cell, Jsonlog, Record};
use crate::export::Export;
use crate::message::{self, Label, Messages};
use crate::session::{Session, Source, without_port};
use crate::sink::{Extent, Sink};
use crate::stream::Streams;
use crate::syslog::{Header, Syslog};
use crate::{Parser, Place, stderr};

#[derive(Default)]
pub struct Services {
    messages: Messages,
    export: Export,
    streams: Streams,
    journal: Syslog,
}

fn session<'a>(record: &'a Record) -> Session<'a> {
    let client = match &*record.remote_host {
        b"" => without_port(&record.connection_from),
        host => host,
    };
    let time = record.timestamp.text().as_bytes();
    Session { time, role: &record.user, database: &record.dbname, client }
}

impl Services {
    pub fn read(&mut self, record: &Record, sink: &mut Sink) {
        if !self.read_known(record, sink) {
            sink.damage("the JSON record holds no message of a known log");
        }
    }

    pub fn read_jsonlog(&mut self, record: &Jsonlog, sink: &mut Sink) {
        let Jsonlog { timestamp, user, dbname, remote_host, error_severity, message, statement } =
            record;
        let session =
            Session { time: timestamp, role: user, database: dbname, client: remote_host };
        self.messages.read_record(
            error_severity,
            message,
            statement,
            Source::Fields(session),
            sink,
        );
    }

    /// Says whether the record is of a known kind.
    fn read_known(&mut self, record: &Record, sink: &mut Sink) -> bool {
        let source = Source::Fields(session(record));
        if let Some(audit) = &record.audit {
            message::audited(&audit.statement, source, sink);
            return true;
        }
        if !record.error_severity.is_empty() {
            self.read_message(record, source, sink);
            return true;
        }
        let (timestamp, time) = (record.timestamp.text(), record.time.text());
        sink.position = sink.position.at_time(timestamp.as_bytes()).at_time(time.as_bytes());
        if !record.audit_class.text().is_empty() {
            let is_cut = !matches!(record.chunk_count.text(), "" | "1");
            if is_cut {
                sink.damage("Cloud SQL split the pgaudit record into chunks");
            }
            sink.with_extent(if is_cut { Extent::Cut } else { Extent::Whole }, |sink| {
                message::audited(&record.statement, source, sink);
            });
        } else if let Some(records) = &record.records {
            records.iter().for_each(|record| self.read(record, sink));
        } else if let Some(line) = &record.log.0 {
            // Docker ends a line with its newline, and splits a long one. Log shippers take it off.
            let end: &[u8] = match record.stream.text() {
                "" if !line.ends_with(b"\n") => b"\n",
                _ => b"",
            };
            self.streams.push(b"", &[line, end].concat(), sink);
        } else if let Some(text) = &record.log_file_data.0 {
            self.streams.push(b"", text, sink);
        } else if let Some(entry) = record.text_payload.0.as_ref().or(record.message.0.as_ref()) {
            self.export.add(timestamp, entry, sink);
        } else if let Ok(microseconds) = record.journal_microseconds.text().parse() {
            self.read_journal(record, Duration::from_micros(microseconds), sink);
        } else {
            let is_known = record.record.as_ref().is_some_and(|inner| self.read_known(inner, sink));
            return is_known
                || [&record.service_mark, &record.ts].iter().any(|mark| !mark.text().is_empty());
        }
        true
    }

    fn read_message(&mut self, record: &Record, source: Source, sink: &mut Sink) {
        let (severity, statement) = (&*record.error_severity, &*record.statement);
        if record.user.0.is_some() {
            return self.messages.read_record(severity, &record.message, statement, source, sink);
        }
        // Azure has no field for the role. It gives the prefix, apart or at the message's start.
        sink.position = sink.position.at_time(record.timestamp.text().as_bytes());
        let is_own =
            |label| label == Label::Statement || Label::ending(severity) == Some((b"", label));
        let is_prefix = |text: &[u8]| !text.contains(&b'\n') && !message::holds_statement(text);
        match stderr::split_line(&record.message) {
            Some((prefix, label, text)) if is_own(label) && is_prefix(prefix) => {
                self.messages.read(label, text, Source::Prefix(prefix), sink);
                if !statement.is_empty() {
                    self.messages.read(Label::Statement, statement, Source::Prefix(prefix), sink);
                }
            }
            _ => {
                let source = Source::Prefix(&record.prefix);
                self.messages.read_record(severity, &record.message, statement, source, sink);
            }
        }
    }

    fn read_journal(&mut self, record: &Record, since_epoch: Duration, sink: &mut Sink) {
        let seconds = Duration::from_secs(u64::from(since_epoch.as_secs() as u32));
        let time = humantime::format_rfc3339_seconds(UNIX_EPOCH + seconds).to_string();
        let header = Header {
            time: time.as_bytes(),
            host: record.journal_host.text().as_bytes(),
            program: record.journal_program.text().as_bytes(),
            process: record.journal_process.text().as_bytes(),
        };
        match &record.journal_message.0 {
            Some(message) => self.journal.add(&header, message, sink),
            None => sink.damage("journalctl left the text out; give it --all"),
        }
    }

    pub fn read_row(&mut self, row: &[Cell], sink: &mut Sink) {
        let cell =
            |name: &[u8]| row.iter().find(|cell| *cell.field == *name).map(|cell| &*cell.value);
        let time = String::from_utf8_lossy(cell(b"@timestamp").unwrap_or_default());
        match cell(b"@message") {
            Some(entry) => self.export.add(&time, entry, sink),
            None => sink.damage("the row has no @message"),
        }
    }

    pub fn tick(&mut self, sink: &mut Sink) {
        self.export.tick(sink);
        self.streams.tick(sink);
        self.journal.tick(sink);
    }

    pub fn first_held(&self) -> Option<Place> {
        let held = [self.export.first_held(), self.streams.first_held(), self.journal.first_held()];
        held.into_iter().flatten().min()
    }

    pub fn finish(&mut self, sink: &mut Sink) {
        self.export.finish(sink);
        self.streams.finish(sink);
        self.journal.finish(sink);
    }
}
