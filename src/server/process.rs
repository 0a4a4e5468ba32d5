//! Waiting, waking, and being a background worker.

use std::time::Duration;

use pgrx::bgworkers::{BackgroundWorkerBuilder, BgWorkerStartTime};
use pgrx::{check_for_interrupts, pg_sys};

use super::{Local, global};

static IS_OWN_WORKER: Local<bool> = Local::new(false);
/// A backend is doing a writer's work for a moment.
static STANDS_IN: Local<bool> = Local::new(false);

pub fn is_own_worker() -> bool {
    IS_OWN_WORKER.get()
}

pub fn is_writer() -> bool {
    IS_OWN_WORKER.get() || STANDS_IN.get()
}

/// Runs the guard's own SQL as a writer does: unjudged, and not recorded as anyone's change.
pub fn as_writer<R>(work: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            STANDS_IN.set(self.0);
        }
    }
    let _restore = Restore(STANDS_IN.replace(true));
    work()
}

/// Whether nothing that this process runs is judged. Single-user mode is the way back in after a
/// lock-out, and has no workers.
#[inline]
pub fn is_exempt() -> bool {
    is_writer()
        || !global!(IsUnderPostmaster)
        || global!(IsBinaryUpgrade)
        || global!(creating_extension)
}

/// Sleeps until woken or for `timeout`. A cancel or a shutdown ends the wait with its error.
pub fn wait(timeout: Duration) {
    let events = pg_sys::WL_LATCH_SET | pg_sys::WL_TIMEOUT | pg_sys::WL_EXIT_ON_PM_DEATH;
    // SAFETY: every process has its latch.
    unsafe {
        pg_sys::WaitLatch(
            pg_sys::MyLatch,
            events as i32,
            timeout.as_millis() as _,
            pg_sys::PG_WAIT_EXTENSION,
        );
        pg_sys::ResetLatch(pg_sys::MyLatch);
    }
    check_for_interrupts!();
}

/// This process's index in the server's process array.
pub fn number() -> usize {
    // SAFETY: a process that runs statements, or a worker, has an entry in that array.
    unsafe { pg_sys::MyProc.offset_from_unsigned((*pg_sys::ProcGlobal).allProcs) }
}

/// Harmless if the process has gone. Any thread may call it.
pub fn wake(process_number: usize) {
    // It is made for signal handlers and raises no error. pgrx's wrapper refuses other threads.
    unsafe extern "C-unwind" {
        fn SetLatch(latch: *mut pg_sys::Latch);
    }
    // SAFETY: the number came from `number`, and the array lives as long as the server.
    unsafe { SetLatch(&raw mut (*(*pg_sys::ProcGlobal).allProcs.add(process_number)).procLatch) }
}

pub fn worker(role: &str, function: &str) -> BackgroundWorkerBuilder {
    let name = format!("pg_sqlguard {role}");
    BackgroundWorkerBuilder::new(&name)
        .set_type(&name)
        .set_library("pg_sqlguard")
        .set_function(function)
}

/// Registers a worker that runs as long as the server, on a standby too.
pub fn keep_running(worker: BackgroundWorkerBuilder) {
    worker
        .set_start_time(BgWorkerStartTime::ConsistentState)
        .set_restart_time(Some(Duration::from_secs(1)))
        .load();
}

/// Marks this process as one of the guard's workers. It can then be terminated as a backend is, and
/// notes reloads for `reload_settings`.
pub fn begin_worker() {
    unsafe extern "C-unwind" {
        fn die(signal: i32);
        fn SignalHandlerForConfigReload(signal: i32);
        #[cfg_attr(feature = "pg18", link_name = "pqsignal_be")]
        fn pqsignal(signal: i32, handler: unsafe extern "C-unwind" fn(i32));
    }
    IS_OWN_WORKER.set(true);
    // SAFETY: the server's own handlers, installed as its own workers install them.
    unsafe {
        pqsignal(pg_sys::SIGTERM as i32, die);
        pqsignal(pg_sys::SIGHUP as i32, SignalHandlerForConfigReload);
        pg_sys::BackgroundWorkerUnblockSignals();
    }
}

/// Says whether a reload was asked for.
pub fn reload_settings() -> bool {
    // SAFETY: called between a worker's transactions.
    unsafe {
        let is_pending = (&raw const pg_sys::ConfigReloadPending).read_volatile() != 0;
        if is_pending {
            pg_sys::ConfigReloadPending = 0;
            pg_sys::ProcessConfigFile(pg_sys::GucContext::PGC_SIGHUP);
        }
        is_pending
    }
}

/// Threads that `work` starts inherit the mask, so the server's handlers never run on them.
pub fn with_signals_blocked<R>(work: impl FnOnce() -> R) -> R {
    // SAFETY: called in a worker, whose signals are otherwise unblocked.
    unsafe { pg_sys::BackgroundWorkerBlockSignals() };
    let result = work();
    // SAFETY: as above.
    unsafe { pg_sys::BackgroundWorkerUnblockSignals() };
    result
}
