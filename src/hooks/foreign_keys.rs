//! Tells the server's own queries for foreign keys from dynamic SQL.
//!
//! The server sets a flag while it prepares and runs them. The flag also covers the triggers that a
//! cascade fires, so while such a query runs, only a text of the plainest form is taken for another.

use std::ffi::c_char;

use pgrx::pg_sys::QueryDesc;

use sqlguard_shape::lexer::{Lexeme, LexemeKind, Lexer};

use super::memo;
use crate::server;

const WORDS: [&[u8]; 15] = [
    b"FROM",
    b"ONLY",
    b"WHERE",
    b"AND",
    b"OPERATOR",
    b"SET",
    b"NULL",
    b"DEFAULT",
    b"COLLATE",
    b"FOR",
    b"KEY",
    b"SHARE",
    b"OF",
    b"x",
    b"pg_catalog",
];

/// Its address stands in the memo while a query runs under the flag.
static RUNNING: c_char = 0;

unsafe extern "C-unwind" {
    safe fn InNoForceRLSOperation() -> bool;
}

#[inline]
pub fn is_own_query(text: &[u8]) -> bool {
    InNoForceRLSOperation() && looks_generated(text, memo::holds(&RUNNING))
}

/// The server quotes every name in these, and writes no comment and no string. With `strictly`, the
/// text may hold nothing that could read another table, call a function or widen a filter.
fn looks_generated(text: &[u8], strictly: bool) -> bool {
    let mut previous: &[u8] = b"";
    let fits = |lexeme: Lexeme| {
        let this = &text[lexeme.start..lexeme.end];
        let before = std::mem::replace(&mut previous, this);
        match lexeme.kind {
            LexemeKind::LineComment | LexemeKind::BlockComment | LexemeKind::String(_) => false,
            _ if !strictly => this != b";",
            LexemeKind::Name => matches!(before, b"" | b"." | b"::") || WORDS.contains(&this),
            _ => this != b";" && (this != b"(" || before == b"OPERATOR"),
        }
    };
    [&b"SELECT 1 FROM "[..], b"DELETE FROM ", b"UPDATE "].iter().any(|verb| text.starts_with(verb))
        && memchr::memmem::find(text, b" OPERATOR(").is_some()
        && Lexer::new(text, server::dialect()).all(fits)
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
