//! Lists the files that may hold a followed log.

use std::fs::Metadata;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

/// The device and the inode, which a file keeps when it is renamed.
pub type FileId = (u64, u64);

pub fn id_of(about: &Metadata) -> FileId {
    (about.dev(), about.ino())
}

pub enum Watched {
    Folder(PathBuf),
    /// With the files beside it whose names begin with its own, as rotation names them.
    File(PathBuf),
}

pub struct Listed {
    pub path: PathBuf,
    pub id: FileId,
    pub length: u64,
    pub modified: SystemTime,
    /// It was not asked for, but is named as a watched file's older part.
    pub is_rotated: bool,
}

pub fn is_compressed(path: &Path) -> bool {
    let name = path.to_string_lossy();
    sqlguard_logs::unpacked_name(&name) != name.to_lowercase()
}

fn name(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_bytes()
}

fn listed(path: PathBuf, is_rotated: bool) -> Option<Listed> {
    let about = path.metadata().ok().filter(|about| about.is_file() && !is_compressed(&path))?;
    let modified = about.modified().unwrap_or(UNIX_EPOCH);
    Some(Listed { path, id: id_of(&about), length: about.len(), modified, is_rotated })
}

impl Watched {
    pub fn path(&self) -> &Path {
        let (Self::Folder(path) | Self::File(path)) = self;
        path
    }

    pub fn list(&self) -> io::Result<Vec<Listed>> {
        match self {
            Self::Folder(folder) => {
                let paths = folder.read_dir()?.flatten().map(|entry| entry.path());
                let visible = paths.filter(|path| !name(path).starts_with(b"."));
                Ok(visible.filter_map(|path| listed(path, false)).collect())
            }
            Self::File(file) => {
                // A file can be readable in a folder that is not.
                let entries = file.with_file_name(".").read_dir().into_iter().flatten().flatten();
                let older = entries
                    .map(|entry| file.with_file_name(entry.file_name()))
                    .filter(|path| path != file && name(path).starts_with(name(file)))
                    .filter_map(|path| listed(path, true));
                Ok(listed(file.clone(), false).into_iter().chain(older).collect())
            }
        }
    }
}
