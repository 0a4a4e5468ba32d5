//! pg_sqlguard: the PostgreSQL glue. `docs/architecture.md` shows where each thing lives.

#[cfg(not(panic = "unwind"))]
compile_error!("a panic must unwind, or it would take the server down");

mod alert;
mod functions;
mod hooks;
mod judge;
mod lockdown;
mod probes;
mod record;
mod recorder;
mod report;
mod rules;
mod scorer;
mod server;
mod session;
mod settings;
mod shared;
mod tables;

use pgrx::prelude::*;

pgrx::pg_module_magic!();

#[pg_guard]
pub extern "C-unwind" fn _PG_init() {
    // SAFETY: reads flags that the server set before loading any library.
    let (preloading, upgrading) =
        unsafe { (pg_sys::process_shared_preload_libraries_in_progress, pg_sys::IsBinaryUpgrade) };
    // pg_upgrade must be able to load the library without it. Each function says what is missing.
    if !preloading {
        return;
    }
    settings::define();
    if upgrading {
        return;
    }
    sqlguard_shape::prepare_vocabulary();
    shared::install();
    hooks::install();
    scorer::worker::register();
    recorder::launcher::register();
}
