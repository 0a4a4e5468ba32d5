//! Starts a writer for each database that has records waiting or is due for a visit, in turn.
//!
//! Each database is visited once, so that the guard knows which have the extension. After that a
//! primary's visits prune, and a standby's tell the primary that it is sending its alerts.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use pgrx::PgMemoryContexts;
use pgrx::bgworkers::{BackgroundWorker, BackgroundWorkerStatus, BgWorkerStartTime};
use pgrx::prelude::*;
use sqlguard_detect::Memory;

use super::configuration;
use super::standby::Standby;
use super::writer::{self, UPKEEP};
use crate::server::settings::{self, MAX_ALERTS_SIZE, RETENTION_DAYS};
use crate::server::{self, catalog, global, process, report};
use crate::shared::{self, Counter, outbox};

/// After a writer failed or could not start.
const RETRY: Duration = Duration::from_secs(1);
/// How often a standby listens for its primary's changes.
const STANDBY_ROUND: Duration = Duration::from_millis(50);
/// How often a busy database is pruned, and how often a quiet one.
const PRUNE_BUSY: Duration = Duration::from_secs(30);
const PRUNE_QUIET: Duration = Duration::from_secs(3600);
/// How often a standby greets its primary, and how often it looks for the extension where it was not.
const GREET: Duration = Duration::from_secs(60);
const LOOK_AGAIN: Duration = Duration::from_secs(600);
/// How often it looks for new and dropped databases, and reports the lines that the log was spared.
const TIDY: Duration = Duration::from_secs(10);

pub fn register() {
    process::keep_running(
        process::worker("recorder", "sqlguard_launcher_main").enable_spi_access(),
    );
}

struct Launcher {
    standby: Standby,
    /// As `catalog::databases` last gave them.
    databases: BTreeMap<u32, bool>,
    /// When each had its last visit for upkeep.
    kept_up: HashMap<u32, Instant>,
    failed: HashMap<u32, Instant>,
    reported_suppressions: u64,
    /// The server allocates a handle for each writer, and pgrx never frees it.
    handles: PgMemoryContexts,
}

#[pg_guard]
#[unsafe(no_mangle)]
pub extern "C-unwind" fn sqlguard_launcher_main(_argument: pg_sys::Datum) {
    process::begin_worker();
    BackgroundWorker::connect_worker_to_spi(None, None);
    shared::get().launcher.claim();
    configuration::note("restart");
    let mut launcher = Launcher {
        standby: Standby::default(),
        databases: BackgroundWorker::transaction(catalog::databases),
        kept_up: HashMap::new(),
        failed: HashMap::new(),
        reported_suppressions: shared::get().total(Counter::LogLinesSuppressed),
        handles: PgMemoryContexts::new("pg_sqlguard writer handles"),
    };
    let mut tidied = Instant::now();
    loop {
        if tidied.elapsed() > TIDY {
            launcher.forget_dropped_databases();
            launcher.report_suppressions();
            tidied = Instant::now();
        }
        launcher.listen();
        let has_written = launcher.serve_each_database();
        process::wait(if has_written { Duration::ZERO } else { pause() });
    }
}

fn pause() -> Duration {
    if server::in_recovery() { STANDBY_ROUND } else { RETRY }
}

impl Launcher {
    /// The work that must go on while a writer runs.
    fn listen(&mut self) {
        if process::reload_settings() {
            configuration::note("reload");
            self.kept_up.clear();
        }
        self.standby.keep_up();
    }

    /// Says whether anything was written.
    fn serve_each_database(&mut self) -> bool {
        let shared = shared::get();
        let mut waiting = BTreeSet::new();
        if settings::can_store() {
            shared
                .queue
                .read(|queue| waiting.extend(queue.tickets().map(|ticket| ticket.database)));
            waiting.extend(outbox::databases());
        }
        self.failed.retain(|_, when| when.elapsed() < RETRY);
        if !self.databases.keys().any(|&database| self.is_due(database)) && waiting.is_empty() {
            return false;
        }
        self.databases = BackgroundWorker::transaction(catalog::databases);
        for &gone in waiting.iter().filter(|database| !self.databases.contains_key(database)) {
            writer::discard(gone.into());
        }
        let mut has_written = false;
        for database in Vec::from_iter(self.databases.keys().copied()) {
            let is_wanted = waiting.contains(&database) || self.is_due(database);
            if !is_wanted || self.failed.contains_key(&database) {
                continue;
            }
            let wrote = self.run_writer(database);
            has_written |= wrote;
            if !wrote {
                self.failed.insert(database, Instant::now());
            }
            // A standby's writer keeps this itself, since a slow replay is no failure.
            if let Some(slot) =
                shared.databases.find(database.into()).filter(|_| !server::in_recovery())
            {
                slot.is_held_up.store(!wrote, Relaxed);
            }
        }
        has_written
    }

    fn is_older(&self, database: u32, age: Duration) -> bool {
        self.kept_up.get(&database).is_none_or(|when| when.elapsed() > age)
    }

    /// Whether it needs a writer though nothing waits.
    fn is_due(&self, database: u32) -> bool {
        let is_in_use = self.databases[&database];
        let Some(slot) = shared::get().databases.find(database.into()) else {
            return is_in_use && self.is_older(database, LOOK_AGAIN);
        };
        match (server::in_recovery(), slot.is_guarded()) {
            (false, true) => RETENTION_DAYS.get() > 0 && self.is_older(database, PRUNE_QUIET),
            (false, false) => false,
            (true, true) => settings::can_store() && self.is_older(database, GREET),
            (true, false) => is_in_use && self.is_older(database, LOOK_AGAIN),
        }
    }

    /// Says whether it wrote what was waiting when it began.
    fn run_writer(&mut self, database: u32) -> bool {
        let shared = shared::get();
        // Long alerts could fill the disk between two regular prunings.
        let eighth = MAX_ALERTS_SIZE.get() as u64 * 1024 / 8;
        let slot = shared.databases.find(database.into());
        let has_grown =
            slot.is_some_and(|slot| eighth > 0 && slot.unpruned_bytes.load(Relaxed) > eighth);
        let does_upkeep = has_grown || self.is_older(database, PRUNE_BUSY);
        let clock = shared.queue.read(|queue| queue.clock());
        let writer = process::worker("writer", "sqlguard_writer_main")
            .enable_spi_access()
            .set_start_time(BgWorkerStartTime::ConsistentState)
            .set_argument(Some(pg_sys::Oid::from(database).into()))
            .set_extra(if does_upkeep { UPKEEP } else { "" })
            .set_notify_pid(global!(MyProcPid));
        // SAFETY: the last writer's handle is no longer in use.
        let started = unsafe {
            self.handles.reset();
            self.handles.switch_to(|_| writer.load_dynamic())
        };
        shared.lacks_slot.store(started.is_err(), Relaxed);
        let Ok(handle) = started else { return false };
        if does_upkeep {
            self.kept_up.insert(database, Instant::now());
        }
        while matches!(handle.pid(), Ok(_) | Err(BackgroundWorkerStatus::NotYetStarted)) {
            process::wait(pause());
            self.listen();
        }
        !shared.queue.read(|queue| queue.holds_any_from(database, clock))
            && !outbox::holds(database)
    }

    fn forget_dropped_databases(&mut self) {
        let shared = shared::get();
        // A database that is made after this list is not in it, and so is not taken for gone.
        let listed = shared.databases.listed();
        self.databases = BackgroundWorker::transaction(catalog::databases);
        self.kept_up.retain(|database, _| self.databases.contains_key(database));
        let gone = shared.databases.vacate(|oid| self.databases.contains_key(&oid), &listed);
        if !gone.is_empty() {
            shared.memory.write(|words| {
                Memory::of_mut(words).retain_databases(&shared.keyer, |oid| !gone.contains(&oid))
            });
        }
    }

    fn report_suppressions(&mut self) {
        let total = shared::get().total(Counter::LogLinesSuppressed);
        let lines = total - std::mem::replace(&mut self.reported_suppressions, total);
        if lines > 0 {
            report::log(format!(
                "suppressed {}",
                serde_json::json!({"severity": "warning", "lines": lines})
            ));
        }
    }
}
