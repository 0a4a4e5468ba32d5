//! The server's heavyweight locks, whose waits can be cancelled and which an error releases.

use pgrx::pg_sys::{self, LOCKTAG, LockTagType};

use super::global;

const EXCLUSIVE: i32 = pg_sys::ExclusiveLock as i32;

/// The guard's own locks are advisory ones of no database, which no user can take and a standby
/// grants too.
#[derive(Clone, Copy)]
pub enum Lock {
    /// Held until the process ends.
    Writer,
    Model,
    /// For reading this database's tables into the memory.
    Loader,
    /// For storing records in this database's tables. Two that stored at once could deadlock.
    Storing,
}

impl Lock {
    fn tag(self) -> LOCKTAG {
        let database = if matches!(self, Self::Loader | Self::Storing) {
            global!(MyDatabaseId).to_u32()
        } else {
            0
        };
        LOCKTAG {
            locktag_field1: 0,
            locktag_field2: u32::from_be_bytes(*b"SQLG"),
            locktag_field3: database,
            locktag_field4: 2 + self as u16,
            locktag_type: LockTagType::LOCKTAG_ADVISORY as u8,
            locktag_lockmethodid: pg_sys::USER_LOCKMETHOD as u8,
        }
    }

    pub fn take(self) {
        // SAFETY: the tag is complete.
        unsafe { pg_sys::LockAcquire(&self.tag(), EXCLUSIVE, matches!(self, Self::Writer), false) };
    }

    /// Takes it until the transaction ends, unless someone else holds it.
    pub fn try_take(self) -> bool {
        try_take(&self.tag(), EXCLUSIVE)
    }

    /// Runs `work` with the lock held, unless someone else holds it.
    pub fn if_free<R>(self, work: impl FnOnce() -> R) -> Option<R> {
        try_take(&self.tag(), EXCLUSIVE).then(|| {
            let result = work();
            // SAFETY: this transaction holds it.
            unsafe { pg_sys::LockRelease(&self.tag(), EXCLUSIVE, false) };
            result
        })
    }
}

fn try_take(tag: &LOCKTAG, mode: i32) -> bool {
    // SAFETY: the tag is complete, and the caller is in a transaction.
    unsafe {
        pg_sys::LockAcquire(tag, mode, false, true)
            != pg_sys::LockAcquireResult::LOCKACQUIRE_NOT_AVAIL
    }
}

/// Takes the lock that a commit with NOTIFY waits for, if it is free. Another transaction holds it
/// for as long as it waits for a synchronous standby.
pub fn try_take_notify_lock() -> bool {
    let tag = LOCKTAG {
        locktag_field1: 0,
        locktag_field2: pg_sys::DatabaseRelationId.to_u32(),
        locktag_field3: 0,
        locktag_field4: 0,
        locktag_type: LockTagType::LOCKTAG_OBJECT as u8,
        locktag_lockmethodid: pg_sys::DEFAULT_LOCKMETHOD as u8,
    };
    try_take(&tag, pg_sys::AccessExclusiveLock as i32)
}
