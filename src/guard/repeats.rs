//! Spares a loop of flagged dynamic statements a new verdict for each of them.
//!
//! A flag of the text model is used again, until the client's message ends, for texts that have the
//! same key and the same windows. They would get the same finding, and each still gets its alert.

use std::collections::VecDeque;
use std::rc::Rc;

use sqlguard_detect::{Cause, Flag, Submission};
use sqlguard_shape::{GuardUse, normalise};

use super::session;
use crate::server::settings::REDACT;
use crate::server::{self, Local};
use crate::shared;

const MAX_KEPT: usize = 8;
const MAX_LENGTH: usize = 16 * 1024;

struct Kept {
    key: u64,
    windows: u64,
    flag: Rc<Flag>,
}

static KEPT: Local<VecDeque<Kept>> = Local::new(VecDeque::new());
/// The message and the session's salt for which the flags hold.
static OCCASION: Local<(i64, u64)> = Local::new((0, 0));

/// Without redaction an alert quotes its own text, at places that a flag gives for one text only.
fn may_repeat(submission: Submission) -> bool {
    submission.is_dynamic && REDACT.get() && submission.text.len() <= MAX_LENGTH
}

fn occasion() -> (i64, u64) {
    (server::statement_start(), session::salt())
}

fn hash_of_windows(submission: Submission) -> Option<u64> {
    let (keyer, mut hash) = (&shared::get().keyer, 0);
    let summary = normalise(submission.text, submission.dialect, &mut |window| {
        for (at, token) in window.tokens.iter().enumerate() {
            hash = keyer.extend(keyer.extend(hash, &token.features()), window.spelling(at));
        }
    });
    summary.is_ok_and(|summary| summary.guard_use == GuardUse::None).then_some(hash)
}

pub fn recall(submission: Submission) -> Option<Rc<Flag>> {
    if !may_repeat(submission) || OCCASION.get() != occasion() {
        return None;
    }
    let (kept, key) = (KEPT.take(), shared::get().keyer.text(submission.text, submission.dialect));
    let windows = std::cell::LazyCell::new(|| hash_of_windows(submission));
    let found = kept.iter().find(|one| one.key == key && Some(one.windows) == *windows);
    let flag = found.map(|one| one.flag.clone());
    KEPT.set(kept);
    flag
}

pub fn keep(submission: Submission, flag: &Rc<Flag>) {
    if may_repeat(submission)
        && matches!(flag.cause, Cause::Model(..))
        && let Some(windows) = hash_of_windows(submission)
    {
        let mut kept = KEPT.take();
        kept.truncate(if OCCASION.replace(occasion()) == OCCASION.get() {
            MAX_KEPT - 1
        } else {
            0
        });
        let key = shared::get().keyer.text(submission.text, submission.dialect);
        kept.push_front(Kept { key, windows, flag: flag.clone() });
        KEPT.set(kept);
    }
}
