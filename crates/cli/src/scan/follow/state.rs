//! The folder in which a follower keeps what it has learned, and how far it has read.
//!
//! Lines are only added to the context, and the progress is replaced whole and after it. So a crash at
//! any moment leaves at worst half a line, and a context that is a moment ahead of the progress.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};

use super::file::Bookmark;
use crate::destination::Destination;
use crate::scan::judge::Judge;

const CONTEXT_FILE: &str = "context.jsonl";
const PROGRESS_FILE: &str = "progress.json";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// When the logs were first followed.
    pub since: SystemTime,
    pub logs: Vec<Bookmark>,
}

impl Progress {
    pub fn none() -> Self {
        Self { since: SystemTime::now(), logs: Vec::new() }
    }
}

pub struct State {
    folder: PathBuf,
    /// It is locked for as long as it is open.
    context: File,
    /// As it was last saved.
    pub progress: Progress,
}

impl State {
    /// Makes the folder if need be, and teaches the judge what it holds.
    pub fn open(folder: &Path, judge: &Judge) -> anyhow::Result<Self> {
        let open = || {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            let mut options = File::options();
            options.read(true).append(true).create(true).mode(0o600);
            let context = options.open(folder.join(CONTEXT_FILE))?;
            match context.try_lock() {
                Err(TryLockError::WouldBlock) => bail!("another scan is using it"),
                other => other?,
            }
            let progress = match std::fs::read(folder.join(PROGRESS_FILE)) {
                Err(error) if error.kind() == ErrorKind::NotFound => Progress::none(),
                other => serde_json::from_slice(&other?).with_context(|| {
                    format!("{PROGRESS_FILE} is damaged; remove it to read the logs again")
                })?,
            };
            restore(&context, judge)?;
            Ok(Self { folder: folder.into(), context, progress })
        };
        open().with_context(|| format!("could not use the state in {}", folder.display()))
    }

    pub fn save(&mut self, judge: &Judge, progress: Progress) -> anyhow::Result<()> {
        let mut lines = String::new();
        for learned in judge.context.take_unsaved() {
            lines += &(serde_json::to_string(&learned)? + "\n");
        }
        if !lines.is_empty() {
            let written = self.context.write_all(lines.as_bytes());
            written.and_then(|()| self.context.sync_data()).with_context(|| {
                format!("could not write {}", self.folder.join(CONTEXT_FILE).display())
            })?;
        }
        if progress != self.progress {
            let mut file = Destination::create(self.folder.join(PROGRESS_FILE), &[], 0o600)?;
            file.write(&serde_json::to_string(&progress)?)?;
            file.finish()?;
            self.progress = progress;
        }
        Ok(())
    }
}

fn restore(context: &File, judge: &Judge) -> anyhow::Result<()> {
    let (mut lines, mut line, mut length) = (BufReader::new(context), Vec::new(), 0);
    for number in 1.. {
        line.clear();
        lines.read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            break;
        }
        length += line.len() as u64;
        if !line.trim_ascii().is_empty() {
            let damaged = || format!("line {number} of {CONTEXT_FILE} is damaged; remove it");
            judge.restore(&serde_json::from_slice(&line).with_context(damaged)?);
        }
    }
    context.set_len(length)?;
    judge.context.take_unsaved();
    Ok(())
}
