//! Carries a few questions at a time from one backend to the scorer, and the answers back.
//!
//! The backend writes the questions and then their number; the scorer writes the answers and then the
//! number that it answers. A backend that gave up may overwrite questions while they are being read.
//! The answers to that mixture bear the old number and are ignored, so neither side ever waits for
//! the other to finish, and either may die at any point.

use sqlguard_detect::{Assessment, Question, Score};
use sqlguard_shape::{CHANNELS, MAX_WINDOW};

use crate::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::atomic::{AtomicU32, AtomicU64};

const FAILED: u64 = u64::MAX;
const WORDS_OF_TOKEN: usize = CHANNELS.div_ceil(8);
const WORDS: usize = if cfg!(test) { 0 } else { MAX_WINDOW * WORDS_OF_TOKEN };

#[cfg_attr(not(test), derive(bytemuck::Zeroable))]
#[cfg_attr(test, derive(Default))]
pub struct Mailbox {
    asked: AtomicU64,
    answered: AtomicU64,
    /// The asker's login role.
    role: AtomicU32,
    count: AtomicU32,
    /// For each question, in 16 bits each: its length, the start and end of its core, and whether it
    /// is about an input.
    extents: [AtomicU64; Mailbox::MAX_QUESTIONS],
    answers: [AtomicU64; Mailbox::MAX_QUESTIONS],
    features: [AtomicU64; WORDS],
}

impl Mailbox {
    /// Together they may have `MAX_WINDOW` tokens.
    pub const MAX_QUESTIONS: usize = if cfg!(test) { 1 } else { 16 };

    /// Returns the number under which they will be answered.
    pub fn ask(&self, questions: &[Question], role: u32) -> u64 {
        let tokens = questions.iter().flat_map(|question| &question.features);
        for (slots, token) in self.features.chunks(WORDS_OF_TOKEN).zip(tokens) {
            let mut words = [0; WORDS_OF_TOKEN];
            bytemuck::cast_slice_mut(&mut words)[..CHANNELS].copy_from_slice(token);
            slots.iter().zip(words).for_each(|(slot, word)| slot.store(word, Relaxed));
        }
        for (slot, Question { features, core, is_input }) in self.extents.iter().zip(questions) {
            let extent = [features.len(), core.start, core.end, usize::from(*is_input)];
            slot.store(bytemuck::cast(extent.map(|value| value as u16)), Relaxed);
        }
        self.count.store(questions.len() as u32, Relaxed);
        self.role.store(role, Relaxed);
        self.asked.fetch_add(1, Release) + 1
    }

    fn unanswered(&self) -> Option<u64> {
        Some(self.asked.load(Acquire)).filter(|&number| number != self.answered.load(Relaxed))
    }

    fn extents(&self) -> impl Iterator<Item = [usize; 4]> {
        let used = self.extents.iter().take(self.count.load(Relaxed) as usize);
        used.map(|slot| bytemuck::cast::<u64, [u16; 4]>(slot.load(Relaxed)).map(usize::from))
    }

    /// The asker's role and the tokens of its questions, if they are unanswered.
    pub fn glance(&self) -> Option<(u32, usize)> {
        self.unanswered()?;
        Some((self.role.load(Relaxed), self.extents().map(|[length, ..]| length).sum()))
    }

    /// The unanswered questions and their number, if there are any.
    pub fn questions(&self) -> Option<(u64, Vec<Question>)> {
        let number = self.unanswered()?;
        let mut tokens = self.features.as_chunks::<WORDS_OF_TOKEN>().0.iter().map(|slots| {
            let words = slots.each_ref().map(|slot| slot.load(Relaxed));
            std::array::from_fn(|channel| bytemuck::cast_slice(&words)[channel])
        });
        let read = |[length, start, end, is_input]: [usize; 4]| {
            let mut features: Vec<_> = tokens.by_ref().take(length).collect();
            // A mixture may claim more tokens than there are, and must not fail the model.
            features.resize(length, [0; CHANNELS]);
            Question { features, core: start..end, is_input: is_input != 0 }
        };
        Some((number, self.extents().map(read).collect()))
    }

    /// No assessments mean that the model failed.
    pub fn reply(&self, number: u64, assessments: Option<&[Assessment]>) {
        let pack =
            |answer: &Assessment| u64::from(answer.score.0) << 32 | u64::from(answer.details());
        match assessments {
            Some(all) => {
                self.answers.iter().zip(all).for_each(|(slot, one)| slot.store(pack(one), Relaxed))
            }
            None => self.answers[0].store(FAILED, Relaxed),
        }
        self.answered.store(number, Release);
    }

    /// What `reply` was given for these questions, once it has been called.
    pub fn answers(&self, number: u64) -> Option<Option<Vec<Assessment>>> {
        let unpack = |slot: &AtomicU64| {
            let answer = Some(slot.load(Relaxed)).filter(|&answer| answer != FAILED)?;
            Some(Assessment::from_parts(Score((answer >> 32) as u32), answer as u32))
        };
        (self.answered.load(Acquire) == number).then(|| {
            self.answers.iter().take(self.count.load(Relaxed) as usize).map(unpack).collect()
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
                if let Some((number, questions)) = mailbox.questions() {
                    let score = Score(questions[0].is_input.into());
                    mailbox.reply(number, Some(&[Assessment { score, ..Assessment::default() }]));
                }
            };
            let score = |number| Some(mailbox.answers(number)??[0].score);
            let wanted = Some(Score(1));
            mailbox.ask(&[question(false)], 0);
            let other = mailbox.clone();
            let scorer = loom::thread::spawn(move || serve(&other));
            let number = mailbox.ask(&[question(true)], 0);
            assert!([None, wanted].contains(&score(number)));
            scorer.join().unwrap();
            serve(&mailbox);
            assert_eq!(score(number), wanted);
        });
    }
}
