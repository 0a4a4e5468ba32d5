//! Writes one database's queued records into its tables, or sends them to the primary, and leaves.

use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use pgrx::bgworkers::BackgroundWorker;
use pgrx::pg_sys::Oid;
use pgrx::prelude::*;

use super::{delivery, storing};
use crate::server::locks::Lock;
use crate::server::{self, process, settings};
use crate::shared::{self, Counter, databases, outbox, record};

/// Asks a writer to prune as well, or on a standby to greet the primary.
pub const UPKEEP: &str = "upkeep";
/// How long it gathers further records before it writes again or leaves.
const LINGER: Duration = Duration::from_millis(50);
/// After this, other databases get their turn.
const STINT: Duration = Duration::from_secs(2);

/// The database's owner can set all these, and must not steer a superuser's session by them.
const OWN_SETTINGS: &[(&CStr, &CStr)] = &[
    (c"search_path", c"pg_catalog, pg_temp"),
    (c"role", c"none"),
    (c"default_transaction_read_only", c"off"),
    (c"default_transaction_isolation", c"read committed"),
    (c"synchronous_commit", c"local"),
    (c"statement_timeout", c"0"),
    #[cfg(any(feature = "pg17", feature = "pg18"))]
    (c"transaction_timeout", c"0"),
    // Every other database waits meanwhile.
    (c"lock_timeout", c"20ms"),
    (c"exit_on_error", c"off"),
    (c"jit", c"off"),
    (c"max_parallel_workers_per_gather", c"0"),
    (c"enable_seqscan", c"off"),
    (c"enable_indexscan", c"on"),
    (c"enable_nestloop", c"on"),
    (c"transform_null_equals", c"off"),
    (c"datestyle", c"ISO"),
    (c"timezone", c"GMT"),
];

#[pg_guard]
#[unsafe(no_mangle)]
pub extern "C-unwind" fn sqlguard_writer_main(database: pg_sys::Datum) {
    process::begin_worker();
    let database = Oid::from(database.value() as u32);
    // SAFETY: the first thing that this worker does with the database.
    unsafe {
        pg_sys::BackgroundWorkerInitializeConnectionByOid(
            database,
            Oid::INVALID,
            pg_sys::BGWORKER_BYPASS_ALLOWCONN,
        );
        for (name, value) in OWN_SETTINGS {
            pg_sys::SetConfigOption(
                name.as_ptr(),
                value.as_ptr(),
                pg_sys::GucContext::PGC_SUSET,
                pg_sys::GucSource::PGC_S_OVERRIDE,
            );
        }
    }
    let shared = shared::get();
    // A restarted launcher could start a second writer beside this one.
    BackgroundWorker::transaction(|| Lock::Writer.take());
    shared.writer.claim();
    // This gives the database its slot, in which all can see whether it is guarded.
    let is_guarded = BackgroundWorker::transaction(databases::is_guarded);
    databases::here();
    let does_upkeep = BackgroundWorker::get_extra() == UPKEEP;
    if !is_guarded {
        discard(database);
    } else if !server::in_recovery() {
        write(database, does_upkeep);
    } else if settings::can_store() {
        delivery::send_waiting(does_upkeep);
    }
}

fn write(database: Oid, prunes: bool) {
    let (started, mut unannounced) = (Instant::now(), delivery::receive_own());
    while started.elapsed() < STINT {
        let written = write_waiting(database, &mut unannounced);
        announce(&mut unannounced);
        if written == 0 || is_another_waiting(database) {
            break;
        }
        if written < 100 {
            process::wait(LINGER);
        }
    }
    if prunes {
        BackgroundWorker::transaction(|| {
            if databases::is_guarded() {
                Spi::run("SELECT sqlguard.prune()").unwrap();
                databases::here().unpruned_bytes.store(0, Relaxed);
            }
        });
    }
}

fn is_another_waiting(own: Oid) -> bool {
    let shared = shared::get();
    let others: std::collections::BTreeSet<u32> = shared.queue.read(|queue| {
        queue
            .tickets()
            .map(|ticket| ticket.database)
            .filter(|&other| other != own.to_u32())
            .collect()
    });
    let is_held_up = |other: u32| {
        shared.databases.find(other.into()).is_some_and(|slot| slot.is_held_up.load(Relaxed))
    };
    !others.into_iter().all(is_held_up)
}

/// Gives up on the records of a database that is gone or no longer guarded.
pub fn discard(database: Oid) {
    let shared = shared::get();
    let batch = shared.queue.write(|queue| {
        let batch = queue.batch(record::is_for(database));
        queue.remove(&batch);
        batch
    });
    let parcel = outbox::read(database.to_u32());
    outbox::remove(database.to_u32());
    let unsent = parcel.map_or(0, |parcel| parcel.alert_events());
    shared.count(Counter::AlertsDropped, record::alert_events(&batch) + unsent);
}

/// Returns how many records it wrote, and adds the ids of new alerts to `added`.
fn write_waiting(database: Oid, added: &mut Vec<i64>) -> usize {
    let shared = shared::get();
    let written = BackgroundWorker::transaction(|| {
        let batch = shared::get().queue.read(|queue| queue.batch(record::is_for(database)));
        if !databases::is_guarded() {
            return None;
        }
        // A standby's delivery may take longer than `lock_timeout`.
        let asked = Instant::now();
        while !Lock::Storing.try_take() {
            if asked.elapsed() > STINT {
                Lock::Storing.take();
            }
            process::wait(Duration::from_millis(2));
        }
        let ids = storing::store(&record::unpack_all(&batch)).unwrap();
        // A termination between the commit and the removal would have the batch written twice.
        // SAFETY: as HOLD_INTERRUPTS does.
        unsafe { pg_sys::InterruptHoldoffCount += 1 };
        Some((batch, ids))
    });
    let Some((batch, ids)) = written else {
        discard(database);
        return 0;
    };
    shared.count(Counter::AlertsRecorded, record::alert_events(&batch));
    shared.queue.write(|queue| queue.remove(&batch));
    // SAFETY: as RESUME_INTERRUPTS does.
    unsafe { pg_sys::InterruptHoldoffCount -= 1 };
    let bytes: usize = batch.records.iter().map(|queued| queued.payload.len()).sum();
    databases::here().unpruned_bytes.fetch_add(bytes as u64, Relaxed);
    databases::here().is_held_up.store(false, Relaxed);
    added.extend(ids);
    batch.records.len()
}

/// Sends NOTIFY for the new alerts, in a transaction of its own. If the lock for that stays taken,
/// the ids wait for the next batch: the table matters more.
fn announce(ids: &mut Vec<i64>) {
    for _ in 0..10 {
        let listed = ids.clone();
        let send = move || storing::notify(listed);
        if ids.is_empty() || BackgroundWorker::transaction(send) {
            return ids.clear();
        }
        process::wait(Duration::from_millis(3));
    }
}
