//! Carries a standby's records to its primary's tables. `shared/outbox.rs` says why each arrives once.
//!
//! The `sqlguard` command makes the connection, so the server needs no libpq of its own.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use pgrx::bgworkers::BackgroundWorker;
use pgrx::prelude::*;
use pgrx::spi::SpiResult;
use sqlguard_state::Ticket;

use super::storing;
use crate::server::command::{self, Limits};
use crate::server::settings::PRIMARY_CONNINFO;
use crate::server::{self, global, process, report};
use crate::shared::databases::{self, Change};
use crate::shared::outbox::{self, Parcel};
use crate::shared::record::{self, Record};
use crate::shared::{self, Counter};

const SEND_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a writer waits for the replay of its parcel. The next one sends it again.
const REPLAY_WAIT: Duration = Duration::from_secs(2);

unsafe extern "C-unwind" {
    safe fn GetSystemIdentifier() -> u64;
}

fn pack(records: Vec<(Ticket, Record)>) -> Parcel {
    let server = server::name().to_owned();
    let id = format!("{:016x}", shared::get().keyer.bytes(&record::pack(&server::now())));
    Parcel { id, cluster: GetSystemIdentifier(), server, records }
}

/// A writer's work on a standby. With `greets` the primary hears from it even if nothing waits.
pub fn send_waiting(greets: bool) {
    if let Err(error) = try_sending(global!(MyDatabaseId).to_u32(), greets)
        && !databases::here().is_held_up.swap(true, Relaxed)
    {
        report::log(format!("could not send alerts to the primary, and will keep trying: {error}"));
    }
}

fn try_sending(database: u32, greets: bool) -> io::Result<()> {
    if !BackgroundWorker::transaction(storing::has_current_tables) {
        return Err(io::Error::other("the database needs ALTER EXTENSION pg_sqlguard UPDATE"));
    }
    let earlier = outbox::read(database);
    if let Some(parcel) = &earlier
        && !see_through(database, parcel)?
    {
        return Ok(());
    }
    let queue = &shared::get().queue;
    let batch = queue.read(|queue| queue.batch(record::is_for(database.into())));
    let parcel = pack(record::unpack_all(&batch));
    if parcel.records.is_empty() {
        // A file that cannot be read would call one writer after another.
        outbox::remove(database);
        return if greets && earlier.is_none() { send(&parcel) } else { Ok(()) };
    }
    // No interrupt is taken between these two, so a record is never in both.
    outbox::put(database, &parcel)?;
    queue.write(|queue| queue.remove(&batch));
    see_through(database, &parcel).map(drop)
}

/// Says whether this server has replayed the parcel's delivery.
fn see_through(database: u32, parcel: &Parcel) -> io::Result<bool> {
    let is_replayed = || BackgroundWorker::transaction(|| was_received(&parcel.id).unwrap());
    if !is_replayed() {
        send(parcel)?;
    }
    let sent = Instant::now();
    while !is_replayed() {
        if sent.elapsed() > REPLAY_WAIT {
            return Ok(false);
        }
        process::wait(Duration::from_millis(10));
    }
    finish(database, parcel);
    Ok(true)
}

fn finish(database: u32, parcel: &Parcel) {
    outbox::remove(database);
    shared::get().count(Counter::AlertsRecorded, parcel.alert_events());
}

fn send(parcel: &Parcel) -> io::Result<()> {
    let conninfo = PRIMARY_CONNINFO.get().unwrap_or_default().into_bytes();
    // A password must not stand in a command line.
    let input = [conninfo, databases::here().name(), serde_json::to_vec(parcel)?].join(&0);
    command::run(&["deliver".as_ref()], &input, Limits { time: Some(SEND_TIMEOUT), memory: None })?;
    databases::here().is_held_up.store(false, Relaxed);
    Ok(())
}

/// Runs on a standby too, where pgrx would ask for a transaction id before any other kind of query.
fn was_received(id: &str) -> SpiResult<bool> {
    let sql = "SELECT FROM sqlguard.deliveries WHERE parcel = $1";
    Spi::connect(|client| Ok(!client.select(sql, None, &[id.into()])?.is_empty()))
}

pub fn is_from_this_cluster(parcel: &Parcel) -> bool {
    parcel.cluster == GetSystemIdentifier()
}

/// Stores the parcel unless it came before. Returns the ids of the new alerts.
pub fn receive(parcel: &Parcel) -> SpiResult<Vec<i64>> {
    let arguments = [parcel.id.as_str().into(), parcel.server.as_str().into()];
    if Spi::get_one_with_args(include_str!("insert_delivery.sql"), &arguments)? != Some(true) {
        return Ok(Vec::new());
    }
    // This server's memory has not learned them.
    if parcel.records.iter().any(|(_, record)| record.is_lesson()) {
        databases::announce(Change::Tables);
    }
    storing::store(&parcel.records)
}

/// After a promotion, stores the parcel that was on its way. Returns the ids of the new alerts.
pub fn receive_own() -> Vec<i64> {
    let database = global!(MyDatabaseId).to_u32();
    let Some(parcel) = outbox::read(database) else {
        outbox::remove(database);
        return Vec::new();
    };
    let ids = BackgroundWorker::transaction(|| receive(&parcel).unwrap());
    finish(database, &parcel);
    ids
}
