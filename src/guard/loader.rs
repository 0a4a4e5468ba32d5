//! Reads a database's tables into the shared memory, after a start or a change of policy.
//!
//! The first backend that needs them does it, while the others wait. What it has read stays if it is
//! cancelled or runs out of time, so the next one has less to do.

use std::collections::{HashMap, HashSet};
use std::ffi::CString;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use pgrx::pg_sys::{self, Oid};
use sqlguard_detect::{Need, Rule, Store, identify};
use sqlguard_shape::{Dialect, Fingerprint, SHAPE_VERSION};

use super::patience;
use super::store::SharedStore;
use crate::server::locks::Lock;
use crate::server::tables::{self, Row, Table, TableBusy};
use crate::server::{self, global, process, settings};
use crate::shared::record::{self, Record};
use crate::shared::{self, databases, journal, outbox};

#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    Current,
    /// The memory holds the tables as they were before their last change.
    Stale,
    Empty,
}

pub fn bring_up_to_date(store: &SharedStore, need: Need) -> Freshness {
    let (all, database) = (shared::get().databases, databases::here());
    let blocks = settings::blocks();
    let mut deadline = None;
    loop {
        let (revision, loaded) = (all.stamp(database).revision, database.loaded.load(SeqCst));
        if loaded >= revision {
            return Freshness::Current;
        }
        let shortfall = if loaded == 0 { Freshness::Empty } else { Freshness::Stale };
        let deadline = *deadline.get_or_insert_with(|| patience::deadline(blocks));
        let outcome = Lock::Loader.if_free(|| {
            // A statement that would be rejected otherwise may as well wait for the whole.
            let flow = Loader::open(store, (!blocks).then_some(deadline))?.load();
            if flow.is_continue() {
                database.loaded.fetch_max(revision, SeqCst);
            }
            Ok(flow)
        });
        match outcome {
            Some(Ok(Continue(()))) => return Freshness::Current,
            Some(Err(TableBusy))
                if !blocks || (shortfall, need) == (Freshness::Stale, Need::Statements) =>
            {
                return shortfall;
            }
            // Another backend's reading ends by itself, since the memory is of bounded size.
            None if blocks => {}
            _ if Instant::now() >= deadline => return shortfall,
            _ => {}
        }
        process::wait(Duration::from_millis(1));
    }
}

/// For a memory that no other process uses. Says whether the tables could be read.
pub fn read_whole(store: &SharedStore) -> bool {
    Loader::open(store, None).is_ok_and(|loader| loader.load().is_continue())
}

/// A baseline entry from any of its sources: the table, the queue, and a standby's outbox and journal.
struct Entry<'a> {
    role: &'a [u8],
    fingerprint: Option<Fingerprint>,
    specimen: Option<&'a [u8]>,
    shape_version: u32,
    first_seen: i64,
    stored_bytes: usize,
}

impl<'a> Entry<'a> {
    /// Reads an exception as well, which has the same columns but for `first_seen`.
    fn of_row(row: &'a Row) -> Self {
        let specimen = row.text(c"specimen");
        Self {
            role: row.name(c"login_role").unwrap_or_default(),
            fingerprint: row.text(c"fingerprint").and_then(parse),
            specimen,
            shape_version: row.integer(c"shape_version").unwrap_or_default() as u32,
            first_seen: row.time(c"first_seen").unwrap_or_default(),
            stored_bytes: [row.text(c"statement"), specimen]
                .iter()
                .flatten()
                .map(|text| text.len())
                .sum(),
        }
    }

    /// The stored one, and the one that `sqlguard.carry_over()` would give it.
    fn fingerprints(&self) -> impl Iterator<Item = Fingerprint> + use<> {
        let outdated = self.specimen.filter(|_| self.shape_version != SHAPE_VERSION);
        let carried = outdated.map(|specimen| identify(specimen, Dialect::default()).fingerprint);
        self.fingerprint.into_iter().chain(carried)
    }
}

fn parse(fingerprint: &[u8]) -> Option<Fingerprint> {
    str::from_utf8(fingerprint).ok()?.parse().ok()
}

struct Loader<'a> {
    store: &'a SharedStore,
    deadline: Option<Instant>,
    /// These are not in the tables yet. They are listed first, so none is missed on its way there.
    unwritten: Vec<(i64, Record)>,
    exceptions: Option<Table>,
    seals: Option<Table>,
    reviews: Option<Table>,
    baselines: Option<Table>,
    /// The role that each stored name stands for.
    roles: HashMap<Vec<u8>, Oid>,
    keys: HashSet<u64>,
    has_room: bool,
}

impl<'a> Loader<'a> {
    fn open(store: &'a SharedStore, deadline: Option<Instant>) -> Result<Self, TableBusy> {
        let open = |name| Table::open(tables::oid_of(name));
        let (exceptions, seals, baselines) =
            (open(c"exceptions")?, open(c"seals")?, open(c"baselines")?);
        let reviews = open(c"point_reviews")?;
        let mut roles = HashMap::new();
        let _ = open(c"role_names")?.map(|names| {
            names.scan(|row| {
                let (stored, role) =
                    (row.name(c"login_role").unwrap_or_default(), row.oid(c"role"));
                let name = role.map(server::role_name).unwrap_or_default();
                if !name.is_empty() {
                    roles.extend(role.map(|role| (stored.to_vec(), role)));
                    if name != stored && !server::in_recovery() {
                        record::enqueue(&Record::Renamed, 1);
                    }
                }
                Continue(())
            })
        });
        let database = global!(MyDatabaseId).to_u32();
        let queued = shared::get().queue.read(|queue| {
            queue.batch_by_content(|ticket, payload| {
                ticket.database == database && record::is_for_journal(payload)
            })
        });
        let unsent = outbox::read(database).into_iter().flat_map(|parcel| parcel.records);
        let unwritten =
            record::unpack_all(&queued).into_iter().chain(unsent).chain(journal::read());
        let unwritten = unwritten.filter(|(ticket, _)| ticket.database == database);
        let unwritten = unwritten.map(|(ticket, record)| (ticket.first_seen, record)).collect();
        let keys = HashSet::new();
        Ok(Self {
            store,
            deadline,
            unwritten,
            exceptions,
            seals,
            reviews,
            baselines,
            roles,
            keys,
            has_room: true,
        })
    }

    /// The small entries go first, so that statements cannot take their room.
    fn load(mut self) -> ControlFlow<()> {
        let (unwritten, baselines) = (std::mem::take(&mut self.unwritten), self.baselines.take());
        self.load_exceptions()?;
        self.load_seals(&unwritten)?;
        each_baseline_entry(&baselines, &unwritten, |entry| {
            for fingerprint in entry.fingerprints() {
                let role = self.role_named(entry.role);
                self.add(role, Rule::Baseline { fingerprint, stored_bytes: entry.stored_bytes });
            }
            self.check_time()
        })?;
        let (database, keyer) = (global!(MyDatabaseId).to_u32(), &shared::get().keyer);
        self.store.write(|memory| memory.retain_rules(database, &self.keys, keyer));
        databases::here().is_memory_full.store(!self.has_room, Relaxed);

        if !self.store.read(|memory| memory.lacks_statements_in(database)) {
            return Continue(());
        }
        each_baseline_entry(&baselines, &unwritten, |entry| {
            let role = self.store.role(self.role_named(entry.role));
            entry.fingerprints().try_for_each(|fingerprint| {
                if !self
                    .store
                    .read(|memory| memory.lacks_statements(role.owner, fingerprint, keyer))
                {
                    return Continue(());
                }
                role.restore(fingerprint, entry.specimen.unwrap_or_default(), entry.first_seen);
                self.check_time()
            })
        })
    }

    fn check_time(&self) -> ControlFlow<()> {
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Break(())
        } else {
            Continue(())
        }
    }

    /// Gives `Oid::INVALID` for a role that does not exist.
    fn role_named(&mut self, name: &[u8]) -> Oid {
        self.roles.get(name).copied().unwrap_or_else(|| {
            let terminated = CString::new(name).unwrap_or_default();
            // SAFETY: takes a C string, in a live transaction.
            let role = unsafe { pg_sys::get_role_oid(terminated.as_ptr(), true) };
            *self.roles.entry(name.to_vec()).or_insert(role)
        })
    }

    fn add(&mut self, role: Oid, rule: Rule) {
        if role != Oid::INVALID {
            let (owner, keyer) = (SharedStore::owner(role), &shared::get().keyer);
            self.keys.insert(rule.key(owner, keyer));
            self.has_room &= self.store.write(|memory| memory.add_rule(owner, rule, keyer));
        }
    }

    fn load_exceptions(&mut self) -> ControlFlow<()> {
        // Rows of two shape versions can stand for one exception.
        let mut expiries = HashMap::new();
        if let Some(exceptions) = self.exceptions.take() {
            exceptions.scan(|row| {
                let (entry, expiry) =
                    (Entry::of_row(row), row.time(c"expires_at").unwrap_or(i64::MAX));
                for fingerprint in entry.fingerprints() {
                    let latest = expiries
                        .entry((self.role_named(entry.role), fingerprint))
                        .or_insert(expiry);
                    *latest = expiry.max(*latest);
                }
                Continue(())
            })?;
        }
        for ((role, fingerprint), expiry) in expiries {
            self.add(role, Rule::Exception { fingerprint, expiry });
        }
        Continue(())
    }

    fn load_seals(&mut self, unwritten: &[(i64, Record)]) -> ControlFlow<()> {
        // A standby's own seal has no row to delete, so its review says that it was lifted.
        let mut lifted = HashMap::new();
        if let Some(reviews) = self.reviews.take() {
            reviews.scan(|row| {
                let role = self.role_named(row.name(c"login_role").unwrap_or_default());
                let point = row.text(c"point").and_then(parse);
                lifted.extend(point.map(|point| (role, point)).zip(row.time(c"unsealed_at")));
                Continue(())
            })?;
        }
        for (sealed_at, record) in unwritten {
            if let Record::Sealed(sealed) = record
                && let Ok(point) = sealed.point.parse()
                && lifted.get(&(sealed.role.into(), point)).is_none_or(|at| at <= sealed_at)
            {
                self.add(sealed.role.into(), Rule::Seal(point));
            }
        }
        let Some(seals) = self.seals.take() else { return Continue(()) };
        seals.scan(|row| {
            if let Some(point) = row.text(c"point").and_then(parse) {
                let role = self.role_named(row.name(c"login_role").unwrap_or_default());
                self.add(role, Rule::Seal(point));
            }
            Continue(())
        })
    }
}

fn each_baseline_entry(
    table: &Option<Table>,
    unwritten: &[(i64, Record)],
    mut visit: impl FnMut(Entry) -> ControlFlow<()>,
) -> ControlFlow<()> {
    if let Some(table) = table {
        table.scan(|row| visit(Entry::of_row(row)))?;
    }
    unwritten.iter().try_for_each(|(first_seen, record)| {
        let Record::Learned(learned) = record else { return Continue(()) };
        let specimen = learned.specimen.as_ref().map(|specimen| &specimen[..]);
        visit(Entry {
            role: &learned.login_role,
            fingerprint: learned.fingerprint.parse().ok(),
            specimen,
            shape_version: learned.shape_version,
            first_seen: *first_seen,
            stored_bytes: learned.statement.len() + specimen.map_or(0, <[u8]>::len),
        })
    })
}
