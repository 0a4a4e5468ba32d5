//! One log in a file. It is known by its first bytes, since rotation can move it to another name or
//! copy it to another file, and put a new log in its place.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use sqlguard_logs::{Format, Place};

use super::folder::{FileId, Listed, id_of};
use super::reader::{Reader, count_unread};
use crate::scan::Scanner;

pub const HEAD_BYTES: u64 = 1024;
const PIECE_BYTES: u64 = 256 << 10;
/// A file that has not been written to for this long is closed until it changes.
const OLD_AGE: Duration = Duration::from_secs(60);

/// Up to `length` bytes.
pub fn bytes_at(mut file: &File, offset: u64, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length as usize);
    file.seek(SeekFrom::Start(offset))?;
    file.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Which log it is, and how far it has been judged.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    pub name: String,
    pub id: FileId,
    pub modified: SystemTime,
    head_length: usize,
    head_checksum: u32,
    format: Option<Format>,
    pub place: Place,
}

struct Open {
    file: File,
    reader: Reader,
    read_to: u64,
    /// Since the last tick. A log that waits for its turn has not paused.
    was_read: bool,
}

pub struct FileLog {
    bookmark: Bookmark,
    /// As the latest listing gave them.
    path: PathBuf,
    length: u64,
    open: Option<Open>,
    /// It has changed since it was closed.
    is_due: bool,
    /// It is no log, or cannot be read, and that has been reported.
    is_given_up: bool,
    /// Its file now holds something else.
    pub is_displaced: bool,
    pub may_have_unread_text: bool,
    /// How many listings in a row have lacked its file.
    pub absences: u32,
}

impl FileLog {
    pub fn new(listed: &Listed, format: Option<Format>) -> Self {
        let mut log = Self::resume(Bookmark {
            name: listed.path.to_string_lossy().into(),
            id: listed.id,
            modified: listed.modified,
            head_length: 0,
            head_checksum: crc32fast::hash(b""),
            format,
            place: Place::default(),
        });
        log.notice(listed);
        log
    }

    pub fn resume(bookmark: Bookmark) -> Self {
        Self {
            bookmark,
            path: PathBuf::new(),
            length: 0,
            open: None,
            is_due: true,
            is_given_up: false,
            is_displaced: false,
            may_have_unread_text: false,
            absences: 0,
        }
    }

    pub fn id(&self) -> FileId {
        self.bookmark.id
    }

    pub fn bookmark(&self) -> Bookmark {
        let Some(Open { reader, .. }) = &self.open else { return self.bookmark.clone() };
        let (format, place) = (reader.log.format(), reader.log.resume_at());
        Bookmark { format, place, ..self.bookmark.clone() }
    }

    fn read_to(&self) -> u64 {
        self.open.as_ref().map_or(self.bookmark.place.offset, |open| open.read_to)
    }

    /// The length of its file, if that can still be read though it has left the watched folders.
    pub fn open_length(&self) -> Option<u64> {
        let open = self.open.as_ref().filter(|_| !self.is_displaced)?;
        Some(open.file.metadata().ok()?.len())
    }

    /// Takes in what a listing says of its file.
    pub fn notice(&mut self, listed: &Listed) {
        self.is_due |= (listed.length, listed.modified) != (self.length, self.bookmark.modified);
        (self.length, self.bookmark.modified) = (listed.length, listed.modified);
        self.may_have_unread_text |= listed.length > self.read_to() && !self.is_given_up;
        self.absences = 0;
        self.is_due |= listed.path != self.path;
        self.path.clone_from(&listed.path);
    }

    fn has_head(&self, head: &[u8]) -> bool {
        let Bookmark { head_length, head_checksum, .. } = self.bookmark;
        head.get(..head_length).is_some_and(|head| crc32fast::hash(head) == head_checksum)
    }

    /// Whether a file that begins so may be a copy of this log.
    pub fn begins_as(&self, head: &[u8]) -> bool {
        self.bookmark.head_length > 0 && self.has_head(head)
    }

    fn is_in(&self, file: &File, head: &[u8]) -> io::Result<bool> {
        Ok(self.has_head(head) && file.metadata()?.len() >= self.read_to())
    }

    /// For a file that begins as this log does. A copy may take the log over at any moment, so
    /// this says yes if it cannot tell.
    pub fn is_copied_in(&self, copy: &File, length: u64) -> bool {
        let compare = || {
            let own = match &self.open {
                Some(open) => open.file.try_clone()?,
                None => File::open(&self.path)?,
            };
            let start = length.saturating_sub(HEAD_BYTES);
            let end = |file| bytes_at(file, start, length - start);
            io::Result::Ok(
                end(&own)? == end(copy)? || !self.is_in(&own, &bytes_at(&own, 0, HEAD_BYTES)?)?,
            )
        };
        compare().unwrap_or(true)
    }

    /// Goes on in a copy, since its own file was emptied, replaced or removed.
    pub fn move_to(
        &mut self,
        (copy, file): (&Listed, File),
        scanner: &mut Scanner,
    ) -> anyhow::Result<()> {
        // What was written between the copying and the emptying is in neither file.
        if copy.length < self.read_to() {
            self.finish(scanner)?;
            self.bookmark.place.offset = copy.length;
        }
        if let Some(open) = &mut self.open {
            open.file = file;
        }
        (self.bookmark.id, self.is_displaced, self.is_due) = (copy.id, false, true);
        self.notice(copy);
        Ok(())
    }

    /// The next piece of text, which is empty at the end of the log.
    fn next_piece(&mut self) -> io::Result<Vec<u8>> {
        if self.open.is_none() {
            let file = match File::open(&self.path) {
                Ok(file) if id_of(&file.metadata()?) == self.id() => file,
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                // The next listing will say where it went.
                _ => return Ok(Vec::new()),
            };
            let Bookmark { name, format, place, .. } = &self.bookmark;
            let reader = Reader::new(name, *format, *place);
            self.open = Some(Open { file, reader, read_to: place.offset, was_read: false });
        }
        let Some(Open { file, read_to, .. }) = &self.open else { return Ok(Vec::new()) };
        let piece = bytes_at(file, *read_to, if self.is_given_up { 0 } else { PIECE_BYTES })?;
        // Only a look after the read shows that the piece is this log's.
        let head = bytes_at(file, 0, HEAD_BYTES)?;
        self.is_displaced = !self.is_in(file, &head)?;
        if self.is_displaced {
            return Ok(Vec::new());
        }
        (self.bookmark.head_length, self.bookmark.head_checksum) =
            (head.len(), crc32fast::hash(&head));
        // Until now the name could have been that of a new file with a reused inode.
        self.bookmark.name = self.path.to_string_lossy().into();
        if let Some(open) = &mut self.open {
            open.reader.feed.name.clone_from(&self.bookmark.name);
        }
        self.may_have_unread_text = piece.len() as u64 == PIECE_BYTES;
        Ok(piece)
    }

    /// Says whether there was anything to read.
    pub fn read(&mut self, scanner: &mut Scanner) -> anyhow::Result<bool> {
        if self.is_displaced || (self.open.is_none() && !self.is_due) {
            return Ok(false);
        }
        let piece = match self.next_piece() {
            Ok(piece) => piece,
            Err(error) => {
                // It is tried again when the file changes.
                count_unread(&self.bookmark.name, error, scanner);
                self.close(scanner);
                return Ok(false);
            }
        };
        let Some(open) = self.open.as_mut().filter(|_| !self.is_displaced) else {
            return Ok(false);
        };
        (open.read_to, open.was_read) = (open.read_to + piece.len() as u64, true);
        if self.is_given_up || (!piece.is_empty() && !open.reader.append(&piece, scanner)?) {
            (self.is_given_up, self.may_have_unread_text) = (true, false);
            self.close(scanner);
        } else if piece.is_empty() && is_old(&open.file) {
            (0..2).try_for_each(|_| open.reader.tick(scanner))?;
            if self.absences > 0 {
                self.finish(scanner)?;
            } else if open.reader.log.resume_at().offset == open.read_to {
                self.close(scanner);
            }
        }
        Ok(!piece.is_empty())
    }

    pub fn tick(&mut self, scanner: &mut Scanner) -> anyhow::Result<()> {
        let Some(open) = &mut self.open else { return Ok(()) };
        if std::mem::take(&mut open.was_read) { open.reader.tick(scanner) } else { Ok(()) }
    }

    /// What is held back will be read again when it is next opened.
    pub fn close(&mut self, scanner: &mut Scanner) {
        (self.bookmark, self.is_due) = (self.bookmark(), false);
        if let Some(mut open) = self.open.take() {
            open.reader.sum_up(scanner);
        }
    }

    /// Judges what is held back, and closes it.
    pub fn finish(&mut self, scanner: &mut Scanner) -> anyhow::Result<()> {
        self.open.as_mut().map_or(Ok(()), |open| open.reader.finish(scanner))?;
        self.close(scanner);
        Ok(())
    }

    pub fn has_format(&self) -> bool {
        self.bookmark().format.is_some()
    }
}

fn is_old(file: &File) -> bool {
    let modified = file.metadata().and_then(|about| about.modified());
    modified.is_ok_and(|modified| modified.elapsed().is_ok_and(|age| age > OLD_AGE))
}
