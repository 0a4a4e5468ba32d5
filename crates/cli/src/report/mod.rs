//! `sqlguard report`: one HTML page for an auditor.

mod database;
mod logs;
mod page;

use std::path::PathBuf;

use serde::Deserialize;

use crate::destination::Destination;
use crate::{Outcome, judge, output, scan};

#[derive(clap::Args)]
pub struct Options {
    /// Logs or .sql files to scan [default: read the alerts of a database]
    #[arg(value_name = "FILE", conflicts_with = "dbname")]
    files: Vec<PathBuf>,
    /// A database's name, URL or connection string; libpq's variables fill in the rest
    #[arg(short, long)]
    dbname: Option<String>,
    #[arg(short, long, value_name = "FILE", default_value = "sqlguard-report.html")]
    output: PathBuf,
    /// How many fingerprints to describe, the most frequent first
    #[arg(long, default_value_t = 500)]
    limit: u32,
    #[command(flatten, next_help_heading = "For logs")]
    reading: scan::Reading,
    #[command(flatten)]
    judging: judge::Options,
}

type Counts = Vec<(String, u64)>;

#[derive(Deserialize)]
struct Report {
    source: String,
    judged: u64,
    /// What `judged` covers.
    judged_scope: String,
    flagged: u64,
    /// A log does not tell.
    blocked: Option<u64>,
    fingerprints: u64,
    /// By hour, as `2026-01-31 23`.
    timeline: Counts,
    kinds: Counts,
    roles: Counts,
    clients: Counts,
    findings: Vec<ReportEntry>,
}

#[derive(Deserialize)]
struct ReportEntry {
    fingerprint: Option<String>,
    kind: String,
    count: u64,
    blocked: Option<u64>,
    score: Option<f64>,
    first_seen: Option<String>,
    last_seen: Option<String>,
    roles: String,
    statement: Option<String>,
    evidence: Option<String>,
    summary: Option<String>,
    tokens: Vec<Token>,
    similar_cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Token {
    token: String,
    contribution: Option<f64>,
}

#[derive(Deserialize)]
struct Case {
    statement: String,
    is_injection: bool,
    similarity: f64,
}

pub fn run(mut options: Options) -> anyhow::Result<Outcome> {
    if let [only] = &options.files[..]
        && let Some(url) = only
            .to_str()
            .filter(|name| name.starts_with("postgres://") || name.starts_with("postgresql://"))
    {
        options.dbname = Some(url.into());
        options.files.clear();
    }
    let mut page = Destination::create(options.output.clone(), &options.files, 0o666)?;
    let (report, complete) = match options.files.is_empty() {
        true => {
            (database::read(options.dbname.as_deref().unwrap_or_default(), options.limit)?, true)
        }
        false => logs::read(&options)?,
    };
    page.write(&page::render(&report))?;
    page.finish()?;
    let (path, flagged, shapes) = (options.output.display(), report.flagged, report.fingerprints);
    output::say(format_args!("Wrote {path}: {flagged} flagged, of {shapes} shapes."));
    Ok(Outcome::of(report.flagged > 0, complete))
}
