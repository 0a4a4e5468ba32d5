//! The fields of one JSON record, whichever service wrote it. A database's strings are in its own
//! encoding, so they are read as bytes.

use std::borrow::Cow;
use std::ops::Deref;

use serde::Deserialize;
use serde_json::value::RawValue;

/// Empty if it is absent or null.
#[derive(Default, Deserialize)]
pub struct Bytes<'a>(#[serde(borrow, with = "serde_bytes")] pub Option<Cow<'a, [u8]>>);

impl Deref for Bytes<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.as_deref().unwrap_or_default()
    }
}

/// A field that is a string for one service and a number for another.
#[derive(Default, Deserialize)]
pub struct Scalar<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl Scalar<'_> {
    pub fn text(&self) -> &str {
        self.0.map_or("", |raw| raw.get().trim_matches('"'))
    }
}

/// The server's own record, which is quicker to read with only its own fields.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Jsonlog<'a> {
    pub timestamp: Bytes<'a>,
    pub user: Bytes<'a>,
    pub dbname: Bytes<'a>,
    pub remote_host: Bytes<'a>,
    pub error_severity: Bytes<'a>,
    pub message: Bytes<'a>,
    pub statement: Bytes<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Record<'a> {
    // jsonlog. The other names are CloudNativePG's, Azure's and CloudWatch's.
    #[serde(alias = "log_time", alias = "@timestamp", alias = "TimeGenerated")]
    pub timestamp: Scalar<'a>,
    #[serde(alias = "user_name")]
    pub user: Bytes<'a>,
    #[serde(alias = "database_name", alias = "database")]
    pub dbname: Bytes<'a>,
    pub remote_host: Bytes<'a>,
    #[serde(alias = "errorLevel", alias = "errorLevel_s", alias = "ErrorLevel")]
    pub error_severity: Bytes<'a>,
    #[serde(alias = "Message", alias = "@message")]
    pub message: Bytes<'a>,
    #[serde(alias = "query", alias = "Statement", alias = "statement_s")]
    pub statement: Bytes<'a>,

    /// CloudNativePG, Azure and Google each put the server's fields one level down.
    #[serde(
        alias = "properties",
        alias = "jsonPayload",
        alias = "protoPayload",
        alias = "request"
    )]
    pub record: Option<Box<Record<'a>>>,
    #[serde(alias = "events", alias = "logEvents", alias = "entries")]
    pub records: Option<Vec<Record<'a>>>,
    /// A field that each of a service's records has, even those that are not the server's.
    #[serde(rename = "logging_pod", alias = "logName", alias = "messageType")]
    #[serde(alias = "category", alias = "Category")]
    pub service_mark: Scalar<'a>,

    // CloudNativePG
    pub ts: Scalar<'a>,
    pub connection_from: Bytes<'a>,
    pub audit: Option<Box<Record<'a>>>,

    // Azure
    #[serde(alias = "prefix_s")]
    pub prefix: Bytes<'a>,

    // Docker
    pub log: Bytes<'a>,
    pub stream: Scalar<'a>,
    pub time: Scalar<'a>,

    // Cloud SQL
    #[serde(rename = "textPayload")]
    pub text_payload: Bytes<'a>,
    #[serde(rename = "auditClass")]
    pub audit_class: Scalar<'a>,
    #[serde(rename = "chunkCount")]
    pub chunk_count: Scalar<'a>,

    // RDS
    #[serde(rename = "LogFileData")]
    pub log_file_data: Bytes<'a>,

    // journald
    #[serde(rename = "MESSAGE")]
    pub journal_message: Bytes<'a>,
    #[serde(rename = "SYSLOG_IDENTIFIER")]
    pub journal_program: Scalar<'a>,
    #[serde(rename = "_HOSTNAME")]
    pub journal_host: Scalar<'a>,
    #[serde(rename = "_PID")]
    pub journal_process: Scalar<'a>,
    #[serde(rename = "__REALTIME_TIMESTAMP")]
    pub journal_microseconds: Scalar<'a>,
}

/// One cell of a row of CloudWatch Logs Insights.
#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
pub struct Cell<'a> {
    pub field: Bytes<'a>,
    pub value: Bytes<'a>,
}
