//! Applies the policy to a log's statements in order, and remembers what each role sends as the
//! extension would.

use std::rc::Rc;

use foldhash::HashMap;
use sqlguard_detect::context::{MarkedPoint, broken_point};
use sqlguard_detect::{
    BaselineMode, CachedModel, Flag, Learning, Owner, Policy, Proof, Score, Store, Submission,
    Verdict, decide,
};
use sqlguard_logs::{Mention, Session};
use sqlguard_shape::{Fingerprint, Keyer};

use super::context::{Context, Learned};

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
    pub context: Context,
    /// The scores of the texts that each role is known to send, by their keys.
    passes: HashMap<(Owner, u64), Option<Score>>,
}

impl Judge {
    pub fn new(model: CachedModel, threshold: f64, keyer: Rc<Keyer>) -> Self {
        let policy = Policy { threshold, baseline: BaselineMode::Auto };
        Self { model, policy, keyer, context: Context::new(), passes: HashMap::default() }
    }

    /// The same in every run. Lines that name no role or database count as one role's.
    pub fn owner(session: &Session) -> Owner {
        let number = |name| u128::from_be_bytes(Fingerprint::of_shape(name).0) as u32;
        Owner { database: number(session.database), role: number(session.role) }
    }

    pub fn restore(&self, learned: &Learned) {
        self.context.restore(learned, &self.keyer);
    }

    /// For a statement that the server could not parse. Seals the point that a stray quote reveals.
    pub fn note_broken(
        &self,
        submission: Submission,
        (owner, now): (Owner, i64),
    ) -> Option<MarkedPoint> {
        let role = self.context.role(owner, now, &self.keyer);
        broken_point(submission.text, submission.dialect, &role)
            .inspect(|point| role.seal(point, Proof::BrokenQuote))
    }

    pub fn is_sealed(&self, owner: Owner, point: &MarkedPoint) -> bool {
        self.context.read(|memory| memory.is_sealed(owner, point.fingerprint, &self.keyer))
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
        let role = self.context.role(owner, now, &self.keyer);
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
