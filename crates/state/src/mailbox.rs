//! Carries one question at a time from one backend to the scorer, and the answer back.
//!
//! The backend writes the question and then its number; the scorer writes the answer and then the
//! number that it answers. A backend that gave up may overwrite a question while it is being read.
//! The answer to that mixture bears the old number and is ignored, so neither side ever waits for
//! the other to finish, and either may die at any point.

use sqlguard_detect::{Assessment, Question, Score};
use sqlguard_shape::{CHANNELS, MAX_WINDOW};

use crate::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::atomic::{AtomicU32, AtomicU64};

const FAILED: u64 = u64::MAX;
const TOKENS: usize = if cfg!(test) { 0 } else { MAX_WINDOW };

#[cfg_attr(not(test), derive(bytemuck::Zeroable))]
#[cfg_attr(test, derive(Default))]
pub struct Mailbox {
    asked: AtomicU64,
    answered: AtomicU64,
    answer: AtomicU64,
    /// The length, the start and end of the core, and whether it is about an input.
    extent: [AtomicU32; 4],
    /// The asker's login role.
    role: AtomicU32,
    features: [AtomicU64; (TOKENS * CHANNELS).div_ceil(8)],
}

impl Mailbox {
    /// Returns the question's number.
    pub fn ask(&self, question: &Question, role: u32) -> u64 {
        for (slot, bytes) in self.features.iter().zip(question.features.as_flattened().chunks(8)) {
            let mut word = [0; 8];
            word[..bytes.len()].copy_from_slice(bytes);
            slot.store(u64::from_ne_bytes(word), Relaxed);
        }
        self.role.store(role, Relaxed);
        let extent = [
            question.features.len(),
            question.core.start,
            question.core.end,
            question.is_input.into(),
        ];
        for (slot, value) in self.extent.iter().zip(extent) {
            slot.store(value as u32, Relaxed);
        }
        self.asked.fetch_add(1, Release) + 1
    }

    /// The asker's role and the question's length, if there is an unanswered one.
    pub fn glance(&self) -> Option<(u32, usize)> {
        (self.asked.load(Acquire) != self.answered.load(Relaxed))
            .then(|| (self.role.load(Relaxed), self.extent[0].load(Relaxed) as usize))
    }

    /// The unanswered question and its number, if there is one.
    pub fn question(&self) -> Option<(u64, Question)> {
        let number = self.asked.load(Acquire);
        if number == self.answered.load(Relaxed) {
            return None;
        }
        let [length, start, end, is_input] =
            self.extent.each_ref().map(|slot| slot.load(Relaxed) as usize);
        let mut features = vec![[0; CHANNELS]; length];
        for (bytes, slot) in features.as_flattened_mut().chunks_mut(8).zip(&self.features) {
            bytes.copy_from_slice(&slot.load(Relaxed).to_ne_bytes()[..bytes.len()]);
        }
        Some((
            number,
            Question {
                features,
                core: start.min(length)..end.min(length),
                is_input: is_input != 0,
            },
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

#[cfg(test)]
mod tests {
    use loom::sync::Arc;

    use super::*;

    #[test]
    fn in_no_order_does_an_abandoned_question_answer_the_next() {
        let mut checker = loom::model::Builder::new();
        checker.preemption_bound = Some(2);
        checker.check(|| {
            let mailbox = Arc::new(Mailbox::default());
            // Each word that differs doubles the orders to try, so the questions hold no token.
            let question = |is_input| Question { is_input, ..Question::default() };
            let serve = |mailbox: &Mailbox| {
                if let Some((number, question)) = mailbox.question() {
                    let score = Score(question.is_input.into());
                    mailbox.reply(number, Some(&Assessment { score, ..Assessment::default() }));
                }
            };
            let score = |number| Some(mailbox.answer(number)??.score);
            let wanted = Some(Score(1));
            mailbox.ask(&question(false), 0);
            let other = mailbox.clone();
            let scorer = loom::thread::spawn(move || serve(&other));
            let number = mailbox.ask(&question(true), 0);
            assert!([None, wanted].contains(&score(number)));
            scorer.join().unwrap();
            serve(&mailbox);
            assert_eq!(score(number), wanted);
        });
    }
}
