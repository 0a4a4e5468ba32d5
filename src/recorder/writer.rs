//! Writes one database's queued records into its tables, and leaves.

use std::ffi::CStr;
use std::time::{Duration, Instant};

use pgrx::bgworkers::BackgroundWorker;
use pgrx::datum::DatumWithOid;
use pgrx::pg_sys::{BuiltinOid, Oid};
use pgrx::prelude::*;
use pgrx::spi::SpiResult;
use sqlguard_state::{Batch, Ticket};

use crate::record::{self, Alert, Learned, Record};
use crate::shared::{self, Counter};
use crate::{server, session};

/// Asks a writer to prune as well.
pub const PRUNE: &str = "prune";
/// How long it gathers further records before it writes again or leaves.
const LINGER: Duration = Duration::from_millis(50);
/// After this, other databases get their turn.
const STINT: Duration = Duration::from_secs(2);

/// The database's owner can set all these, and must not steer a superuser's session by them.
const OWN_SETTINGS: [(&CStr, &CStr); 10] = [
    (c"search_path", c"pg_catalog, pg_temp"),
    (c"role", c"none"),
    (c"default_transaction_read_only", c"off"),
    (c"default_transaction_isolation", c"read committed"),
    (c"synchronous_commit", c"local"),
    (c"statement_timeout", c"0"),
    (c"lock_timeout", c"2s"),
    (c"exit_on_error", c"off"),
    (c"jit", c"off"),
    (c"enable_seqscan", c"off"),
];

#[pg_guard]
#[unsafe(no_mangle)]
pub extern "C-unwind" fn sqlguard_writer_main(database: pg_sys::Datum) {
    session::mark_own_worker();
    server::handle_signals();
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
    BackgroundWorker::transaction(|| server::lock(server::Lock::Writer));
    shared.writer.claim();
    let started = Instant::now();
    while started.elapsed() < STINT {
        let written = write_waiting(database);
        if written == 0 {
            break;
        }
        if shared
            .queue
            .read(|queue| queue.tickets().any(|ticket| ticket.database != database.to_u32()))
        {
            break;
        }
        if written < 100 {
            server::wait(LINGER);
        }
    }
    if BackgroundWorker::get_extra() == PRUNE {
        BackgroundWorker::transaction(|| {
            session::is_guarded().then(|| Spi::run("SELECT sqlguard.prune()").unwrap())
        });
    }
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

/// Returns how many records it wrote.
fn write_waiting(database: Oid) -> usize {
    let shared = shared::get();
    let batch = BackgroundWorker::transaction(|| {
        let batch = shared::get().queue.read(|queue| queue.batch(record::is_for(database)));
        if !session::is_guarded() {
            return None;
        }
        insert(&batch).unwrap();
        // A termination between the commit and the removal would have the batch written twice.
        // SAFETY: as HOLD_INTERRUPTS does.
        unsafe { pg_sys::InterruptHoldoffCount += 1 };
        Some(batch)
    });
    let Some(batch) = batch else {
        discard(database);
        return 0;
    };
    shared.count(Counter::AlertsRecorded, record::alert_events(&batch));
    shared.queue.write(|queue| queue.remove(&batch));
    // SAFETY: as RESUME_INTERRUPTS does.
    unsafe { pg_sys::InterruptHoldoffCount -= 1 };
    batch.records.len()
}

fn insert(batch: &Batch) -> SpiResult<()> {
    Spi::connect_mut(|client| {
        let mut plans = [None, None];
        if !batch.records.is_empty() {
            client.update("SELECT sqlguard.follow_renames()", None, &[])?;
        }
        for queued in &batch.records {
            let (index, sql, arguments) = match record::unpack(queued) {
                Record::Alert(alert) => {
                    (0, include_str!("insert_alert.sql"), alert_arguments(*alert, queued.ticket))
                }
                Record::Learned(learned) => (
                    1,
                    include_str!("insert_learned.sql"),
                    learned_arguments(learned, queued.ticket),
                ),
                Record::Renamed => continue,
            };
            let types: Vec<PgOid> =
                arguments.iter().map(|argument| argument.oid().into()).collect();
            let plan = match &plans[index] {
                Some(plan) => plan,
                None => plans[index].insert(client.prepare_mut(sql, &types)?),
            };
            client.update(plan, None, &arguments)?;
        }
        Ok(())
    })
}

/// Bytes in the database's encoding, which need not be UTF-8.
fn text(bytes: impl Into<Option<Vec<u8>>>) -> DatumWithOid<'static> {
    // SAFETY: text and bytea have the same layout.
    unsafe { DatumWithOid::new(bytes.into(), BuiltinOid::TEXTOID.value()) }
}

fn time(microseconds: i64) -> DatumWithOid<'static> {
    // SAFETY: a timestamp is a 64-bit integer.
    unsafe { DatumWithOid::new(microseconds, BuiltinOid::TIMESTAMPTZOID.value()) }
}

fn alert_arguments(alert: Alert, ticket: Ticket) -> Vec<DatumWithOid<'static>> {
    let incident = alert.incident;
    vec![
        time(ticket.first_seen),
        time(ticket.last_seen),
        ticket.count.into(),
        incident.action.into(),
        incident.cause.into(),
        alert.kind.into(),
        alert.score.into(),
        text(incident.login_role),
        text(incident.effective_role),
        incident.client_addr.into(),
        text(incident.application_name),
        incident.origin.into(),
        text(incident.function),
        incident.fingerprint.into(),
        text(alert.statement),
        text(alert.evidence),
        alert.model.into(),
        text(alert.known_statement),
        text(alert.specimen),
        (alert.shape_version as i32).into(),
    ]
}

fn learned_arguments(learned: Learned, ticket: Ticket) -> Vec<DatumWithOid<'static>> {
    vec![
        text(learned.login_role),
        learned.fingerprint.into(),
        text(learned.statement),
        time(ticket.first_seen),
        text(learned.specimen),
        (learned.shape_version as i32).into(),
    ]
}
