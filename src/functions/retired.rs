//! Functions that the install script of 0.1.0 names, and the upgrade script drops or replaces. The
//! server looks each one up when that script runs.

use pgrx::prelude::*;

/// Fills a column that nothing reads.
#[pg_extern]
fn stem(_shape: &[u8]) -> Option<i64> {
    None
}

#[pg_extern]
fn counters() {
    outdated()
}

#[pg_extern]
fn queued_alerts() {
    outdated()
}

fn outdated() -> ! {
    let message = "this database still has the tables and functions of pg_sqlguard 0.1.0; run ALTER EXTENSION pg_sqlguard UPDATE";
    super::fail(PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message.into())
}
