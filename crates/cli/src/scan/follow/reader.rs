//! Has the text of one growing log judged. Its methods fail only if the scanner does.

use std::fmt::Display;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use sqlguard_logs::{Format, GrowingLog, Place};

use crate::output;
use crate::scan::Scanner;
use crate::scan::feed::Feed;

const SUMMING_INTERVAL: Duration = Duration::from_secs(60);
/// The Docker image prints other things for a few seconds before its server starts.
const FORMAT_PATIENCE: Duration = Duration::from_secs(10);

pub struct Reader {
    pub log: GrowingLog,
    pub feed: Feed,
    summed_up: Instant,
    first_text: Option<Instant>,
    has_warned_of_format: bool,
}

pub fn count_unread(name: &str, why: impl Display, scanner: &mut Scanner) {
    output::warn(format_args!("could not read {name}: {why:#}"));
    scanner.unread.files += 1;
}

impl Reader {
    pub fn new(name: &str, format: Option<Format>, start: Place) -> Self {
        Self {
            log: GrowingLog::new(format, start),
            feed: Feed::new(name, ProgressBar::hidden()),
            summed_up: Instant::now(),
            first_text: None,
            has_warned_of_format: false,
        }
    }

    /// Says whether it may still be a log. If not, that has been reported.
    pub fn append(&mut self, text: &[u8], scanner: &mut Scanner) -> anyhow::Result<bool> {
        self.first_text.get_or_insert_with(Instant::now);
        let outcome = self.log.append(text, &mut self.feed.visitor(scanner));
        self.feed.check()?;
        Ok(outcome.map_err(|error| count_unread(&self.feed.name, error, scanner)).is_ok())
    }

    pub fn tick(&mut self, scanner: &mut Scanner) -> anyhow::Result<()> {
        self.log.tick(&mut self.feed.visitor(scanner));
        if self.log.format().is_none()
            && self.first_text.is_some_and(|at| at.elapsed() > FORMAT_PATIENCE)
            && !std::mem::replace(&mut self.has_warned_of_format, true)
        {
            let (name, why) = (&self.feed.name, sqlguard_logs::Error::UnknownFormat);
            output::warn(format_args!("{name}: so far, {why}"));
        }
        if self.summed_up.elapsed() > SUMMING_INTERVAL {
            self.sum_up(scanner);
        }
        self.feed.check()
    }

    pub fn sum_up(&mut self, scanner: &mut Scanner) {
        self.summed_up = Instant::now();
        self.feed.sum_up().unwrap_or_else(|error| count_unread(&self.feed.name, error, scanner));
    }

    /// Judges what was held back, since no more will come.
    pub fn finish(&mut self, scanner: &mut Scanner) -> anyhow::Result<()> {
        let outcome = self.log.finish(&mut self.feed.visitor(scanner));
        outcome.unwrap_or_else(|error| count_unread(&self.feed.name, error, scanner));
        self.sum_up(scanner);
        self.feed.check()
    }
}
