//! Keeps this backend's saved plans and cached verdicts in step with the policy.

use std::sync::atomic::Ordering::SeqCst;

use crate::server::settings::{BASELINE, THRESHOLD};
use crate::server::{self, Local, global};
use crate::shared::{self, databases, record};

const NEVER: i64 = i64::MAX;

static NEWS: Local<u64> = Local::new(0);
/// The model's generation and the policy's stamp, as of `NEWS`.
static VERSIONS: Local<(u64, u64)> = Local::new((0, 0));
/// Stands for all that a verdict depends on besides the text.
static SALT: Local<Option<u64>> = Local::new(None);
/// When the first of the exceptions in use expires.
static EXPIRY: Local<i64> = Local::new(NEVER);

#[inline]
pub fn known_salt() -> Option<u64> {
    SALT.get()
}

/// Needs a live transaction in a guarded database.
pub fn salt() -> u64 {
    catch_up();
    SALT.get().unwrap_or_else(|| {
        let who = (global!(MyDatabaseId).to_u32(), server::login_role_id().to_u32());
        let settings = (THRESHOLD.get(), BASELINE.get() as u8);
        let parts = (who, VERSIONS.get(), settings, databases::has_changed_tables());
        SALT.set(Some(shared::get().keyer.bytes(&record::pack(&parts))));
        salt()
    })
}

/// This transaction has changed the tables, so the verdicts of others do not hold for it.
pub fn note_own_change() {
    if SALT.get().is_some() {
        policy_changed();
    }
}

pub fn note_expiry(expiry: i64) {
    EXPIRY.set(EXPIRY.get().min(expiry));
}

/// Sends every saved plan through parse analysis, and so through the guard, at its next use.
pub fn policy_changed() {
    unsafe extern "C-unwind" {
        fn ResetPlanCache();
    }
    SALT.set(None);
    EXPIRY.set(NEVER);
    super::outcome::forget_saved();
    // SAFETY: only marks plans; the server calls it from invalidation callbacks too.
    unsafe { ResetPlanCache() };
}

/// Notices a new model, a change to this database's policy, and the end of an exception. Says
/// whether there was one.
#[inline]
pub fn catch_up() -> bool {
    let news = shared::get().databases.news.load(SeqCst);
    let has_expired = EXPIRY.get() != NEVER && server::statement_start() >= EXPIRY.get();
    let changed = (NEWS.replace(news) != news && has_new_versions()) || has_expired;
    if changed {
        policy_changed();
    }
    changed
}

#[cold]
fn has_new_versions() -> bool {
    let shared = shared::get();
    let is_listed = databases::seems_guarded();
    let policy = if is_listed { shared.databases.stamp(databases::here()).policy } else { 0 };
    let versions = (shared.model.generation(), policy);
    VERSIONS.replace(versions) != versions
}
