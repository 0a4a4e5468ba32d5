//! Carries one question at a time from one backend to one scorer, and the answer back.
//!
//! The backend writes the question and then its number; the scorer writes the answer and then the
//! number that it answers. A backend that gave up may overwrite a question while it is being read.
//! The answer to that mixture bears the old number and is ignored, so neither side ever waits for
//! the other to finish, and either may die at any point.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use bytemuck::Zeroable;
use sqlguard_detect::{Assessment, Question, Score};
use sqlguard_shape::MAX_WINDOW;

const FAILED: u64 = u64::MAX;

#[derive(Zeroable)]
pub struct Mailbox {
    asked: AtomicU64,
    answered: AtomicU64,
    answer: AtomicU64,
    /// The length, and the start and end of the core.
    extent: [AtomicU32; 3],
    features: [AtomicU64; MAX_WINDOW],
}

impl Mailbox {
    /// Returns the question's number.
    pub fn ask(&self, question: &Question) -> u64 {
        for (slot, token) in self.features.iter().zip(&question.features) {
            slot.store(u64::from_ne_bytes(*token), Relaxed);
        }
        let extent = [question.features.len(), question.core.start, question.core.end];
        for (slot, value) in self.extent.iter().zip(extent) {
            slot.store(value as u32, Relaxed);
        }
        self.asked.fetch_add(1, Release) + 1
    }

    /// The unanswered question and its number, if there is one.
    pub fn question(&self) -> Option<(u64, Question)> {
        let number = self.asked.load(Acquire);
        if number == self.answered.load(Relaxed) {
            return None;
        }
        let [length, start, end] = self.extent.each_ref().map(|slot| slot.load(Relaxed) as usize);
        let features =
            self.features.iter().take(length).map(|slot| slot.load(Relaxed).to_ne_bytes());
        Some((
            number,
            Question { features: features.collect(), core: start.min(length)..end.min(length) },
        ))
    }

    /// No assessment means that the model failed.
    pub fn reply(&self, number: u64, assessment: Option<&Assessment>) {
        let pack =
            |answer: &Assessment| u64::from(answer.score.0) << 32 | u64::from(answer.details());
        self.answer.store(assessment.map_or(FAILED, pack), Relaxed);
        self.answered.store(number, Release);
    }

    /// What `reply` was given for this question, once it has been called.
    pub fn answer(&self, number: u64) -> Option<Option<Assessment>> {
        (self.answered.load(Acquire) == number).then(|| {
            let answer = self.answer.load(Relaxed);
            (answer != FAILED)
                .then(|| Assessment::from_parts(Score((answer >> 32) as u32), answer as u32))
        })
    }
}
