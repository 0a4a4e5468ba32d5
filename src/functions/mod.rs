//! The SQL functions that are written in Rust. `sql/` declares them.
//!
//! Text comes and goes as bytes, since a database's encoding need not be UTF-8.

mod audit;
mod changes;
mod inspection;
mod models;
mod monitoring;
mod policy;
mod queue;
mod retired;

use pgrx::prelude::*;

fn fail(code: PgSqlErrorCode, message: String) -> ! {
    ereport!(ERROR, code, message);
}
