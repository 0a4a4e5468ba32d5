//! A role's baseline and exceptions, read from their tables.
//!
//! The tables are read as catalogs are: without SQL, privileges or the transaction's snapshot, so
//! judging a statement changes nothing that the application could notice. A trigger on each table
//! sends an invalidation, which reaches standbys too.

use std::ffi::CStr;
use std::ops::Range;

use pgrx::pg_sys::{self, Datum, Oid};
use pgrx::{FromDatum, IntoDatum};
use sqlguard_detect::baseline::{Unknown, possible_stems};
use sqlguard_detect::{Identity, MAX_SHAPE, Unjudged};
use sqlguard_shape::Fingerprint;

use crate::record::{self, Learned, Record};
use crate::server::{self, Local};
use crate::session;
use crate::settings::{BASELINE, Baseline};
use crate::shared::{self, Counter};

static LISTENING: Local<bool> = Local::new(false);
/// The tables that this backend has read.
static BASELINES: Local<Oid> = Local::new(Oid::INVALID);
static EXCEPTIONS: Local<Oid> = Local::new(Oid::INVALID);

/// Waiting for the lock could trip the application's `lock_timeout`.
pub struct Locked;

impl From<Locked> for Unjudged {
    fn from(_: Locked) -> Self {
        Self::Unavailable("sqlguard.baselines is locked or missing".into())
    }
}

pub struct Splice {
    pub known: Vec<u8>,
    /// Where the added SQL stands in the unknown shape.
    pub span: Range<usize>,
}

pub struct Rules {
    role: Vec<u8>,
}

impl Rules {
    pub fn of_login_role() -> Self {
        Self { role: server::login_role() }
    }

    pub fn knows(&self, fingerprint: Fingerprint) -> Result<bool, Locked> {
        // Statements that depend on their literals come here every time.
        let key = shared::get().keyer.bytes(&fingerprint.0);
        let mut known = session::has_passed(key);
        if !known {
            let index = Index::open(c"baselines", c"baselines_pkey", &BASELINES)?;
            index.scan(&self.role, c"fingerprint", text_key(fingerprint), |_| known = true);
            if known {
                session::note_passed(key);
            }
        }
        Ok(known)
    }

    pub fn excuses(&self, fingerprint: Fingerprint) -> Result<bool, Locked> {
        let index = Index::open(c"exceptions", c"exceptions_match", &EXCEPTIONS)?;
        let mut expiry = i64::MIN;
        index.scan(&self.role, c"fingerprint", text_key(fingerprint), |row| {
            expiry = row.get(c"expires_at").unwrap_or(i64::MAX);
        });
        let excused = expiry > server::now();
        if excused {
            session::note_expiry(expiry);
        }
        Ok(excused)
    }

    /// The known shape that needs the least added SQL to become this one.
    pub fn splice(&self, shape: &[u8]) -> Result<Option<Splice>, Locked> {
        let index = Index::open(c"baselines", c"baselines_stem", &BASELINES)?;
        let unknown = Unknown::new(shape);
        let mut best: Option<Splice> = None;
        for stem in possible_stems(shape) {
            index.scan(&self.role, c"stem", (pg_sys::F_INT8EQ, stem.into()), |row| {
                let known: Vec<u8> = row.get(c"statement").unwrap_or_default();
                if let Some(span) = unknown.splice_into(&known)
                    && best.as_ref().is_none_or(|best| span.len() < best.span.len())
                {
                    best = Some(Splice { known, span });
                }
            });
        }
        Ok(best)
    }

    /// Says whether there is no more to do for this statement.
    pub fn learn(&self, identity: &Identity) -> bool {
        if server::in_recovery() {
            return true;
        }
        let learned = Learned {
            login_role: self.role.clone(),
            fingerprint: identity.fingerprint.to_string(),
            statement: server::clip(&identity.shape, MAX_SHAPE),
            specimen: identity.specimen.clone(),
            shape_version: sqlguard_shape::SHAPE_VERSION,
        };
        let queued = record::enqueue(&Record::Learned(learned), 1);
        shared::get().count(Counter::LearningDeferred, u64::from(!queued));
        queued
    }
}

fn text_key(fingerprint: Fingerprint) -> (u32, Datum) {
    (pg_sys::F_TEXTEQ, fingerprint.to_string().into_datum().unwrap_or(0.into()))
}

unsafe extern "C-unwind" fn on_table_change(_: Datum, table: Oid) {
    let is = |read: &Local<Oid>| {
        read.get() != Oid::INVALID && (table == read.get() || table == Oid::INVALID)
    };
    if is(&EXCEPTIONS) || (is(&BASELINES) && BASELINE.get() != Baseline::Learn) {
        session::policy_changed();
    } else if is(&BASELINES) {
        session::forget_passed();
    }
}

/// A table and one of its indexes, locked for as long as this lives.
struct Index {
    table: pg_sys::Relation,
    index: Oid,
}

struct Row<'a>(&'a Index, pg_sys::HeapTuple);

const READ: i32 = pg_sys::AccessShareLock as i32;

impl Index {
    fn open(table: &CStr, index: &CStr, read: &Local<Oid>) -> Result<Self, Locked> {
        // SAFETY: statements are judged inside a live transaction.
        unsafe {
            if !LISTENING.replace(true) {
                pg_sys::CacheRegisterRelcacheCallback(Some(on_table_change), 0.into());
            }
            let schema = pg_sys::get_namespace_oid(session::SCHEMA.as_ptr(), true);
            let [table, index] =
                [table, index].map(|name| pg_sys::get_relname_relid(name.as_ptr(), schema));
            read.set(table);
            if index == Oid::INVALID || !pg_sys::ConditionalLockRelationOid(table, READ) {
                return Err(Locked);
            }
            if !pg_sys::ConditionalLockRelationOid(index, READ) {
                pg_sys::UnlockRelationOid(table, READ);
                return Err(Locked);
            }
            let opened =
                Self { table: pg_sys::try_relation_open(table, pg_sys::NoLock as i32), index };
            if opened.table.is_null() { Err(Locked) } else { Ok(opened) }
        }
    }

    fn column(&self, name: &CStr) -> i16 {
        // SAFETY: the table is open.
        unsafe { pg_sys::get_attnum((*self.table).rd_id, name.as_ptr()) }
    }

    /// Visits the role's rows in which `column` equals the value, by the given equality function.
    fn scan(
        &self,
        role: &[u8],
        column: &CStr,
        (equals, value): (u32, Datum),
        mut visit: impl FnMut(&Row),
    ) {
        let mut name = [0_u8; pg_sys::NAMEDATALEN as usize];
        name[..role.len()].copy_from_slice(role);
        let mut keys = [pg_sys::ScanKeyData::default(); 2];
        let strategy = pg_sys::BTEqualStrategyNumber as u16;
        // SAFETY: both relations are locked, and the keys outlive the scan.
        unsafe {
            pg_sys::ScanKeyInit(
                &mut keys[0],
                self.column(c"login_role"),
                strategy,
                pg_sys::F_NAMEEQ.into(),
                name.as_ptr().into(),
            );
            pg_sys::ScanKeyInit(&mut keys[1], self.column(column), strategy, equals.into(), value);
            let scan = pg_sys::systable_beginscan(
                self.table,
                self.index,
                true,
                std::ptr::null_mut(),
                2,
                keys.as_mut_ptr(),
            );
            while let Some(tuple) = pg_sys::systable_getnext(scan).as_mut() {
                visit(&Row(self, tuple));
            }
            pg_sys::systable_endscan(scan);
        }
    }
}

impl Drop for Index {
    fn drop(&mut self) {
        // After an error, the transaction's abort lets go of both.
        if !std::thread::panicking() && !self.table.is_null() {
            // SAFETY: `open` took these.
            unsafe {
                pg_sys::UnlockRelationOid(self.index, READ);
                pg_sys::relation_close(self.table, READ);
            }
        }
    }
}

impl Row<'_> {
    /// `T` must have the layout of the column's type.
    fn get<T: FromDatum>(&self, column: &CStr) -> Option<T> {
        let Self(index, tuple) = *self;
        let mut is_null = false;
        // SAFETY: the tuple is the scan's current one, and the script that made the table fixes its types.
        unsafe {
            let value = pg_sys::heap_getattr(
                tuple,
                index.column(column).into(),
                (*index.table).rd_att,
                &mut is_null,
            );
            T::from_datum(value, is_null)
        }
    }
}
