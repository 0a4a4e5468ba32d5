//! Sees the syntax errors that an `EXCEPTION` block catches, which never reach the log's hook.
//!
//! The server asks a chain of callbacks for each error's context, before any handler runs. When a
//! function begins a subtransaction, one more is put at the far end of that chain. It adds no context.

use std::ffi::{c_int, c_void};
use std::panic::catch_unwind;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, ErrorContextCallback, SubXactEvent};

use super::{is_active, probes};
use crate::server::report::sqlstate;
use crate::server::{Local, global};

static LAST_FRAME: Local<ErrorContextCallback> = Local::new(ErrorContextCallback {
    previous: null_mut(),
    callback: Some(on_report),
    arg: null_mut(),
});

unsafe extern "C-unwind" {
    fn geterrcode() -> c_int;
}

pub fn install() {
    // SAFETY: the callback stays valid for good, and each backend inherits it.
    unsafe { pg_sys::RegisterSubXactCallback(Some(on_subtransaction), null_mut()) };
}

unsafe extern "C-unwind" fn on_subtransaction(
    event: SubXactEvent::Type,
    _: pg_sys::SubTransactionId,
    _: pg_sys::SubTransactionId,
    _: *mut c_void,
) {
    let mut frame = global!(error_context_stack);
    if event != SubXactEvent::SUBXACT_EVENT_START_SUB || frame.is_null() {
        return;
    }
    // SAFETY: the frames are live. Ours is static, so it may stay in the chain after they have left.
    unsafe {
        while !(*frame).previous.is_null() {
            frame = (*frame).previous;
        }
        if frame != LAST_FRAME.as_ptr() {
            (*frame).previous = LAST_FRAME.as_ptr();
        }
    }
}

unsafe extern "C-unwind" fn on_report(_: *mut c_void) {
    // SAFETY: a report is being made. Its copy must not lie in the memory of reports, and a cancel
    // must wait until it is done.
    unsafe {
        if geterrcode() != sqlstate(probes::SYNTAX_ERROR) || !is_active() {
            return;
        }
        pg_sys::InterruptHoldoffCount += 1;
        let _ = catch_unwind(|| {
            pgrx::PgMemoryContexts::new("pg_sqlguard caught error").switch_to(|_| {
                let error = &*pg_sys::CopyErrorData();
                if error.elevel == pg_sys::PGERROR as c_int && !error.internalquery.is_null() {
                    probes::note_early(error);
                }
            });
        });
        pg_sys::InterruptHoldoffCount = global!(InterruptHoldoffCount).saturating_sub(1);
    }
}
