//! Lets a session change a policy setting only by a command that is the client's entire query.
//!
//! The policy refuses most other attempts by their text. These hooks stop those that the text does
//! not show: a computed name, a bind value, a stored function, a RESET ALL among other statements.

use std::ffi::CStr;

use pgrx::pg_sys::GucSource;
use sqlguard_detect::{Cause, Finding, Flag, Submission, identify};
use sqlguard_shape::GuardUse;

use super::setting_changes;
use crate::guard::{alert, judge, session};
use crate::server::report::{self, Rejection};
use crate::server::{self, Local, global, process};
use crate::shared::databases;

/// The running command may store settings for a database or a role.
static MAY_STORE: Local<bool> = Local::new(false);

pub fn allow_stored_settings(allowed: bool) {
    MAY_STORE.set(allowed);
}

/// The check hook of every policy setting.
///
/// # Safety
/// `variable` is the setting's. As for [`report::raise`] otherwise.
pub unsafe fn check<T: Copy>(name: &CStr, variable: *mut T, value: T, source: GucSource::Type) {
    // SAFETY: as the caller promises.
    unsafe {
        match source {
            GucSource::PGC_S_CLIENT => setting_changes::note_session(name, variable, value, true),
            GucSource::PGC_S_TEST if MAY_STORE.get() => {}
            GucSource::PGC_S_TEST.. => refuse_unless_alone(),
            _ => {}
        }
    }
}

/// RESET calls no check hook, so it is refused here, before the value changes.
///
/// # Safety
/// As for `check`.
pub unsafe fn before_assignment<T: Copy>(name: &CStr, variable: *mut T, value: T) {
    // A rollback runs outside a live transaction, and must meet no error.
    if !global!(debug_query_string).is_null() && super::IsTransactionState() && !is_reloading() {
        // SAFETY: as the caller promises.
        unsafe {
            refuse_unless_alone();
            setting_changes::note_session(name, variable, value, false);
        }
    }
    session::policy_changed();
}

/// A walsender reloads its settings in the middle of a command. The server tells an assign hook
/// nothing of the source, but reads the files in a memory context of this name.
fn is_reloading() -> bool {
    // SAFETY: there is always a current context, and it has a name.
    unsafe { server::bytes((*global!(CurrentMemoryContext)).name) == b"config file processing" }
}

unsafe fn refuse_unless_alone() {
    // A parallel worker copies its leader's settings.
    if global!(InitializingParallelWorker) || process::is_exempt() {
        return;
    }
    // SAFETY: the query string lives until the statement ends.
    let text = unsafe { server::bytes(global!(debug_query_string)) };
    let rejection = judge::guarded(|| {
        let identity = identify(text, server::dialect());
        if matches!(identity.guard_use(false), GuardUse::LoneSetting | GuardUse::LoneResetAll) {
            return None;
        }
        let reference = identity.fingerprint;
        if databases::is_guarded() {
            let cause = Cause::Tamper(Finding { evidence: Vec::new(), ..identity.tampering() });
            alert::raise(
                Submission::from_client(text, server::dialect()),
                &Flag { identity, cause },
                true,
            );
        }
        Some(Rejection::Setting(reference))
    });
    if let Some(rejection) = rejection {
        // SAFETY: as the caller promises.
        unsafe { report::raise(rejection) };
    }
}
