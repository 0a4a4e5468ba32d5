//! `sqlguard scan`: what the guard would have flagged in logs and scripts.

mod baseline;
mod files;
mod findings;
mod judge;
mod scanner;

use std::io::Write;
use std::path::PathBuf;

pub use files::Options as Reading;
pub use findings::{FlaggedShapes, Group};
pub use scanner::Scanner;

use crate::Outcome;
use crate::output::{self, ALARM, STRONG, cell, inert};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
}

#[derive(clap::Args)]
pub struct Options {
    /// Logs or .sql files, compressed or not; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// List only the statements on which this model's verdict differs
    #[arg(long, value_name = "MODEL")]
    compare: Option<PathBuf>,
    /// Write the unflagged statements here, for sqlguard.import_policy()
    #[arg(long, value_name = "FILE")]
    write_baseline: Option<PathBuf>,
    /// The role in the baseline, where the log names none
    #[arg(long, requires = "write_baseline")]
    role: Option<String>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    judging: crate::judge::Options,
}

pub fn run(options: Options) -> anyhow::Result<Outcome> {
    let mut scanner = Scanner::new(&options.judging, &options.reading)?;
    if let Some(model) = &options.compare {
        scanner.compare_with(&options.judging, model)?;
    }
    let inputs: Vec<_> = options.files.iter().chain(&options.compare).cloned().collect();
    scanner.baseline = options
        .write_baseline
        .map(|path| baseline::BaselineFile::create(path, &inputs, options.role))
        .transpose()?;
    let unread = options.reading.read_and_count(&options.files, &mut scanner)?;
    // The findings are listed whether or not the baseline could be written.
    let written = scanner.baseline.take().map(|baseline| baseline.finish(unread.files == 0));
    let findings = scanner.findings;
    let groups = findings.by_count();
    let mut out = anstream::stdout().lock();
    match options.format {
        Format::Text => groups.iter().try_for_each(|group| write_text(&mut out, group))?,
        Format::Json => groups.iter().try_for_each(|group| output::json_line(&mut out, group))?,
        Format::Csv => write_csv(&mut out, &groups)?,
    }
    let verb = if options.compare.is_some() { "get another verdict" } else { "flagged" };
    output::say(format_args!(
        "{} statements judged; {} {verb}, of {} shapes.{}",
        findings.judged,
        findings.flagged,
        groups.len(),
        unread.sentence("record")
    ));
    written.transpose()?;
    Ok(Outcome::of(findings.flagged > 0, unread.is_nothing()))
}

fn write_text(out: &mut impl Write, group: &Group) -> std::io::Result<()> {
    let kind = group.kind.unwrap_or(group.cause);
    let scores: Vec<_> = [group.score, group.other_score]
        .iter()
        .flatten()
        .map(|score| format!("{score:.2}"))
        .collect();
    writeln!(out, "{ALARM}{kind}{ALARM:#}  {} times  {}", group.count, group.fingerprint)?;
    writeln!(out, "  {STRONG}{}{STRONG:#}", inert(&group.statement))?;
    let times: Vec<&str> =
        [&group.first_seen, &group.last_seen].into_iter().flatten().map(String::as_str).collect();
    let details = [
        ("evidence", group.evidence.clone()),
        ("point", group.point.clone().unwrap_or_default()),
        ("score", scores.join(" -> ")),
        ("first at", format!("{}:{}", group.file, group.line)),
        ("seen", times.join(" to ")),
        ("roles", group.roles.to_string()),
        ("clients", group.clients.to_string()),
    ];
    for (label, value) in details.iter().filter(|(_, value)| !value.is_empty()) {
        writeln!(out, "  {label:9} {}", inert(value))?;
    }
    writeln!(out)
}

fn write_csv(out: &mut impl Write, groups: &[&Group]) -> anyhow::Result<()> {
    let columns = "fingerprint count cause kind score other_score first_seen last_seen file line roles clients statement evidence";
    // The library's own error would hide that a pipe was closed.
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(columns.split(' '))?;
    for group in groups {
        let fields = serde_json::to_value(group)?;
        writer.write_record(columns.split(' ').map(|column| match (column, &fields[column]) {
            ("roles", _) => cell(&group.roles.to_string()),
            ("clients", _) => cell(&group.clients.to_string()),
            (_, serde_json::Value::String(text)) => cell(text),
            (_, serde_json::Value::Null) => String::new(),
            (_, number) => number.to_string(),
        }))?;
    }
    Ok(out.write_all(&writer.into_inner()?)?)
}
