//! The alert ring: records on their way to the tables. Its user holds a lock around every call.
//!
//! A repeat adds to the count of the record that is already waiting. A record leaves only when the
//! recorder has committed it, so a recorder that fails loses nothing. One owner may fill no more
//! than it leaves free, so a flood cannot shut others out.

use std::collections::HashMap;

use bytemuck::Zeroable;
use serde::{Deserialize, Serialize};

const ENTRIES: usize = 8192;
const BYTES: usize = 16 << 20;

/// What the queue knows of a record besides its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Zeroable, Serialize, Deserialize)]
pub struct Ticket {
    /// Equal for records that fold together.
    pub key: u64,
    pub database: u32,
    /// Whose share of the queue it takes.
    pub owner: u64,
    pub count: i64,
    pub first_seen: i64,
    pub last_seen: i64,
}

#[derive(Clone, Copy, Zeroable)]
struct Entry {
    ticket: Ticket,
    /// The queue's clock at its oldest event that is not yet written.
    since: u64,
    offset: usize,
    length: usize,
}

#[derive(Debug)]
pub struct Queued {
    pub ticket: Ticket,
    pub payload: Vec<u8>,
}

/// Copies of some records, as they stood at one moment.
pub struct Batch {
    pub records: Vec<Queued>,
    clock: u64,
}

#[derive(Zeroable)]
pub struct Queue {
    length: usize,
    used: usize,
    clock: u64,
    entries: [Entry; ENTRIES],
    bytes: [u8; BYTES],
}

impl Queue {
    fn entries(&self) -> &[Entry] {
        &self.entries[..self.length]
    }

    /// Says whether the record was taken. Those that cannot be written for now leave half of
    /// the queue to the others.
    pub fn add(&mut self, ticket: Ticket, payload: &[u8], is_held_up: bool) -> bool {
        self.clock += 1;
        let (mut own_entries, mut own_bytes) = (1, payload.len());
        for entry in &mut self.entries[..self.length] {
            if entry.ticket.key == ticket.key {
                entry.ticket.count += ticket.count;
                entry.ticket.last_seen = entry.ticket.last_seen.max(ticket.last_seen);
                return true;
            }
            if entry.ticket.owner == ticket.owner {
                own_entries += 1;
                own_bytes += entry.length;
            }
        }
        let room = |whole: usize| if is_held_up { whole / 2 } else { whole };
        own_entries + self.length <= room(ENTRIES)
            && own_bytes + self.used <= room(BYTES)
            && self.restore(ticket, payload)
    }

    /// Appends a record whatever its owner's share.
    pub fn restore(&mut self, ticket: Ticket, payload: &[u8]) -> bool {
        let (offset, length) = (self.used, payload.len());
        if self.length == ENTRIES || length > BYTES - offset {
            return false;
        }
        self.bytes[offset..][..length].copy_from_slice(payload);
        self.entries[self.length] = Entry { ticket, since: self.clock, offset, length };
        (self.length, self.used) = (self.length + 1, offset + length);
        true
    }

    pub fn tickets(&self) -> impl Iterator<Item = &Ticket> {
        self.entries().iter().map(|entry| &entry.ticket)
    }

    pub fn batch(&self, wanted: impl Fn(&Ticket) -> bool) -> Batch {
        self.batch_by_content(|ticket, _| wanted(ticket))
    }

    pub fn batch_by_content(&self, wanted: impl Fn(&Ticket, &[u8]) -> bool) -> Batch {
        let copy = |entry: &Entry| {
            let payload = &self.bytes[entry.offset..][..entry.length];
            wanted(&entry.ticket, payload)
                .then(|| Queued { ticket: entry.ticket, payload: payload.to_vec() })
        };
        Batch { records: self.entries().iter().filter_map(copy).collect(), clock: self.clock }
    }

    /// Takes away what the batch held. Repeats that came after it stay.
    pub fn remove(&mut self, batch: &Batch) {
        let done: HashMap<u64, &Ticket> =
            batch.records.iter().map(|record| (record.ticket.key, &record.ticket)).collect();
        let length = self.length;
        (self.length, self.used) = (0, 0);
        for index in 0..length {
            let mut entry = self.entries[index];
            if let Some(done) = done.get(&entry.ticket.key) {
                entry.ticket.count -= done.count;
                (entry.ticket.first_seen, entry.since) = (done.last_seen, batch.clock + 1);
            }
            if entry.ticket.count > 0 {
                self.bytes.copy_within(entry.offset..entry.offset + entry.length, self.used);
                self.entries[self.length] = Entry { offset: self.used, ..entry };
                (self.length, self.used) = (self.length + 1, self.used + entry.length);
            }
        }
    }

    pub fn clock(&self) -> u64 {
        self.clock
    }

    /// Whether anything that was added for this database by the time `clock` still waits.
    pub fn holds_any_from(&self, database: u32, clock: u64) -> bool {
        self.entries().iter().any(|entry| entry.ticket.database == database && entry.since <= clock)
    }
}

impl Batch {
    pub fn events(&self) -> u64 {
        self.records.iter().map(|record| record.ticket.count as u64).sum()
    }
}
