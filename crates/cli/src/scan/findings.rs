//! A scan's flagged statements, by fingerprint and in bounded memory.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use serde::Serialize;
use sqlguard_logs::Session;
use sqlguard_shape::Fingerprint;

use crate::output::text;

/// Groups stop being added when they hold about this much.
const MAX_BYTES: usize = 64 << 20;
const GROUP_BYTES: usize = 1500;
const NAMES_IN_GROUP: usize = 10;
const NAMES_IN_ALL: usize = 10_000;

/// How often each name came.
#[derive(Default, Serialize)]
pub struct Tally(BTreeMap<String, u64>);

impl Tally {
    fn add(&mut self, name: &[u8], most: usize) {
        let name = text(&name[..name.len().min(100)]);
        let has_room = self.0.len() < most || self.0.contains_key(&name);
        if !name.is_empty() {
            *self.0.entry(if has_room { name } else { "(others)".into() }).or_default() += 1;
        }
    }

    pub fn ranked(&self) -> Vec<(String, u64)> {
        let mut ranked: Vec<_> = self.0.clone().into_iter().collect();
        ranked.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        ranked
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let names: Vec<_> =
            self.ranked().iter().map(|(name, count)| format!("{name} ({count})")).collect();
        out.write_str(&names.join(", "))
    }
}

#[derive(Default, Serialize)]
pub struct Group {
    pub fingerprint: String,
    pub count: u64,
    pub cause: &'static str,
    pub kind: Option<&'static str>,
    pub summary: &'static str,
    pub score: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_score: Option<f64>,
    pub statement: String,
    pub evidence: String,
    /// The known statement that it was spliced into, with the place marked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub point: Option<String>,
    /// Where it first came.
    pub file: String,
    pub line: u64,
    pub first_seen: Option<String>,
    pub last_seen: Option<String>,
    pub roles: Tally,
    pub clients: Tally,
    #[serde(skip)]
    pub specimen: Option<Vec<u8>>,
}

#[derive(Default)]
pub struct FlaggedShapes {
    pub judged: u64,
    pub flagged: u64,
    /// Flagged after the groups had filled their memory.
    pub ungrouped: u64,
    pub roles: Tally,
    pub clients: Tally,
    pub hours: Tally,
    groups: HashMap<Fingerprint, Box<Group>>,
    bytes: usize,
}

impl FlaggedShapes {
    pub fn introduce(&mut self, fingerprint: Fingerprint, make: impl FnOnce() -> Group) {
        if self.bytes < MAX_BYTES && !self.groups.contains_key(&fingerprint) {
            let group = make();
            self.bytes += GROUP_BYTES + 2 * group.statement.len() + group.evidence.len();
            self.groups.insert(fingerprint, Box::new(group));
        }
    }

    pub fn count(&mut self, fingerprint: Fingerprint, session: &Session) {
        let time = session.time();
        self.flagged += 1;
        self.roles.add(session.role, NAMES_IN_ALL);
        self.clients.add(session.client, NAMES_IN_ALL);
        self.hours.add(time.as_ref().map_or(b"", |time| &time.as_bytes()[..13]), 10 * NAMES_IN_ALL);
        let Some(group) = self.groups.get_mut(&fingerprint) else { return self.ungrouped += 1 };
        group.count += 1;
        group.roles.add(session.role, NAMES_IN_GROUP);
        group.clients.add(session.client, NAMES_IN_GROUP);
        group.first_seen = group.first_seen.take().into_iter().chain(time.clone()).min();
        group.last_seen = group.last_seen.take().max(time);
    }

    pub fn by_count(&self) -> Vec<&Group> {
        let mut groups: Vec<&Group> = self.groups.values().map(|group| &**group).collect();
        groups.sort_by_key(|group| (std::cmp::Reverse(group.count), &group.file, group.line));
        groups
    }
}
