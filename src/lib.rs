//! pg_sqlguard: the PostgreSQL glue. `docs/architecture.md` shows where each thing lives.
//!
//! Each layer imports only from those below it: `hooks` and `functions`; `guard` and `workers`;
//! `shared`; `server`.

#[cfg(not(panic = "unwind"))]
compile_error!("a panic must unwind, or it would take the server down");

mod functions;
mod guard;
mod hooks;
mod server;
mod shared;
mod workers;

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
    hooks::define_settings();
    if upgrading {
        return;
    }
    // Built once here, these are shared with every process that the postmaster starts.
    sqlguard_shape::prepare_vocabulary();
    let _ = &*sqlguard_detect::context::SHIPPED_FOREST;
    shared::install();
    hooks::install();
    workers::register();
}
