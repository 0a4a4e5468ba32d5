//! The policy: what becomes of a statement.

use pgrx::pg_sys::panic::CaughtError;
use sqlguard_detect::{Identity, Score, Unjudged, examine, identify, score_text};
use sqlguard_shape::{Dialect, GuardUse};

use crate::alert::{self, Cause, Statement};
use crate::report::{self, Rejection};
use crate::rules::Rules;
use crate::scorer::Client;
use crate::settings::{self, BASELINE, Baseline, ON_FAILURE, OnFailure, THRESHOLD};
use crate::shared::{self, Counter};
use crate::tables::Locked;
use crate::{server, session};

/// A longer text is a bulk load or a script, whose skeleton seldom comes again.
const MAX_KEYED: usize = 256 * 1024;

pub fn is_flagged(score: Score) -> bool {
    score.value() >= THRESHOLD.get()
}

#[inline]
fn key_of(text: &[u8], dialect: Dialect) -> Option<u64> {
    (text.len() <= MAX_KEYED).then(|| shared::get().keyer.text(text, dialect))
}

/// All the work for a known statement: one pass over the text and one look-up.
#[inline]
pub fn is_known_to_pass(statement: &Statement) -> bool {
    if session::known_guarded().is_none() {
        return false;
    }
    let shared = shared::get();
    let Some(key) = key_of(statement.text, server::dialect()) else { return false };
    let is_harmless =
        || shared.cache.get(shared.for_model(key)).is_some_and(|score| !is_flagged(Score(score)));
    let passes = (BASELINE.get() == Baseline::Off && is_harmless()) || session::has_passed(key);
    if passes {
        shared.count(Counter::CacheHits, 1);
    }
    passes
}

pub fn judge(statement: &Statement) -> Option<Rejection> {
    if !session::is_guarded() {
        return None;
    }
    let shared = shared::get();
    shared.count(Counter::CacheMisses, 1);
    let dialect = server::dialect().fitting(statement.text);
    let key = key_of(statement.text, dialect);

    let mut failure = None;
    if BASELINE.get() == Baseline::Off {
        let model_key = key.map(|key| shared.for_model(key));
        match score_text(statement.text, dialect, &mut Client::for_guard()) {
            Ok((score, summary)) if summary.guard_use == GuardUse::None => {
                if let Some(model_key) = model_key
                    && !summary.read_data
                {
                    shared.cache.put(model_key, score.0);
                }
                if !is_flagged(score) {
                    return None;
                }
            }
            Ok(_) => {}
            Err(reason) => failure = Some(reason),
        }
    }

    let identity = identify(statement.text, dialect);
    let guard_use = identity.guard_use(statement.dynamic);
    if matches!(guard_use, GuardUse::LoneSetting | GuardUse::LoneResetAll) {
        return None;
    }
    if let Some(finding) = identity.tampering(statement.dynamic) {
        return act(statement, &identity, &Cause::Tamper(finding));
    }
    match weigh(statement, dialect, &identity, failure) {
        Outcome::Flag(cause) => return act(statement, &identity, &cause),
        Outcome::Pass
            if identity
                .summary
                .is_ok_and(|summary| !summary.read_data && summary.guard_use == GuardUse::None) =>
        {
            key.into_iter().for_each(session::note_passed);
        }
        Outcome::Pass | Outcome::PassThisTime => {}
    }
    None
}

enum Outcome {
    Pass,
    /// It must come by again, to be learned.
    PassThisTime,
    Flag(Cause),
}

/// Sets the model's verdict against the role's baseline and exceptions.
fn weigh(
    statement: &Statement,
    dialect: Dialect,
    identity: &Identity,
    failure: Option<Unjudged>,
) -> Outcome {
    // Past a limit the fingerprint covers only the start of the text.
    if let Err(too_deep) = identity.summary {
        return Outcome::Flag(Cause::Unjudged(too_deep.into()));
    }
    let baseline = BASELINE.get();
    let rules = Rules::of_login_role();
    let known = match baseline {
        Baseline::Off => false,
        _ => match rules.knows(identity.fingerprint) {
            Ok(known) => known,
            Err(Locked) if baseline == Baseline::Learn => false,
            Err(locked) => return Outcome::Flag(Cause::Unjudged(locked.into())),
        },
    };
    if known && baseline != Baseline::Learn {
        return Outcome::Pass;
    }

    let finding =
        failure.map_or_else(|| examine(statement.text, dialect, &mut Client::for_guard()), Err);
    let splice = match baseline {
        Baseline::Compare | Baseline::Strict => rules.splice(&identity.shape).unwrap_or(None),
        _ => None,
    };
    let cause = match finding {
        Ok(finding) if is_flagged(finding.score) => Cause::Model(finding, splice),
        _ if baseline == Baseline::Strict || splice.is_some() => {
            Cause::Baseline(finding.ok().map(|finding| finding.score), splice)
        }
        Err(reason) => Cause::Unjudged(reason),
        Ok(_) if baseline == Baseline::Learn && !known && !rules.learn(identity) => {
            return Outcome::PassThisTime;
        }
        Ok(_) => return Outcome::Pass,
    };
    match rules.excuses(identity.fingerprint) {
        Ok(true) => Outcome::Pass,
        Ok(false) | Err(Locked) => Outcome::Flag(cause),
    }
}

fn act(statement: &Statement, identity: &Identity, cause: &Cause) -> Option<Rejection> {
    let reference = identity.fingerprint;
    let rejection = match cause {
        // In any mode: the change would outlast the statement.
        Cause::Tamper(_) if identity.guard_use(statement.dynamic) == GuardUse::Setting => {
            Some(Rejection::Setting(reference))
        }
        Cause::Unjudged(_) => fails_closed().then_some(Rejection::Unjudged(reference)),
        _ => settings::blocks().then_some(Rejection::Injection(reference)),
    };
    alert::raise(statement, identity, cause, rejection.is_some());
    rejection
}

fn fails_closed() -> bool {
    settings::blocks() && ON_FAILURE.get() == OnFailure::Block
}

pub fn after_panic(_: CaughtError) -> Option<Rejection> {
    shared::get().count(Counter::Unjudged, 1);
    // A panic's message could quote the statement.
    report::log("internal error while judging a statement");
    fails_closed().then_some(Rejection::Fault)
}
