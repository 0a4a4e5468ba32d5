//! A value in shared memory behind an LWLock.

use pgrx::pg_sys::{self, LWLock, LWLockMode};

// Declared here so that they can be called while an error is being reported, outside pgrx's guard.
unsafe extern "C-unwind" {
    fn LWLockAcquire(lock: *mut LWLock, mode: LWLockMode::Type) -> bool;
    fn LWLockConditionalAcquire(lock: *mut LWLock, mode: LWLockMode::Type) -> bool;
    fn LWLockRelease(lock: *mut LWLock);
}

pub struct BehindLock<T: ?Sized> {
    lock: *mut LWLock,
    value: *mut T,
}

struct Held(*mut LWLock);

impl Drop for Held {
    fn drop(&mut self) {
        // SAFETY: `hold` took it.
        unsafe { LWLockRelease(self.0) };
    }
}

impl<T: ?Sized> BehindLock<T> {
    /// # Safety
    /// Both are valid for good, and the value is reached in no other way.
    pub unsafe fn new(lock: *mut pg_sys::LWLockPadded, value: *mut T) -> Self {
        Self { lock: lock.cast(), value }
    }

    fn hold(&self, mode: LWLockMode::Type) -> Held {
        // SAFETY: the lock is valid. The postmaster takes it only when it has no children to wait for.
        unsafe { LWLockAcquire(self.lock, mode) };
        Held(self.lock)
    }

    /// `work` must raise no server error.
    pub fn read<R>(&self, work: impl FnOnce(&T) -> R) -> R {
        let _held = self.hold(LWLockMode::LW_SHARED);
        // SAFETY: the lock keeps writers out.
        work(unsafe { &*self.value })
    }

    /// Gives up at once if a writer holds the lock.
    pub fn try_read<R>(&self, work: impl FnOnce(&T) -> R) -> Option<R> {
        // SAFETY: the lock is valid, and once taken it keeps writers out.
        unsafe {
            LWLockConditionalAcquire(self.lock, LWLockMode::LW_SHARED).then(|| {
                let _held = Held(self.lock);
                work(&*self.value)
            })
        }
    }

    /// `work` must raise no server error.
    pub fn write<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let _held = self.hold(LWLockMode::LW_EXCLUSIVE);
        // SAFETY: the lock keeps all others out.
        work(unsafe { &mut *self.value })
    }
}
