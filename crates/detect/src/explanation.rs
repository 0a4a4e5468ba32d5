//! Why a statement scored as it did: what each suspicious token added, and the nearest known cases.

use std::ops::Range;

use sqlguard_shape::{Dialect, Features, WINDOW_MARGIN, Word, excerpt, normalise_for_model};

use crate::assessment::{Question, Score};
use crate::cases::{Case, nearest};
use crate::finding::{Scorer, Unjudged};

/// Longer evidence is weighed in runs of tokens, to bound the number of model runs.
const MAX_PARTS: usize = 10;
/// Each order is tried forwards and backwards.
const ORDERS: usize = 3;
const SIGNIFICANT: usize = 2;

pub struct Explanation {
    /// The parts of the evidence. Their contributions add up to what the evidence adds to the score.
    pub parts: Vec<(Vec<u8>, f64)>,
    /// With their similarity, from 0 to 1.
    pub cases: Vec<(Case, f64)>,
}

/// The window that names the kind, cut down to its evidence and what the model sees from there.
#[derive(Default)]
struct Suspect {
    score: Score,
    question: Question,
    parts: Vec<(Vec<u8>, Range<usize>)>,
}

pub fn explain(
    text: &[u8],
    dialect: Dialect,
    site_cases: &[Case],
    scorer: &mut impl Scorer,
) -> Result<Explanation, Unjudged> {
    let mut question = Question::default();
    let mut found = Ok(Suspect::default());
    normalise_for_model(text, dialect, scorer.view(), None, &mut |window| {
        let Ok(so_far) = &found else { return };
        if so_far.score >= Score::EVEN {
            return;
        }
        match scorer.assess(question.about(window)) {
            Err(reason) => found = Err(reason),
            Ok(assessment) if assessment.score < so_far.score => {}
            Ok(assessment) => {
                let Range { start, end } = assessment.evidence;
                let (first, last) = (
                    start.saturating_sub(WINDOW_MARGIN),
                    (end + WINDOW_MARGIN).min(question.features.len()),
                );
                let step = (end - start).div_ceil(MAX_PARTS).max(1);
                let parts = (start..end).step_by(step).map(|at| at..(at + step).min(end));
                let reach = WINDOW_MARGIN / 2;
                found = Ok(Suspect {
                    score: assessment.score,
                    question: Question {
                        features: question.features[first..last].to_vec(),
                        core: start.saturating_sub(reach) - first..(end + reach).min(last) - first,
                        is_input: false,
                    },
                    parts: parts
                        .map(|part| {
                            (
                                excerpt(window, window.tokens_of(part.clone())),
                                part.start - first..part.end - first,
                            )
                        })
                        .filter(|(text, _)| !text.is_empty())
                        .collect(),
                });
            }
        }
    })?;
    let suspect = found?;
    let contributions = suspect.shapley_values(scorer)?;

    let tokens = |index: usize| &suspect.question.features[suspect.parts[index].1.clone()];
    let mut ranked: Vec<usize> = (0..suspect.parts.len()).collect();
    let evidence: Vec<Features> = ranked.iter().flat_map(|&index| tokens(index)).copied().collect();
    ranked.sort_by(|&one, &other| contributions[other].total_cmp(&contributions[one]));
    let significant: Vec<Features> =
        ranked.iter().flat_map(|&index| tokens(index)).copied().take(SIGNIFICANT).collect();
    let cases = nearest(site_cases, &suspect.question.features, &evidence, &significant);
    Ok(Explanation {
        parts: suspect.parts.into_iter().map(|(text, _)| text).zip(contributions).collect(),
        cases,
    })
}

impl Suspect {
    /// The mean change in score as each part joins those before it, over a few fixed orders.
    fn shapley_values(&self, scorer: &mut impl Scorer) -> Result<Vec<f64>, Unjudged> {
        let count = self.parts.len();
        let mut values = vec![0.0; count];
        if count == 0 {
            return Ok(values);
        }
        let mut random = fastrand::Rng::with_seed(1);
        let mut order: Vec<usize> = (0..count).collect();
        for round in 0..2 * ORDERS {
            if round % 2 == 0 {
                random.shuffle(&mut order)
            } else {
                order.reverse()
            }
            let mut present = vec![false; count];
            let mut before = scorer.score(&self.with_parts(&present))?.value();
            for &part in &order {
                present[part] = true;
                let after = scorer.score(&self.with_parts(&present))?.value();
                values[part] += (after - before) / (2 * ORDERS) as f64;
                before = after;
            }
        }
        Ok(values)
    }

    fn with_parts(&self, present: &[bool]) -> Question {
        let mut question = self.question.clone();
        for ((_, range), _) in
            self.parts.iter().zip(present).rev().filter(|(_, present)| !**present)
        {
            for at in range.clone().rev() {
                // A statement keeps its edges, and loses only the comment there.
                if question.features[at][0] <= Word::End as u8 {
                    question.features[at][1] = 0;
                } else {
                    question.features.remove(at);
                    question.core.end -= 1;
                }
            }
        }
        question
    }
}
