//! The guard's shared memory.
//!
//! The cache, mailboxes and counters are atomics and need no lock. The queue, the memory of known
//! statements and the model's bytes each have an LWLock, which no cancel or termination can
//! interrupt. None is taken while another is held.

mod behind_lock;
pub mod change;
mod counters;
pub mod databases;
pub mod health;
pub mod journal;
mod layout;
pub mod model_store;
pub mod outbox;
pub mod record;
mod saved_queue;
mod server_policy;

use std::sync::atomic::{AtomicBool, AtomicU64};

use pgrx::prelude::*;
use sqlguard_shape::Keyer;
use sqlguard_state::{Cache, Mailbox, Queue, WindowCounter};

use behind_lock::BehindLock;
use counters::Counters;
pub use counters::{COUNTERS, Counter};
use databases::Databases;
use health::{Doorbell, Health};
pub use layout::install;
use model_store::ModelStore;
use server_policy::ServerPolicy;

use crate::server::{Local, process};

/// Points into shared memory. The postmaster makes it, and its children inherit it.
pub struct Shared {
    pub keyer: Keyer,
    pub cache: Cache<'static>,
    pub model: ModelStore,
    counters: &'static [Counters],
    /// One for each backend, by process number, and a bit for each that holds a question.
    pub mailboxes: &'static [Mailbox],
    pub waiting: &'static [AtomicU64],
    pub scorer: &'static Health,
    pub launcher: &'static Doorbell,
    pub writer: &'static Doorbell,
    /// The last writer could not be started.
    pub lacks_slot: &'static AtomicBool,
    pub queue: BehindLock<Queue>,
    /// The words of a `sqlguard_detect::Memory`.
    pub memory: BehindLock<[u64]>,
    /// Log lines in the last minute.
    pub incident_lines: &'static [WindowCounter],
    pub role_lines: &'static [WindowCounter],
    /// Failures in the last minute, and the hash of the last text, for each role and client.
    pub probes: &'static [(WindowCounter, AtomicU64)],
    pub databases: &'static Databases,
    pub server_policy: &'static ServerPolicy,
}

static SHARED: Local<Option<&'static Shared>> = Local::new(None);

pub fn is_installed() -> bool {
    SHARED.get().is_some()
}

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
        if let Some(own) = self.counters.get(process::number()) {
            own.add(counter, amount);
        }
    }

    pub fn total(&self, counter: Counter) -> u64 {
        self.counters.iter().map(|own| own.get(counter)).sum()
    }
}
