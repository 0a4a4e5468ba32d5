//! Safe ways into the server's globals and routines that several modules need.

use std::cell::Cell;
use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pgrx::bgworkers::{BackgroundWorkerBuilder, BgWorkerStartTime};
use pgrx::{check_for_interrupts, pg_sys};
use sqlguard_shape::Dialect;

/// A value that belongs to this process.
pub struct Local<T>(Cell<T>);

// SAFETY: only a PostgreSQL process's one thread runs this crate's code.
unsafe impl<T> Sync for Local<T> {}

impl<T> Local<T> {
    pub const fn new(value: T) -> Self {
        Self(Cell::new(value))
    }
}

impl<T> std::ops::Deref for Local<T> {
    type Target = Cell<T>;

    fn deref(&self) -> &Cell<T> {
        &self.0
    }
}

/// Reads one of the server's global variables.
macro_rules! global {
    ($name:ident) => {{
        // SAFETY: a plain read of a variable that only this process's one thread writes.
        #[allow(unused_unsafe)]
        unsafe {
            pgrx::pg_sys::$name
        }
    }};
}
pub(crate) use global;

pub fn dialect() -> Dialect {
    Dialect {
        major: pg_sys::PG_MAJORVERSION_NUM as u8,
        standard_strings: global!(standard_conforming_strings),
    }
}

/// # Safety
/// `text` is null or a C string that outlives the result.
pub unsafe fn bytes<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: as the caller promises.
    if text.is_null() { b"" } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

/// Whole characters of the database's encoding, up to `limit` bytes.
pub fn clip(text: &[u8], limit: usize) -> Vec<u8> {
    let length = text.len().min(limit) as i32;
    // SAFETY: reads no more than `length` bytes.
    let kept = unsafe { pg_sys::pg_mbcliplen(text.as_ptr().cast(), length, length) };
    text[..kept as usize].to_vec()
}

pub fn now() -> i64 {
    // SAFETY: only reads the clock.
    unsafe { pg_sys::GetCurrentTimestamp() }
}

pub fn now_seconds() -> u32 {
    (now() / 1_000_000) as u32
}

pub fn in_recovery() -> bool {
    // SAFETY: callable in any process that has shared memory.
    unsafe { pg_sys::RecoveryInProgress() }
}

/// Sleeps until woken or for `timeout`. A cancel or a shutdown ends the wait with its error.
pub fn wait(timeout: Duration) {
    let events = pg_sys::WL_LATCH_SET | pg_sys::WL_TIMEOUT | pg_sys::WL_EXIT_ON_PM_DEATH;
    // SAFETY: every process has its latch.
    unsafe {
        pg_sys::WaitLatch(
            pg_sys::MyLatch,
            events as i32,
            timeout.as_millis() as _,
            pg_sys::PG_WAIT_EXTENSION,
        );
        pg_sys::ResetLatch(pg_sys::MyLatch);
    }
    check_for_interrupts!();
}

/// This process's index in the server's process array.
pub fn process_number() -> usize {
    // SAFETY: a process that runs statements, or a worker, has an entry in that array.
    unsafe { pg_sys::MyProc.offset_from_unsigned((*pg_sys::ProcGlobal).allProcs) }
}

/// Harmless if the process has gone.
pub fn wake(process_number: usize) {
    // SAFETY: the number came from `process_number`, and the array lives as long as the server.
    unsafe {
        pg_sys::SetLatch(&raw mut (*(*pg_sys::ProcGlobal).allProcs.add(process_number)).procLatch)
    }
}

pub fn worker(role: &str, function: &str) -> BackgroundWorkerBuilder {
    let name = format!("pg_sqlguard {role}");
    BackgroundWorkerBuilder::new(&name)
        .set_type(&name)
        .set_library("pg_sqlguard")
        .set_function(function)
}

/// Registers a worker that runs as long as the server, on a standby too.
pub fn keep_running(worker: BackgroundWorkerBuilder) {
    worker
        .set_start_time(BgWorkerStartTime::ConsistentState)
        .set_restart_time(Some(Duration::from_secs(1)))
        .load();
}

/// Lets a worker be terminated as a backend is, and notes reloads for `reload_settings`.
pub fn handle_signals() {
    unsafe extern "C-unwind" {
        fn die(signal: i32);
        fn SignalHandlerForConfigReload(signal: i32);
        #[cfg_attr(feature = "pg18", link_name = "pqsignal_be")]
        fn pqsignal(signal: i32, handler: unsafe extern "C-unwind" fn(i32));
    }
    // SAFETY: the server's own handlers, installed as its own workers install them.
    unsafe {
        pqsignal(pg_sys::SIGTERM as i32, die);
        pqsignal(pg_sys::SIGHUP as i32, SignalHandlerForConfigReload);
        pg_sys::BackgroundWorkerUnblockSignals();
    }
}

pub fn reload_settings() {
    // SAFETY: called between a worker's transactions.
    unsafe {
        if (&raw const pg_sys::ConfigReloadPending).read_volatile() != 0 {
            pg_sys::ConfigReloadPending = 0;
            pg_sys::ProcessConfigFile(pg_sys::GucContext::PGC_SIGHUP);
        }
    }
}

/// Reads the catalogs.
pub fn role_name(role: pg_sys::Oid) -> Vec<u8> {
    // SAFETY: returns a C string, or null for a role that has been dropped.
    unsafe { bytes(pg_sys::GetUserNameFromId(role, true)).to_vec() }
}

/// The role that logged in, which no SET ROLE or SECURITY DEFINER changes.
pub fn login_role_id() -> pg_sys::Oid {
    // SAFETY: set before a process runs any statement.
    unsafe { pg_sys::GetAuthenticatedUserId() }
}

pub fn login_role() -> Vec<u8> {
    role_name(login_role_id())
}

/// Nothing for a Unix socket or a worker. Reads no catalog.
pub fn client_address() -> Option<String> {
    // SAFETY: the first function takes nothing and gives an inet, which the second turns into text.
    unsafe {
        let address = pgrx::direct_function_call_as_datum(pg_sys::inet_client_addr, &[])?;
        let text: &CStr = pgrx::direct_function_call(pg_sys::inet_out, &[Some(address)])?;
        Some(text.to_string_lossy().into_owned())
    }
}

/// A file that is installed with the extension.
pub fn companion(name: &str) -> PathBuf {
    // SAFETY: a C string that the server set at startup.
    let libraries = unsafe { bytes((&raw const pg_sys::pkglib_path).cast()) };
    Path::new(OsStr::from_bytes(libraries)).join("pg_sqlguard_runtime").join(name)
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

/// Threads that `work` starts inherit the mask, so the server's handlers never run on them.
pub fn with_signals_blocked<R>(work: impl FnOnce() -> R) -> R {
    // SAFETY: called in a worker, whose signals are otherwise unblocked.
    unsafe { pg_sys::BackgroundWorkerBlockSignals() };
    let result = work();
    // SAFETY: as above.
    unsafe { pg_sys::BackgroundWorkerUnblockSignals() };
    result
}

/// Cluster-wide locks whose waits can be cancelled.
#[derive(Clone, Copy)]
pub enum Lock {
    /// Held until the process ends.
    Writer,
    /// Held until the transaction ends.
    Model,
}

/// An advisory lock of no database, which no user can take and a standby grants too.
pub fn lock(lock: Lock) {
    let tag = pg_sys::LOCKTAG {
        locktag_field1: 0,
        locktag_field2: u32::from_be_bytes(*b"SQLG"),
        locktag_field3: lock as u32,
        locktag_field4: 2,
        locktag_type: pg_sys::LockTagType::LOCKTAG_ADVISORY as u8,
        locktag_lockmethodid: pg_sys::USER_LOCKMETHOD as u8,
    };
    // SAFETY: the tag is complete.
    unsafe {
        pg_sys::LockAcquire(&tag, pg_sys::ExclusiveLock as i32, matches!(lock, Lock::Writer), false)
    };
}
