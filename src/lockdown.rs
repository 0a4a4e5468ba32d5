//! Lets a session change a policy setting only by a command that is the client's entire query.
//!
//! The text of most other attempts is refused before it runs. These hooks stop those that text
//! does not show: a computed name, a bind value, a stored function, RESET ALL in passing.

use std::ffi::c_void;

use pgrx::pg_sys;
use sqlguard_detect::identify;
use sqlguard_shape::GuardUse;

use crate::alert::{self, Cause, Statement};
use crate::hooks::guarded;
use crate::report::{self, Rejection};
use crate::server::{self, global};
use crate::session;

/// The check hook of every policy setting.
pub unsafe extern "C-unwind" fn may_change<T>(
    _value: *mut T,
    _extra: *mut *mut c_void,
    source: pg_sys::GucSource::Type,
) -> bool {
    if source >= pg_sys::GucSource::PGC_S_TEST {
        // SAFETY: this frame owns nothing, and a check hook may raise an error.
        unsafe { refuse_in_passing() };
    }
    true
}

/// RESET calls no check hook, so it is refused here, before the value changes.
///
/// # Safety
/// As for [`report::raise`].
pub unsafe fn before_assignment() {
    // SAFETY: a reload runs outside any statement and a rollback outside a live transaction, so
    // neither can meet an error here.
    unsafe {
        if !global!(debug_query_string).is_null() && pg_sys::IsTransactionState() {
            refuse_in_passing();
        }
    }
    session::policy_changed();
}

unsafe fn refuse_in_passing() {
    // A parallel worker copies its leader's settings.
    if global!(InitializingParallelWorker) || session::is_exempt() {
        return;
    }
    // SAFETY: the query string lives until the statement ends.
    let text = unsafe { server::bytes(global!(debug_query_string)) };
    let rejection = guarded(|| {
        let identity = identify(text, server::dialect());
        if matches!(identity.guard_use(false), GuardUse::LoneSetting | GuardUse::LoneResetAll) {
            return None;
        }
        if session::is_guarded() {
            alert::raise(
                &Statement { text, dynamic: false },
                &identity,
                &Cause::HiddenTamper,
                true,
            );
        }
        Some(Rejection::Setting(identity.fingerprint))
    });
    if let Some(rejection) = rejection {
        // SAFETY: as the caller promises.
        unsafe { report::raise(rejection) };
    }
}
