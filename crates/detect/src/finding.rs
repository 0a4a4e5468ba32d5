//! The verdict on a whole text: that of its worst window.

use std::ops::Range;

use sqlguard_shape::{
    Dialect, Excess, Fingerprint, GuardUse, Outline, Specimen, Summary, Token, View, Window, Word,
    excerpt, input, normalise, normalise_for_model,
};

use crate::assessment::{Assessment, Question, Score, Technique};

/// A shape or specimen is kept up to this many bytes.
pub const MAX_SHAPE: usize = 32 * 1024;
/// Evidence is kept from this many windows.
const MAX_EXCERPTS: usize = 8;

/// A text that is about to run.
#[derive(Clone, Copy)]
pub struct Submission<'a> {
    pub text: &'a [u8],
    pub dialect: Dialect,
    /// It was built inside the server, not sent by the client.
    pub is_dynamic: bool,
}

impl<'a> Submission<'a> {
    pub fn from_client(text: &'a [u8], dialect: Dialect) -> Self {
        Self { text, dialect, is_dynamic: false }
    }
}

/// Why a text has no score.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unjudged {
    #[error(transparent)]
    Excess(#[from] Excess),
    #[error("{0}")]
    Unavailable(String),
}

/// A model, or a way of reaching one.
pub trait Scorer {
    fn view(&self) -> View;

    fn assess(&mut self, question: &Question) -> Result<Assessment, Unjudged>;

    fn score(&mut self, question: &Question) -> Result<Score, Unjudged> {
        Ok(self.assess(question)?.score)
    }
}

/// The model's score alone, at the least cost.
pub fn score_text(
    text: &[u8],
    dialect: Dialect,
    scorer: &mut impl Scorer,
) -> Result<(Score, Summary), Unjudged> {
    let mut question = Question::default();
    let mut worst = Ok(Score::default());
    let summary = normalise_for_model(text, dialect, scorer.view(), None, &mut |window| {
        if let Ok(so_far) = worst {
            worst = scorer.score(question.about(window)).map(|score| score.max(so_far));
        }
    })?;
    Ok((worst?, summary))
}

/// The input model's score for a raw value: that of its worst window, in any layer of encoding.
pub fn score_input(value: &[u8], scorer: &mut impl Scorer) -> Result<Score, Unjudged> {
    let mut worst = Ok(Score::default());
    input::windows(value, &mut |features, core| {
        if let Ok(so_far) = worst {
            let question = Question { features: features.to_vec(), core, is_input: true };
            worst = scorer.score(&question).map(|score| score.max(so_far));
        }
    });
    worst
}

/// What a text is, with none of its literals or comments. It needs no model.
#[derive(Clone, Debug)]
pub struct Identity {
    /// May end inside a character if it was cut at `MAX_SHAPE`.
    pub shape: Vec<u8>,
    pub fingerprint: Fingerprint,
    pub specimen: Option<Vec<u8>>,
    pub summary: Result<Summary, Excess>,
    /// The statement or condition that first names the guard, and all after it.
    guard: Option<Evidence>,
}

pub fn identify(text: &[u8], dialect: Dialect) -> Identity {
    let (mut outline, mut specimen) = (Outline::new(MAX_SHAPE), Specimen::new(MAX_SHAPE));
    let mut guard = None;
    let summary = normalise(text, dialect, &mut |window| {
        outline.add(window);
        specimen.add(window);
        if guard.is_none()
            && let Some(at) = window.tokens.iter().position(|token| token.word == Word::Guard)
        {
            let joins = |token: &Token| {
                matches!(
                    token.word,
                    Word::And | Word::Or | Word::AndConstant | Word::OrConstant | Word::Concatenate
                )
            };
            let start = window.tokens[..at].iter().rposition(joins).unwrap_or(0);
            guard = Evidence::new(window, start..window.tokens.len())
                .map(|found| Evidence { span: found.span.start..text.len(), ..found });
        }
    });
    let (shape, fingerprint) = outline.finish();
    Identity { shape, fingerprint, specimen: specimen.finish(), summary, guard }
}

impl Identity {
    pub fn guard_use(&self, is_dynamic: bool) -> GuardUse {
        self.summary.map(|summary| summary.guard_use).unwrap_or_default().of_text(is_dynamic)
    }

    /// The finding for a text that changes the guard.
    pub fn tampering(&self) -> Finding {
        let evidence = self.guard.iter().cloned().collect();
        Finding { score: Score::CERTAIN, kind: Technique::Tamper, evidence }
    }
}

#[derive(Clone, Debug)]
pub struct Evidence {
    /// The tokens as they stand in the shape.
    pub excerpt: Vec<u8>,
    /// Where they stand in the text.
    pub span: Range<usize>,
}

impl Evidence {
    fn new(window: &Window, range: Range<usize>) -> Option<Self> {
        let tokens = window.tokens.get(range.clone())?;
        let span = tokens.first()?.comment_start..tokens.last()?.span.end;
        Some(Self { excerpt: excerpt(window, range), span })
    }

    fn marked(window: &Window, assessment: &Assessment) -> Option<Self> {
        Self::new(window, window.tokens_of(assessment.evidence.clone()))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Finding {
    pub score: Score,
    pub kind: Technique,
    /// From each window that scores a half or more, or else from the worst.
    pub evidence: Vec<Evidence>,
}

/// The model's score, with its reasons.
pub(crate) fn examine(
    text: &[u8],
    dialect: Dialect,
    scorer: &mut impl Scorer,
) -> Result<Finding, Unjudged> {
    let mut question = Question::default();
    let mut finding = Finding::default();
    let mut outcome = Ok(());
    normalise_for_model(text, dialect, scorer.view(), None, &mut |window| {
        if outcome.is_ok() {
            outcome = finding.consider(window, question.about(window), scorer);
        }
    })?;
    outcome.map(|()| finding)
}

impl Finding {
    fn consider(
        &mut self,
        window: &Window,
        question: &Question,
        scorer: &mut impl Scorer,
    ) -> Result<(), Unjudged> {
        let score = scorer.score(question)?;
        // The first suspicious statement names the kind; later ones only tidy up after it.
        if self.score < Score::EVEN && score > self.score {
            let assessment = scorer.assess(question)?;
            self.kind = assessment.kind;
            self.evidence = Evidence::marked(window, &assessment).into_iter().collect();
        } else if score >= Score::EVEN && self.evidence.len() < MAX_EXCERPTS {
            self.evidence.extend(Evidence::marked(window, &scorer.assess(question)?));
        }
        self.score = self.score.max(score);
        Ok(())
    }

    /// All the evidence on one line, each piece as `show` gives it.
    pub fn quote<'a>(&'a self, show: impl Fn(&'a Evidence) -> &'a [u8]) -> Vec<u8> {
        self.evidence.iter().map(show).collect::<Vec<_>>().join(&b"; "[..])
    }
}

impl Question {
    pub(crate) fn about(&mut self, window: &Window) -> &Self {
        self.features.clear();
        self.features.extend(window.features());
        self.core = window.core_features();
        self
    }
}
