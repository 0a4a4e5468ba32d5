//! Finds the known cases most like a statement, in two steps (MAC/FAC): keep the cases that share
//! its most significant words, then rank those by similarity.

use std::sync::LazyLock;

use serde::Deserialize;
use sqlguard_shape::{Dialect, Features, Outline, normalise};

const SHIPPED: &str = include_str!("../../../model/known_cases.jsonl");
const SHOWN_BYTES: usize = 500;
const NEAREST: usize = 3;
/// A case that is less like the statement than this is not shown.
const MIN_SIMILARITY: f64 = 0.5;

/// A statement whose nature is known.
#[derive(Clone, Debug)]
pub struct Case {
    /// The alert that it came from, or none if the project ships it.
    pub alert: Option<i64>,
    pub is_injection: bool,
    pub shape: Vec<u8>,
    traits: Vec<u32>,
}

impl Case {
    pub fn new(alert: Option<i64>, is_injection: bool, text: &[u8]) -> Self {
        let (mut outline, mut features) = (Outline::new(SHOWN_BYTES), Vec::new());
        // What was read before a nesting limit is still a fair sample.
        let _ = normalise(text, Dialect::default(), &mut |window| {
            outline.add(window);
            features.extend(window.features());
        });
        Self { alert, is_injection, shape: outline.finish().0, traits: traits(&features) }
    }

    fn share_of(&self, wanted: &[u32]) -> f64 {
        let shared = wanted.iter().filter(|one| self.traits.binary_search(one).is_ok()).count();
        shared as f64 / wanted.len().max(1) as f64
    }

    /// Half for holding the evidence, and half for the likeness of the whole statements.
    fn similarity(&self, whole: &[u32], evidence: &[u32]) -> f64 {
        let shared = self.share_of(whole) * whole.len() as f64;
        let overlap = shared / ((whole.len() + self.traits.len()) as f64 - shared).max(1.0);
        if evidence.is_empty() { overlap } else { (self.share_of(evidence) + overlap) / 2.0 }
    }
}

static SHIPPED_CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct Line {
        label: u8,
        sql: String,
    }
    let lines = serde_json::Deserializer::from_str(SHIPPED).into_iter::<Line>().flatten();
    lines.map(|line| Case::new(None, line.label == 1, line.sql.as_bytes())).collect()
});

/// A token's word with its comment.
fn word(token: &Features) -> u32 {
    u32::from(token[0]) | u32::from(token[1]) << 8
}

/// The words and pairs of words, sorted.
fn traits(tokens: &[Features]) -> Vec<u32> {
    let pairs = tokens.windows(2).map(|pair| word(&pair[0]) << 16 | word(&pair[1]));
    let mut traits: Vec<u32> = tokens.iter().map(word).chain(pairs).collect();
    traits.sort_unstable();
    traits.dedup();
    traits
}

/// `significant` is in falling order. The filter loses its last word while too few cases pass.
pub(crate) fn nearest(
    site: &[Case],
    whole: &[Features],
    evidence: &[Features],
    significant: &[Features],
) -> Vec<(Case, f64)> {
    let mut required: Vec<u32> = significant.iter().map(word).collect();
    let called = loop {
        let passes =
            |case: &&Case| required.iter().all(|word| case.traits.binary_search(word).is_ok());
        let called: Vec<&Case> = site.iter().chain(SHIPPED_CASES.iter()).filter(passes).collect();
        if called.len() >= NEAREST || required.pop().is_none() {
            break called;
        }
    };
    let (whole, evidence) = (traits(whole), traits(evidence));
    let mut ranked: Vec<_> =
        called.into_iter().map(|case| (case, case.similarity(&whole, &evidence))).collect();
    ranked.retain(|(_, similarity)| *similarity >= MIN_SIMILARITY);
    ranked.sort_by(|one, other| other.1.total_cmp(&one.1));
    ranked.into_iter().take(NEAREST).map(|(case, similarity)| (case.clone(), similarity)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The similarities of the cases for a statement whose last `marked` tokens are the evidence.
    fn similarities(text: &str, marked: usize) -> Vec<f64> {
        let mut whole = Vec::new();
        normalise(text.as_bytes(), Dialect::default(), &mut |window| {
            whole.extend(window.features())
        })
        .unwrap();
        let evidence = &whole[whole.len() - 1 - marked..whole.len() - 1];
        nearest(&[], &whole, evidence, &evidence[..2]).into_iter().map(|case| case.1).collect()
    }

    #[test]
    fn only_similar_cases_are_shown() {
        let textbook =
            similarities("SELECT name FROM users WHERE id = 0 UNION SELECT password FROM users", 5);
        assert_eq!(textbook.len(), NEAREST, "{textbook:?}");
        let unlike = "SELECT a FROM t WINDOW w AS (ORDER BY b COLLATE c) FETCH FIRST ROW WITH TIES";
        assert_eq!(similarities(unlike, 9), [0.0; 0]);
    }
}
