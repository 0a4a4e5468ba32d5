//! A scan's flagged statements, by fingerprint and in bounded memory.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use serde::Serialize;
use sqlguard_detect::MAX_SHAPE;
use sqlguard_detect::context::MarkedPoint;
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
    /// The fingerprint of the place where it was spliced in, as in `sqlguard.alerts`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub point: Option<String>,
    /// The known statement with that place marked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub injectable_query: Option<String>,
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

/// A place in a known statement that flagged statements came through.
#[derive(Default)]
pub struct InjectionPoint {
    /// Its fingerprint.
    pub point: String,
    /// With the place marked.
    pub statement: String,
    pub attempts: u64,
    pub shapes: u64,
    pub is_sealed: bool,
    pub first_seen: Option<String>,
    pub last_seen: Option<String>,
    pub roles: Tally,
}

pub fn clipped(sql: &[u8]) -> String {
    text(&sql[..sql.len().min(MAX_SHAPE)])
}

fn widen(first: &mut Option<String>, last: &mut Option<String>, time: Option<String>) {
    *first = first.take().into_iter().chain(time.clone()).min();
    *last = last.take().max(time);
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
    points: HashMap<Fingerprint, InjectionPoint>,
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
        widen(&mut group.first_seen, &mut group.last_seen, time);
    }

    /// For a statement that has been counted.
    pub fn count_attempt(
        &mut self,
        fingerprint: Fingerprint,
        (marked, is_sealed): (&MarkedPoint, bool),
        session: &Session,
    ) {
        // A flood of other shapes must not hide a point.
        if self.bytes < 2 * MAX_BYTES && !self.points.contains_key(&marked.fingerprint) {
            let (point, statement) = (marked.fingerprint.to_string(), clipped(&marked.statement));
            self.bytes += GROUP_BYTES + statement.len();
            let point = InjectionPoint { point, statement, ..InjectionPoint::default() };
            self.points.insert(marked.fingerprint, point);
        }
        let Some(point) = self.points.get_mut(&marked.fingerprint) else { return };
        point.attempts += 1;
        point.is_sealed |= is_sealed;
        point.roles.add(session.role, NAMES_IN_GROUP);
        widen(&mut point.first_seen, &mut point.last_seen, session.time());
        if let Some(group) = self.groups.get_mut(&fingerprint).filter(|it| it.point.is_none()) {
            group.point = Some(point.point.clone());
            group.injectable_query = Some(point.statement.clone());
            self.bytes += point.statement.len();
            point.shapes += 1;
        }
    }

    /// Gives up all but the totals.
    pub fn take_latest(&mut self) -> Self {
        let totals = Self { judged: self.judged, flagged: self.flagged, ..Self::default() };
        std::mem::replace(self, totals)
    }

    /// Those with the most attempts first.
    pub fn points(&self) -> Vec<&InjectionPoint> {
        let mut points: Vec<_> = self.points.values().collect();
        points.sort_by_key(|point| (std::cmp::Reverse(point.attempts), &point.statement));
        points
    }

    pub fn by_count(&self) -> Vec<&Group> {
        let mut groups: Vec<&Group> = self.groups.values().map(|group| &**group).collect();
        groups.sort_by_key(|group| (std::cmp::Reverse(group.count), &group.file, group.line));
        groups
    }
}
