//! A backend's way to the model: the shared cache first, then its scorer.

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use sqlguard_detect::{Assessment, Question, Score, Scorer, Unjudged};

use super::State;
use crate::server;
use crate::settings::{self, TIMEOUT};
use crate::shared::{self, salted};

/// Sets the key of a window's kind and evidence apart from that of its score.
const DETAILS: u64 = 1 << 32 | 1;
/// Sets the input model's keys apart from those of any generation of the statement model.
const INPUT: u64 = 1 << 48 | 1;

/// With nobody ahead, most answers come sooner than a sleeping process can be woken.
const SPIN: Duration = Duration::from_micros(120);

pub struct Client {
    /// Whether to wait for a scorer that has already let a question time out.
    patient: bool,
}

impl Client {
    /// When nothing would be blocked, no statement is held up for a stalled scorer.
    pub fn for_guard() -> Self {
        Self { patient: settings::blocks() }
    }

    pub fn for_function() -> Self {
        Self { patient: true }
    }

    fn ask(&self, question: &Question, key: u64) -> Result<Assessment, Unjudged> {
        let shared = shared::get();
        let own = server::process_number();
        let (mailbox, scorer) =
            (&shared.mailboxes[own], &shared.scorers[own % shared.scorers.len()]);
        let unavailable = |why: &str| Unjudged::Unavailable(why.into());
        let number = mailbox.ask(question);
        let is_first = shared.waiting[own / 64].fetch_or(1 << (own % 64), SeqCst) == 0;
        scorer.doorbell.wake();

        let started = Instant::now();
        let deadline = started + Duration::from_millis(TIMEOUT.get() as u64);
        let assessment = loop {
            if let Some(answer) = mailbox.answer(number) {
                break answer.ok_or_else(|| unavailable("the model failed"))?;
            }
            let left = deadline.saturating_duration_since(Instant::now());
            match scorer.state() {
                State::Failed => return Err(unavailable("the scorer could not start")),
                State::Stalled if !self.patient => {
                    return Err(unavailable("the scorer is stalled"));
                }
                _ if left.is_zero() => {
                    scorer.set_state(State::Stalled);
                    scorer.doorbell.wake();
                    return Err(unavailable("the scorer did not answer in time"));
                }
                _ if is_first && started.elapsed() < SPIN => std::thread::yield_now(),
                _ => server::wait(left + Duration::from_millis(1)),
            }
        };
        shared.cache.put(key, assessment.score.0);
        // Most windows are harmless, and nobody asks why.
        if assessment.score >= Score::EVEN {
            shared.cache.put(salted(key, DETAILS), assessment.details());
        }
        Ok(assessment)
    }
}

fn key_of(question: &Question) -> u64 {
    let shared = shared::get();
    let key = shared.keyer.window(&question.features, &question.core);
    if question.is_input { salted(key, INPUT) } else { shared.for_model(key) }
}

impl Scorer for Client {
    fn score(&mut self, question: &Question) -> Result<Score, Unjudged> {
        let key = key_of(question);
        match shared::get().cache.get(key) {
            Some(score) => Ok(Score(score)),
            None => Ok(self.ask(question, key)?.score),
        }
    }

    fn assess(&mut self, question: &Question) -> Result<Assessment, Unjudged> {
        let (cache, key) = (shared::get().cache, key_of(question));
        match cache.get(key).zip(cache.get(salted(key, DETAILS))) {
            Some((score, details)) => Ok(Assessment::from_parts(Score(score), details)),
            None => self.ask(question, key),
        }
    }
}
