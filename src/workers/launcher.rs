//! Starts a writer for each database that has records waiting or is due for pruning, in turn.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use pgrx::PgMemoryContexts;
use pgrx::bgworkers::BackgroundWorker;
use pgrx::pg_sys::Oid;
use pgrx::prelude::*;
use sqlguard_detect::Memory;

use super::standby::Standby;
use super::writer::{self, PRUNE};
use crate::server::settings::{MAX_ALERTS_SIZE, RETENTION_DAYS};
use crate::server::tables::Table;
use crate::server::{self, global, process};
use crate::shared;

/// After a writer failed or could not start.
const RETRY: Duration = Duration::from_secs(1);
/// How often a standby listens for its primary's changes.
const STANDBY_ROUND: Duration = Duration::from_millis(50);
/// How often a busy database is pruned, and how often a quiet one.
const PRUNE_BUSY: Duration = Duration::from_secs(30);
const PRUNE_QUIET: Duration = Duration::from_secs(3600);
/// How often the memory forgets dropped databases.
const TIDY: Duration = Duration::from_secs(10);

pub fn register() {
    process::keep_running(
        process::worker("recorder", "sqlguard_launcher_main").enable_spi_access(),
    );
}

struct Launcher {
    pruned: HashMap<u32, Instant>,
    failed: HashMap<u32, Instant>,
    retention: i32,
    /// The server allocates a handle for each writer, and pgrx never frees it.
    handles: PgMemoryContexts,
}

#[pg_guard]
#[unsafe(no_mangle)]
pub extern "C-unwind" fn sqlguard_launcher_main(_argument: pg_sys::Datum) {
    process::begin_worker();
    BackgroundWorker::connect_worker_to_spi(None, None);
    shared::get().launcher.claim();
    let mut launcher = Launcher {
        pruned: HashMap::new(),
        failed: HashMap::new(),
        retention: 0,
        handles: PgMemoryContexts::new("pg_sqlguard writer handles"),
    };
    let (mut standby, mut tidied) = (Standby::default(), Instant::now());
    loop {
        process::reload_settings();
        if tidied.elapsed() > TIDY {
            forget_dropped_databases();
            tidied = Instant::now();
        }
        let pause = if server::in_recovery() {
            standby.follow();
            STANDBY_ROUND
        } else {
            standby.hand_over();
            if launcher.serve_each_database() { Duration::ZERO } else { RETRY }
        };
        process::wait(pause);
    }
}

impl Launcher {
    /// Says whether anything was written.
    fn serve_each_database(&mut self) -> bool {
        let shared = shared::get();
        if std::mem::replace(&mut self.retention, RETENTION_DAYS.get()) != self.retention {
            self.pruned.clear();
        }
        let waiting: BTreeSet<u32> =
            shared.queue.read(|queue| queue.tickets().map(|ticket| ticket.database).collect());
        if waiting.is_empty() && self.retention == 0 {
            return false;
        }
        let existing = databases();
        for &gone in waiting.difference(&existing) {
            writer::discard(gone.into());
        }
        self.failed.retain(|_, when| when.elapsed() < RETRY);
        self.pruned.retain(|_, when| when.elapsed() < PRUNE_QUIET);
        let mut has_written = false;
        for database in existing {
            let slot = shared.databases.find(database.into());
            let since_pruned = self.pruned.get(&database).map(Instant::elapsed);
            let is_due = self.retention > 0
                && since_pruned.is_none()
                && slot.is_some_and(|slot| slot.is_guarded());
            if !(waiting.contains(&database) || is_due) || self.failed.contains_key(&database) {
                continue;
            }
            // Long alerts could fill the disk between two regular prunings.
            let eighth = MAX_ALERTS_SIZE.get() as u64 * 1024 / 8;
            let has_grown =
                slot.is_some_and(|slot| eighth > 0 && slot.unpruned_bytes.load(Relaxed) > eighth);
            let prunes = has_grown || since_pruned.is_none_or(|since| since > PRUNE_BUSY);
            if prunes {
                self.pruned.insert(database, Instant::now());
            }
            // SAFETY: nothing that run_writer allocates there outlives it.
            let wrote = unsafe {
                self.handles.reset();
                self.handles.switch_to(|_| run_writer(database.into(), prunes))
            };
            slot.inspect(|slot| slot.is_held_up.store(!wrote, Relaxed));
            has_written |= wrote;
            if !wrote {
                self.failed.insert(database, Instant::now());
            }
        }
        has_written
    }
}

/// Says whether it wrote what was waiting when it began.
fn run_writer(database: Oid, prunes: bool) -> bool {
    let queue = &shared::get().queue;
    let clock = queue.read(|queue| queue.clock());
    let writer = process::worker("writer", "sqlguard_writer_main")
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

fn forget_dropped_databases() {
    let shared = shared::get();
    // A database that is made after this list is not in it, and so is not taken for gone.
    let listed = shared.databases.listed();
    let existing = databases();
    let gone = shared.databases.vacate(|oid| existing.contains(&oid), &listed);
    if !gone.is_empty() {
        shared.memory.write(|words| {
            Memory::of_mut(words).retain_databases(&shared.keyer, |oid| !gone.contains(&oid))
        });
    }
}

/// pg_database is a shared catalog, which a process with no database may read.
fn databases() -> BTreeSet<u32> {
    BackgroundWorker::transaction(|| {
        let mut found = BTreeSet::new();
        let _ = Table::open_catalog(pg_sys::DatabaseRelationId).scan(|row| {
            found.extend(row.oid(c"oid").map(Oid::to_u32));
            ControlFlow::Continue(())
        });
        found
    })
}
