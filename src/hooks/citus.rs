//! Tells the queries that one Citus node sends to another from those of applications.
//!
//! The node that got the application's statement has judged it. What it sends on is rewritten for
//! each shard, so no baseline or exception would fit, and every shard would add its own shapes.

use pgrx::pg_sys::{self, GucSource};

use crate::guard::judge::Arrival;
use crate::server::{self, Local, settings};

/// How Citus's own connections begin their `application_name`.
const INTERNAL: &[u8] = b"citus_internal gpid=";

static IS_FROM_NODE: Local<Option<bool>> = Local::new(None);

/// SQL that a function builds on this node has been seen by no other. Needs a live transaction.
pub fn was_judged_elsewhere(arrival: Arrival) -> bool {
    !matches!(arrival, Arrival::Dynamic | Arrival::Body) && is_from_node()
}

/// Only the name in the connection's first packet counts, since no SQL can change that.
pub fn is_from_node() -> bool {
    let look = || {
        // SAFETY: each is a C string, and the setting exists.
        unsafe {
            let came_with_connection = |setting: &pg_sys::config_generic| {
                server::bytes(setting.name) == b"application_name"
                    && setting.reset_source == GucSource::PGC_S_CLIENT
            };
            // Only the library can give this setting a value that is no placeholder's.
            let is_citus = |setting: &pg_sys::config_generic| {
                server::bytes(setting.name) == b"citus.version"
                    && setting.context == pg_sys::GucContext::PGC_INTERNAL
            };
            !settings::show(c"citus.version").is_empty()
                && settings::definitions().any(is_citus)
                && settings::definitions().any(came_with_connection)
                && server::bytes(pg_sys::GetConfigOptionResetString(c"application_name".as_ptr()))
                    .starts_with(INTERNAL)
        }
    };
    let is_from_node = IS_FROM_NODE.get().unwrap_or_else(look);
    IS_FROM_NODE.set(Some(is_from_node));
    is_from_node
}
