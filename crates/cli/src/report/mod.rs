//! `sqlguard report`: one HTML page for an auditor.

mod content;
mod database;
mod logs;
mod page;
mod timeline;

use std::path::PathBuf;

use crate::destination::Destination;
use crate::{Outcome, judge, output, scan};

#[derive(clap::Args)]
pub struct Options {
    /// Logs or .sql files to scan [default: read the alerts of a database]
    #[arg(value_name = "FILE", conflicts_with = "dbname")]
    files: Vec<PathBuf>,
    /// A database's name, URL or connection string; libpq's variables fill in the rest. Repeat it for more
    #[arg(short, long)]
    dbname: Vec<String>,
    /// Leave out a database's alerts and changes before this time, such as 2026-01-31 or '2026-01-31 14:00+01'
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Leave out those from this time on
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    #[arg(short, long, value_name = "FILE", default_value = "sqlguard-report.html")]
    output: PathBuf,
    /// How many fingerprints to describe for each database, and how many changes
    #[arg(long, default_value_t = 500)]
    limit: u32,
    #[command(flatten, next_help_heading = "For logs")]
    reading: scan::Reading,
    #[command(flatten)]
    judging: judge::Options,
}

pub fn run(mut options: Options) -> anyhow::Result<Outcome> {
    let is_url = |name: &&str| name.starts_with("postgres://") || name.starts_with("postgresql://");
    let urls: Option<Vec<_>> =
        options.files.iter().map(|name| name.to_str().filter(is_url).map(String::from)).collect();
    if let Some(urls) = urls {
        options.dbname.extend(urls);
        options.files.clear();
    }
    let has_range = options.since.is_some() || options.until.is_some();
    anyhow::ensure!(
        options.files.is_empty() || !has_range,
        "--since and --until apply to databases, and not to files"
    );
    let mut page = Destination::create(options.output.clone(), &options.files, 0o666)?;
    let (mut report, complete) = match options.files.is_empty() {
        true => (database::read(&options)?, true),
        false => logs::read(&options)?,
    };
    report.arrange();
    page.write(&page::render(&report, options.limit as usize))?;
    page.finish()?;
    let points = output::counted(report.points.len() as u64, "injection point");
    output::say(format_args!(
        "Wrote {}: {points}, {} flagged.",
        options.output.display(),
        report.tally.count
    ));
    Ok(Outcome::of(report.tally.count > 0 || !report.points.is_empty(), complete))
}
