//! How long a statement may be kept waiting.

use std::time::{Duration, Instant};

use crate::server::settings::TIMEOUT;
use crate::server::{self, global};

/// When to give up on a wait that begins now. A statement that would pass anyway must not be made to
/// fail by its own `statement_timeout`, so it waits for half of what is left of that, at most.
pub fn deadline(would_be_rejected: bool) -> Instant {
    let mut microseconds = i64::from(TIMEOUT.get()) * 1000;
    let limit = i64::from(global!(StatementTimeout)) * 1000;
    if !would_be_rejected && limit > 0 {
        microseconds = microseconds.min((server::statement_start() + limit - server::now()) / 2);
    }
    Instant::now() + Duration::from_micros(microseconds.max(0) as u64)
}
