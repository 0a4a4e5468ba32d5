//! What the baseline and exception tables need from Rust.

use pgrx::prelude::*;
use sqlguard_detect::{MAX_SHAPE, identify};
use sqlguard_shape::{Dialect, SHAPE_VERSION};

use crate::server;

#[pg_extern]
fn stem(shape: &[u8]) -> Option<i64> {
    sqlguard_detect::baseline::stem(shape)
}

#[pg_extern]
fn shape_version() -> i32 {
    SHAPE_VERSION as i32
}

/// A stored specimen's shape and fingerprint under this release. Needs no model.
#[pg_extern]
fn reshape(
    specimen: &[u8],
) -> TableIterator<'static, (name!(shape, Vec<u8>), name!(fingerprint, String))> {
    let identity = identify(specimen, Dialect::default());
    TableIterator::once((
        server::clip(&identity.shape, MAX_SHAPE),
        identity.fingerprint.to_string(),
    ))
}

/// Tells every backend of this database, at commit, that the table has changed.
#[pg_trigger]
fn announce_change<'a>(
    trigger: &'a PgTrigger<'a>,
) -> Result<Option<PgHeapTuple<'a, AllocatedByPostgres>>, PgTriggerError> {
    // SAFETY: the table is open, as its trigger is firing.
    unsafe { pg_sys::CacheInvalidateRelcacheByRelid(trigger.relid()?) };
    Ok(None)
}
