//! The lowest layer: safe ways into the server's globals and routines.

pub mod catalog;
pub mod command;
pub mod files;
pub mod locks;
pub mod process;
pub mod report;
pub mod settings;
pub mod tables;

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::sync::LazyLock;

use pgrx::pg_sys;
use sqlguard_shape::Dialect;

pub const SCHEMA: &CStr = c"sqlguard";

/// A value that belongs to this process.
pub struct Local<T>(Cell<T>);

// SAFETY: only a process's main thread uses these. The scorer's other threads read just one, which
// points to shared memory and was set before the process began.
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

/// When the client's current message came.
#[inline]
pub fn statement_start() -> i64 {
    unsafe extern "C-unwind" {
        safe fn GetCurrentStatementStartTimestamp() -> i64;
    }
    GetCurrentStatementStartTimestamp()
}

pub fn now_seconds() -> u32 {
    (now() / 1_000_000) as u32
}

pub fn in_recovery() -> bool {
    // SAFETY: callable in any process that has shared memory.
    unsafe { pg_sys::RecoveryInProgress() }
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

/// Without the port that a pooler adds, which would keep one client's alerts from folding.
pub fn application_name() -> Vec<u8> {
    // SAFETY: a setting's value, which lives until it is next set.
    sqlguard_origin::without_client_port(unsafe { bytes(global!(application_name)) }).to_vec()
}

/// As `%c` gives it in `log_line_prefix`.
pub fn session_id() -> String {
    format!("{:x}.{:x}", global!(MyStartTime), global!(MyProcPid))
}

/// This server's host and port. `cluster_name` would not do: Patroni gives all members the same.
pub fn name() -> &'static str {
    static NAME: LazyLock<String> = LazyLock::new(|| {
        let host = rustix::system::uname().nodename().to_bytes().escape_ascii().to_string();
        format!("{host}:{}", settings::show(c"port").escape_ascii())
    });
    &NAME
}

/// The items of a list of nodes.
///
/// # Safety
/// `list` is null or a valid list of pointers to `T`, which outlives the result.
pub unsafe fn items<'a, T: 'a>(list: *const pg_sys::List) -> impl Iterator<Item = &'a T> {
    // SAFETY: as the caller promises.
    unsafe {
        let cells = list.as_ref().map_or(&[][..], |list| {
            std::slice::from_raw_parts(list.elements, list.length as usize)
        });
        cells.iter().filter_map(|cell| cell.ptr_value.cast::<T>().as_ref())
    }
}
