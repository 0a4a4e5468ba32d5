//! Starts a writer for each database that has records waiting or is due for pruning, in turn.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use pgrx::PgMemoryContexts;
use pgrx::bgworkers::BackgroundWorker;
use pgrx::pg_sys::Oid;
use pgrx::prelude::*;

use super::writer::{self, PRUNE};
use crate::server::{self, global};
use crate::settings::RETENTION_DAYS;
use crate::{session, shared};

/// After a writer failed or could not start.
const RETRY: Duration = Duration::from_secs(1);
/// How often a busy database is pruned, and how often a quiet one.
const PRUNE_BUSY: Duration = Duration::from_secs(30);
const PRUNE_QUIET: Duration = Duration::from_secs(3600);

pub fn register() {
    server::keep_running(server::worker("recorder", "sqlguard_launcher_main").enable_spi_access());
}

#[pg_guard]
#[unsafe(no_mangle)]
pub extern "C-unwind" fn sqlguard_launcher_main(_argument: pg_sys::Datum) {
    session::mark_own_worker();
    server::handle_signals();
    BackgroundWorker::connect_worker_to_spi(None, None);
    let shared = shared::get();
    shared.launcher.claim();
    let mut pruned: HashMap<u32, Instant> = HashMap::new();
    let mut failed: HashMap<u32, Instant> = HashMap::new();
    let mut retention = 0;
    // The server allocates a handle for each writer, and pgrx never frees it.
    let mut handles = PgMemoryContexts::new("pg_sqlguard writer handles");
    loop {
        server::reload_settings();
        if std::mem::replace(&mut retention, RETENTION_DAYS.get()) != retention {
            pruned.clear();
        }
        let mut progress = false;
        if !server::in_recovery() {
            let waiting: BTreeSet<u32> =
                shared.queue.read(|queue| queue.tickets().map(|ticket| ticket.database).collect());
            let existing =
                if waiting.is_empty() && retention == 0 { BTreeSet::new() } else { databases() };
            for &gone in waiting.difference(&existing) {
                writer::discard(gone.into());
            }
            failed.retain(|_, when| when.elapsed() < RETRY);
            pruned.retain(|_, when| when.elapsed() < PRUNE_QUIET);
            for database in existing {
                let since_pruned = pruned.get(&database).map(Instant::elapsed);
                let is_due = retention > 0
                    && since_pruned.is_none()
                    && shared.guarded_schema(database.into()).is_some();
                if (waiting.contains(&database) || is_due) && !failed.contains_key(&database) {
                    let prunes = since_pruned.is_none_or(|since| since > PRUNE_BUSY);
                    if prunes {
                        pruned.insert(database, Instant::now());
                    }
                    // SAFETY: nothing that run_writer allocates there outlives it.
                    let wrote = unsafe {
                        handles.reset();
                        handles.switch_to(|_| run_writer(database.into(), prunes))
                    };
                    if wrote {
                        progress = true;
                    } else {
                        failed.insert(database, Instant::now());
                    }
                }
            }
        }
        server::wait(if progress { Duration::ZERO } else { RETRY });
    }
}

/// Says whether it wrote what was waiting when it began.
fn run_writer(database: Oid, prunes: bool) -> bool {
    let queue = &shared::get().queue;
    let clock = queue.read(|queue| queue.clock());
    let writer = server::worker("writer", "sqlguard_writer_main")
        .enable_spi_access()
        .set_argument(Some(database.into()))
        .set_extra(if prunes { PRUNE } else { "" })
        .set_notify_pid(global!(MyProcPid));
    let started = writer.load_dynamic();
    shared::get().lacks_slot.store(started.is_err(), Relaxed);
    if let Ok(handle) = started {
        let _ = handle.wait_for_shutdown();
    }
    !queue.read(|queue| queue.holds_any_from(database.to_u32(), clock))
}

fn databases() -> BTreeSet<u32> {
    // SAFETY: pg_database is a shared catalog, which a process with no database may read.
    BackgroundWorker::transaction(|| unsafe {
        let lock = pg_sys::AccessShareLock as i32;
        let catalog = pg_sys::table_open(pg_sys::DatabaseRelationId, lock);
        let scan = pg_sys::systable_beginscan(
            catalog,
            Oid::INVALID,
            false,
            std::ptr::null_mut(),
            0,
            std::ptr::null_mut(),
        );
        let mut found = BTreeSet::new();
        while let Some(tuple) = pg_sys::systable_getnext(scan).as_mut() {
            found.insert(
                (*pg_sys::heap_tuple_get_struct::<pg_sys::FormData_pg_database>(tuple))
                    .oid
                    .to_u32(),
            );
        }
        pg_sys::systable_endscan(scan);
        pg_sys::table_close(catalog, lock);
        found
    })
}
