//! A role with a memory of its own, and a stand-in for the text model.
#![allow(dead_code)]

use sqlguard_detect::context::{SHIPPED_FOREST, broken_point};
use sqlguard_detect::{
    Assessment, BaselineMode, Learning, Owner, Policy, PrivateStore, Proof, Question, Role, Rule,
    SIGHTINGS, Score, Scorer, Store, Submission, Unjudged, Verdict, decide, identify,
};
use sqlguard_shape::{Dialect, Keyer, View, Word};

/// Flags `pg_sleep` and nothing else, so that any other flag is the work of context.
pub struct SleepDetector {
    pub is_down: bool,
}

impl Scorer for SleepDetector {
    fn view(&self) -> View {
        View::Folded
    }

    fn assess(&mut self, question: &Question) -> Result<Assessment, Unjudged> {
        let sleeps = question.features.iter().any(|token| token[0] == Word::Sleep as u8);
        let score = if sleeps { Score::CERTAIN } else { Score::default() };
        match self.is_down {
            true => Err(Unjudged::Unavailable("down".into())),
            false => Ok(Assessment { score, ..Assessment::default() }),
        }
    }
}

pub struct Site {
    pub store: PrivateStore,
    pub keyer: Keyer,
    pub owner: Owner,
    pub baseline: BaselineMode,
    pub is_dynamic: bool,
    pub is_down: bool,
    pub now: i64,
}

impl Site {
    pub fn with_memory(bytes: usize) -> Self {
        Self {
            store: PrivateStore::new(bytes),
            keyer: Keyer::new(7),
            owner: Owner { database: 1, role: 1 },
            baseline: BaselineMode::Auto,
            is_dynamic: false,
            is_down: false,
            now: 0,
        }
    }

    pub fn knowing(statements: &[&str]) -> Self {
        let site = Self::with_memory(16 << 20);
        statements.iter().for_each(|sql| site.teach(sql));
        site
    }

    pub fn role(&self) -> Role<'_, PrivateStore> {
        Role {
            store: &self.store,
            owner: self.owner,
            keyer: &self.keyer,
            forest: &SHIPPED_FOREST,
            now: self.now,
        }
    }

    pub fn verdict(&self, sql: &str) -> Verdict {
        let submission = Submission {
            text: sql.as_bytes(),
            dialect: Dialect::default(),
            is_dynamic: self.is_dynamic,
        };
        let policy = Policy { threshold: 0.5, baseline: self.baseline };
        decide(submission, policy, Some(&self.role()), &mut SleepDetector { is_down: self.is_down })
    }

    /// Why it would be flagged, or "pass".
    pub fn cause(&self, sql: &str) -> &'static str {
        match self.verdict(sql) {
            Verdict::Pass(_) => "pass",
            Verdict::Flag(flag) => flag.cause.name(),
        }
    }

    /// Gives nothing if it was flagged.
    pub fn send(&self, sql: &str) -> Option<Learning> {
        match self.verdict(sql) {
            Verdict::Pass(pass) => Some(pass.lesson.map_or(Learning::Done, |lesson| {
                self.role().learn(&lesson, sql.as_bytes(), Dialect::default())
            })),
            Verdict::Flag(flag) => {
                flag.strike(&self.role());
                None
            }
        }
    }

    #[track_caller]
    pub fn teach(&self, sql: &str) {
        (0..SIGHTINGS).for_each(|_| assert!(self.send(sql).is_some(), "{sql}"));
    }

    /// Returns the point that it sealed.
    pub fn break_quote(&self, sql: &str) -> Option<String> {
        let point = broken_point(sql.as_bytes(), Dialect::default(), &self.role())?;
        self.role().seal(&point, Proof::BrokenQuote);
        String::from_utf8(point.statement).ok()
    }

    pub fn excuse(&self, sql: &str, expiry: i64) {
        let fingerprint = identify(sql.as_bytes(), Dialect::default()).fingerprint;
        let rule = Rule::Exception { fingerprint, expiry };
        assert!(self.store.write(|memory| memory.add_rule(self.owner, rule, &self.keyer)));
    }
}
