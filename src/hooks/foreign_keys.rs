//! Tells the server's own queries for foreign keys from dynamic SQL.
//!
//! The server sets a flag while it prepares and runs them. The flag also covers the triggers that a
//! cascade fires, so it counts only until such a query has started.

use std::ffi::c_char;

use pgrx::pg_sys::QueryDesc;

use super::memo;

/// Its address stands in the memo while a query runs under the flag.
static RUNNING: c_char = 0;

unsafe extern "C-unwind" {
    safe fn InNoForceRLSOperation() -> bool;
}

/// A function can also be called while such a query is planned, so the text must fit too.
#[inline]
pub fn is_own_query(text: &[u8]) -> bool {
    InNoForceRLSOperation() && !memo::holds(&RUNNING) && {
        let verbs = [&b"SELECT 1 FROM "[..], b"DELETE FROM ", b"UPDATE "];
        verbs.iter().any(|verb| text.starts_with(verb))
            && memchr::memmem::find(text, b" OPERATOR(").is_some()
            && [&b"/*"[..], b"--", b";"]
                .iter()
                .all(|mark| memchr::memmem::find(text, mark).is_none())
    }
}

/// # Safety
/// The query has just been started, and the caller's frame owns nothing.
#[inline]
pub unsafe fn note_start(query: *mut QueryDesc) {
    if InNoForceRLSOperation() {
        // SAFETY: as the caller promises. The context lasts until the query ends or fails.
        unsafe { memo::add_for(&RUNNING, (*(*query).estate).es_query_cxt) };
    }
}
