//! The texts that have been judged and are still running. The server analyses each statement of a
//! text in turn, and judging the whole at each would be quadratic.
//!
//! A text is known by its address. Addresses are reused, so each entry lives in a memory context
//! that is reset when its text ends, by success or by error, and unlinks itself then.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

use pgrx::pg_sys;

use crate::server::{self, Local, global};

struct Entry {
    source: *const c_char,
    /// Once it has been measured.
    length: Option<usize>,
    next: *mut Entry,
    on_reset: pg_sys::MemoryContextCallback,
}

static FIRST: Local<*mut Entry> = Local::new(null_mut());

unsafe extern "C-unwind" {
    fn MemoryContextAlloc(context: pg_sys::MemoryContext, size: usize) -> *mut c_void;
    fn MemoryContextRegisterResetCallback(
        context: pg_sys::MemoryContext,
        callback: *mut pg_sys::MemoryContextCallback,
    );
}

#[inline]
pub fn holds(source: *const c_char) -> bool {
    // SAFETY: an entry is in the list only while its memory is valid.
    unsafe {
        std::iter::successors(FIRST.get().as_ref(), |entry| entry.next.as_ref())
            .any(|entry| entry.source == source)
    }
}

/// The text at `source`. Finding the end of a client's script at each statement would be quadratic too.
///
/// # Safety
/// As for [`server::bytes`].
pub unsafe fn text<'a>(source: *const c_char) -> &'a [u8] {
    // SAFETY: the entry of a client's text lasts for one message, and so does the text.
    unsafe {
        let mut entries = std::iter::successors(FIRST.get().as_mut(), |entry| entry.next.as_mut());
        let is_sent = source == global!(debug_query_string);
        let Some(entry) = entries.find(|entry| is_sent && entry.source == source) else {
            return server::bytes(source);
        };
        let length = *entry.length.get_or_insert_with(|| server::bytes(source).len());
        std::slice::from_raw_parts(source.cast(), length)
    }
}

/// # Safety
/// As for [`crate::server::report::raise`], since allocation can fail.
pub unsafe fn add(source: *const c_char, dynamic: bool) {
    // A client's text ends with its message. SPI resets the current context after each call.
    let message = global!(MessageContext);
    let context =
        if dynamic || message.is_null() { global!(CurrentMemoryContext) } else { message };
    // SAFETY: as the caller promises.
    unsafe { add_for(source, context) }
}

/// # Safety
/// As for `add`. The entry lasts until `context` is reset.
pub unsafe fn add_for(source: *const c_char, context: pg_sys::MemoryContext) {
    // SAFETY: the entry is written whole before it is linked.
    unsafe {
        let entry = MemoryContextAlloc(context, size_of::<Entry>()).cast::<Entry>();
        let on_reset = pg_sys::MemoryContextCallback {
            func: Some(unlink),
            arg: entry.cast(),
            next: null_mut(),
        };
        entry.write(Entry { source, length: None, next: FIRST.replace(entry), on_reset });
        MemoryContextRegisterResetCallback(context, &raw mut (*entry).on_reset);
    }
}

unsafe extern "C-unwind" fn unlink(entry: *mut c_void) {
    let mut link = FIRST.as_ptr();
    // SAFETY: the entry is in the list, and its context has not freed it yet.
    unsafe {
        while *link != entry.cast() {
            link = &raw mut (**link).next;
        }
        *link = (**link).next;
    }
}
