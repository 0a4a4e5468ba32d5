//! The shared cache's record of the texts that pass for this backend's role.

use sqlguard_shape::{DataRead, Dialect};
use sqlguard_state::{KeyedText, entry_until};

use super::session;
use crate::server;
use crate::shared::{self, Counter};

/// `salt` is the session's.
#[inline]
pub fn keyed(text: &[u8], dialect: Dialect, is_dynamic: bool, salt: u64) -> Option<KeyedText<'_>> {
    KeyedText::new(&shared::get().keyer, text, dialect, shared::salted(salt, is_dynamic.into()))
}

#[inline]
pub fn holds(text: &KeyedText) -> bool {
    let shared = shared::get();
    match text.passes_until(shared.cache) {
        Some(i64::MAX) => {}
        Some(expiry) if expiry > server::now() => session::note_expiry(expiry),
        _ => return false,
    }
    shared.count(Counter::CacheHits, 1);
    true
}

/// The key under which to note a pass that depends on these data.
pub fn key_for(text: &KeyedText, data_read: &DataRead) -> u64 {
    text.pass_key(data_read, shared::get().cache)
}

pub fn note(key: u64, expiry: i64) {
    shared::get().cache.put(key, entry_until(expiry));
}
