//! Counters for `sqlguard.stats`. Each process slot has its own, so counting contends with nobody.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::Zeroable;

#[derive(Clone, Copy)]
pub enum Counter {
    CacheHits,
    CacheMisses,
    ModelRuns,
    Flagged,
    Unjudged,
    Logged,
    Blocked,
    AlertsRecorded,
    AlertsDropped,
    LogLinesSuppressed,
    LearningDeferred,
}

pub const COUNT: usize = Counter::LearningDeferred as usize + 1;

#[derive(Zeroable)]
#[repr(align(64))]
pub struct Counters(pub [AtomicU64; COUNT]);

impl Counters {
    #[inline]
    pub fn add(&self, counter: Counter, amount: u64) {
        let slot = &self.0[counter as usize];
        slot.store(slot.load(Relaxed) + amount, Relaxed);
    }
}
