//! What backends queue for the recorder. Text is in the encoding of the record's database.
//!
//! Records that wait at a shutdown are saved as JSON, and the next release must read them: a new
//! field needs a default. A field has the name of the column that it is written to.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::sync::atomic::Ordering::Relaxed;

use pgrx::pg_sys;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use sqlguard_origin::Tags;
use sqlguard_state::{Batch, Queued, Ticket};

use super::Counter;
use super::change::Change;
use crate::server::{self, global};

#[derive(Serialize, Deserialize)]
pub enum Record {
    Alert(Box<Alert>),
    Learned(Learned),
    /// Only calls a writer, which follows renamed roles before each batch.
    Renamed,
    Sealed(Sealed),
    Outcome(Box<Outcome>),
    Change(Box<Change>),
}

impl Record {
    /// Whether it is something that the memory holds.
    pub fn is_lesson(&self) -> bool {
        matches!(self, Self::Learned(_) | Self::Sealed(_))
    }
}

/// An alert lists no more tables than this.
pub const MAX_RELATIONS: usize = 200;

/// Alerts that agree in all of this fold into one.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Incident {
    pub action: String,
    pub cause: String,
    pub login_role: ByteBuf,
    pub effective_role: ByteBuf,
    pub client_addr: Option<String>,
    pub application_name: ByteBuf,
    pub origin: String,
    pub function: Option<ByteBuf>,
    pub fingerprint: Option<String>,
    pub point: Option<String>,
    pub server: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Alert {
    pub incident: Incident,
    pub kind: Option<String>,
    pub score: Option<f64>,
    pub statement: ByteBuf,
    pub evidence: Option<ByteBuf>,
    pub model: String,
    pub known_statement: Option<ByteBuf>,
    pub specimen: Option<ByteBuf>,
    pub shape_version: u32,
    pub point_statement: Option<ByteBuf>,
    pub pid: Option<i32>,
    pub session_id: Option<String>,
    pub tags: Option<Tags>,
    /// These three sum up its outcomes. `failed` is 0 at first for a text that is let run.
    pub failed: Option<i64>,
    pub rows: Option<i64>,
    pub relations: Option<BTreeSet<ByteBuf>>,
}

/// What became of a flagged text that was let run, or of one of its statements.
#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub incident: Incident,
    pub has_failed: bool,
    pub rows: Option<i64>,
    pub relations: Vec<ByteBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct Learned {
    pub login_role: ByteBuf,
    pub fingerprint: String,
    pub statement: ByteBuf,
    pub specimen: Option<ByteBuf>,
    pub shape_version: u32,
    /// It was learned under `learn`, for use under `compare` or `strict` on standbys too.
    #[serde(default)]
    pub is_urgent: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Sealed {
    /// A broken quote is seen where no catalog can be read, so the writer looks the name up.
    pub role: u32,
    pub point: String,
    pub statement: ByteBuf,
    pub proof: String,
}

pub fn pack(value: &impl Serialize) -> Vec<u8> {
    postcard::to_vec(value).expect("records hold only plain data")
}

pub fn unpack(queued: &Queued) -> Record {
    postcard::from_bytes(&queued.payload).expect("the queue holds only packed records")
}

pub fn unpack_all(batch: &Batch) -> Vec<(Ticket, Record)> {
    batch.records.iter().map(|queued| (queued.ticket, unpack(queued))).collect()
}

/// JSON in the database's encoding, which need not be UTF-8.
pub fn json_for_server(value: &impl Serialize) -> Vec<u8> {
    struct BytesAsText;
    impl serde_json::ser::Formatter for BytesAsText {
        fn write_byte_array<W: Write + ?Sized>(
            &mut self,
            out: &mut W,
            text: &[u8],
        ) -> io::Result<()> {
            let needs_escape = |byte: &u8| matches!(byte, ..b' ' | b'"' | b'\\');
            out.write_all(b"\"")?;
            for run in text.split_inclusive(needs_escape) {
                match run.split_last().filter(|(last, _)| needs_escape(last)) {
                    Some((last, plain)) => {
                        out.write_all(plain).and_then(|()| write!(out, "\\u{last:04x}"))?
                    }
                    None => out.write_all(run)?,
                }
            }
            out.write_all(b"\"")
        }
    }
    let mut serializer = serde_json::Serializer::with_formatter(Vec::new(), BytesAsText);
    value.serialize(&mut serializer).expect("records hold only plain data");
    serializer.into_inner()
}

/// Says whether the queue had room. Reads no catalog and raises no error.
pub fn enqueue(record: &Record, count: i64) -> bool {
    let now = server::now();
    enqueue_for(global!(MyDatabaseId).to_u32(), record, count, now)
}

pub fn enqueue_for(database: u32, record: &Record, count: i64, now: i64) -> bool {
    let shared = super::get();
    let (identity, role) = match record {
        Record::Alert(alert) => (pack(&alert.incident), pack(&alert.incident.login_role)),
        Record::Learned(learned) => {
            (pack(&("", &learned.login_role, &learned.fingerprint)), Vec::new())
        }
        Record::Renamed => (Vec::new(), Vec::new()),
        Record::Sealed(sealed) => (pack(sealed), pack(&sealed.role)),
        // Each has a share of its own, so that neither can crowd out the role's alerts.
        Record::Outcome(outcome) => {
            (pack(record), pack(&("outcome", &outcome.incident.login_role)))
        }
        Record::Change(change) => {
            (pack(record), pack(&("change", &change.action, &change.changed_by)))
        }
    };
    let [key, owner] = [identity, role].map(|part| shared.keyer.bytes(&pack(&(database, part))));
    let ticket = Ticket { key, database, owner, count, first_seen: now, last_seen: now };
    let (payload, is_standby) = (pack(record), server::in_recovery());
    let is_held_up =
        shared.databases.find(database.into()).is_some_and(|slot| slot.is_held_up.load(Relaxed));
    let (queued, was_waiting) = shared.queue.write(|queue| {
        let was_waiting = queue.tickets().any(|ticket| ticket.database == database);
        let mut queued = queue.add(ticket, &payload, is_held_up);
        // A standby's alerts may never be taken from the queue, so the owner's older half makes way.
        if !queued && is_standby && !is_for_journal(&payload) {
            let mut older = queue.batch(|other| other.owner == owner);
            older.records.truncate(older.records.len().div_ceil(2));
            queue.remove(&older);
            shared.count(Counter::AlertsDropped, alert_events(&older));
            queued = queue.add(ticket, &payload, is_held_up);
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

/// Whether a packed record is an alert. Its first byte is the number of its variant.
fn is_alert(payload: &[u8]) -> bool {
    payload[0] == 0
}

/// Whether a standby that sends nothing to its primary keeps it in the journal: `Learned`, `Renamed`
/// and `Sealed`.
pub fn is_for_journal(payload: &[u8]) -> bool {
    (1..=3).contains(&payload[0])
}

pub fn alert_events(batch: &Batch) -> u64 {
    batch
        .records
        .iter()
        .filter(|queued| is_alert(&queued.payload))
        .map(|queued| queued.ticket.count as u64)
        .sum()
}
