//! Feeds files to a scanner, and says what in them could not be read.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use indicatif::ProgressBar;
use sqlguard_logs::{Event, Format, Prefix};

use super::Scanner;
use crate::output::{self, Unread};

/// For each file. Further ones are only counted.
const DAMAGE_SHOWN: u64 = 100;

#[derive(Clone, Copy, clap::ValueEnum)]
enum InputFormat {
    Stderr,
    Csvlog,
    /// Also the JSON of Docker, journalctl, CloudNativePG, Cloud SQL, RDS and Azure
    Jsonlog,
    /// Also what journalctl and Heroku print
    Syslog,
    /// Lines that begin with a container's name or a time, as from docker compose logs
    Container,
    Sql,
}

#[derive(clap::Args)]
#[group(id = "reading")]
pub struct Options {
    /// [default: told from each file's name and content]
    #[arg(long, value_enum)]
    input_format: Option<InputFormat>,
    /// The server's log_line_prefix, if roles or clients are not found without it
    #[arg(long)]
    prefix: Option<String>,
    /// Read only this database's statements
    #[arg(long, value_name = "NAME")]
    pub only_database: Option<String>,
    /// Show one statement of each shape as it was sent, literals and all
    #[arg(long)]
    pub no_redact: bool,
}

impl Options {
    pub fn prefix(&self) -> anyhow::Result<Prefix> {
        self.prefix
            .as_deref()
            .map_or(Ok(Prefix::default()), Prefix::new)
            .context("could not use --prefix")
    }

    /// Says whether all of them could be read, and tells the user how much could not.
    pub fn read(&self, files: &[PathBuf], scanner: &mut Scanner) -> anyhow::Result<bool> {
        let unread = self.read_and_count(files, scanner)?;
        if !unread.is_nothing() {
            output::say(unread.sentence("record").trim_start());
        }
        Ok(unread.is_nothing())
    }

    pub fn read_and_count(
        &self,
        files: &[PathBuf],
        scanner: &mut Scanner,
    ) -> anyhow::Result<Unread> {
        let size =
            files.iter().filter_map(|path| path.metadata().ok()).map(|about| about.len()).sum();
        let progress = output::progress(size, "{decimal_bytes} of {decimal_total_bytes}");
        let mut unread = Unread::default();
        for path in files {
            if let Err(error) = self.read_file(path, scanner, &progress, &mut unread) {
                progress.suspend(|| {
                    output::warn(format_args!("could not read {}: {error:#}", path.display()))
                });
                unread.files += 1;
            }
        }
        progress.finish_and_clear();
        ensure!(
            scanner.findings.judged > 0 || unread.is_nothing(),
            "no statement could be read.{}",
            unread.sentence("record")
        );
        // A clean result from a log without statements would mislead.
        ensure!(
            scanner.findings.judged > 0,
            "found no statement{}; a log holds them if log_statement, log_min_duration_statement or pgaudit.log is set, and lc_messages is English",
            self.only_database
                .as_ref()
                .map_or(String::new(), |name| format!(" of database \"{name}\"")),
        );
        if scanner.findings.ungrouped > 0 {
            output::warn(format_args!(
                "too many flagged shapes to keep: {} statements are counted but not listed",
                scanner.findings.ungrouped
            ));
        }
        Ok(unread)
    }

    fn read_file(
        &self,
        path: &Path,
        scanner: &mut Scanner,
        progress: &ProgressBar,
        unread: &mut Unread,
    ) -> anyhow::Result<()> {
        let name = path.to_string_lossy();
        let format = match self.input_format {
            Some(InputFormat::Stderr) => Some(Format::Stderr),
            Some(InputFormat::Csvlog) => Some(Format::Csv),
            Some(InputFormat::Jsonlog) => Some(Format::Json),
            Some(InputFormat::Syslog) => Some(Format::Syslog),
            Some(InputFormat::Container) => Some(Format::Container),
            Some(InputFormat::Sql) => Some(Format::Script),
            None => sqlguard_logs::unpacked_name(&name).ends_with(".sql").then_some(Format::Script),
        };
        let file: Box<dyn Read> =
            if name == "-" { Box::new(std::io::stdin()) } else { Box::new(File::open(path)?) };
        let (mut damaged, mut outcome) = (0, Ok(()));
        // With --only-database, a file that names no database would be passed over in silence.
        let (prefix, mut names_database) = (self.prefix()?, None);
        let read = sqlguard_logs::read(
            sqlguard_logs::unpack(progress.wrap_read(file))?,
            format,
            &mut |line, event| match event {
                Event::Statement(entry) if outcome.is_ok() => {
                    if self.only_database.is_some() && names_database != Some(true) {
                        names_database = Some(!entry.session(&prefix).database.is_empty());
                    }
                    outcome = scanner.add(&entry, &name, line)
                }
                Event::Statement(_) => {}
                Event::Damaged(why) => {
                    damaged += 1;
                    if damaged <= DAMAGE_SHOWN {
                        progress.suspend(|| output::warn(format_args!("{name}:{line}: {why}")));
                    }
                }
            },
        );
        if damaged > DAMAGE_SHOWN {
            progress.suspend(|| {
                output::warn(format_args!(
                    "{name}: {} more damaged records",
                    damaged - DAMAGE_SHOWN
                ))
            });
        }
        unread.parts += damaged;
        ensure!(
            names_database != Some(false),
            "it names no database for --only-database; give --prefix"
        );
        outcome.and(read.map_err(Into::into))
    }
}
