//! The records that are on their way to the tables.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use pgrx::PgSqlErrorCode::*;
use pgrx::prelude::*;
use sqlguard_state::Ticket;

use super::fail;
use crate::server::locks::Lock;
use crate::server::{global, process, settings, tables};
use crate::shared;
use crate::shared::outbox::{self, Parcel};
use crate::shared::record::{self, Alert, Record};
use crate::workers::{delivery, storing};

const FLUSH_TIMEOUT: Duration = Duration::from_secs(30);

#[pg_extern]
fn flush() {
    let shared = shared::get();
    let (database, started) = (global!(MyDatabaseId).to_u32(), Instant::now());
    let clock = shared.queue.read(|queue| queue.clock());
    let wait_while = |is_waiting: &dyn Fn() -> bool| {
        while settings::can_store() && is_waiting() {
            if started.elapsed() > FLUSH_TIMEOUT {
                let message =
                    "the recorder has not written the queued alerts; the server log says why";
                fail(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message.into());
            }
            shared.writer.wake();
            shared.launcher.wake();
            process::wait(Duration::from_millis(2));
        }
    };
    wait_while(&|| shared.queue.read(|queue| queue.holds_any_from(database, clock)));
    // On a standby they have only reached the outbox.
    wait_while(&|| outbox::holds(database));
}

/// This database's alerts in the queue, each with its outcomes so far.
pub fn queued() -> Vec<(Ticket, Box<Alert>)> {
    let batch =
        shared::get().queue.read(|queue| queue.batch(record::is_for(global!(MyDatabaseId))));
    with_outcomes(record::unpack_all(&batch))
}

fn with_outcomes(records: Vec<(Ticket, Record)>) -> Vec<(Ticket, Box<Alert>)> {
    let (mut alerts, mut places) = (Vec::new(), HashMap::new());
    for (ticket, record) in records {
        match record {
            Record::Alert(alert) => {
                places.insert(alert.incident.clone(), alerts.len());
                alerts.push((ticket, alert));
            }
            Record::Outcome(outcome) => {
                let Some(&place) = places.get(&outcome.incident) else { continue };
                let alert = &mut alerts[place].1;
                *alert.failed.get_or_insert(0) += i64::from(outcome.has_failed) * ticket.count;
                if let Some(rows) = outcome.rows {
                    *alert.rows.get_or_insert(0) += rows * ticket.count;
                }
                alert.relations.get_or_insert_default().extend(outcome.relations);
            }
            _ => {}
        }
    }
    alerts
}

/// This database's alerts that may not be in its table yet, each with its other columns as JSON.
/// Views call it with their reader's rights, so it asks for the right to the table.
#[pg_extern]
#[allow(clippy::type_complexity)]
fn queued_records() -> TableIterator<
    'static,
    (
        name!(first_seen, i64),
        name!(last_seen, i64),
        name!(count, i64),
        name!(fields, Vec<u8>),
        name!(parcel, Option<String>),
    ),
> {
    // SAFETY: only reads the catalogs.
    let may_read = |table| unsafe {
        pg_sys::pg_class_aclcheck(
            tables::oid_of(table),
            pg_sys::GetUserId(),
            pg_sys::ACL_SELECT as _,
        ) == pg_sys::AclResult::ACLCHECK_OK
    };
    if !may_read(c"alerts") && !may_read(c"queued_alerts") {
        fail(ERRCODE_INSUFFICIENT_PRIVILEGE, "permission denied for the queued alerts".into());
    }
    let row = |(ticket, alert): (Ticket, Box<Alert>), parcel| {
        (ticket.first_seen, ticket.last_seen, ticket.count, record::json_for_server(&alert), parcel)
    };
    let mut rows: Vec<_> = queued().into_iter().map(|alert| row(alert, None)).collect();
    if let Some(Parcel { id, records, .. }) = outbox::read(global!(MyDatabaseId).to_u32()) {
        rows.extend(with_outcomes(records).into_iter().map(|alert| row(alert, Some(id.clone()))));
    }
    TableIterator::new(rows)
}

/// A standby calls this on its primary.
#[pg_extern]
fn deliver(parcel: &[u8]) {
    let refuse = |reason: String| -> ! {
        fail(
            ERRCODE_INVALID_PARAMETER_VALUE,
            format!("could not take the standby's alerts: {reason}"),
        )
    };
    let parcel: Parcel =
        serde_json::from_slice(parcel).unwrap_or_else(|error| refuse(error.to_string()));
    if !delivery::is_from_this_cluster(&parcel) {
        refuse("it is a standby of another cluster".into());
    }
    Lock::Storing.take();
    process::as_writer(|| {
        let ids = delivery::receive(&parcel).unwrap();
        if !ids.is_empty() {
            storing::notify(ids);
        }
    });
    // The writer prunes only where it has work.
    if !parcel.records.is_empty() {
        record::enqueue(&Record::Renamed, 1);
    }
}
