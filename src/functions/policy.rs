//! What the baseline and exception tables need from Rust.

use pgrx::prelude::*;
use sqlguard_detect::MAX_SHAPE;
use sqlguard_shape::{Dialect, SHAPE_VERSION};

use crate::guard::{session, store};
use crate::server::{self, process};
use crate::shared::databases::{self, Change};

#[pg_extern]
fn is_writer() -> bool {
    process::is_writer()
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
    let identity = sqlguard_detect::identify(specimen, Dialect::default());
    TableIterator::once((
        server::clip(&identity.shape, MAX_SHAPE),
        identity.fingerprint.to_string(),
    ))
}

/// A statement's fingerprint and specimen, as this session would read it. Needs no model.
#[pg_extern]
fn identify(
    statement: &[u8],
) -> TableIterator<'static, (name!(fingerprint, String), name!(specimen, Option<Vec<u8>>))> {
    let identity = sqlguard_detect::identify(statement, server::dialect());
    TableIterator::once((identity.fingerprint.to_string(), identity.specimen))
}

/// Has the memory read the tables again at commit. What a writer adds is there already.
#[pg_trigger]
fn announce_change<'a>(
    _trigger: &'a PgTrigger<'a>,
) -> Result<Option<PgHeapTuple<'a, AllocatedByPostgres>>, PgTriggerError> {
    // A server that has not preloaded the library can still restore a dump.
    if !process::is_writer() && crate::shared::is_installed() {
        databases::announce(Change::Tables);
        store::forget_own_changes();
        session::note_own_change();
    }
    Ok(None)
}
