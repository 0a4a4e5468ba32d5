//! Counts the sightings of texts that passed.
//!
//! A text that came in a Parse message counts each time that it runs, and only then. It may be
//! prepared once and run for ever; and an input that adds a parameter gets it parsed, but never run.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use sqlguard_detect::{Learning, Lesson, Submission};
use sqlguard_shape::Dialect;

use super::store::SharedStore;
use crate::server::{self, Local};
use crate::shared::{self, Counter, databases};

const MAX_WAITING: usize = 256;
const MAX_WAITING_TERMS: usize = 64 * 1024;
/// After this many runs of other texts, the waiting ones are given up.
const MAX_MISSES: u32 = 2000;

struct Waiting {
    lesson: Lesson,
    length: usize,
    hash: u64,
    dialect: Dialect,
    key: Option<u64>,
    /// The message in which it last ran. One run can pass several hooks.
    counted_at: i64,
}

static WAITING: Local<VecDeque<Waiting>> = Local::new(VecDeque::new());
static MISSES_LEFT: Local<u32> = Local::new(0);

/// Says whether there is no more to learn from it. The cache then notes that it passes.
pub fn learn(
    lesson: &Lesson,
    submission: Submission,
    key: Option<u64>,
    store: &SharedStore,
) -> bool {
    let shared = shared::get();
    let learning = store.login_role().learn(lesson, submission.text, submission.dialect);
    match learning {
        Learning::Done => {
            key.filter(|_| !store.is_stale()).into_iter().for_each(|key| shared.cache.put(key, 0))
        }
        Learning::Counting => {}
        Learning::Deferred | Learning::Full => shared.count(Counter::LearningDeferred, 1),
    }
    if learning == Learning::Full {
        databases::here().is_memory_full.store(true, Relaxed);
    }
    matches!(learning, Learning::Done | Learning::Full)
}

pub fn learn_when_run(lesson: Lesson, submission: Submission, key: Option<u64>) {
    let (mut waiting, hash) = (WAITING.take(), shared::get().keyer.bytes(submission.text));
    let mut terms = lesson.term_count();
    waiting.retain(|other| {
        terms += other.lesson.term_count();
        other.hash != hash && terms <= MAX_WAITING_TERMS
    });
    waiting.truncate(MAX_WAITING - 1);
    let (length, dialect) = (submission.text.len(), submission.dialect);
    waiting.push_front(Waiting { lesson, length, hash, dialect, key, counted_at: 0 });
    WAITING.set(waiting);
    MISSES_LEFT.set(MAX_MISSES);
}

#[inline]
pub fn are_waiting() -> bool {
    MISSES_LEFT.get() > 0
}

/// Call when a client's text starts to run.
pub fn note_run(text: &[u8]) {
    let (mut waiting, hash) =
        (WAITING.take(), std::cell::LazyCell::new(|| shared::get().keyer.bytes(text)));
    match waiting.iter().position(|one| one.length == text.len() && one.hash == *hash) {
        Some(at) => {
            let one = &mut waiting[at];
            let is_new_run =
                std::mem::replace(&mut one.counted_at, server::statement_start()) != one.counted_at;
            let submission = Submission::from_client(text, one.dialect);
            if is_new_run && learn(&one.lesson, submission, one.key, &SharedStore::default()) {
                waiting.remove(at);
            }
            MISSES_LEFT.set(MAX_MISSES);
        }
        None => MISSES_LEFT.set(MISSES_LEFT.get() - 1),
    }
    if waiting.is_empty() {
        MISSES_LEFT.set(0);
    } else if are_waiting() {
        WAITING.set(waiting);
    }
}
