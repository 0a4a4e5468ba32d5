//! What a report says, and how the reports of several servers become one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

pub type Counts = Vec<(String, u64)>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Report {
    pub sources: Vec<Source>,
    /// What the reader must know of the range and the times.
    pub scope: String,
    /// How many statements a scan judged. A scan cannot tell what ran, or who is guarded.
    pub scanned: Option<u64>,
    pub tally: Tally,
    pub fingerprints: u64,
    pub points: Vec<Point>,
    pub reached: Vec<Reached>,
    pub changes: Vec<Change>,
    pub timeline: Vec<Moment>,
    pub kinds: Counts,
    pub roles: Counts,
    pub clients: Counts,
    pub servers: Counts,
    pub findings: Vec<Finding>,
}

/// Flagged statements, and what became of them.
#[derive(Clone, Copy, Default, Deserialize)]
pub struct Tally {
    pub count: u64,
    pub blocked: u64,
    pub ran: u64,
    pub failed: u64,
    pub rows: u64,
}

#[derive(Default, Deserialize)]
pub struct Source {
    pub name: String,
    pub problem: Option<String>,
    pub coverage: Vec<Coverage>,
}

#[derive(Deserialize)]
pub struct Coverage {
    pub login_role: String,
    pub mode: String,
    pub mode_source: String,
    pub baseline: String,
    pub threshold: f64,
    pub ignored_settings: Vec<String>,
    pub unguarded_in: Vec<String>,
}

#[derive(Default, Deserialize)]
pub struct Point {
    pub database: String,
    pub point: String,
    pub role: String,
    pub statement: String,
    pub functions: BTreeSet<String>,
    pub tags: BTreeMap<String, serde_json::Value>,
    pub relations: BTreeSet<String>,
    pub is_sealed: bool,
    pub has_come_back: bool,
    pub fix: Option<String>,
    pub first_seen: Option<String>,
    pub last_seen: Option<String>,
    pub shapes: u64,
    pub tally: Tally,
}

/// A table that flagged statements used.
#[derive(Deserialize)]
pub struct Reached {
    pub database: String,
    pub relation: String,
    pub tally: Tally,
}

#[derive(Deserialize)]
pub struct Change {
    pub database: String,
    pub changed_at: String,
    pub changed_by: Option<String>,
    pub subject: String,
    pub action: String,
    pub target: Option<String>,
    pub count: u64,
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Deserialize)]
pub struct Moment {
    /// In seconds since 1970.
    pub at: i64,
    pub count: u64,
    pub ran: u64,
}

/// The flagged statements of one fingerprint.
#[derive(Default, Deserialize)]
pub struct Finding {
    pub database: String,
    pub point: Option<String>,
    pub fingerprint: Option<String>,
    pub kind: String,
    pub tally: Tally,
    pub score: Option<f64>,
    pub first_seen: Option<String>,
    pub last_seen: Option<String>,
    pub roles: String,
    pub statement: Option<String>,
    pub evidence: Option<String>,
    pub relations: Vec<String>,
    pub summary: Option<String>,
    pub tokens: Vec<Token>,
    pub similar_cases: Vec<Case>,
}

#[derive(Deserialize)]
pub struct Token {
    pub token: String,
    pub contribution: Option<f64>,
}

#[derive(Deserialize)]
pub struct Case {
    pub statement: String,
    pub is_injection: bool,
    pub similarity: f64,
}

impl Tally {
    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.blocked += other.blocked;
        self.ran += other.ran;
        self.failed += other.failed;
        self.rows += other.rows;
    }

    /// What returned rows comes first, and then what is frequent.
    fn urgency(self) -> impl Ord {
        Reverse((self.rows > 0, self.ran > 0, self.count))
    }
}

impl Point {
    fn absorb(&mut self, other: Self) {
        self.tally.add(other.tally);
        self.shapes += other.shapes;
        self.functions.extend(other.functions);
        self.relations.extend(other.relations);
        self.is_sealed |= other.is_sealed;
        self.first_seen = self.first_seen.take().into_iter().chain(other.first_seen).min();
        self.last_seen = self.last_seen.take().max(other.last_seen);
    }
}

/// Leaves one item for each key.
fn fold<T, K: Ord>(items: &mut Vec<T>, key: impl Fn(&T) -> K, absorb: impl Fn(&mut T, T)) {
    let mut folded = BTreeMap::new();
    for item in items.drain(..) {
        match folded.get_mut(&key(&item)) {
            Some(kept) => absorb(kept, item),
            None => drop(folded.insert(key(&item), item)),
        }
    }
    items.extend(folded.into_values());
}

impl Report {
    pub fn add(&mut self, other: Self) {
        self.tally.add(other.tally);
        self.fingerprints += other.fingerprints;
        self.sources.extend(other.sources);
        self.points.extend(other.points);
        self.reached.extend(other.reached);
        self.changes.extend(other.changes);
        self.timeline.extend(other.timeline);
        self.kinds.extend(other.kinds);
        self.roles.extend(other.roles);
        self.clients.extend(other.clients);
        self.servers.extend(other.servers);
        self.findings.extend(other.findings);
    }

    /// Joins what several servers say of one thing, and puts first what matters most. Databases of
    /// one name are taken for one, as on the nodes of Citus.
    pub fn arrange(&mut self) {
        let place =
            |point: &Point| (point.database.clone(), point.role.clone(), point.point.clone());
        fold(&mut self.points, place, Point::absorb);
        let table = |table: &Reached| (table.database.clone(), table.relation.clone());
        fold(&mut self.reached, table, |kept, other| kept.tally.add(other.tally));
        for counts in [&mut self.kinds, &mut self.roles, &mut self.clients, &mut self.servers] {
            fold(counts, |(name, _)| name.clone(), |kept, other| kept.1 += other.1);
            counts.sort_by_key(|(_, count)| Reverse(*count));
        }
        self.points.sort_by_key(|point| point.tally.urgency());
        self.reached.sort_by_key(|table| table.tally.urgency());
        self.findings.sort_by_key(|finding| finding.tally.urgency());
        self.changes.sort_by(|one, other| other.changed_at.cmp(&one.changed_at));
    }

    /// Whether the finding is one of the point's variants.
    pub fn is_variant(&self, finding: &Finding, point: &Point) -> bool {
        // A scan lists a point once for all roles.
        finding.point.as_ref() == Some(&point.point)
            && (self.scanned.is_some()
                || (&finding.database, &finding.roles) == (&point.database, &point.role))
    }
}
