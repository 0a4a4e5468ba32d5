//! What the guard keeps in shared memory, and the ways in which it is read. Every type that is kept
//! there is valid when zeroed and holds no pointer.

mod agenda;
mod cache;
mod mailbox;
mod passes;
mod queue;
mod window_counter;

// The unit tests run the lock-free parts under loom, which tries each order of their steps.
#[cfg(test)]
use loom::sync::atomic;
#[cfg(not(test))]
use std::sync::atomic;

pub use agenda::Agenda;
pub use cache::{Bucket, Cache};
pub use mailbox::Mailbox;
pub use passes::{KeyedText, entry_until};
pub use queue::{Batch, Queue, Queued, Ticket};
pub use window_counter::WindowCounter;
