//! Counts events in a window of time that opens at the first of them, without a lock.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::Zeroable;

/// Holds 16 bits of its owner's key, the second at which the window opened, and the count.
#[derive(Zeroable)]
pub struct WindowCounter(AtomicU64);

impl WindowCounter {
    /// Adds an event and returns how many the window now holds. Another owner starts afresh.
    pub fn add(&self, owner: u16, now_seconds: u32, window_seconds: u32) -> u16 {
        let next = |state: u64| {
            let (opened, count) = ((state >> 16) as u32, state as u16);
            if (state >> 48) as u16 == owner && now_seconds.wrapping_sub(opened) < window_seconds {
                state + u64::from(count < u16::MAX)
            } else {
                u64::from(owner) << 48 | u64::from(now_seconds) << 16 | 1
            }
        };
        next(self.0.update(Relaxed, Relaxed, next)) as u16
    }
}
