//! The guard's state and its counters.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use pgrx::prelude::*;

use crate::server::settings::{self, DRY_RUN, MODE};
use crate::server::{self, global};
use crate::shared::health::ScorerState;
use crate::shared::{self, COUNTERS, databases, outbox, record};

/// The recorder is behind once a record has waited this long.
const RECORDER_GRACE: Duration = Duration::from_secs(3);

/// Fails CREATE EXTENSION unless the library was preloaded.
#[pg_extern]
fn require_preload() {
    shared::get();
}

/// The view of this name adds what depends on the roles, in place of this session's `mode`.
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
    let parcel =
        outbox::read(global!(MyDatabaseId).to_u32()).into_iter().flat_map(|parcel| parcel.records);
    let oldest = parcel.map(|(ticket, _)| ticket.first_seen).chain(oldest).min();
    let cannot_send = server::in_recovery() && databases::here().is_held_up.load(Relaxed);
    let is_behind = settings::can_store()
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
        _ if cannot_send && settings::can_store() => {
            Some("alerts cannot be sent to the primary; the server log says why")
        }
        _ if is_behind => {
            Some("alerts wait for the recorder; the server log has its errors, if any")
        }
        _ if databases::here().is_memory_full.load(Relaxed) => Some(
            "a role has filled its share of sqlguard.memory_size; raise it, or delete baseline rows",
        ),
        _ if !settings::can_store() => {
            Some("this standby's alerts do not reach the primary; set sqlguard.primary_conninfo")
        }
        _ => None,
    };
    TableIterator::once((
        trouble.is_none(),
        ["log", "block", "off"][MODE.get() as usize],
        DRY_RUN.get(),
        trouble.unwrap_or(ScorerState::Ready).name(),
        if is_behind { "behind" } else { "ready" },
        shared.model.name(),
        trouble.is_none().then_some(if on_cuda { "cuda" } else { "cpu" }),
        problem.map(String::from).or_else(|| shared.scorer.problem.get()),
    ))
}

pub fn queued_alert_count() -> u64 {
    let unsent = outbox::databases().filter_map(outbox::read).map(|parcel| parcel.alert_events());
    record::alert_events(&shared::get().queue.read(|queue| queue.batch(|_| true)))
        + unsent.sum::<u64>()
}

#[pg_extern]
fn counts() -> TableIterator<'static, (name!(name, &'static str), name!(count, i64))> {
    let shared = shared::get();
    let queued = queued_alert_count();
    let totals = COUNTERS.iter().map(|&(counter, name)| (name, shared.total(counter) as i64));
    TableIterator::new(totals.chain([("alerts_queued", queued as i64)]))
}

/// The values that apply where no role or database has its own.
#[pg_extern]
fn server_settings()
-> TableIterator<'static, (name!(name, &'static [u8]), name!(value, Option<String>))> {
    TableIterator::new(shared::get().server_policy.values())
}

/// Those that are known to lack the extension.
#[pg_extern]
fn unguarded_databases() -> Vec<pg_sys::Oid> {
    let all = shared::get().databases;
    let listed = all.listed().into_iter().map(pg_sys::Oid::from);
    listed.filter(|&oid| all.find(oid).is_some_and(|slot| !slot.is_guarded())).collect()
}

#[pg_extern]
fn server_name() -> &'static str {
    server::name()
}
