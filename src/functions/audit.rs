//! Has the `sqlguard` command audit the definitions of stored functions.
//!
//! Its parsers run in a process of their own, so no definition can crash a backend, and its copy of
//! PostgreSQL's parser cannot meet the server's.

use pgrx::prelude::*;

use crate::server::command::{self, Limits};

/// Takes the definitions in UTF-8, with a zero byte between them, and returns JSON.
#[pg_extern]
fn audit_definitions(definitions: &[u8]) -> Vec<u8> {
    command::run(&["audit-definitions".as_ref()], definitions, Limits::default()).unwrap_or_else(
        |error| {
            let message = format!("could not audit the functions: {error}");
            super::fail(PgSqlErrorCode::ERRCODE_EXTERNAL_ROUTINE_EXCEPTION, message)
        },
    )
}
