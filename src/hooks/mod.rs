//! Where the server calls the guard.
//!
//! Each hook finishes its own work under pgrx's guard, and only then raises its error or calls the
//! next hook, from a frame that owns nothing. An application's error that passed through that
//! guard would lose its constraint name and other fields.

mod analysis;
mod bodies;
mod caught_errors;
mod citus;
mod execution;
mod foreign_keys;
mod lockdown;
mod memo;
mod probes;
mod runs;
mod setting_changes;
mod settings;
mod utility;

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};

use pgrx::pg_sys;
pub use settings::define as define_settings;

use crate::guard::alert;
use crate::guard::judge::{self, Arrival};
use crate::server::settings::{MODE, Mode};
use crate::server::{Local, process, report};
use crate::shared::databases;

static NEXT_EMIT_LOG: Local<pg_sys::emit_log_hook_type> = Local::new(None);

unsafe extern "C-unwind" {
    safe fn IsTransactionState() -> bool;
}

pub fn install() {
    caught_errors::install();
    // SAFETY: runs once, in the postmaster, before any hook can be called.
    unsafe {
        analysis::install();
        execution::install();
        NEXT_EMIT_LOG.set((&raw mut pg_sys::emit_log_hook).replace(Some(emit_log)));
    }
}

#[inline]
fn is_active() -> bool {
    MODE.get() != Mode::Off && databases::known_guarded() != Some(false) && !process::is_exempt()
}

/// Raises the rejection, if there is one. Says whether the text was judged.
///
/// # Safety
/// As for [`report::raise`].
#[inline]
unsafe fn enforce(text: &[u8], arrival: Arrival) -> bool {
    if catch_unwind(|| judge::is_known_to_pass(text, arrival)).unwrap_or(false) {
        return true;
    }
    // After an error only ROLLBACK is analysed. What follows it in the text brings us back here.
    if !IsTransactionState() {
        return false;
    }
    let verdict =
        || if citus::was_judged_elsewhere(arrival) { None } else { judge::judge(text, arrival) };
    if let Some(rejection) = judge::guarded(verdict) {
        // SAFETY: as the caller promises.
        unsafe { report::raise(rejection) };
    }
    true
}

/// Runs work that rejects nothing, but may meet a server error.
fn attend(work: impl FnOnce()) {
    judge::guarded(|| {
        work();
        None
    });
}

/// A lone BEGIN, COMMIT or the like holds no expression, and refusing one would strand a client.
///
/// # Safety
/// The node is null or valid.
unsafe fn is_transaction_control(statement: *mut pg_sys::Node) -> bool {
    // SAFETY: as the caller promises.
    unsafe { pgrx::is_a(statement, pg_sys::NodeTag::T_TransactionStmt) }
}

unsafe extern "C-unwind" fn emit_log(error: *mut pg_sys::ErrorData) {
    // SAFETY: the server passes a valid pointer. Nothing may be raised from here.
    unsafe {
        if (*error).elevel == pg_sys::PGERROR as c_int {
            if matches!((*error).sqlerrcode, report::INJECTION | report::UNJUDGED) {
                (*error).output_to_server &= !alert::take_silenced();
            } else if is_active() {
                let _ = catch_unwind(AssertUnwindSafe(|| probes::note_failure(&*error)));
            }
        }
        if let Some(next) = NEXT_EMIT_LOG.get() {
            next(error);
        }
    }
}
