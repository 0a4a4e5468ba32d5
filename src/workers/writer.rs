//! Writes one database's queued records into its tables, and leaves.

use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use pgrx::bgworkers::BackgroundWorker;
use pgrx::datum::DatumWithOid;
use pgrx::pg_sys::{BuiltinOid, Oid};
use pgrx::prelude::*;
use pgrx::spi::SpiResult;
use sqlguard_state::Batch;

use crate::server::locks::{self, Lock};
use crate::server::{process, tables};
use crate::shared::databases::{self, Signal};
use crate::shared::record::{self, Record, json_for_server};
use crate::shared::{self, Counter};

/// Asks a writer to prune as well.
pub const PRUNE: &str = "prune";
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

/// A restore or a subscription may have brought rows with ids that the sequence has yet to give.
const CATCH_UP_SEQUENCE: &str = "SELECT setval('sqlguard.alerts_id_seq', id)
    FROM (SELECT max(id) AS id FROM sqlguard.alerts) alerts, sqlguard.alerts_id_seq
    WHERE id >= last_value + is_called::int";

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
    let (started, mut unannounced) = (Instant::now(), Vec::new());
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
    if BackgroundWorker::get_extra() == PRUNE {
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
    shared.count(Counter::AlertsDropped, record::alert_events(&batch));
}

/// Returns how many records it wrote, and adds the ids of new alerts to `added`.
fn write_waiting(database: Oid, added: &mut Vec<i64>) -> usize {
    let shared = shared::get();
    let written = BackgroundWorker::transaction(|| {
        let batch = shared::get().queue.read(|queue| queue.batch(record::is_for(database)));
        if !databases::is_guarded() {
            return None;
        }
        let ids = insert(&batch).unwrap();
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

/// Returns the ids of the new alerts.
fn insert(batch: &Batch) -> SpiResult<Vec<i64>> {
    Spi::connect_mut(|client| {
        let (mut plans, mut ids) = ([None, None, None], Vec::new());
        if batch.records.is_empty() {
            return Ok(ids);
        }
        client.update("SELECT sqlguard.follow_renames()", None, &[])?;
        client.update(CATCH_UP_SEQUENCE, None, &[])?;
        for queued in &batch.records {
            let (index, sql, fields) = match record::unpack(queued) {
                Record::Alert(alert) => {
                    (0, include_str!("insert_alert.sql"), json_for_server(&alert))
                }
                Record::Learned(learned) => {
                    learned.is_urgent.then(|| Signal::Addition.send());
                    (1, include_str!("insert_learned.sql"), json_for_server(&learned))
                }
                // Until ALTER EXTENSION UPDATE makes the table, seals live in memory only.
                Record::Sealed(sealed) if tables::oid_of(c"seals") != Oid::INVALID => {
                    Signal::Change.send();
                    (2, include_str!("insert_seal.sql"), json_for_server(&sealed))
                }
                Record::Sealed(_) | Record::Renamed => continue,
            };
            let ticket = queued.ticket;
            let arguments = [
                text(fields),
                time(ticket.first_seen),
                time(ticket.last_seen),
                ticket.count.into(),
            ];
            let types = arguments.each_ref().map(|argument| PgOid::from(argument.oid()));
            let plan = match &plans[index] {
                Some(plan) => plan,
                None => plans[index].insert(client.prepare_mut(sql, &types)?),
            };
            let result = client.update(plan, None, &arguments)?;
            if index == 0 && !result.is_empty() {
                ids.extend(result.first().get_one::<i64>()?);
            }
        }
        Ok(ids)
    })
}

/// Sends NOTIFY for the new alerts, in a transaction of its own. If the lock for that stays taken,
/// the ids wait for the next batch: the table matters more.
fn announce(ids: &mut Vec<i64>) {
    for _ in 0..10 {
        let listed = ids.clone();
        let send = move || {
            let sql = "SELECT pg_notify('sqlguard_alerts', id::text) FROM unnest($1) id";
            locks::try_take_notify_lock() && Spi::run_with_args(sql, &[listed.into()]).is_ok()
        };
        if ids.is_empty() || BackgroundWorker::transaction(send) {
            return ids.clear();
        }
        process::wait(Duration::from_millis(3));
    }
}

/// Bytes in the database's encoding, which need not be UTF-8.
fn text(bytes: Vec<u8>) -> DatumWithOid<'static> {
    // SAFETY: text and bytea have the same layout.
    unsafe { DatumWithOid::new(bytes, BuiltinOid::TEXTOID.value()) }
}

fn time(microseconds: i64) -> DatumWithOid<'static> {
    // SAFETY: a timestamp is a 64-bit integer.
    unsafe { DatumWithOid::new(microseconds, BuiltinOid::TIMESTAMPTZOID.value()) }
}
