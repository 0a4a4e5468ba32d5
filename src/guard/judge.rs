//! Asks the policy about a text, and acts on its verdict.

use std::rc::Rc;

use pgrx::PgTryBuilder;
use pgrx::pg_sys::{self, panic::CaughtError};
use sqlguard_detect::{
    BaselineMode, Cause, Flag, Ground, Pass, Policy, Submission, Verdict, decide,
};
use sqlguard_shape::Dialect;
use sqlguard_state::KeyedText;

use super::scorer_client::ScorerClient;
use super::store::SharedStore;
use super::{alert, lessons, passes, repeats, session};
use crate::server::report::{self, Rejection};
use crate::server::{self, settings};
use crate::shared::{self, Counter, databases};

/// How a text came to the guard.
#[derive(Clone, Copy, PartialEq)]
pub enum Arrival {
    /// It runs at once.
    Query,
    /// It may run later, many times, or never.
    Parse,
    /// It was built inside the server.
    Dynamic,
    /// It was prepared under another policy.
    Saved,
    /// It is the body of a DO or a function, which was not read as a part of the text around it.
    Body,
}

impl Arrival {
    fn is_dynamic(self) -> bool {
        matches!(self, Self::Dynamic | Self::Body)
    }
}

#[inline]
fn keyed(text: &[u8], dialect: Dialect, arrival: Arrival, salt: u64) -> Option<KeyedText<'_>> {
    (arrival != Arrival::Body).then(|| passes::keyed(text, dialect, arrival.is_dynamic(), salt))?
}

/// All the work for a known statement: one pass over the text and one look-up.
#[inline]
pub fn is_known_to_pass(text: &[u8], arrival: Arrival) -> bool {
    let salt = session::known_salt().filter(|_| databases::known_guarded().is_some());
    let keyed = salt.and_then(|salt| keyed(text, server::dialect(), arrival, salt));
    keyed.as_ref().is_some_and(passes::holds)
}

pub fn judge(text: &[u8], arrival: Arrival) -> Option<Rejection> {
    let was_looked_up = session::known_salt().is_some() && databases::known_guarded().is_some();
    if !databases::is_guarded() {
        return None;
    }
    let dialect = server::dialect().fitting(text);
    let keyed = keyed(text, dialect, arrival, session::salt());
    if !was_looked_up && keyed.as_ref().is_some_and(passes::holds) {
        return None;
    }
    shared::get().count(Counter::CacheMisses, 1);

    let submission = Submission { text, dialect, is_dynamic: arrival.is_dynamic() };
    if let Some(flag) = repeats::recall(submission) {
        return act(submission, &flag);
    }
    let mut policy = settings::policy();
    if arrival == Arrival::Body {
        // The text around it has been set against the baseline.
        policy = Policy { baseline: BaselineMode::Off, ..policy };
    }
    let store = SharedStore::default();
    let role = store.login_role();
    match decide(submission, policy, Some(&role), &mut ScorerClient::for_guard(submission)) {
        Verdict::Pass(pass) => {
            let known = keyed.zip(pass.holds_for).filter(|_| !store.is_stale());
            let key = known.map(|(keyed, data_read)| passes::key_for(&keyed, &data_read));
            follow_up(pass, key, submission, arrival, &store);
            None
        }
        Verdict::Flag(flag) => {
            flag.strike(&role);
            let flag = Rc::from(flag);
            repeats::keep(submission, &flag);
            act(submission, &flag)
        }
    }
}

/// Learns from a text that passed, or else spares its like the trouble of a verdict.
fn follow_up(
    pass: Pass,
    key: Option<u64>,
    submission: Submission,
    arrival: Arrival,
    store: &SharedStore,
) {
    match (pass.ground, pass.lesson) {
        (Ground::Exception { expiry }, _) => {
            session::note_expiry(expiry);
            key.into_iter().for_each(|key| passes::note(key, expiry));
        }
        (_, Some(lesson)) if arrival == Arrival::Parse && !lesson.is_urgent() => {
            lessons::learn_when_run(lesson, submission, key);
        }
        (_, Some(_)) if arrival == Arrival::Saved => {}
        (_, Some(lesson)) => drop(lessons::learn(&lesson, submission, key, store)),
        (_, None) => key.into_iter().for_each(|key| passes::note(key, i64::MAX)),
    }
}

fn act(submission: Submission, flag: &Flag) -> Option<Rejection> {
    let is_rejected = flag.is_rejected(submission.is_dynamic, settings::enforcement());
    alert::raise(submission, flag, is_rejected);
    let reference = flag.identity.fingerprint;
    is_rejected.then(|| match flag.cause {
        _ if flag.changes_setting(submission.is_dynamic) => Rejection::Setting(reference),
        Cause::Unjudged(_) => Rejection::Unjudged(reference),
        _ => Rejection::Injection(reference),
    })
}

/// Runs work that may meet a cancel or another server error, for a hook that the server called.
#[inline(never)]
pub fn guarded(work: impl FnOnce() -> Option<Rejection>) -> Option<Rejection> {
    let work = std::panic::AssertUnwindSafe(work);
    let attempt = || PgTryBuilder::new(work).catch_rust_panic(after_panic).execute();
    // SAFETY: every caller is a hook whose frames own nothing.
    unsafe { pg_sys::panic::pgrx_extern_c_guard(attempt) }
}

/// An input may have chosen the fault, so `on_failure` does not let it pass.
fn after_panic(_: CaughtError) -> Option<Rejection> {
    shared::get().count(Counter::Unjudged, 1);
    // A panic's message could quote the statement.
    report::log("internal error while judging a statement");
    settings::blocks().then_some(Rejection::Fault)
}
