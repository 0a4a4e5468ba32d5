//! Passes one log's events to the scanner, and says what in it could not be read.

use anyhow::ensure;
use indicatif::ProgressBar;
use sqlguard_logs::Event;

use super::Scanner;
use crate::output::{self, counted};

/// Further ones are only counted, until the next summing up.
const DAMAGE_SHOWN: u64 = 100;

pub struct Feed {
    pub name: String,
    progress: ProgressBar,
    damaged: u64,
    /// With --only-database, a log that names no database would be passed over in silence.
    names_database: Option<bool>,
    failure: Option<anyhow::Error>,
}

impl Feed {
    pub fn new(name: &str, progress: ProgressBar) -> Self {
        Self { name: name.into(), progress, damaged: 0, names_database: None, failure: None }
    }

    pub fn visitor(&mut self, scanner: &mut Scanner) -> impl FnMut(u64, Event) {
        |line, event| match event {
            Event::Statement(entry) if self.failure.is_none() => {
                if scanner.only_database.is_some() && self.names_database != Some(true) {
                    self.names_database = Some(!entry.session(&scanner.prefix).database.is_empty());
                }
                self.failure = scanner.add(&entry, &self.name, line).err();
            }
            Event::Statement(_) => {}
            Event::Damaged(why) => {
                scanner.unread.parts += 1;
                self.damaged += 1;
                if self.damaged <= DAMAGE_SHOWN {
                    let name = &self.name;
                    self.progress.suspend(|| output::warn(format_args!("{name}:{line}: {why}")));
                }
            }
        }
    }

    /// Fails if the scanner did. No statement after that one was judged.
    pub fn check(&mut self) -> anyhow::Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    pub fn sum_up(&mut self) -> anyhow::Result<()> {
        let hidden = std::mem::take(&mut self.damaged).saturating_sub(DAMAGE_SHOWN);
        if hidden > 0 {
            let (name, records) = (&self.name, counted(hidden, "more damaged record"));
            self.progress.suspend(|| output::warn(format_args!("{name}: {records}")));
        }
        ensure!(
            self.names_database.take_if(|names| !*names).is_none(),
            "it names no database for --only-database; give --prefix"
        );
        Ok(())
    }
}
