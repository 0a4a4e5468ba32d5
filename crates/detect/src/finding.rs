//! The verdict on a whole text: that of its worst window.

use std::ops::Range;

use sqlguard_shape::{
    Dialect, Fingerprint, GuardUse, Outline, Summary, TooDeep, Window, Word, excerpt, normalise,
};

use crate::assessment::{Assessment, Kind, Question, Score};

/// Why a text has no score.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unjudged {
    #[error(transparent)]
    TooDeep(#[from] TooDeep),
    #[error("{0}")]
    Scorer(String),
}

/// A model, or a way of reaching one.
pub trait Scorer {
    fn assess(&mut self, question: &Question) -> Result<Assessment, Unjudged>;

    fn score(&mut self, question: &Question) -> Result<Score, Unjudged> {
        Ok(self.assess(question)?.score)
    }
}

/// All that is known about a text, with none of its literals or comments.
#[derive(Clone, Debug, Default)]
pub struct Finding {
    pub score: Score,
    pub kind: Kind,
    pub shape: Vec<u8>,
    pub fingerprint: Fingerprint,
    pub evidence: Vec<u8>,
    /// Where the evidence stands in the text.
    pub evidence_span: Range<usize>,
    pub guard_use: GuardUse,
    /// If set, only the shape and fingerprint hold.
    pub unjudged: Option<Unjudged>,
}

pub fn score_text(
    text: &[u8],
    dialect: Dialect,
    scorer: &mut impl Scorer,
) -> Result<(Result<Score, Unjudged>, Summary), TooDeep> {
    let mut question = Question::default();
    let mut worst = Ok(Score::default());
    let summary = normalise(text, dialect, &mut |window| {
        if let Ok(so_far) = worst {
            worst = scorer.score(question.about(window)).map(|score| score.max(so_far));
        }
    })?;
    Ok((worst, summary))
}

/// Keeps the first `limit` bytes of the shape. `dynamic` says that the text is not a client's own.
pub fn examine(
    text: &[u8],
    dialect: Dialect,
    dynamic: bool,
    limit: usize,
    scorer: &mut impl Scorer,
) -> Finding {
    let mut question = Question::default();
    let mut outline = Outline::new(limit);
    let mut finding = Finding::default();
    let mut guard_evidence = None;
    let summary = normalise(text, dialect, &mut |window| {
        outline.add(window);
        if let Some(at) = window.tokens.iter().position(|token| token.word == Word::Guard) {
            guard_evidence.get_or_insert_with(|| evidence(window, at.saturating_sub(2)..at + 1));
        }
        if finding.unjudged.is_none() {
            finding.unjudged = finding.consider(window, question.about(window), scorer).err();
        }
    });
    (finding.shape, finding.fingerprint) = outline.finish();
    match summary {
        Ok(summary) if dynamic => finding.guard_use = summary.guard_use.in_passing(),
        Ok(summary) => finding.guard_use = summary.guard_use,
        Err(too_deep) => finding.unjudged = Some(too_deep.into()),
    }
    if finding.guard_use.is_tampering() {
        (finding.score, finding.kind, finding.unjudged) = (Score::CERTAIN, Kind::Tamper, None);
        (finding.evidence, finding.evidence_span) = guard_evidence.unwrap_or_default();
    }
    finding
}

impl Finding {
    fn consider(
        &mut self,
        window: &Window,
        question: &Question,
        scorer: &mut impl Scorer,
    ) -> Result<(), Unjudged> {
        if scorer.score(question)? > self.score {
            let assessment = scorer.assess(question)?;
            (self.score, self.kind) = (assessment.score, assessment.kind);
            (self.evidence, self.evidence_span) = evidence(window, assessment.evidence);
        }
        Ok(())
    }
}

fn evidence(window: &Window, range: Range<usize>) -> (Vec<u8>, Range<usize>) {
    match window.tokens.get(range.clone()) {
        Some(tokens @ [first, ..]) => {
            (excerpt(window, range), first.comment_start..tokens[tokens.len() - 1].span.end)
        }
        _ => Default::default(),
    }
}

impl Question {
    fn about(&mut self, window: &Window) -> &Self {
        self.features.clear();
        self.features.extend(window.features());
        self.core = window.core.clone();
        self
    }
}
