//! The guard's files, installed and in the data directory.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use pgrx::pg_sys;

use super::bytes;
use super::settings::RUNTIME_LIBRARY;

/// Where this library was loaded from. With `dynamic_library_path` that can be any folder.
fn own_library() -> Option<PathBuf> {
    // SAFETY: null pointers are valid in each field. The address is one of this library's, so the
    // name that the loader gives for it is a C string that lasts as long as this code does.
    let name = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        let is_found = libc::dladdr(own_library as *const libc::c_void, &raw mut found) != 0;
        is_found.then(|| bytes(found.dli_fname))?
    };
    Path::new(OsStr::from_bytes(name)).canonicalize().ok()
}

/// A file that is installed with the extension, in a folder beside its library.
pub fn companion(name: &str) -> PathBuf {
    let library = own_library().unwrap_or_else(|| {
        // SAFETY: a C string that the server set at startup.
        let libraries = unsafe { bytes((&raw const pg_sys::pkglib_path).cast()) };
        Path::new(OsStr::from_bytes(libraries)).join("pg_sqlguard.so")
    });
    library.with_file_name("pg_sqlguard_runtime").join(name)
}

/// Replaces a file in the data directory, so that a crash leaves the old content or the new.
pub fn write_durably(path: &str, content: &[u8]) -> std::io::Result<()> {
    let (folder, temporary) = (Path::new(path).with_file_name(""), format!("{path}.tmp"));
    std::fs::create_dir_all(&folder)?;
    std::fs::write(&temporary, content)?;
    std::fs::File::open(&temporary)?.sync_all()?;
    std::fs::rename(&temporary, path)?;
    std::fs::File::open(folder)?.sync_all()
}

pub fn runtime_library() -> PathBuf {
    match RUNTIME_LIBRARY.get().filter(|path| !path.is_empty()) {
        Some(path) => OsStr::from_bytes(path.as_bytes()).into(),
        None => companion("libonnxruntime.so"),
    }
}
