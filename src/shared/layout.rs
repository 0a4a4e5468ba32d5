//! Asks the server for the guard's shared memory, and divides it into its parts.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, AtomicU64};

use bytemuck::Zeroable;
use pgrx::prelude::*;
use sqlguard_shape::Keyer;
use sqlguard_state::{Bucket, Cache, Mailbox, Queue, WindowCounter};

use super::model_store::{self, ModelStore};
use super::{BehindLock, Counters, Databases, Doorbell, Health, SHARED, Shared, get, saved_queue};
use crate::server::settings::{CACHE_SIZE, MAX_MODEL_SIZE, MEMORY_SIZE};
use crate::server::{Local, global};

const NAME: &CStr = c"pg_sqlguard";
const LOCKS: i32 = 3;

#[cfg(not(feature = "pg14"))]
static NEXT_REQUEST: Local<pg_sys::shmem_request_hook_type> = Local::new(None);
static NEXT_STARTUP: Local<pg_sys::shmem_startup_hook_type> = Local::new(None);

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
    let databases = carver.take::<Databases>(1);
    let server_policy = carver.take::<super::ServerPolicy>(1);
    let counters = carver.take::<Counters>(backends);
    let waiting = carver.take::<AtomicU64>(backends.div_ceil(64));
    let scorer = carver.take::<Health>(1);
    let [incident_lines, role_lines] = [(); 2].map(|()| carver.take::<WindowCounter>(4096));
    let probes = carver.take::<(WindowCounter, AtomicU64)>(4096);
    let cache = carver.take::<Bucket>(CACHE_SIZE.get() as usize * 1024 / size_of::<Bucket>());
    let mailboxes = carver.take::<Mailbox>(backends);
    let queue = carver.take::<Queue>(1);
    let model_bytes = carver.take::<u8>(MAX_MODEL_SIZE.get() as usize * 1024);
    let memory = carver.take::<u64>(MEMORY_SIZE.get() as usize * 1024 / size_of::<u64>());
    // SAFETY: called only with real, zeroed memory, which is valid for each part and never unmapped.
    let assemble = move |keyer, locks: *mut pg_sys::LWLockPadded| unsafe {
        Shared {
            keyer,
            cache: Cache(&*cache),
            model: ModelStore::new(&(*model_head)[0], BehindLock::new(locks, model_bytes)),
            counters: &*counters,
            mailboxes: &*mailboxes,
            waiting: &*waiting,
            scorer: &(*scorer)[0],
            launcher: &(*doorbells)[0],
            writer: &(*doorbells)[1],
            lacks_slot: &(*lacks_slot)[0],
            queue: BehindLock::new(locks.add(1), queue.cast()),
            memory: BehindLock::new(locks.add(2), memory),
            incident_lines: &*incident_lines,
            role_lines: &*role_lines,
            probes: &*probes,
            databases: &(*databases)[0],
            server_policy: &(*server_policy)[0],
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
        // The memory of known statements comes last. The server has mapped it afresh, so it is zero
        // already, and its pages cost nothing until they are used.
        base.write_bytes(0, size - MEMORY_SIZE.get() as usize * 1024);
        lay_out(base).1(
            Keyer::new(u128::from_ne_bytes(secret)),
            pg_sys::GetNamedLWLockTranche(NAME.as_ptr()),
        )
    };
    SHARED.set(Some(Box::leak(Box::new(shared))));
    get().model.load_stored();
    get().server_policy.publish();
    saved_queue::restore_and_save_at_exit();
}
