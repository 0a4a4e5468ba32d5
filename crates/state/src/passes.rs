//! Notes in the cache which texts have passed, and finds their like.
//!
//! Most verdicts hold for every text with the same key. Some depend on a few of the text's data, as
//! with `1 = 1`. The key's entry then says which, by their numbers in the text, and the pass is noted
//! under a second key that includes them. That key also includes the numbers, so entries that were
//! evicted or overwritten in part can only cause a miss.

use std::ops::{ControlFlow, Range};

use arrayvec::ArrayVec;
use sqlguard_shape::{DataRead, Dialect, Keyer};

use crate::cache::Cache;

/// A longer text is a bulk load or a script, whose skeleton seldom comes again.
const MAX_KEYED: usize = 256 * 1024;

/// The entry of a pass that does not expire.
const LASTING: u32 = 0;
/// The other entries have one of these bits, and a time or a run below it.
const EXPIRING: u32 = 1 << 22;
const RUN: u32 = 1 << 23;
/// On a run: another one follows.
const MORE: u32 = 1 << 22;
/// Times are kept in steps of about nine minutes, which reach to the year 2071.
const TIME_SHIFT: u32 = 29;

/// Neighbouring data, by their numbers.
#[derive(Clone, Copy)]
struct Run {
    first: u32,
    count: u32,
}

type Runs = ArrayVec<Run, { DataRead::MAX_SPANS }>;

impl Run {
    const MAX_FIRST: u32 = (1 << 14) - 1;
    /// Stands for all the data to the end of the text.
    const ALL: u32 = 255;

    fn pack(self) -> u32 {
        RUN | self.first << 8 | self.count
    }

    fn unpack(entry: u32) -> Self {
        Self { first: entry >> 8 & Self::MAX_FIRST, count: entry & Self::ALL }
    }
}

/// A text, with its key for one role under one policy.
#[derive(Clone, Copy)]
pub struct KeyedText<'a> {
    keyer: &'a Keyer,
    text: &'a [u8],
    dialect: Dialect,
    key: u64,
}

impl<'a> KeyedText<'a> {
    /// `salt` is a keyed hash of all that the verdict depends on besides the text.
    #[inline]
    pub fn new(keyer: &'a Keyer, text: &'a [u8], dialect: Dialect, salt: u64) -> Option<Self> {
        let key = (text.len() <= MAX_KEYED).then(|| keyer.text(text, dialect) ^ salt)?;
        Some(Self { keyer, text, dialect, key })
    }

    /// Until when it passes, in microseconds, if the cache knows. For good is `i64::MAX`.
    #[inline]
    pub fn passes_until(&self, cache: Cache) -> Option<i64> {
        match cache.get(self.key)? {
            LASTING => Some(i64::MAX),
            entry => self.follow(entry, cache),
        }
    }

    #[inline(never)]
    fn follow(&self, mut entry: u32, cache: Cache) -> Option<i64> {
        let mut runs = Runs::new();
        while entry & RUN != 0 {
            runs.try_push(Run::unpack(entry)).ok()?;
            let is_last = entry & MORE == 0;
            entry = cache.get(if is_last {
                self.key_with(&runs)
            } else {
                self.key_of_run(runs.len())
            })?;
            // Only the key with the data may lead to a pass.
            if is_last == (entry & RUN != 0) {
                return None;
            }
        }
        Some(if entry == LASTING { i64::MAX } else { i64::from(entry ^ EXPIRING) << TIME_SHIFT })
    }

    /// Notes which data a verdict has read. Returns the key under which to note its pass.
    pub fn pass_key(&self, data_read: &DataRead, cache: Cache) -> u64 {
        let runs = self.runs_in(data_read);
        for (number, run) in runs.iter().enumerate() {
            let more = if number + 1 < runs.len() { MORE } else { 0 };
            cache.put(self.key_of_run(number), run.pack() | more);
        }
        self.key_with(&runs)
    }

    fn key_of_run(&self, number: usize) -> u64 {
        self.key.rotate_left(7 * number as u32)
    }

    /// In order, and apart from each other.
    fn runs_in(&self, data_read: &DataRead) -> Runs {
        let (mut runs, mut number) = (Runs::new(), 0);
        let Some(end) = data_read.spans().map(|span| span.end).max() else { return runs };
        self.keyer.data(self.text, self.dialect, &mut |datum| {
            if data_read.spans().any(|span| span.start < datum.end && datum.start < span.end) {
                let joins_last = runs.is_full() || number > Run::MAX_FIRST;
                match runs.last_mut() {
                    Some(last)
                        if joins_last
                            || last.count == Run::ALL
                            || last.first + last.count == number =>
                    {
                        last.count = Run::ALL.min(number + 1 - last.first);
                    }
                    _ if joins_last => runs.push(Run { first: Run::MAX_FIRST, count: Run::ALL }),
                    _ => runs.push(Run { first: number, count: 1 }),
                }
            }
            number += 1;
            if datum.start < end { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        runs
    }

    fn key_with(&self, runs: &[Run]) -> u64 {
        let (mut key, mut rest, mut number, mut start) = (self.key, runs, 0, 0);
        let mut add = |run: Run, span: Range<usize>| {
            key = self.keyer.extend(key ^ u64::from(run.pack()), &self.text[span]);
        };
        if !runs.is_empty() {
            self.keyer.data(self.text, self.dialect, &mut |datum| {
                let run = rest[0];
                if number == run.first {
                    start = datum.start;
                }
                number += 1;
                if number > run.first && run.count == Run::ALL {
                    add(run, start..self.text.len());
                    rest = &[];
                } else if number == run.first + run.count {
                    add(run, start..datum.end);
                    rest = &rest[1..];
                }
                if rest.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
        }
        // Runs from two verdicts may be out of order. They must not give the key of fewer runs.
        rest.iter().for_each(|&run| add(run, 0..self.text.len()));
        key
    }
}

/// The entry for a pass that ends at `expiry`. It is rounded down.
pub fn entry_until(expiry: i64) -> u32 {
    match expiry {
        i64::MAX => LASTING,
        _ => EXPIRING | (expiry >> TIME_SHIFT).clamp(0, i64::from(EXPIRING) - 1) as u32,
    }
}
