//! Applies the policy to a log's statements in order, and remembers what each role sends as the
//! extension would.

use std::collections::HashMap;
use std::rc::Rc;

use sqlguard_detect::context::{SHIPPED_FOREST, broken_point};
use sqlguard_detect::{
    BaselineMode, CachedModel, Flag, Learning, Owner, Policy, PrivateStore, Proof, Role, Score,
    Submission, Verdict, decide,
};
use sqlguard_logs::{Mention, Session};
use sqlguard_shape::Keyer;

/// The passes are forgotten when there are this many.
const MAX_PASSES: usize = 200_000;

#[derive(Clone)]
pub enum Ruling {
    Passed(Option<Score>),
    Flagged(Rc<Flag>),
}

impl Ruling {
    pub fn score(&self) -> Option<Score> {
        match self {
            Self::Passed(score) => *score,
            Self::Flagged(flag) => flag.cause.score(),
        }
    }
}

pub struct Judge {
    pub model: CachedModel,
    policy: Policy,
    keyer: Rc<Keyer>,
    store: PrivateStore,
    /// The scores of the texts that each role is known to send, by their keys.
    passes: HashMap<(Owner, u64), Option<Score>>,
}

impl Judge {
    pub fn new(model: CachedModel, threshold: f64, keyer: Rc<Keyer>) -> Self {
        let policy = Policy { threshold, baseline: BaselineMode::Auto };
        Self {
            model,
            policy,
            keyer,
            store: PrivateStore::new(PrivateStore::DEFAULT_BYTES),
            passes: HashMap::new(),
        }
    }

    /// Lines that name no role or database count as one role's.
    pub fn owner(keyer: &Keyer, session: &Session) -> Owner {
        Owner {
            database: keyer.bytes(session.database) as u32,
            role: keyer.bytes(session.role) as u32,
        }
    }

    /// For a statement that the server could not parse.
    pub fn note_broken(&self, submission: Submission, owner: Owner) {
        let role =
            Role { store: &self.store, owner, keyer: &self.keyer, forest: &SHIPPED_FOREST, now: 0 };
        if let Some(point) = broken_point(submission.text, submission.dialect, &role) {
            role.seal(&point, Proof::BrokenQuote);
        }
    }

    pub fn recall(&self, owner: Owner, key: u64) -> Option<Ruling> {
        self.passes.get(&(owner, key)).copied().map(Ruling::Passed)
    }

    /// `key` is the text's, and `now` the time in microseconds.
    pub fn rule(
        &mut self,
        submission: Submission,
        key: u64,
        mention: Mention,
        (owner, now): (Owner, i64),
    ) -> Ruling {
        let Submission { text, dialect, .. } = submission;
        let role =
            Role { store: &self.store, owner, keyer: &self.keyer, forest: &SHIPPED_FOREST, now };
        let pass = match decide(submission, self.policy, Some(&role), &mut self.model) {
            Verdict::Pass(pass) => pass,
            Verdict::Flag(flag) => {
                // The server judges only what it can parse.
                if mention != Mention::Unparsed {
                    flag.strike(&role);
                }
                return Ruling::Flagged(flag.into());
            }
        };
        let has_run = matches!(mention, Mention::Ran | Mention::Audited);
        let is_known = pass
            .lesson
            .is_none_or(|lesson| has_run && role.learn(&lesson, text, dialect) == Learning::Done);
        if is_known && pass.holds_for.is_some_and(|data| data.is_empty()) {
            if self.passes.len() == MAX_PASSES {
                self.passes.clear();
            }
            self.passes.insert((owner, key), pass.score);
        }
        Ruling::Passed(pass.score)
    }
}
