//! A file that the command writes. It changes only once its new content is whole.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, BufWriter, ErrorKind, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use tempfile::TempPath;

/// How the draft gets to its place.
enum Delivery {
    /// Onto the file itself, and not onto a symbolic link to it.
    Rename { draft: TempPath, target: PathBuf },
    /// For a device, a pipe, and a file that cannot be replaced by another.
    Copy,
    /// The path leads to where standard output goes, so opening it again would write over that.
    Print,
}

pub struct Destination {
    pub path: PathBuf,
    pub has_content: bool,
    draft: BufWriter<File>,
    delivery: Delivery,
}

pub fn metadata_of(stream: impl AsFd) -> io::Result<Metadata> {
    File::from(stream.as_fd().try_clone_to_owned()?).metadata()
}

fn is_same(one: &Metadata, other: io::Result<Metadata>) -> bool {
    other.is_ok_and(|other| (one.dev(), one.ino()) == (other.dev(), other.ino()))
}

fn draft_beside(target: PathBuf, mode: u32) -> io::Result<(File, Delivery)> {
    let (file, draft) = tempfile::Builder::new()
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(std::path::absolute(&target)?.with_file_name(""))
        // Its message would name the draft.
        .map_err(|error| io::Error::from(error.kind()))?
        .into_parts();
    Ok((file, Delivery::Rename { draft, target }))
}

fn replacement(path: &Path, old: &Metadata) -> io::Result<(File, Delivery)> {
    let (file, delivery) = draft_beside(path.canonicalize()?, 0o600)?;
    fchown(&file, Some(old.uid()), Some(old.gid()))?;
    file.set_permissions(old.permissions())?;
    Ok((file, delivery))
}

fn prepare(path: &Path, inputs: &[PathBuf], mode: u32) -> anyhow::Result<(File, Delivery)> {
    let old = match path.metadata() {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
        Err(_) if path.is_symlink() => return Ok((tempfile::tempfile()?, Delivery::Copy)),
        Err(_) => return Ok(draft_beside(path.into(), mode)?),
        Ok(old) => old,
    };
    ensure!(!old.is_dir(), "it is a folder");
    ensure!(!old.file_type().is_block_device(), "it is a disk");
    let is_input = |input: &PathBuf| {
        is_same(&old, if input == "-" { metadata_of(io::stdin()) } else { input.metadata() })
    };
    ensure!(!old.is_file() || !inputs.iter().any(is_input), "it is one of the files to be read");
    if is_same(&old, metadata_of(io::stdout())) {
        return Ok((tempfile::tempfile()?, Delivery::Print));
    }
    if old.is_file() {
        // A rename would ask neither whether the file may be written, nor whether its link may be followed.
        File::options().write(true).open(path)?;
        if let (1, Ok(replacement)) = (old.nlink(), replacement(path, &old)) {
            return Ok(replacement);
        }
    }
    Ok((tempfile::tempfile()?, Delivery::Copy))
}

fn failure(path: &Path) -> String {
    format!("could not write {}", path.display())
}

impl Destination {
    /// Fails before the work is done, if it can tell. `mode` is for a new file.
    pub fn create(path: PathBuf, inputs: &[PathBuf], mode: u32) -> anyhow::Result<Self> {
        let (draft, delivery) = prepare(&path, inputs, mode).with_context(|| failure(&path))?;
        let has_content = path.metadata().is_ok_and(|old| old.is_file() && old.len() > 0);
        Ok(Self { path, has_content, draft: BufWriter::new(draft), delivery })
    }

    pub fn write(&mut self, text: &str) -> anyhow::Result<()> {
        self.draft.write_all(text.as_bytes()).with_context(|| failure(&self.path))
    }

    pub fn finish(self) -> anyhow::Result<()> {
        let deliver = || {
            let mut file = self.draft.into_inner()?;
            file.rewind()?;
            match self.delivery {
                Delivery::Rename { draft, target } => {
                    file.sync_all()?;
                    draft.persist(target)?;
                }
                Delivery::Copy => drop(io::copy(&mut file, &mut File::create(&self.path)?)?),
                Delivery::Print => drop(io::copy(&mut file, &mut io::stdout())?),
            }
            io::Result::Ok(())
        };
        deliver().with_context(|| failure(&self.path))
    }
}
