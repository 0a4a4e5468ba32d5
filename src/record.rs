//! What backends queue for the recorder. Text is in the encoding of the record's database.
//!
//! Records that wait at a shutdown are saved as JSON, and the next release must read them: a new
//! field needs a default.

use pgrx::pg_sys;
use serde::{Deserialize, Serialize};
use sqlguard_state::{Batch, Queued, Ticket};

use crate::server::{self, global};
use crate::shared::{self, Counter};

#[derive(Serialize, Deserialize)]
pub enum Record {
    Alert(Box<Alert>),
    Learned(Learned),
    /// Only calls a writer, which follows renamed roles before each batch.
    Renamed,
}

/// Alerts that agree in all of this fold into one.
#[derive(Serialize, Deserialize)]
pub struct Incident {
    pub action: String,
    pub cause: String,
    pub login_role: Vec<u8>,
    pub effective_role: Vec<u8>,
    pub client_addr: Option<String>,
    pub application_name: Vec<u8>,
    pub origin: String,
    pub function: Option<Vec<u8>>,
    pub fingerprint: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Alert {
    pub incident: Incident,
    pub kind: Option<String>,
    pub score: Option<f64>,
    pub statement: Vec<u8>,
    pub evidence: Option<Vec<u8>>,
    pub model: String,
    pub known_statement: Option<Vec<u8>>,
    pub specimen: Option<Vec<u8>>,
    pub shape_version: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Learned {
    pub login_role: Vec<u8>,
    pub fingerprint: String,
    pub statement: Vec<u8>,
    pub specimen: Option<Vec<u8>>,
    pub shape_version: u32,
}

pub fn pack(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("records hold only plain data")
}

pub fn unpack(queued: &Queued) -> Record {
    postcard::from_bytes(&queued.payload).expect("the queue holds only packed records")
}

/// Says whether the queue had room. Reads no catalog and raises no error.
pub fn enqueue(record: &Record, count: i64) -> bool {
    let shared = shared::get();
    let database = global!(MyDatabaseId).to_u32();
    let (identity, owner) = match record {
        Record::Alert(alert) => {
            (pack(&(database, &alert.incident)), pack(&(database, &alert.incident.login_role)))
        }
        Record::Learned(learned) => {
            (pack(&(database, "", &learned.login_role, &learned.fingerprint)), Vec::new())
        }
        Record::Renamed => (pack(&database), Vec::new()),
    };
    let (key, owner, now) =
        (shared.keyer.bytes(&identity), shared.keyer.bytes(&owner), server::now());
    let ticket = Ticket { key, database, owner, count, first_seen: now, last_seen: now };
    let (payload, is_standby) = (pack(record), server::in_recovery());
    let (queued, was_waiting) = shared.queue.write(|queue| {
        let was_waiting = queue.tickets().any(|ticket| ticket.database == database);
        let mut queued = queue.add(ticket, &payload);
        // Nothing drains a standby's queue, so the owner's older half makes way.
        if !queued && is_standby {
            let mut older = queue.batch(|other| other.owner == owner);
            older.records.truncate(older.records.len().div_ceil(2));
            queue.remove(&older);
            shared.count(Counter::AlertsDropped, older.events());
            queued = queue.add(ticket, &payload);
        }
        (queued, was_waiting)
    });
    if !was_waiting {
        shared.launcher.wake();
    }
    queued
}

pub fn is_for(database: pg_sys::Oid) -> impl Fn(&Ticket) -> bool {
    move |ticket| ticket.database == database.to_u32()
}

pub fn alert_events(batch: &Batch) -> u64 {
    let alerts = batch.records.iter().filter(|queued| matches!(unpack(queued), Record::Alert(_)));
    alerts.map(|queued| queued.ticket.count as u64).sum()
}
