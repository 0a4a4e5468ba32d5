//! Puts records into this database's tables, in the caller's transaction.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use pgrx::datum::DatumWithOid;
use pgrx::pg_sys::{BuiltinOid, Oid};
use pgrx::prelude::*;
use pgrx::spi::SpiResult;
use sqlguard_state::Ticket;

use crate::server::{locks, tables};
use crate::shared::change::Change;
use crate::shared::databases::Signal;
use crate::shared::record::{Record, json_for_server};

/// A restore or a subscription may have brought rows with ids that the sequence has yet to give.
const CATCH_UP_SEQUENCE: &str = "SELECT setval('sqlguard.alerts_id_seq', id)
    FROM (SELECT max(id) AS id FROM sqlguard.alerts) alerts, sqlguard.alerts_id_seq
    WHERE id >= last_value + is_called::int";
/// A row that a subscription brought would be overwritten by its publisher.
const SAME_PLACE: &str =
    "(point, server) IS NOT DISTINCT FROM (new.point, new.server) AND is_replicated IS NOT TRUE";
const INSERT_CHANGE: &str = include_str!("insert_change.sql");

/// False until ALTER EXTENSION UPDATE has made this release's tables and columns.
pub fn has_current_tables() -> bool {
    tables::oid_of(c"changes") != Oid::INVALID
}

/// Returns the ids of the new alerts.
pub fn store(records: &[(Ticket, Record)]) -> SpiResult<Vec<i64>> {
    let is_current = has_current_tables();
    Spi::connect_mut(|client| {
        let (mut plans, mut ids) = (HashMap::new(), Vec::new());
        if records.iter().any(|(_, record)| !matches!(record, Record::Change(_))) {
            client.update("SELECT sqlguard.follow_renames()", None, &[])?;
        }
        if records.iter().any(|(_, record)| matches!(record, Record::Alert(_))) {
            client.update(CATCH_UP_SEQUENCE, None, &[])?;
        }
        // An outcome that folded into an earlier one stands before its own alert in the queue.
        let (outcomes, others): (Vec<_>, Vec<_>) =
            records.iter().partition(|(_, record)| matches!(record, Record::Outcome(_)));
        for (ticket, record) in others.into_iter().chain(outcomes) {
            let (sql, fields) = match record {
                Record::Alert(alert) => (include_str!("insert_alert.sql"), json_for_server(alert)),
                Record::Learned(learned) => {
                    learned.is_urgent.then(|| Signal::Addition.send());
                    (include_str!("insert_learned.sql"), json_for_server(learned))
                }
                Record::Renamed => continue,
                _ if !is_current => continue,
                Record::Sealed(sealed) => {
                    Signal::Change.send();
                    (include_str!("insert_seal.sql"), json_for_server(sealed))
                }
                Record::Outcome(outcome) => {
                    (include_str!("add_outcome.sql"), json_for_server(outcome))
                }
                Record::Change(change) => (INSERT_CHANGE, json_for_server(change)),
            };
            let arguments = arguments(fields, ticket.first_seen, ticket.last_seen, ticket.count);
            let plan = match plans.entry(std::mem::discriminant(record)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => {
                    let sql = sql
                        .replace(":latest_row", include_str!("latest_row.sql"))
                        .replace(":same_place", if is_current { SAME_PLACE } else { "true" });
                    let types = arguments.each_ref().map(|argument| PgOid::from(argument.oid()));
                    place.insert(client.prepare_mut(&sql, &types)?)
                }
            };
            let result = client.update(&*plan, None, &arguments)?;
            if matches!(record, Record::Alert(_)) && !result.is_empty() {
                ids.extend(result.first().get_one::<i64>()?);
            }
        }
        Ok(ids)
    })
}

/// Announces new alerts at the commit, unless that would have to wait. Says whether it could.
pub fn notify(ids: Vec<i64>) -> bool {
    let sql = "SELECT pg_notify('sqlguard_alerts', id::text) FROM unnest($1) id";
    locks::try_take_notify_lock() && Spi::run_with_args(sql, &[ids.into()]).is_ok()
}

pub fn store_change(change: &Change, at: i64, count: i64) -> SpiResult<()> {
    Spi::run_with_args(INSERT_CHANGE, &arguments(json_for_server(change), at, at, count))
}

fn arguments(fields: Vec<u8>, first: i64, last: i64, count: i64) -> [DatumWithOid<'static>; 4] {
    [text(fields), time(first), time(last), count.into()]
}

/// Bytes in the database's encoding, which need not be UTF-8. A role's name may have been written in
/// another database's, and must not hold up the queue.
fn text(mut bytes: Vec<u8>) -> DatumWithOid<'static> {
    // SAFETY: the check reads only these bytes, and text has the layout of bytea.
    unsafe {
        if !pg_sys::pg_verifymbstr(bytes.as_ptr().cast(), bytes.len() as i32, true) {
            bytes.iter_mut().filter(|byte| !byte.is_ascii()).for_each(|byte| *byte = b'?');
        }
        DatumWithOid::new(bytes, BuiltinOid::TEXTOID.value())
    }
}

fn time(microseconds: i64) -> DatumWithOid<'static> {
    // SAFETY: a timestamp is a 64-bit integer.
    unsafe { DatumWithOid::new(microseconds, BuiltinOid::TIMESTAMPTZOID.value()) }
}
