//! Counters for `sqlguard.stats`. Each process slot has its own, so counting contends with nobody.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::Zeroable;

macro_rules! counters {
    ($($counter:ident $name:literal,)*) => {
        #[derive(Clone, Copy)]
        pub enum Counter { $($counter,)* }

        /// Each counter, with its name in SQL.
        pub const COUNTERS: &[(Counter, &str)] = &[$((Counter::$counter, $name),)*];
    };
}

counters! {
    CacheHits "cache_hits",
    CacheMisses "cache_misses",
    ModelRuns "model_runs",
    Flagged "flagged",
    Unjudged "unjudged",
    Logged "logged",
    Blocked "blocked",
    AlertsRecorded "alerts_recorded",
    AlertsDropped "alerts_dropped",
    LogLinesSuppressed "log_lines_suppressed",
    LearningDeferred "learning_deferred",
}

#[derive(Zeroable)]
#[repr(align(64))]
pub struct Counters([AtomicU64; COUNTERS.len()]);

impl Counters {
    #[inline]
    pub fn add(&self, counter: Counter, amount: u64) {
        self.0[counter as usize].store(self.get(counter) + amount, Relaxed);
    }

    #[inline]
    pub fn get(&self, counter: Counter) -> u64 {
        self.0[counter as usize].load(Relaxed)
    }
}
