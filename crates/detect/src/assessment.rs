//! What the model is asked about one window, and what it answers.

use std::ops::Range;

use sqlguard_shape::{CHANNELS, Features, Word};

use crate::evidence::{has_comment, readable, word};

/// One window of a shape.
#[derive(Clone, Debug, Default)]
pub struct Question {
    pub features: Vec<Features>,
    /// The tokens to answer for; the others are context.
    pub core: Range<usize>,
    /// It is about a raw value, and so for the input model.
    pub is_input: bool,
}

impl Question {
    /// A made-up window that holds the highest value of each channel.
    pub(crate) fn trial(length: usize, channel_sizes: [usize; CHANNELS]) -> Self {
        let token = |at: usize| channel_sizes.map(|size| (size - 1 - at % size) as u8);
        // A word of zero would be padding.
        let features = (0..length).map(|at| token(at % (channel_sizes[0] - 1))).collect();
        Self { features, core: 0..length, is_input: false }
    }
}

/// A probability in 24 bits, so that a cached score equals a fresh one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Score(pub u32);

impl Score {
    const ONE: f64 = (1 << 23) as f64;
    pub const EVEN: Self = Self(1 << 22);
    pub const CERTAIN: Self = Self(1 << 23);

    pub fn new(probability: f32) -> Self {
        Self((f64::from(probability).clamp(0.0, 1.0) * Self::ONE).round() as u32)
    }

    pub fn value(self) -> f64 {
        f64::from(self.0) / Self::ONE
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Technique {
    #[default]
    Tautology,
    Truncation,
    Union,
    Stacked,
    ErrorBased,
    BooleanBlind,
    TimeBlind,
    ServerAccess,
    Tamper,
    /// The model favours no kind, or one that the statement does not bear out.
    Unsure,
}

impl Technique {
    /// In the order of the model's output.
    pub const ALL: [Self; 9] = [
        Self::Tautology,
        Self::Truncation,
        Self::Union,
        Self::Stacked,
        Self::ErrorBased,
        Self::BooleanBlind,
        Self::TimeBlind,
        Self::ServerAccess,
        Self::Tamper,
    ];

    /// What this kind of injection does, for an auditor.
    pub fn sentence(self) -> &'static str {
        match self {
            Self::Tautology => {
                "An added condition is always true, so the filter lets every row through."
            }
            Self::Truncation => {
                "A comment cuts off the rest of the statement, and the checks in it."
            }
            Self::Union => {
                "An added query returns other data in place of the rows that were asked for."
            }
            Self::Stacked => "The statement is ended early, and another one follows it.",
            Self::ErrorBased => "An error is forced, so that its message gives data away.",
            Self::BooleanBlind => "An added condition asks a yes-or-no question about hidden data.",
            Self::TimeBlind => "A delay is forced, so that the response time gives data away.",
            Self::ServerAccess => {
                "Added SQL reaches for the server's files, programs or connections."
            }
            Self::Tamper => {
                "Besides its other work, the text changes the guard's settings or objects."
            }
            Self::Unsure => "Part of the statement looks like SQL that an input added.",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Tautology => "tautology",
            Self::Truncation => "truncation",
            Self::Union => "union",
            Self::Stacked => "stacked",
            Self::ErrorBased => "error_based",
            Self::BooleanBlind => "boolean_blind",
            Self::TimeBlind => "time_blind",
            Self::ServerAccess => "server_access",
            Self::Tamper => "tamper",
            Self::Unsure => "unsure",
        }
    }

    /// What a `kind` column shows.
    pub fn label(self) -> Option<&'static str> {
        (self != Self::Unsure).then(|| self.name())
    }

    /// Whether the tokens hold what this kind's sentence speaks of.
    fn is_borne_out(self, tokens: &[Features]) -> bool {
        use Word::*;
        let holds = |words: &[Word]| tokens.iter().any(|token| words.contains(&word(token)));
        match self {
            Self::Truncation => tokens.iter().any(has_comment),
            Self::TimeBlind => holds(&[Sleep, Series, Repeat]),
            Self::Tautology => holds(&[Or, OrConstant]),
            Self::Tamper => holds(&[Guard, GuardChange, SetConfig, Settings]),
            _ => true,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assessment {
    /// The highest score of any token in the core.
    pub score: Score,
    pub kind: Technique,
    /// The suspicious tokens, and the marked ones around them.
    pub evidence: Range<usize>,
}

/// The model's output for each token: its score, its mark, and one number for each kind.
pub(crate) const OUTPUTS: usize = 2 + Technique::ALL.len();

/// A kind is named only if the evidence gives it this probability.
const SURE: f32 = 0.5;

impl Assessment {
    pub(crate) fn read(question: &Question, tokens: &[[f32; OUTPUTS]]) -> Self {
        let core = question.core.clone();
        let Some(peak) = core.clone().max_by(|&a, &b| tokens[a][0].total_cmp(&tokens[b][0])) else {
            return Self::default();
        };
        // The application's own tokens can score high beside an injection, but bear no clear mark.
        // Those that do bear one score well below the peak.
        let least = (tokens[peak][0] - 0.1).max(0.5);
        let is_suspect = |at: &usize| tokens[*at][0] >= least && tokens[*at][1] >= 0.9;
        let first = core.clone().find(is_suspect).unwrap_or(peak);
        let last = core.rev().find(is_suspect).unwrap_or(peak);
        let is_marked = |token: &&[f32; OUTPUTS]| token[1] >= 0.5;
        let start = first - tokens[..first].iter().rev().take_while(is_marked).count();
        let end = last + 1 + tokens[last + 1..].iter().take_while(is_marked).count();
        let votes = |kind: &Technique| -> f32 {
            tokens[start..end].iter().map(|token| token[0] * token[2 + *kind as usize]).sum()
        };
        let kind = Technique::ALL.into_iter().max_by(|a, b| votes(a).total_cmp(&votes(b)));
        let weight: f32 = tokens[start..end].iter().map(|token| token[0]).sum();
        let is_sure = |kind: &Technique| {
            votes(kind) >= SURE * weight && kind.is_borne_out(&question.features)
        };
        Self {
            score: Score::new(tokens[peak][0]),
            kind: kind.filter(is_sure).unwrap_or(Technique::Unsure),
            evidence: readable(&question.features, start..end),
        }
    }

    /// The kind and the evidence in 24 bits.
    pub fn details(&self) -> u32 {
        (self.kind as u32) << 20 | (self.evidence.start as u32) << 10 | self.evidence.end as u32
    }

    pub fn from_parts(score: Score, details: u32) -> Self {
        let field = |shift: u32| (details >> shift & 0x3ff) as usize;
        let kind = Technique::ALL.get(field(20)).copied().unwrap_or(Technique::Unsure);
        Self { score, kind, evidence: field(10)..field(0) }
    }
}

#[cfg(test)]
mod tests {
    use sqlguard_shape::{Dialect, normalise};

    use super::*;

    /// The assessment when every token is suspect, and gives `kind` this probability.
    fn assessed(text: &str, kind: Technique, probability: f32) -> Assessment {
        let mut question = Question::default();
        normalise(text.as_bytes(), Dialect::default(), &mut |window| {
            question.features = window.features().collect();
            question.core = window.core.clone();
        })
        .unwrap();
        let mut output = [0.1; OUTPUTS];
        (output[0], output[1], output[2 + kind as usize]) = (0.9, 1.0, probability);
        Assessment::read(&question, &vec![output; question.features.len()])
    }

    #[test]
    fn a_kind_is_named_only_if_the_model_is_sure_and_the_text_bears_it_out() {
        let label =
            |text, probability| assessed(text, Technique::TimeBlind, probability).kind.label();
        assert_eq!(label("select pg_sleep(1)", 0.9), Some("time_blind"));
        assert_eq!(label("select pg_sleep(1)", 0.4), None);
        assert_eq!(label("select count(*) from a, b, c", 0.9), None);
    }

    #[test]
    fn an_unsure_kind_survives_packing() {
        let unsure = assessed("select 1", Technique::Union, 0.3);
        assert_eq!(unsure.kind, Technique::Unsure);
        assert_eq!(Assessment::from_parts(unsure.score, unsure.details()), unsure);
    }
}
