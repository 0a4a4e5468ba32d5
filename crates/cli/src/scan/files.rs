//! Feeds files to a scanner, and says what in them could not be read.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use indicatif::ProgressBar;
use sqlguard_logs::{Format, Prefix};

use super::Scanner;
use super::feed::Feed;
use crate::output;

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

    pub fn format(&self) -> Option<Format> {
        self.input_format.map(|format| match format {
            InputFormat::Stderr => Format::Stderr,
            InputFormat::Csvlog => Format::Csv,
            InputFormat::Jsonlog => Format::Json,
            InputFormat::Syslog => Format::Syslog,
            InputFormat::Container => Format::Container,
            InputFormat::Sql => Format::Script,
        })
    }

    /// Says whether all of them could be read, and tells the user how much could not.
    pub fn read(&self, files: &[PathBuf], scanner: &mut Scanner) -> anyhow::Result<bool> {
        self.read_files(files, scanner)?;
        if !scanner.unread.is_nothing() {
            output::say(scanner.unread.sentence("record").trim_start());
        }
        Ok(scanner.unread.is_nothing())
    }

    pub fn read_files(&self, files: &[PathBuf], scanner: &mut Scanner) -> anyhow::Result<()> {
        let size =
            files.iter().filter_map(|path| path.metadata().ok()).map(|about| about.len()).sum();
        let progress = output::progress(size, "{decimal_bytes} of {decimal_total_bytes}");
        for path in files {
            if let Err(error) = self.read_file(path, scanner, &progress) {
                progress.suspend(|| {
                    output::warn(format_args!("could not read {}: {error:#}", path.display()))
                });
                scanner.unread.files += 1;
            }
        }
        progress.finish_and_clear();
        self.expect_statements(scanner)?;
        if scanner.findings.ungrouped > 0 {
            output::warn(format_args!(
                "too many flagged shapes to keep: {} statements are counted but not listed",
                scanner.findings.ungrouped
            ));
        }
        Ok(())
    }

    /// A clean result from a log without statements would mislead.
    pub fn expect_statements(&self, scanner: &Scanner) -> anyhow::Result<()> {
        ensure!(
            scanner.findings.judged > 0 || scanner.unread.is_nothing(),
            "no statement could be read.{}",
            scanner.unread.sentence("record")
        );
        ensure!(
            scanner.findings.judged > 0,
            "found no statement{}; a log holds them if log_statement, log_min_duration_statement or pgaudit.log is set, and lc_messages is English",
            self.only_database
                .as_ref()
                .map_or(String::new(), |name| format!(" of database \"{name}\"")),
        );
        Ok(())
    }

    fn read_file(
        &self,
        path: &Path,
        scanner: &mut Scanner,
        progress: &ProgressBar,
    ) -> anyhow::Result<()> {
        let name = path.to_string_lossy();
        let is_script = sqlguard_logs::unpacked_name(&name).ends_with(".sql");
        let format = self.format().or(is_script.then_some(Format::Script));
        let file: Box<dyn Read> =
            if name == "-" { Box::new(std::io::stdin()) } else { Box::new(File::open(path)?) };
        let text = sqlguard_logs::unpack(progress.wrap_read(file))?;
        let mut feed = Feed::new(&name, progress.clone());
        let read = sqlguard_logs::read(text, format, &mut feed.visitor(scanner));
        feed.sum_up()?;
        feed.check().and(read.map_err(Into::into))
    }
}
