//! Reads the guard's tables as catalogs are read: without SQL, privileges or the transaction's
//! snapshot, so judging a statement changes nothing that the application could notice.

use std::ffi::CStr;
use std::ops::ControlFlow;

use pgrx::PgMemoryContexts;
use pgrx::pg_sys::{self, Datum, Oid};

use super::{SCHEMA, bytes};

const READ: i32 = pg_sys::AccessShareLock as i32;

/// Someone else holds a lock on it. Waiting could trip the application's `lock_timeout`.
pub struct TableBusy;

/// A table, locked for as long as this lives.
pub struct Table {
    relation: pg_sys::Relation,
    /// The relations that hold its long values.
    toast: Vec<Oid>,
}

pub struct Row<'a>(&'a Table, pg_sys::HeapTuple);

/// Reads the catalogs. Gives `Oid::INVALID` if the guard has no such table.
pub fn oid_of(table: &CStr) -> Oid {
    // SAFETY: the caller is in a live transaction.
    unsafe {
        pg_sys::get_relname_relid(table.as_ptr(), pg_sys::get_namespace_oid(SCHEMA.as_ptr(), true))
    }
}

impl Table {
    /// Gives nothing if there is no such table.
    pub fn open(oid: Oid) -> Result<Option<Self>, TableBusy> {
        // SAFETY: the caller is in a live transaction, and each relation is locked before it is opened.
        unsafe {
            let open = |oid: Oid| match oid {
                Oid::INVALID => Ok(None),
                _ if !pg_sys::ConditionalLockRelationOid(oid, READ) => Err(TableBusy),
                _ => Ok(pg_sys::try_relation_open(oid, pg_sys::NoLock as i32)
                    .as_mut()
                    .map(|relation| Self { relation, toast: Vec::new() })),
            };
            let Some(mut table) = open(oid)? else { return Ok(None) };
            if let Some(toast) = open((*(*table.relation).rd_rel).reltoastrelid)? {
                let indexes = pg_sys::RelationGetIndexList(toast.relation);
                let indexes = (0..indexes.as_ref().map_or(0, |list| list.length as usize))
                    .map(|at| (*(*indexes).elements.add(at)).oid_value);
                for oid in indexes.chain([(*toast.relation).rd_id]) {
                    if !pg_sys::ConditionalLockRelationOid(oid, READ) {
                        return Err(TableBusy);
                    }
                    table.toast.push(oid);
                }
            }
            Ok(Some(table))
        }
    }

    /// Waits for its lock.
    pub fn open_catalog(oid: Oid) -> Self {
        // SAFETY: the caller is in a live transaction, and the catalog exists.
        Self { relation: unsafe { pg_sys::table_open(oid, READ) }, toast: Vec::new() }
    }

    /// Visits the rows until `visit` stops it.
    pub fn scan(&self, mut visit: impl FnMut(&Row) -> ControlFlow<()>) -> ControlFlow<()> {
        let mut values = PgMemoryContexts::new("pg_sqlguard row");
        // SAFETY: the table is locked, and no value outlives its row.
        unsafe {
            let (no_snapshot, no_keys) = (std::ptr::null_mut(), std::ptr::null_mut());
            let scan = pg_sys::systable_beginscan(
                self.relation,
                Oid::INVALID,
                false,
                no_snapshot,
                0,
                no_keys,
            );
            let mut rows = std::iter::from_fn(|| pg_sys::systable_getnext(scan).as_mut());
            let flow = rows.try_for_each(|tuple| {
                pgrx::check_for_interrupts!();
                values.reset();
                values.switch_to(|_| visit(&Row(self, tuple)))
            });
            pg_sys::systable_endscan(scan);
            flow
        }
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        // After an error, the transaction's abort lets go of them all.
        if !std::thread::panicking() {
            // SAFETY: `open` took these.
            unsafe {
                self.toast.iter().for_each(|&oid| pg_sys::UnlockRelationOid(oid, READ));
                pg_sys::relation_close(self.relation, READ);
            }
        }
    }
}

/// Each of these gives nothing for a null, or if the table has no such column of that type.
impl Row<'_> {
    fn datum(&self, name: &CStr, wanted: Oid) -> Option<Datum> {
        let Self(table, tuple) = *self;
        let mut is_null = false;
        // SAFETY: the tuple is the scan's current one, and the column is one of its table's.
        unsafe {
            let columns = (*table.relation).rd_att;
            let number = pg_sys::SPI_fnumber(columns, name.as_ptr());
            let has_type = number > 0 && pg_sys::SPI_gettypeid(columns, number) == wanted;
            let value =
                has_type.then(|| pg_sys::heap_getattr(tuple, number, columns, &mut is_null));
            value.filter(|_| !is_null)
        }
    }

    pub fn text(&self, column: &CStr) -> Option<&[u8]> {
        // SAFETY: the type was checked, and text has the layout of bytea. A copy lives as long as the row.
        unsafe { pgrx::FromDatum::from_datum(self.datum(column, pg_sys::TEXTOID)?, false) }
    }

    pub fn name(&self, column: &CStr) -> Option<&[u8]> {
        // SAFETY: the type was checked, and a name is a C string inside the row.
        self.datum(column, pg_sys::NAMEOID).map(|value| unsafe { bytes(value.cast_mut_ptr()) })
    }

    pub fn oid(&self, column: &CStr) -> Option<Oid> {
        self.datum(column, pg_sys::OIDOID).map(|value| Oid::from(value.value() as u32))
    }

    pub fn is_true(&self, column: &CStr) -> bool {
        self.datum(column, pg_sys::BOOLOID).is_some_and(|value| value.value() != 0)
    }

    pub fn texts(&self, column: &CStr) -> Vec<Vec<u8>> {
        // SAFETY: the type was checked, and text has the layout of bytea.
        let array: Option<pgrx::Array<&[u8]>> = self
            .datum(column, pg_sys::TEXTARRAYOID)
            .and_then(|value| unsafe { pgrx::FromDatum::from_datum(value, false) });
        array.iter().flat_map(|array| array.iter().flatten()).map(<[u8]>::to_vec).collect()
    }

    /// Whether the current transaction wrote the row.
    pub fn is_own(&self) -> bool {
        // SAFETY: the tuple is the scan's current one, and came from a table.
        unsafe {
            pg_sys::TransactionIdIsCurrentTransactionId((*(*self.1).t_data).t_choice.t_heap.t_xmin)
        }
    }

    pub fn integer(&self, column: &CStr) -> Option<i32> {
        self.datum(column, pg_sys::INT4OID).map(|value| value.value() as i32)
    }

    pub fn time(&self, column: &CStr) -> Option<i64> {
        self.datum(column, pg_sys::TIMESTAMPTZOID).map(|value| value.value() as i64)
    }
}
