//! Errors and log lines that leave out the statement and its context, which hold literals.
//!
//! pgrx cannot hide those, and it strips fields from any error that passes through its guards. So
//! these call the server directly, and `raise` must be called from a frame with nothing to drop.

use std::ffi::{CStr, CString, c_char, c_int};

use arrayvec::ArrayString;
use pgrx::pg_sys;
use sqlguard_shape::Fingerprint;

pub const INJECTION: c_int = sqlstate(b"42Q01");
pub const UNJUDGED: c_int = sqlstate(b"55Q01");

unsafe extern "C-unwind" {
    fn errstart(level: c_int, domain: *const c_char) -> bool;
    fn errfinish(file: *const c_char, line: c_int, function: *const c_char);
    fn errcode(code: c_int) -> c_int;
    fn errmsg_internal(format: *const c_char, ...) -> c_int;
    fn errdetail_internal(format: *const c_char, ...) -> c_int;
    fn errhint(format: *const c_char, ...) -> c_int;
    fn errhidestmt(hide: bool) -> c_int;
    fn errhidecontext(hide: bool) -> c_int;
}

pub const fn sqlstate(code: &[u8; 5]) -> c_int {
    let (mut packed, mut at) = (0, 0);
    while at < 5 {
        packed |= ((code[at] - b'0') as c_int & 0x3f) << (6 * at);
        at += 1;
    }
    packed
}

/// All that a client learns. Evasion tools would steer by a score or by evidence.
#[derive(Clone, Copy)]
pub enum Rejection {
    Injection(Fingerprint),
    Setting(Fingerprint),
    Unjudged(Fingerprint),
    /// The guard itself failed, so there is no alert to refer to.
    Fault,
}

/// # Safety
/// No Rust frame between here and the server's handler may own anything or catch a panic.
#[cold]
pub unsafe fn raise(rejection: Rejection) {
    use std::fmt::Write;
    let unjudged = c"statement rejected by pg_sqlguard: it could not be judged";
    let (code, message, hint, reference): (_, &CStr, &CStr, _) = match rejection {
        Rejection::Injection(reference) => (
            INJECTION,
            c"statement rejected by pg_sqlguard: possible SQL injection",
            c"",
            Some(reference),
        ),
        Rejection::Setting(reference) => (
            INJECTION,
            c"statement rejected by pg_sqlguard: its settings can be changed only by a command that is sent on its own",
            c"Send the SET, RESET or ALTER as a query of its own.",
            Some(reference),
        ),
        Rejection::Unjudged(reference) => (UNJUDGED, unjudged, c"", Some(reference)),
        Rejection::Fault => (UNJUDGED, unjudged, c"", None),
    };
    let mut detail = std::mem::ManuallyDrop::new(ArrayString::<64>::new());
    // SAFETY: each format takes one C string, and the caller allows the jump out of `errfinish`.
    unsafe {
        errstart(pg_sys::PGERROR as c_int, std::ptr::null());
        errcode(code);
        errmsg_internal(c"%s".as_ptr(), message.as_ptr());
        if reference.is_some_and(|reference| write!(detail, "Reference: {reference}.\0").is_ok()) {
            errdetail_internal(c"%s".as_ptr(), detail.as_ptr());
        }
        if !hint.is_empty() {
            errhint(c"%s".as_ptr(), hint.as_ptr());
        }
        finish();
    }
}

/// Writes to the server log only, whatever `client_min_messages` says.
pub fn log(message: impl Into<Vec<u8>>) {
    let message = CString::new(message).unwrap_or_default();
    // SAFETY: the format takes one C string. The boundary catches a cancel that `errfinish` finds.
    unsafe {
        pg_sys::ffi::pg_guard_ffi_boundary(|| {
            if errstart(pg_sys::LOG_SERVER_ONLY as c_int, std::ptr::null()) {
                errmsg_internal(c"pg_sqlguard: %s".as_ptr(), message.as_ptr());
                finish();
            }
        });
    }
}

/// Tells the client.
pub fn warn(message: &'static str, hint: &'static str) {
    pg_sys::panic::ErrorReport::new(pgrx::PgSqlErrorCode::ERRCODE_WARNING, message, "pg_sqlguard")
        .set_hint(hint)
        .report(pgrx::PgLogLevel::WARNING);
}

unsafe fn finish() {
    // SAFETY: the caller has started a report.
    unsafe {
        errhidestmt(true);
        errhidecontext(true);
        errfinish(c"report.rs".as_ptr(), 0, c"pg_sqlguard".as_ptr());
    }
}
