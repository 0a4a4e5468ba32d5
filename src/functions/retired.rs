//! Functions that the install script of 0.1.0 names, and the upgrade script drops or replaces. The
//! server looks each one up when that script runs, and calls them until ALTER EXTENSION UPDATE.

use pgrx::prelude::*;
use serde_bytes::ByteBuf;

use super::{monitoring, queue};
use crate::shared::{self, Counter};

/// Fills a column that nothing reads.
#[pg_extern]
fn stem(_shape: &[u8]) -> Option<i64> {
    None
}

#[pg_extern]
fn counters() -> Vec<i64> {
    use Counter::*;
    let order = [
        CacheHits,
        CacheMisses,
        ModelRuns,
        Flagged,
        Unjudged,
        Logged,
        Blocked,
        AlertsRecorded,
        AlertsDropped,
        LogLinesSuppressed,
        LearningDeferred,
    ];
    let totals = order.into_iter().map(|counter| shared::get().total(counter));
    totals.chain([monitoring::queued_alert_count()]).map(|total| total as i64).collect()
}

#[pg_extern]
#[allow(clippy::type_complexity)]
fn queued_alerts() -> TableIterator<
    'static,
    (
        name!(first_seen, i64),
        name!(last_seen, i64),
        name!(count, i64),
        name!(action, String),
        name!(cause, String),
        name!(kind, Option<String>),
        name!(score, Option<f64>),
        name!(login_role, Vec<u8>),
        name!(effective_role, Vec<u8>),
        name!(client_addr, Option<String>),
        name!(application_name, Vec<u8>),
        name!(origin, String),
        name!(function, Option<Vec<u8>>),
        name!(fingerprint, Option<String>),
        name!(statement, Vec<u8>),
        name!(evidence, Option<Vec<u8>>),
        name!(model, String),
        name!(known_statement, Option<Vec<u8>>),
        name!(specimen, Option<Vec<u8>>),
    ),
> {
    TableIterator::new(queue::queued().into_iter().map(|(ticket, alert)| {
        let incident = alert.incident;
        (
            ticket.first_seen,
            ticket.last_seen,
            ticket.count,
            incident.action,
            incident.cause,
            alert.kind,
            alert.score,
            incident.login_role.into_vec(),
            incident.effective_role.into_vec(),
            incident.client_addr,
            incident.application_name.into_vec(),
            incident.origin,
            incident.function.map(ByteBuf::into_vec),
            incident.fingerprint,
            alert.statement.into_vec(),
            alert.evidence.map(ByteBuf::into_vec),
            alert.model,
            alert.known_statement.map(ByteBuf::into_vec),
            alert.specimen.map(ByteBuf::into_vec),
        )
    }))
}
