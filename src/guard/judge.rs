//! Asks the policy about a text, and acts on its verdict.

use pgrx::PgTryBuilder;
use pgrx::pg_sys::{self, panic::CaughtError};
use sqlguard_detect::{
    BaselineMode, Cause, Flag, Ground, Pass, Policy, Submission, Verdict, decide,
};
use sqlguard_shape::Dialect;

use super::scorer_client::ScorerClient;
use super::store::SharedStore;
use super::{alert, lessons, session};
use crate::server::report::{self, Rejection};
use crate::server::{self, settings};
use crate::shared::{self, Counter, databases};

/// A longer text is a bulk load or a script, whose skeleton seldom comes again.
const MAX_KEYED: usize = 256 * 1024;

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

/// The key under which the cache notes that a text passes.
#[inline]
fn pass_key(text: &[u8], dialect: Dialect, arrival: Arrival, salt: u64) -> Option<u64> {
    let salt = salt ^ u64::from(arrival.is_dynamic());
    (text.len() <= MAX_KEYED && arrival != Arrival::Body)
        .then(|| shared::salted(shared::get().keyer.text(text, dialect), salt))
}

#[inline]
fn is_cached(key: Option<u64>) -> bool {
    let shared = shared::get();
    let is_cached = key.is_some_and(|key| shared.cache.get(key).is_some());
    if is_cached {
        shared.count(Counter::CacheHits, 1);
    }
    is_cached
}

/// All the work for a known statement: one pass over the text and one look-up.
#[inline]
pub fn is_known_to_pass(text: &[u8], arrival: Arrival) -> bool {
    let salt = session::known_salt().filter(|_| databases::known_guarded().is_some());
    salt.is_some_and(|salt| is_cached(pass_key(text, server::dialect(), arrival, salt)))
}

pub fn judge(text: &[u8], arrival: Arrival) -> Option<Rejection> {
    let was_looked_up = session::known_salt().is_some() && databases::known_guarded().is_some();
    if !databases::is_guarded() {
        return None;
    }
    let dialect = server::dialect().fitting(text);
    let key = pass_key(text, dialect, arrival, session::salt());
    if !was_looked_up && is_cached(key) {
        return None;
    }
    shared::get().count(Counter::CacheMisses, 1);

    let submission = Submission { text, dialect, is_dynamic: arrival.is_dynamic() };
    let mut policy = settings::policy();
    if arrival == Arrival::Body {
        // The text around it has been set against the baseline.
        policy = Policy { baseline: BaselineMode::Off, ..policy };
    }
    let store = SharedStore::default();
    let role = store.login_role();
    match decide(submission, policy, Some(&role), &mut ScorerClient::for_guard()) {
        Verdict::Pass(pass) => {
            let key = key.filter(|_| pass.holds_for_key && !store.is_stale());
            follow_up(pass, key, submission, arrival, &store);
            None
        }
        Verdict::Flag(flag) => {
            flag.strike(&role);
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
        (Ground::Exception { expiry }, _) if expiry != i64::MAX => session::note_expiry(expiry),
        (_, Some(lesson)) if arrival == Arrival::Parse && !lesson.is_urgent() => {
            lessons::learn_when_run(lesson, submission, key);
        }
        (_, Some(_)) if arrival == Arrival::Saved => {}
        (_, Some(lesson)) => drop(lessons::learn(&lesson, submission, key, store)),
        (_, None) => key.into_iter().for_each(|key| shared::get().cache.put(key, 0)),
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
