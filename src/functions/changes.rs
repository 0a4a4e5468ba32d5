//! What `sqlguard.changes` needs from Rust.

use pgrx::prelude::*;

use crate::server::{self, catalog, global, process};
use crate::shared::change::Change;
use crate::workers::storing;

/// Records a change in the caller's transaction, and in the server log. `before` and `after` are JSON.
#[pg_extern]
fn note_change(
    subject: &str,
    action: &str,
    count: i64,
    target: Option<&[u8]>,
    before: Option<&[u8]>,
    after: Option<&[u8]>,
) {
    let [target, before, after] =
        [target, before, after].map(|text| text.map(|text| text.to_vec().into()));
    let change = Change { target, before, after, ..Change::new(subject, action) };
    change.log(Some(&catalog::database_name(global!(MyDatabaseId))), count);
    process::as_writer(|| storing::store_change(&change, server::now(), count)).unwrap();
}

/// As a writer, so that the deletions are recorded only as a count.
#[pg_extern]
fn prune() -> Option<i64> {
    process::as_writer(|| Spi::get_one("SELECT sqlguard.prune_alerts()")).unwrap()
}
