//! A backend's way to the model: the shared cache first, then the scorer.

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use sqlguard_detect::{Assessment, Question, Score, Scorer, Unjudged};

use super::patience;
use crate::server::{self, process, settings};
use crate::shared::health::{Health, ScorerState};
use crate::shared::{self, salted};

/// Sets the key of a window's kind and evidence apart from that of its score.
const DETAILS: u64 = 1 << 32 | 1;
/// Sets the input model's keys apart from those of any generation of the statement model.
const INPUT: u64 = 1 << 48 | 1;

/// With nobody ahead, most answers come sooner than a sleeping process can be woken.
const SPIN: Duration = Duration::from_micros(120);

/// A wait that is cancelled after this long marks the scorer as stalled.
const SUSPICIOUS_WAIT: Duration = Duration::from_millis(50);

/// A wait for an answer.
struct Wait {
    scorer: &'static Health,
    started: Instant,
}

impl Wait {
    /// The scorer takes the mark away as soon as it runs.
    fn mark_stalled(&self) {
        self.scorer.set_state(ScorerState::Stalled);
        self.scorer.doorbell.wake();
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        if std::thread::panicking() && self.started.elapsed() > SUSPICIOUS_WAIT {
            self.mark_stalled();
        }
    }
}

pub struct ScorerClient {
    /// The statement fails without an answer, so it waits even for a scorer that has stalled.
    patient: bool,
}

impl ScorerClient {
    /// When nothing would be blocked, no statement is held up for a stalled scorer.
    pub fn for_guard() -> Self {
        Self { patient: settings::blocks() }
    }

    pub fn for_function() -> Self {
        Self { patient: true }
    }

    fn ask(&self, question: &Question, key: u64) -> Result<Assessment, Unjudged> {
        let shared = shared::get();
        let own = process::number();
        let (mailbox, scorer, bit) = (&shared.mailboxes[own], shared.scorer, 1 << (own % 64));
        let unavailable = |why: &str| Unjudged::Unavailable(why.into());
        let number = mailbox.ask(question, server::login_role_id().to_u32());
        let is_first = shared.waiting[own / 64].fetch_or(bit, SeqCst) & !bit == 0;
        scorer.doorbell.wake();

        let wait = Wait { scorer, started: Instant::now() };
        let deadline = patience::deadline(self.patient);
        let assessment = loop {
            if let Some(answer) = mailbox.answer(number) {
                break answer.ok_or_else(|| unavailable("the model failed"))?;
            }
            let left = deadline.saturating_duration_since(Instant::now());
            match scorer.state() {
                ScorerState::Failed => return Err(unavailable("the scorer could not start")),
                ScorerState::Stalled if !self.patient => {
                    return Err(unavailable("the scorer is stalled"));
                }
                _ if left.is_zero() => {
                    wait.mark_stalled();
                    return Err(unavailable("the scorer did not answer in time"));
                }
                _ if is_first && wait.started.elapsed() < SPIN => std::thread::yield_now(),
                _ => process::wait(left + Duration::from_millis(1)),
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

impl Scorer for ScorerClient {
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
