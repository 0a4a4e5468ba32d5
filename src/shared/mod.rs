//! The layout of the guard's shared memory.
//!
//! The cache, mailboxes and counters are atomics and need no lock. The queue and the model's bytes
//! each have an LWLock, which no cancel or termination can interrupt. Neither is taken while the
//! other is held.

mod counters;
mod locked;
pub mod model_store;
mod saved_queue;

use std::ffi::CStr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use bytemuck::Zeroable;
use pgrx::pg_sys::Oid;
use pgrx::prelude::*;
use sqlguard_shape::Keyer;
use sqlguard_state::{Bucket, Cache, Mailbox, Queue, WindowCounter};

pub use counters::Counter;
use counters::Counters;
use locked::Locked;
use model_store::ModelStore;

use crate::scorer::Health;
use crate::server::{self, Local, global};
use crate::settings::{CACHE_SIZE, MAX_MODEL_SIZE, SCORERS};

const NAME: &CStr = c"pg_sqlguard";
const LOCKS: i32 = 2;

/// Points into shared memory. The postmaster makes it, and its children inherit it.
pub struct Shared {
    pub keyer: Keyer,
    pub cache: Cache<'static>,
    pub model: ModelStore,
    counters: &'static [Counters],
    /// One for each backend, by process number, and a bit for each that holds a question.
    pub mailboxes: &'static [Mailbox],
    pub waiting: &'static [AtomicU64],
    pub scorers: &'static [Health],
    pub launcher: &'static Doorbell,
    pub writer: &'static Doorbell,
    /// The last writer could not be started.
    pub lacks_slot: &'static AtomicBool,
    pub queue: Locked<Queue>,
    /// Log lines in the last minute.
    pub incident_lines: &'static [WindowCounter],
    pub role_lines: &'static [WindowCounter],
    /// Failures in the last minute, and the hash of the last text, for each role and client.
    pub probes: &'static [(WindowCounter, AtomicU64)],
    /// A database in the high half of each word, and the extension's schema there in the low.
    guarded: &'static [AtomicU64],
}

/// Wakes a worker, if it is running.
#[derive(Zeroable)]
pub struct Doorbell(AtomicUsize);

impl Doorbell {
    pub fn claim(&self) {
        self.0.store(server::process_number() + 1, SeqCst);
    }

    pub fn was_claimed(&self) -> bool {
        self.0.load(SeqCst) != 0
    }

    pub fn wake(&self) {
        if let Some(worker) = self.0.load(SeqCst).checked_sub(1) {
            server::wake(worker);
        }
    }
}

static SHARED: Local<Option<&'static Shared>> = Local::new(None);
#[cfg(not(feature = "pg14"))]
static NEXT_REQUEST: Local<pg_sys::shmem_request_hook_type> = Local::new(None);
static NEXT_STARTUP: Local<pg_sys::shmem_startup_hook_type> = Local::new(None);

#[inline]
pub fn get() -> &'static Shared {
    SHARED.get().unwrap_or_else(|| not_preloaded())
}

#[cold]
fn not_preloaded() -> ! {
    pg_sys::panic::ErrorReport::new(
        PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
        "pg_sqlguard is not preloaded",
        "pg_sqlguard",
    )
    .set_hint("Add pg_sqlguard to shared_preload_libraries and restart the server.")
    .report(PgLogLevel::ERROR);
    unreachable!("an ERROR does not return")
}

/// Another key for each salt. Keys are secret hashes already, so this need only spread the salt.
#[inline]
pub fn salted(key: u64, salt: u64) -> u64 {
    key ^ salt.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Shared {
    /// The key under which the current model's answer is cached.
    #[inline]
    pub fn for_model(&self, key: u64) -> u64 {
        salted(key, self.model.generation())
    }

    #[inline]
    pub fn count(&self, counter: Counter, amount: u64) {
        if let Some(own) = self.counters.get(server::process_number()) {
            own.add(counter, amount);
        }
    }

    /// In the order of `Counter`.
    pub fn totals(&self) -> impl Iterator<Item = i64> {
        let total =
            |index: usize| self.counters.iter().map(|own| own.0[index].load(Relaxed)).sum::<u64>();
        (0..counters::COUNT).map(move |index| total(index) as i64)
    }

    /// The extension's schema in this database, as a backend last saw it.
    pub fn guarded_schema(&self, database: Oid) -> Option<Oid> {
        let mut entries =
            self.guarded.iter().map(|slot| slot.load(Relaxed)).take_while(|&entry| entry != 0);
        let entry = entries.find(|entry| (entry >> 32) as u32 == database.to_u32())?;
        Some(Oid::from(entry as u32)).filter(|&schema| schema != Oid::INVALID)
    }

    /// A lost entry costs one more look. Once the list is full, databases share its last slot.
    pub fn note_guarded_schema(&self, database: Oid, schema: Option<Oid>) {
        if self.guarded_schema(database) != schema {
            let is_own = |slot: &&AtomicU64| {
                [0, database.to_u32()].contains(&((slot.load(Relaxed) >> 32) as u32))
            };
            let entry = u64::from(database.to_u32()) << 32
                | u64::from(schema.unwrap_or(Oid::INVALID).to_u32());
            if let Some(slot) = self.guarded.iter().find(is_own).or(self.guarded.last()) {
                slot.store(entry, Relaxed);
            }
        }
    }
}

/// Hands out the parts of one zeroed allocation.
struct Carver {
    base: *mut u8,
    used: usize,
}

impl Carver {
    fn take<T: Zeroable>(&mut self, count: usize) -> *mut [T] {
        let start = self.used.next_multiple_of(pg_sys::PG_CACHE_LINE_SIZE as usize);
        self.used = start + count * size_of::<T>();
        std::ptr::slice_from_raw_parts_mut(self.base.wrapping_add(start).cast(), count)
    }
}

fn max_backends() -> usize {
    // Version 14 asks for the size before it has worked this out.
    #[cfg(feature = "pg14")]
    let backends = {
        unsafe extern "C" {
            safe static autovacuum_max_workers: i32;
        }
        global!(MaxConnections)
            + autovacuum_max_workers
            + 1
            + global!(max_worker_processes)
            + global!(max_wal_senders)
    };
    #[cfg(not(feature = "pg14"))]
    let backends = global!(MaxBackends);
    backends as usize
}

/// Lays the parts out from `base`. Returns their size, and how to make `Shared` from them.
fn lay_out(base: *mut u8) -> (usize, impl FnOnce(Keyer, *mut pg_sys::LWLockPadded) -> Shared) {
    let backends = max_backends();
    let mut carver = Carver { base, used: 0 };
    let model_head = carver.take::<model_store::Head>(1);
    let doorbells = carver.take::<Doorbell>(2);
    let lacks_slot = carver.take::<AtomicBool>(1);
    let guarded = carver.take::<AtomicU64>(4096);
    let counters = carver.take::<Counters>(backends);
    let waiting = carver.take::<AtomicU64>(backends.div_ceil(64));
    let scorers = carver.take::<Health>(SCORERS.get() as usize);
    let [incident_lines, role_lines] = [(); 2].map(|()| carver.take::<WindowCounter>(4096));
    let probes = carver.take::<(WindowCounter, AtomicU64)>(4096);
    let cache = carver.take::<Bucket>(CACHE_SIZE.get() as usize * 1024 / size_of::<Bucket>());
    let mailboxes = carver.take::<Mailbox>(backends);
    let queue = carver.take::<Queue>(1);
    let model_slots = carver.take::<model_store::Slots>(1);
    let model_bytes = carver.take::<u8>(2 * MAX_MODEL_SIZE.get() as usize * 1024);
    // SAFETY: called only with real, zeroed memory, which is valid for each part and never unmapped.
    let assemble = move |keyer, locks: *mut pg_sys::LWLockPadded| unsafe {
        Shared {
            keyer,
            cache: Cache(&*cache),
            model: ModelStore::new(
                &(*model_head)[0],
                Locked::new(locks, model_slots.cast()),
                model_bytes,
            ),
            counters: &*counters,
            mailboxes: &*mailboxes,
            waiting: &*waiting,
            scorers: &*scorers,
            launcher: &(*doorbells)[0],
            writer: &(*doorbells)[1],
            lacks_slot: &(*lacks_slot)[0],
            queue: Locked::new(locks.add(1), queue.cast()),
            incident_lines: &*incident_lines,
            role_lines: &*role_lines,
            probes: &*probes,
            guarded: &*guarded,
        }
    };
    (carver.used, assemble)
}

pub fn install() {
    // SAFETY: runs once, in the postmaster, before either hook can be called.
    unsafe {
        #[cfg(feature = "pg14")]
        request();
        #[cfg(not(feature = "pg14"))]
        NEXT_REQUEST.set((&raw mut pg_sys::shmem_request_hook).replace(Some(request)));
        NEXT_STARTUP.set((&raw mut pg_sys::shmem_startup_hook).replace(Some(start)));
    }
}

#[pg_guard]
unsafe extern "C-unwind" fn request() {
    // SAFETY: this is the hook in which the server takes such requests.
    unsafe {
        #[cfg(not(feature = "pg14"))]
        if let Some(next) = NEXT_REQUEST.get() {
            next();
        }
        pg_sys::RequestAddinShmemSpace(lay_out(std::ptr::null_mut()).0);
        pg_sys::RequestNamedLWLockTranche(NAME.as_ptr(), LOCKS);
    }
}

/// Runs in the postmaster at startup and after each crash, while it has no children.
#[pg_guard]
unsafe extern "C-unwind" fn start() {
    let mut secret = [0_u8; 16];
    // SAFETY: the memory and the locks were requested, and no other process sees them yet.
    let shared = unsafe {
        if let Some(next) = NEXT_STARTUP.get() {
            next();
        }
        if !pg_sys::pg_strong_random(secret.as_mut_ptr().cast(), secret.len()) {
            error!("could not generate a secret key for pg_sqlguard");
        }
        let size = lay_out(std::ptr::null_mut()).0;
        let base = pg_sys::ShmemInitStruct(NAME.as_ptr(), size, &mut false).cast::<u8>();
        base.write_bytes(0, size);
        lay_out(base).1(
            Keyer::new(u128::from_ne_bytes(secret)),
            pg_sys::GetNamedLWLockTranche(NAME.as_ptr()),
        )
    };
    SHARED.set(Some(Box::leak(Box::new(shared))));
    get().model.load_stored();
    saved_queue::restore_and_save_at_exit();
}
