//! Writes a scan's findings for people, programs and spreadsheets.

use std::io::{self, Write};

use super::{Group, InjectionPoint};
use crate::output::{self, ALARM, STRONG, cell, counted, inert};

const COLUMNS: &str = "fingerprint count cause kind score other_score first_seen last_seen file line roles clients statement evidence point injectable_query";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Csv,
}

impl Format {
    pub fn write_header(self, out: &mut impl Write) -> anyhow::Result<()> {
        if self == Self::Csv { write_row(out, COLUMNS.split(' ').map(Into::into)) } else { Ok(()) }
    }

    pub fn write_finding(self, out: &mut impl Write, group: &Group) -> anyhow::Result<()> {
        match self {
            Self::Text => Ok(write_text(out, group)?),
            Self::Json => Ok(output::json_line(out, group)?),
            Self::Csv => write_csv(out, group),
        }
    }

    /// The other formats have one kind of row, and each names its point.
    pub fn write_point(self, out: &mut impl Write, point: &InjectionPoint) -> io::Result<()> {
        if self != Self::Text {
            return Ok(());
        }
        let (attempts, shapes) =
            (counted(point.attempts, "attempt"), counted(point.shapes, "shape"));
        writeln!(out, "{ALARM}injectable query{ALARM:#}  {attempts}, of {shapes}")?;
        let details = [
            ("point", point.point.clone() + if point.is_sealed { " (sealed)" } else { "" }),
            ("seen", period(&point.first_seen, &point.last_seen)),
            ("roles", point.roles.to_string()),
        ];
        write_details(out, &point.statement, &details)
    }
}

fn period(first: &Option<String>, last: &Option<String>) -> String {
    let mut times: Vec<&str> = [first, last].into_iter().flatten().map(String::as_str).collect();
    times.dedup();
    times.join(" to ")
}

fn write_details(out: &mut impl Write, sql: &str, details: &[(&str, String)]) -> io::Result<()> {
    writeln!(out, "  {STRONG}{}{STRONG:#}", inert(sql))?;
    for (label, value) in details.iter().filter(|(_, value)| !value.is_empty()) {
        writeln!(out, "  {label:10} {}", inert(value))?;
    }
    writeln!(out)
}

fn write_text(out: &mut impl Write, group: &Group) -> io::Result<()> {
    let (kind, times) = (group.kind.unwrap_or(group.cause), counted(group.count, "time"));
    let scores: Vec<_> = [group.score, group.other_score]
        .iter()
        .flatten()
        .map(|score| format!("{score:.2}"))
        .collect();
    writeln!(out, "{ALARM}{kind}{ALARM:#}  {times}  {}", group.fingerprint)?;
    let details = [
        ("evidence", group.evidence.clone()),
        ("injectable", group.injectable_query.clone().unwrap_or_default()),
        ("score", scores.join(" -> ")),
        ("first at", format!("{}:{}", group.file, group.line)),
        ("seen", period(&group.first_seen, &group.last_seen)),
        ("roles", group.roles.to_string()),
        ("clients", group.clients.to_string()),
    ];
    write_details(out, &group.statement, &details)
}

fn write_csv(out: &mut impl Write, group: &Group) -> anyhow::Result<()> {
    let fields = serde_json::to_value(group)?;
    let cells = COLUMNS.split(' ').map(|column| match (column, &fields[column]) {
        ("roles", _) => cell(&group.roles.to_string()),
        ("clients", _) => cell(&group.clients.to_string()),
        (_, serde_json::Value::String(text)) => cell(text),
        (_, serde_json::Value::Null) => String::new(),
        (_, number) => number.to_string(),
    });
    write_row(out, cells)
}

fn write_row(out: &mut impl Write, cells: impl Iterator<Item = String>) -> anyhow::Result<()> {
    // The library's own error would hide that a pipe was closed.
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(cells)?;
    Ok(out.write_all(&writer.into_inner()?)?)
}
