//! What the guard keeps in shared memory. Every type is valid when zeroed and holds no pointer.

mod cache;
mod mailbox;
mod queue;
mod window_counter;

// The unit tests run the lock-free parts under loom, which tries each order of their steps.
#[cfg(test)]
use loom::sync::atomic;
#[cfg(not(test))]
use std::sync::atomic;

pub use cache::{Bucket, Cache};
pub use mailbox::Mailbox;
pub use queue::{Batch, Queue, Queued, Ticket};
pub use window_counter::WindowCounter;
