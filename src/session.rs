//! What this backend knows: whether its database is guarded, and which statements it has passed.

use std::ffi::CStr;

use pgrx::pg_sys::{self, Oid};
use sqlguard_state::{Bucket, Cache};

use crate::server::{Local, global};
use crate::shared;

pub const SCHEMA: &CStr = c"sqlguard";
const NEVER: i64 = i64::MAX;

static IS_OWN_WORKER: Local<bool> = Local::new(false);
static GUARDED: Local<Option<bool>> = Local::new(None);
static LISTENING: Local<bool> = Local::new(false);
/// Part of each key in `PASSED`, so that changing it empties the cache.
static EPOCH: Local<u64> = Local::new(0);
static MODEL_GENERATION: Local<u64> = Local::new(0);
/// When the first of the exceptions in use expires.
static EXPIRY: Local<i64> = Local::new(NEVER);
/// Statements that a baseline or an exception let through. Pages never used cost no memory.
static PASSED: [Bucket; 2048] = bytemuck::zeroed();

pub fn mark_own_worker() {
    IS_OWN_WORKER.set(true);
}

pub fn is_exempt() -> bool {
    // Single-user mode is the way back in, and has no workers.
    IS_OWN_WORKER.get()
        || !global!(IsUnderPostmaster)
        || global!(IsBinaryUpgrade)
        || global!(creating_extension)
}

/// Whether the extension is installed here. May read the catalogs, so needs a live transaction.
#[inline]
pub fn is_guarded() -> bool {
    GUARDED.get().unwrap_or_else(look_for_extension)
}

/// The same from any state, by what this or another backend last saw.
pub fn seems_guarded() -> bool {
    GUARDED.get().unwrap_or_else(|| shared::get().guarded_schema(global!(MyDatabaseId)).is_some())
}

#[inline]
pub fn known_guarded() -> Option<bool> {
    GUARDED.get()
}

#[cold]
fn look_for_extension() -> bool {
    unsafe extern "C-unwind" fn on_schema_change(_: pg_sys::Datum, _: i32, _: u32) {
        GUARDED.set(None);
    }
    // SAFETY: the caller is in a transaction.
    let schema = unsafe {
        if !LISTENING.replace(true) {
            // The schema comes and goes with the extension, whose own catalog has no cache.
            let cache = pg_sys::SysCacheIdentifier::NAMESPACEOID as i32;
            pg_sys::CacheRegisterSyscacheCallback(cache, Some(on_schema_change), 0.into());
        }
        pg_sys::get_namespace_oid(SCHEMA.as_ptr(), true)
    };
    // Opening that catalog would slow each new connection, so one backend's look serves all.
    let (shared, database) = (shared::get(), global!(MyDatabaseId));
    let guarded = schema != Oid::INVALID
        && (shared.guarded_schema(database) == Some(schema)
            // SAFETY: as above.
            || unsafe { pg_sys::get_extension_oid(c"pg_sqlguard".as_ptr(), true) } != Oid::INVALID);
    GUARDED.set(Some(guarded));
    shared.note_guarded_schema(database, guarded.then_some(schema));
    guarded
}

pub fn has_passed(key: u64) -> bool {
    Cache(&PASSED).get(in_epoch(key)).is_some()
}

pub fn note_passed(key: u64) {
    Cache(&PASSED).put(in_epoch(key), 0);
}

#[inline]
fn in_epoch(key: u64) -> u64 {
    shared::salted(key, EPOCH.get())
}

pub fn forget_passed() {
    EPOCH.set(EPOCH.get() + 1);
}

pub fn note_expiry(expiry: i64) {
    EXPIRY.set(EXPIRY.get().min(expiry));
}

/// Sends every saved plan through parse analysis, and so through the guard, at its next use.
pub fn policy_changed() {
    unsafe extern "C-unwind" {
        fn ResetPlanCache();
    }
    forget_passed();
    EXPIRY.set(NEVER);
    // SAFETY: only marks plans; the server calls it from invalidation callbacks too.
    unsafe { ResetPlanCache() };
}

/// Catches up with the changes that send no message: a new model and the passing of time. Says
/// whether there was one.
#[inline]
pub fn catch_up() -> bool {
    unsafe extern "C-unwind" {
        fn GetCurrentStatementStartTimestamp() -> i64;
    }
    let generation = shared::get().model.generation();
    // SAFETY: only reads a variable.
    let expired =
        EXPIRY.get() != NEVER && unsafe { GetCurrentStatementStartTimestamp() } >= EXPIRY.get();
    let changed = MODEL_GENERATION.replace(generation) != generation || expired;
    if changed {
        policy_changed();
    }
    changed
}
