//! `sqlguard scan`: what the guard would have flagged in logs and scripts.

mod baseline;
mod context;
mod feed;
mod files;
mod findings;
mod follow;
mod judge;
mod listing;
mod scanner;

use std::path::PathBuf;

pub use files::Options as Reading;
pub use findings::{FlaggedShapes, Group, InjectionPoint};
use listing::Format;
pub use scanner::Scanner;

use crate::Outcome;
use crate::output::{self, counted};

#[derive(clap::Args)]
pub struct Options {
    /// Logs or .sql files, compressed or not; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Keep reading as the logs grow and are rotated. A folder stands for the logs in it
    #[arg(short, long, conflicts_with_all = ["compare", "write_baseline"])]
    follow: bool,
    /// Keep the context and the place in each log here, and go on from them
    #[arg(long, value_name = "FOLDER", requires = "follow")]
    state: Option<PathBuf>,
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
    if options.follow {
        return follow::run(&options, scanner);
    }
    if let Some(model) = &options.compare {
        scanner.compare_with(&options.judging, model)?;
    }
    let inputs: Vec<_> = options.files.iter().chain(&options.compare).cloned().collect();
    scanner.baseline = options
        .write_baseline
        .map(|path| baseline::BaselineFile::create(path, &inputs, options.role))
        .transpose()?;
    options.reading.read_files(&options.files, &mut scanner)?;
    // The findings are listed whether or not the baseline could be written.
    let Scanner { baseline, findings, unread, .. } = scanner;
    let written = baseline.map(|baseline| baseline.finish(unread.files == 0));
    let (groups, points) = (findings.by_count(), findings.points());
    let (format, mut out) = (options.format, anstream::stdout().lock());
    format.write_header(&mut out)?;
    groups.iter().try_for_each(|group| format.write_finding(&mut out, group))?;
    points.iter().try_for_each(|point| format.write_point(&mut out, point))?;
    output::say(format_args!(
        "{} judged; {} {}, of {}{}.{}",
        counted(findings.judged, "statement"),
        findings.flagged,
        if options.compare.is_some() { "with another verdict" } else { "flagged" },
        counted(groups.len() as u64, "shape"),
        match points.len() as u64 {
            0 => String::new(),
            count => format!("; {}", counted(count, "injection point")),
        },
        unread.sentence("record")
    ));
    written.transpose()?;
    Ok(Outcome::of(findings.flagged > 0, unread.is_nothing()))
}
