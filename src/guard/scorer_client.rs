//! A backend's way to the model: the shared cache first, then the scorer.

use std::mem::take;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use sqlguard_detect::{Assessment, Question, Score, Scorer, Submission, Unjudged};
use sqlguard_shape::{MAX_WINDOW, View, normalise_for_model};
use sqlguard_state::Mailbox;

use super::patience;
use crate::server::{self, process, settings};
use crate::shared::health::{Health, ScorerState};
use crate::shared::{self, salted};

/// Sets the key of a window's kind and evidence apart from that of its score.
const DETAILS: u64 = 1 << 32 | 1;
/// Sets the input model's keys apart from those of any generation of the statement model.
const INPUT: u64 = 1 << 48 | 1;

/// With nobody ahead, most answers for this many tokens come sooner than a sleeping process can be woken.
const SPIN: Duration = Duration::from_micros(120);
const TOKENS_TO_SPIN_FOR: usize = 128;

/// A text that has had this many new windows is likely to have many more.
const MISSES_BEFORE_LOOKING_AHEAD: usize = 8;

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

pub struct ScorerClient<'a> {
    /// The statement fails without an answer, so it waits even for a scorer that has stalled.
    patient: bool,
    /// The text that the questions are about, if they are about one.
    submission: Option<Submission<'a>>,
    misses: usize,
}

impl<'a> ScorerClient<'a> {
    /// When nothing would be blocked, no statement is held up for a stalled scorer.
    pub fn for_guard(submission: Submission<'a>) -> Self {
        Self { patient: settings::blocks(), submission: Some(submission), misses: 0 }
    }

    pub fn for_function() -> Self {
        Self { patient: true, submission: None, misses: 0 }
    }

    /// Gets the scores of a text's new windows into the cache, several with each wait. A wait for each
    /// would cost a script more than the model does.
    fn look_ahead(&self, Submission { text, dialect, .. }: Submission) -> Result<(), Unjudged> {
        let shared = shared::get();
        let (mut questions, mut keys, mut outcome) = (Vec::new(), Vec::new(), Ok(()));
        // Any more would push the first ones out of the cache before they are read.
        let mut room = shared.cache.0.len();
        // The caller reads the text too, and so meets any limit.
        let _ =
            normalise_for_model(text, dialect, self.view(), Some(&shared.keyer), &mut |window| {
                let (features, core) = (window.features().collect(), window.core_features());
                let question = Question { features, core, is_input: false };
                let key = key_of(&question);
                if outcome.is_err()
                    || room == 0
                    || keys.contains(&key)
                    || shared.cache.get(key).is_some()
                {
                    return;
                }
                if keys.len() == Mailbox::MAX_QUESTIONS
                    || tokens_of(&questions) + question.features.len() > MAX_WINDOW
                {
                    outcome = self.ask(&take(&mut questions), &take(&mut keys)).map(drop);
                }
                questions.push(question);
                keys.push(key);
                room -= 1;
            });
        match outcome {
            Ok(()) if !keys.is_empty() => self.ask(&questions, &keys).map(drop),
            outcome => outcome,
        }
    }

    fn ask_one(&self, question: &Question, key: u64) -> Result<Assessment, Unjudged> {
        Ok(self.ask(std::slice::from_ref(question), &[key])?.remove(0))
    }

    /// Also caches the answers, under these keys.
    fn ask(&self, questions: &[Question], keys: &[u64]) -> Result<Vec<Assessment>, Unjudged> {
        let shared = shared::get();
        let own = process::number();
        let (mailbox, scorer, bit) = (&shared.mailboxes[own], shared.scorer, 1 << (own % 64));
        let unavailable = |why: &str| Unjudged::Unavailable(why.into());
        let number = mailbox.ask(questions, server::login_role_id().to_u32());
        let is_first = shared.waiting[own / 64].fetch_or(bit, SeqCst) & !bit == 0;
        let spins = is_first && tokens_of(questions) <= TOKENS_TO_SPIN_FOR;
        scorer.doorbell.wake();

        let wait = Wait { scorer, started: Instant::now() };
        let deadline = patience::deadline(self.patient);
        let assessments = loop {
            if let Some(answers) = mailbox.answers(number) {
                break answers.ok_or_else(|| unavailable("the model failed"))?;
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
                _ if spins && wait.started.elapsed() < SPIN => std::thread::yield_now(),
                _ => process::wait(left + Duration::from_millis(1)),
            }
        };
        for (&key, assessment) in keys.iter().zip(&assessments) {
            shared.cache.put(key, assessment.score.0);
            // Most windows are harmless, and nobody asks why.
            if assessment.score >= Score::EVEN {
                shared.cache.put(salted(key, DETAILS), assessment.details());
            }
        }
        Ok(assessments)
    }
}

fn tokens_of(questions: &[Question]) -> usize {
    questions.iter().map(|question| question.features.len()).sum()
}

fn key_of(question: &Question) -> u64 {
    let shared = shared::get();
    let key = shared.keyer.window(&question.features, &question.core);
    if question.is_input { salted(key, INPUT) } else { shared.for_model(key) }
}

impl Scorer for ScorerClient<'_> {
    fn view(&self) -> View {
        shared::get().model.view()
    }

    fn score(&mut self, question: &Question) -> Result<Score, Unjudged> {
        let key = key_of(question);
        if let Some(score) = shared::get().cache.get(key) {
            return Ok(Score(score));
        }
        self.misses += 1;
        match self.submission.take_if(|_| self.misses > MISSES_BEFORE_LOOKING_AHEAD) {
            Some(submission) => self.look_ahead(submission).and_then(|()| self.score(question)),
            None => Ok(self.ask_one(question, key)?.score),
        }
    }

    fn assess(&mut self, question: &Question) -> Result<Assessment, Unjudged> {
        let (cache, key) = (shared::get().cache, key_of(question));
        match cache.get(key).zip(cache.get(salted(key, DETAILS))) {
            Some((score, details)) => Ok(Assessment::from_parts(Score(score), details)),
            None => self.ask_one(question, key),
        }
    }
}
