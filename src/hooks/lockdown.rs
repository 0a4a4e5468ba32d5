//! Lets a session change a policy setting only by a command that is the client's entire query.
//!
//! The policy refuses most other attempts by their text. These hooks stop those that the text does
//! not show: a computed name, a bind value, a stored function, a RESET ALL among other statements.

use std::ffi::c_void;

use pgrx::pg_sys;
use sqlguard_detect::{Cause, Finding, Flag, Submission, identify};
use sqlguard_shape::GuardUse;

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
pub unsafe extern "C-unwind" fn may_change<T>(
    _value: *mut T,
    _extra: *mut *mut c_void,
    source: pg_sys::GucSource::Type,
) -> bool {
    use pg_sys::GucSource::PGC_S_TEST;
    if source > PGC_S_TEST || (source == PGC_S_TEST && !MAY_STORE.get()) {
        // SAFETY: this frame owns nothing, and a check hook may raise an error.
        unsafe { refuse_unless_alone() };
    }
    true
}

/// RESET calls no check hook, so it is refused here, before the value changes.
///
/// # Safety
/// As for [`report::raise`].
pub unsafe fn before_assignment() {
    // A rollback runs outside a live transaction, and must meet no error.
    if !global!(debug_query_string).is_null() && super::IsTransactionState() && !is_reloading() {
        // SAFETY: as the caller promises.
        unsafe { refuse_unless_alone() };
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
