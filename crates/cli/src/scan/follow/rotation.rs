//! Keeps track of which file holds which log, however they are rotated, and reads the oldest first.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sqlguard_logs::Format;

use super::file::{Bookmark, FileLog, HEAD_BYTES, bytes_at};
use super::folder::{FileId, Listed, Watched, id_of};
use super::reader::count_unread;
use super::state::Progress;
use crate::destination::metadata_of;
use crate::scan::Scanner;

/// One listing can miss a file that is being renamed.
const ABSENCES_OF_GONE_FILE: u32 = 2;

pub struct Files {
    watched: Vec<Watched>,
    format: Option<Format>,
    logs: Vec<FileLog>,
    /// A rotated file that was last written before this is history.
    since: SystemTime,
    /// Where the command's own output goes.
    own: Vec<FileId>,
    /// Those that could not be opened at the last try, which has been reported.
    unreadable: HashSet<PathBuf>,
}

/// A file that holds none of the known logs, unless it is a copy.
struct Stranger<'a> {
    listed: &'a Listed,
    head: Vec<u8>,
}

impl Files {
    pub fn new(watched: Vec<Watched>, format: Option<Format>, progress: Progress) -> Self {
        let latest = progress.logs.iter().map(|log| log.modified).max();
        let resume = |bookmark: Bookmark| {
            let was_current = Some(bookmark.modified) == latest;
            let mut log = FileLog::resume(bookmark);
            log.may_have_unread_text = was_current;
            log
        };
        let own = [metadata_of(io::stdout()), metadata_of(io::stderr())].into_iter().flatten();
        Self {
            watched,
            format,
            logs: progress.logs.into_iter().map(resume).collect(),
            since: progress.since,
            own: own.map(|about| id_of(&about)).collect(),
            unreadable: HashSet::new(),
        }
    }

    pub fn watches_nothing(&self) -> bool {
        self.watched.is_empty()
    }

    pub fn progress(&self) -> Progress {
        Progress { since: self.since, logs: self.logs.iter().map(FileLog::bookmark).collect() }
    }

    /// Finds where the known logs are now, and the new ones.
    pub fn refresh(&mut self, scanner: &mut Scanner) -> anyhow::Result<()> {
        let reported = std::mem::take(&mut self.unreadable);
        let mut complain = |path: &Path, error: io::Error| {
            if self.unreadable.insert(path.into()) && !reported.contains(path) {
                count_unread(&path.to_string_lossy(), error, scanner);
            }
        };
        let (mut listing, mut is_whole) = (HashMap::new(), !self.watched.is_empty());
        for watched in &self.watched {
            match watched.list() {
                Ok(files) => files.into_iter().for_each(|listed| add(&mut listing, listed)),
                Err(error) => {
                    complain(watched.path(), error);
                    is_whole = false;
                }
            }
        }
        listing.retain(|id, _| !self.own.contains(id));
        for log in self.logs.iter_mut().filter(|log| !log.is_displaced) {
            match listing.remove(&log.id()) {
                Some(listed) => log.notice(&listed),
                None => log.absences += u32::from(is_whole),
            }
        }
        let is_wanted = |listed: &&Listed| !listed.is_rotated || listed.modified >= self.since;
        let is_any_astray = self.logs.iter().any(|log| log.is_displaced || log.absences > 0);
        let mut strangers = Vec::new();
        for listed in listing.values().filter(|listed| is_any_astray || is_wanted(listed)) {
            match File::open(&listed.path).and_then(|file| bytes_at(&file, 0, HEAD_BYTES)) {
                Ok(head) if !head.is_empty() => strangers.push(Stranger { listed, head }),
                Err(error) if error.kind() != io::ErrorKind::NotFound && is_wanted(&listed) => {
                    complain(&listed.path, error);
                }
                _ => {}
            }
        }
        strangers.sort_by_key(|Stranger { listed, .. }| (listed.modified, &listed.path));
        let mut kept = Vec::new();
        for mut log in std::mem::take(&mut self.logs) {
            if relocate(&mut log, &mut strangers, scanner)? {
                kept.push(log);
            }
        }
        strangers.retain(|stranger| is_wanted(&stranger.listed) && !is_copy(stranger, &kept));
        kept.extend(strangers.iter().map(|stranger| FileLog::new(stranger.listed, self.format)));
        self.logs = kept;
        Ok(())
    }

    /// Reads a piece of the oldest log that has any, and says whether one had.
    pub fn read(&mut self, scanner: &mut Scanner) -> anyhow::Result<bool> {
        for log in &mut self.logs {
            if log.read(scanner)? {
                return Ok(true);
            } else if log.is_displaced {
                return self.refresh(scanner).map(|()| true);
            }
        }
        Ok(false)
    }

    pub fn tick(&mut self, scanner: &mut Scanner) -> anyhow::Result<()> {
        self.logs.iter_mut().try_for_each(|log| log.tick(scanner))
    }

    /// A record that may not be whole is left for the next run, if there will be one.
    pub fn stop(&mut self, will_resume: bool, scanner: &mut Scanner) -> anyhow::Result<()> {
        for log in &mut self.logs {
            if will_resume && log.has_format() {
                log.close(scanner);
            } else {
                log.finish(scanner)?;
            }
        }
        Ok(())
    }
}

/// A file with two names counts once, under the one that was asked for.
fn add(listing: &mut HashMap<FileId, Listed>, listed: Listed) {
    if listing.get(&listed.id).is_none_or(|known| known.is_rotated && !listed.is_rotated) {
        listing.insert(listed.id, listed);
    }
}

/// Looks for the copy of a log that has lost its file. Says whether more of the log can be read.
fn relocate(
    log: &mut FileLog,
    strangers: &mut Vec<Stranger>,
    scanner: &mut Scanner,
) -> anyhow::Result<bool> {
    if !log.is_displaced && log.absences == 0 {
        return Ok(true);
    }
    let open_length = log.open_length();
    let copies = strangers.iter().enumerate().filter(|(_, Stranger { listed, head })| {
        listed.id != log.id() && log.begins_as(head) && Some(listed.length) >= open_length
    });
    if let Some((at, copy)) = copies.max_by_key(|(_, copy)| copy.listed.length)
        && let Ok(file) = File::open(&copy.listed.path)
    {
        log.move_to((strangers.remove(at).listed, file), scanner)?;
        return Ok(true);
    }
    if !log.is_displaced && (open_length.is_some() || log.absences < ABSENCES_OF_GONE_FILE) {
        return Ok(true);
    }
    log.finish(scanner)?;
    if log.may_have_unread_text {
        let bookmark = log.bookmark();
        let (name, line) = (bookmark.name, bookmark.place.line);
        let why = "it was removed, emptied or compressed";
        count_unread(&format!("{name} from line {line} on"), why, scanner);
    }
    Ok(false)
}

/// logrotate's `copytruncate` makes the copy while the log is still in its file.
fn is_copy(Stranger { listed, head }: &Stranger, logs: &[FileLog]) -> bool {
    logs.iter().filter(|log| log.begins_as(head)).any(|log| {
        File::open(&listed.path).is_ok_and(|copy| log.is_copied_in(&copy, listed.length))
    })
}
