//! What the policy says of a text, and why.

use sqlguard_shape::{DataRead, GuardUse, Summary};

use crate::assessment::Score;
use crate::context::Splice;
use crate::finding::{Finding, Identity, Unjudged};
use crate::role::{Lesson, Role, Store};

pub enum Verdict {
    Pass(Pass),
    Flag(Box<Flag>),
}

/// Why a text passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ground {
    /// Neither model suspects it.
    Score,
    Baseline,
    Exception {
        expiry: i64,
    },
    GuardCommand,
}

pub struct Pass {
    pub ground: Ground,
    /// The text model's, if it was asked.
    pub score: Option<Score>,
    /// Every text with the same key that agrees in these data passes too, until the policy changes.
    pub holds_for: Option<DataRead>,
    pub lesson: Option<Lesson>,
}

impl Pass {
    pub(crate) fn new(ground: Ground, score: Option<Score>, summary: Summary) -> Self {
        // An exception, and a baseline that spares a text the model, go by the fingerprint alone.
        let data = match (ground, score) {
            (Ground::Exception { .. }, _) | (Ground::Baseline, None) => summary.data_in_shape,
            _ => summary.data_read,
        };
        let holds_for = (summary.guard_use == GuardUse::None).then_some(data);
        Self { ground, score, holds_for, lesson: None }
    }
}

pub struct Flag {
    pub identity: Identity,
    pub cause: Cause,
}

pub enum Cause {
    Model(Finding, Option<Box<Splice>>),
    /// With the text model's score. Without a splice, `strict` did not know it.
    Baseline(Option<Score>, Option<Box<Splice>>),
    Tamper(Finding),
    Unjudged(Unjudged),
}

/// What is done about flagged statements.
#[derive(Clone, Copy)]
pub struct Enforcement {
    pub blocks: bool,
    /// When the guard has failed, and not the text.
    pub passes_in_outage: bool,
}

impl Flag {
    /// Whether it changes a setting of the guard, which would outlast the statement.
    pub fn changes_setting(&self, is_dynamic: bool) -> bool {
        matches!(self.cause, Cause::Tamper(_))
            && self.identity.guard_use(is_dynamic) == GuardUse::Setting
    }

    pub fn is_rejected(&self, is_dynamic: bool, enforcement: Enforcement) -> bool {
        match self.cause {
            Cause::Unjudged(Unjudged::Unavailable(_)) if enforcement.passes_in_outage => false,
            _ => enforcement.blocks || self.changes_setting(is_dynamic),
        }
    }

    /// Counts it against the point that it came through, if the edit model suspects that too.
    ///
    /// A query builder's point is spared. There a false alarm comes again with each variant, and a
    /// seal would refuse all the others too.
    pub fn strike<S: Store>(&self, role: &Role<S>) {
        let is_built_on = |key| role.store.read(|memory| memory.is_built_on(role.owner, key));
        let is_suspected = |splice: &&Splice| {
            splice.score > Score::default() && !splice.is_sealed && !is_built_on(splice.point_key)
        };
        if let Some(splice) = self.cause.splice().filter(is_suspected) {
            role.strike(&splice.point, self.identity.fingerprint);
        }
    }
}

impl Cause {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Model(..) => "model",
            Self::Baseline(..) => "baseline",
            Self::Tamper(_) => "tamper",
            Self::Unjudged(_) => "unjudged",
        }
    }

    pub fn finding(&self) -> Option<&Finding> {
        match self {
            Self::Model(finding, _) | Self::Tamper(finding) => Some(finding),
            _ => None,
        }
    }

    pub fn splice(&self) -> Option<&Splice> {
        match self {
            Self::Model(_, splice) | Self::Baseline(_, splice) => splice.as_deref(),
            _ => None,
        }
    }

    pub fn score(&self) -> Option<Score> {
        match self {
            Self::Model(finding, _) | Self::Tamper(finding) => Some(finding.score),
            Self::Baseline(score, splice) => splice.as_ref().map(|splice| splice.score).or(*score),
            Self::Unjudged(_) => None,
        }
    }

    /// The name of its technique, if either model is sure of that.
    pub fn kind(&self) -> Option<&'static str> {
        let of_text = self.finding().and_then(|finding| finding.kind.label());
        of_text.or_else(|| self.splice()?.technique?.label())
    }

    /// What an auditor is told.
    pub fn sentence(&self) -> &'static str {
        match self {
            Self::Model(finding, _) | Self::Tamper(finding) => finding.kind.sentence(),
            Self::Baseline(_, Some(_)) => {
                "SQL was spliced into a statement that the role is known to send."
            }
            Self::Baseline(_, None) => "The role's baseline does not hold this statement.",
            Self::Unjudged(_) => "The statement could not be judged.",
        }
    }

    /// The suspicious part as it stands in the shape, or with `text` as it stands there.
    pub fn evidence(&self, text: Option<&[u8]>) -> Option<Vec<u8>> {
        match self {
            Self::Model(finding, _) | Self::Tamper(finding) => Some(
                finding
                    .quote(|piece| text.map_or(&piece.excerpt, |text| &text[piece.span.clone()])),
            ),
            Self::Baseline(_, splice) => splice.as_ref().map(|splice| {
                text.map_or(&splice.excerpt[..], |text| &text[splice.span.clone()]).to_vec()
            }),
            Self::Unjudged(reason) => Some(reason.to_string().into()),
        }
    }
}
