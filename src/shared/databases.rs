//! What all processes know of each guarded database, and how they hear that its policy has changed.
//!
//! On a primary, the transaction that changes a policy counts the change as it ends. It also sends
//! an invalidation message, which a standby replays and its recorder hears.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};

use bytemuck::Zeroable;
use pgrx::pg_sys::{self, Oid, XactEvent};
use pgrx::prelude::*;

use crate::server::{Local, SCHEMA, catalog, global};

/// Marks a slot whose database is gone. A slot that was never used holds 0.
const VACATED: u32 = u32::MAX;

#[derive(Zeroable)]
pub struct Database {
    oid: AtomicU32,
    /// The extension's schema, as a backend last saw it.
    schema: AtomicU32,
    /// As a backend last saw it, for where no catalog can be read.
    name: [AtomicU8; 64],
    changes: AtomicU64,
    /// The `Stamp::revision` that the memory mirrors, or 0 if it never has.
    pub loaded: AtomicU64,
    /// The memory has no room for a statement that a role should learn, or for a stored row.
    pub is_memory_full: AtomicBool,
    /// Its last writer failed.
    pub is_held_up: AtomicBool,
    pub unpruned_bytes: AtomicU64,
}

#[derive(Zeroable)]
pub struct Databases {
    /// Rises with every change below and with every new model, so that a statement checks one number.
    pub news: AtomicU64,
    /// Changes that may concern any database.
    changes: AtomicU64,
    /// Rows that a standby's primary has learned. They take no verdict back.
    additions: AtomicU64,
    slots: [Database; 4096],
}

/// How far a database's policy has come.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Stamp {
    /// A verdict holds while this stays the same.
    pub policy: u64,
    pub revision: u64,
}

impl Databases {
    pub fn find(&self, database: Oid) -> Option<&Database> {
        let mut used = self.slots.iter().take_while(|slot| slot.oid.load(SeqCst) != 0);
        used.find(|slot| slot.oid.load(SeqCst) == database.to_u32())
    }

    /// The queue's lock keeps two processes from giving one database two slots.
    fn find_or_add(&self, database: Oid) -> Option<&Database> {
        self.find(database).or_else(|| {
            super::get().queue.write(|_| {
                self.find(database).or_else(|| {
                    let is_free = |slot: &&Database| matches!(slot.oid.load(SeqCst), 0 | VACATED);
                    let slot = self.slots.iter().find(is_free)?;
                    slot.schema.store(0, SeqCst);
                    slot.loaded.store(0, SeqCst);
                    slot.oid.store(database.to_u32(), SeqCst);
                    Some(slot)
                })
            })
        })
    }

    /// Frees the slots of the databases that are gone, and returns those.
    pub fn vacate(&self, exists: impl Fn(u32) -> bool, among: &[u32]) -> Vec<u32> {
        let gone: Vec<u32> = among.iter().copied().filter(|&oid| !exists(oid)).collect();
        for slot in gone.iter().filter_map(|&oid| self.find(oid.into())) {
            slot.oid.store(VACATED, SeqCst);
        }
        gone
    }

    /// The databases that have a slot.
    pub fn listed(&self) -> Vec<u32> {
        let oids = self.slots.iter().map(|slot| slot.oid.load(SeqCst));
        oids.take_while(|&oid| oid != 0).filter(|&oid| oid != VACATED).collect()
    }

    pub fn stamp(&self, database: &Database) -> Stamp {
        let policy = self.changes.load(SeqCst) + database.changes.load(SeqCst);
        Stamp { policy, revision: 1 + policy + self.additions.load(SeqCst) }
    }

    pub fn count(&self, signal: Signal) {
        let counter = if signal == Signal::Change { &self.changes } else { &self.additions };
        counter.fetch_add(1, SeqCst);
        self.news.fetch_add(1, SeqCst);
    }

    pub fn count_change_in(&self, database: Oid) {
        self.find(database).map_or(&self.changes, |slot| &slot.changes).fetch_add(1, SeqCst);
        self.news.fetch_add(1, SeqCst);
    }
}

impl Database {
    pub fn is_guarded(&self) -> bool {
        self.schema.load(Relaxed) != 0
    }

    pub fn name(&self) -> Vec<u8> {
        self.name.iter().map(|byte| byte.load(Relaxed)).take_while(|&byte| byte != 0).collect()
    }
}

static HERE: Local<Option<&'static Database>> = Local::new(None);
/// Stands in when all the slots are taken. This process then reads the tables for itself.
static UNLISTED: Database = bytemuck::zeroed();
static GUARDED: Local<Option<bool>> = Local::new(None);
static LISTENING: Local<bool> = Local::new(false);

/// This process's database.
pub fn here() -> &'static Database {
    HERE.get().unwrap_or_else(|| {
        HERE.set(super::get().databases.find_or_add(global!(MyDatabaseId)).or(Some(&UNLISTED)));
        here()
    })
}

/// Whether the extension is installed here. May read the catalogs, so needs a live transaction.
#[inline]
pub fn is_guarded() -> bool {
    GUARDED.get().unwrap_or_else(look_for_extension)
}

/// The same from any state, by what this or another backend last saw.
pub fn seems_guarded() -> bool {
    let listed = || super::get().databases.find(global!(MyDatabaseId));
    GUARDED.get().unwrap_or_else(|| listed().is_some_and(Database::is_guarded))
}

#[inline]
pub fn known_guarded() -> Option<bool> {
    GUARDED.get()
}

#[cold]
fn look_for_extension() -> bool {
    unsafe extern "C-unwind" fn on_schema_change(_: pg_sys::Datum, _: i32, _: u32) {
        GUARDED.set(None);
    }
    // SAFETY: the caller is in a transaction.
    let schema = unsafe {
        if !LISTENING.replace(true) {
            // The schema comes and goes with the extension, whose own catalog has no cache.
            let cache = pg_sys::SysCacheIdentifier::NAMESPACEOID as i32;
            pg_sys::CacheRegisterSyscacheCallback(cache, Some(on_schema_change), 0.into());
        }
        pg_sys::get_namespace_oid(SCHEMA.as_ptr(), true).to_u32()
    };
    let (databases, database) = (super::get().databases, global!(MyDatabaseId));
    let seen = databases.find(database).map_or(0, |slot| slot.schema.load(SeqCst));
    // Opening that catalog would slow each new connection, so one backend's look serves all.
    let guarded = schema != 0
        // SAFETY: as above.
        && (seen == schema || unsafe { pg_sys::get_extension_oid(c"pg_sqlguard".as_ptr(), true) } != Oid::INVALID);
    let schema = if guarded { schema } else { 0 };
    if seen != schema
        && here().schema.swap(schema, SeqCst) != schema
        && databases.find(database).is_some()
    {
        here().loaded.store(0, SeqCst);
        databases.count_change_in(database);
    }
    if guarded {
        let name = catalog::database_name(database).into_iter().chain([0]);
        here().name.iter().zip(name).for_each(|(place, byte)| place.store(byte, Relaxed));
    }
    GUARDED.set(Some(guarded));
    guarded
}

/// What a standby is told. Each is an invalidation of a shared catalog that seldom changes, since
/// only those reach a process that is connected to no database.
#[derive(Clone, Copy, PartialEq)]
pub enum Signal {
    Change,
    Addition,
}

impl Signal {
    /// `pg_shdescription` and `pg_replication_origin`.
    fn catalog(self) -> Oid {
        Oid::from(if self == Self::Change { 2396 } else { 6000 })
    }

    /// `Oid::INVALID` stands for messages that were missed.
    pub fn of(catalog: Oid) -> Option<Self> {
        let signals = [Self::Change, Self::Addition];
        signals.into_iter().find(|signal| [signal.catalog(), Oid::INVALID].contains(&catalog))
    }

    /// It goes out when the transaction commits.
    pub fn send(self) {
        // SAFETY: the caller is in a transaction, and the catalog exists.
        unsafe { pg_sys::CacheInvalidateRelcacheByRelid(self.catalog()) };
    }
}

/// What a transaction has changed.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Change {
    /// Which role a stored name stands for.
    Roles,
    Tables,
}

static CHANGED: [Local<bool>; 2] = [Local::new(false), Local::new(false)];
static WATCHING: Local<bool> = Local::new(false);

pub fn has_changed_tables() -> bool {
    CHANGED[Change::Tables as usize].get()
}

/// Has the memory read the tables again once this transaction ends.
pub fn announce(change: Change) {
    if !WATCHING.replace(true) {
        // SAFETY: the callback stays valid for the life of the process.
        unsafe { pg_sys::RegisterXactCallback(Some(at_transaction_end), std::ptr::null_mut()) };
    }
    CHANGED[change as usize].set(true);
    Signal::Change.send();
}

#[pg_guard]
unsafe extern "C-unwind" fn at_transaction_end(
    event: XactEvent::Type,
    _argument: *mut std::ffi::c_void,
) {
    match event {
        // Nobody would count the change when it commits.
        XactEvent::XACT_EVENT_PRE_PREPARE if has_changed_tables() => {
            ereport!(
                ERROR,
                PgSqlErrorCode::ERRCODE_FEATURE_NOT_SUPPORTED,
                "cannot PREPARE a transaction that has changed the baselines, exceptions or seals of pg_sqlguard"
            );
        }
        // This process has judged by its own changes, so an abort counts too.
        XactEvent::XACT_EVENT_COMMIT
        | XactEvent::XACT_EVENT_ABORT
        | XactEvent::XACT_EVENT_PREPARE => {
            let databases = super::get().databases;
            if CHANGED[Change::Tables as usize].take() {
                databases.count_change_in(global!(MyDatabaseId));
            }
            if CHANGED[Change::Roles as usize].take() && event == XactEvent::XACT_EVENT_COMMIT {
                databases.count(Signal::Change);
            }
        }
        _ => {}
    }
}
