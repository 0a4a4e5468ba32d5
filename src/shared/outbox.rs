//! What a standby is sending to its primary: at most one parcel for each database, in a file.
//!
//! The primary stores a parcel's records and its id in one transaction, and ignores an id that it
//! has. The file stays until the standby has replayed that transaction. So whichever server is the
//! primary next, it gets each record once.

use std::io;

use serde::{Deserialize, Serialize};
use sqlguard_state::Ticket;

use super::record::Record;
use crate::server::files;

const FOLDER: &str = "pg_sqlguard/outbox";

#[derive(Serialize, Deserialize)]
pub struct Parcel {
    pub id: String,
    /// The cluster's system identifier. The OIDs in the records mean nothing in another.
    pub cluster: u64,
    pub server: String,
    pub records: Vec<(Ticket, Record)>,
}

fn path(database: u32) -> String {
    format!("{FOLDER}/{database}")
}

pub fn put(database: u32, parcel: &Parcel) -> io::Result<()> {
    files::write_durably(&path(database), &serde_json::to_vec(parcel)?)
}

pub fn read(database: u32) -> Option<Parcel> {
    serde_json::from_slice(&std::fs::read(path(database)).ok()?).ok()
}

pub fn holds(database: u32) -> bool {
    std::fs::exists(path(database)).unwrap_or(false)
}

/// A file that stays is only delivered again, and ignored.
pub fn remove(database: u32) {
    let _ = std::fs::remove_file(path(database));
}

/// The databases that have a parcel.
pub fn databases() -> impl Iterator<Item = u32> {
    let files = std::fs::read_dir(FOLDER).into_iter().flatten().flatten();
    files.filter_map(|file| file.file_name().to_str()?.parse().ok())
}

impl Parcel {
    pub fn alert_events(&self) -> u64 {
        let alerts = self.records.iter().filter(|(_, record)| matches!(record, Record::Alert(_)));
        alerts.map(|(ticket, _)| ticket.count as u64).sum()
    }
}
