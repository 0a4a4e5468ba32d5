//! Reads the guard's tables as catalogs are read: without SQL, privileges or the transaction's
//! snapshot, so judging a statement changes nothing that the application could notice.

use std::ffi::CStr;
use std::ops::ControlFlow;

use pgrx::FromDatum;
use pgrx::pg_sys::{self, Datum, Oid};

use crate::server::Local;
use crate::session;

/// Waiting for the lock could trip the application's `lock_timeout`.
pub struct Locked;

/// A table and one of its indexes, locked for as long as this lives.
pub struct Index {
    table: pg_sys::Relation,
    index: Oid,
}

/// A column, its equality function and the value wanted.
pub type Key = (&'static CStr, u32, Datum);

pub struct Row<'a>(&'a Index, pg_sys::HeapTuple);

const READ: i32 = pg_sys::AccessShareLock as i32;

impl Index {
    /// Notes the table in `read`.
    pub fn open(table: &CStr, index: &CStr, read: &Local<Oid>) -> Result<Self, Locked> {
        // SAFETY: statements are judged inside a live transaction.
        unsafe {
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

    /// Visits the rows that match the keys, which follow the index's order. Says whether `visit`
    /// stopped it.
    pub fn scan<const N: usize>(
        &self,
        keys: [Key; N],
        mut visit: impl FnMut(&Row) -> ControlFlow<()>,
    ) -> bool {
        let strategy = pg_sys::BTEqualStrategyNumber as u16;
        // SAFETY: both relations are locked, and the keys outlive the scan.
        unsafe {
            let mut keys = keys.map(|(column, equals, value)| {
                let mut key = pg_sys::ScanKeyData::default();
                pg_sys::ScanKeyInit(&mut key, self.column(column), strategy, equals.into(), value);
                key
            });
            let scan = pg_sys::systable_beginscan(
                self.table,
                self.index,
                true,
                std::ptr::null_mut(),
                N as i32,
                keys.as_mut_ptr(),
            );
            let stopped = std::iter::from_fn(|| pg_sys::systable_getnext(scan).as_mut())
                .any(|tuple| visit(&Row(self, tuple)).is_break());
            pg_sys::systable_endscan(scan);
            stopped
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
    pub fn get<T: FromDatum>(&self, column: &CStr) -> Option<T> {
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
