//! The guard's state, its counters and its queue.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use pgrx::prelude::*;

use crate::server::settings::{DRY_RUN, MODE, Mode};
use crate::server::{self, global, process};
use crate::shared::health::ScorerState;
use crate::shared::record::{self, Record};
use crate::shared::{self, COUNTERS, databases};

const FLUSH_TIMEOUT: Duration = Duration::from_secs(30);
/// The recorder is behind once a record has waited this long.
const RECORDER_GRACE: Duration = Duration::from_secs(3);

/// Fails CREATE EXTENSION unless the library was preloaded.
#[pg_extern]
fn require_preload() {
    shared::get();
}

#[pg_extern]
#[allow(clippy::type_complexity)]
fn status() -> TableIterator<
    'static,
    (
        name!(guarding, bool),
        name!(mode, &'static str),
        name!(dry_run, bool),
        name!(scorer, &'static str),
        name!(recorder, &'static str),
        name!(model, String),
        name!(device, Option<&'static str>),
        name!(problem, Option<String>),
    ),
> {
    let shared = shared::get();
    let trouble = Some(shared.scorer.state()).filter(|&state| state != ScorerState::Ready);
    let on_cuda = shared.scorer.on_cuda.load(Relaxed);
    let oldest = shared.queue.read(|queue| queue.tickets().map(|ticket| ticket.first_seen).min());
    let is_behind = !server::in_recovery()
        && oldest.is_some_and(|oldest| server::now() - oldest > RECORDER_GRACE.as_micros() as i64);
    let never_started = !shared.scorer.doorbell.was_claimed();
    let lacks_slot = shared.lacks_slot.load(Relaxed) || !shared.launcher.was_claimed();
    let problem = match trouble {
        Some(_) if never_started => {
            Some("a scorer has not started; is max_worker_processes too low?")
        }
        Some(ScorerState::Stalled) => Some("a scorer does not answer"),
        _ if is_behind && lacks_slot => {
            Some("alerts wait for a worker slot; raise max_worker_processes")
        }
        _ if is_behind => {
            Some("alerts wait for the recorder; the server log has its errors, if any")
        }
        _ if databases::here().is_memory_full.load(Relaxed) => Some(
            "a role has filled its share of sqlguard.memory_size; raise it, or delete baseline rows",
        ),
        _ => None,
    };
    TableIterator::once((
        trouble.is_none() && MODE.get() != Mode::Off,
        ["log", "block", "off"][MODE.get() as usize],
        DRY_RUN.get(),
        trouble.unwrap_or(ScorerState::Ready).name(),
        if is_behind { "behind" } else { "ready" },
        shared.model.name(),
        trouble.is_none().then_some(if on_cuda { "cuda" } else { "cpu" }),
        problem.map(String::from).or_else(|| shared.scorer.problem.get()),
    ))
}

#[pg_extern]
fn counts() -> TableIterator<'static, (name!(name, &'static str), name!(count, i64))> {
    let shared = shared::get();
    let queued = record::alert_events(&shared.queue.read(|queue| queue.batch(|_| true)));
    let totals = COUNTERS.iter().map(|&(counter, name)| (name, shared.total(counter) as i64));
    TableIterator::new(totals.chain([("alerts_queued", queued as i64)]))
}

#[pg_extern]
fn flush() {
    let shared = shared::get();
    let (database, started) = (global!(MyDatabaseId).to_u32(), Instant::now());
    let clock = shared.queue.read(|queue| queue.clock());
    // A standby has no tables to write to.
    while !server::in_recovery() && shared.queue.read(|queue| queue.holds_any_from(database, clock))
    {
        if started.elapsed() > FLUSH_TIMEOUT {
            let message = "the recorder has not written the queued alerts; the server log says why";
            super::fail(PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message.into());
        }
        shared.writer.wake();
        shared.launcher.wake();
        process::wait(Duration::from_millis(2));
    }
}

/// This database's alerts that are not yet in its table, each with its other columns as JSON.
#[pg_extern]
#[allow(clippy::type_complexity)]
fn queued_records() -> TableIterator<
    'static,
    (name!(first_seen, i64), name!(last_seen, i64), name!(count, i64), name!(fields, Vec<u8>)),
> {
    let batch =
        shared::get().queue.read(|queue| queue.batch(record::is_for(global!(MyDatabaseId))));
    TableIterator::new(batch.records.into_iter().filter_map(|queued| {
        let Record::Alert(alert) = record::unpack(&queued) else { return None };
        let ticket = queued.ticket;
        Some((ticket.first_seen, ticket.last_seen, ticket.count, record::json_for_server(&alert)))
    }))
}
