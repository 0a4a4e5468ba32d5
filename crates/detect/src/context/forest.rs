//! The edit model: boosted decision trees over an edit's features.
//!
//! It takes a few microseconds and cannot fail, so it runs in the process that asks.

use std::sync::LazyLock;

use serde::Deserialize;

use super::features::EditFeatures;
use crate::assessment::Score;

pub static SHIPPED_FOREST: LazyLock<Forest> = LazyLock::new(|| {
    Forest::read(include_bytes!("../../../../model/edits.json")).expect("the tests read it too")
});

/// A split sends a value above its limit to the second child.
#[derive(Deserialize)]
#[serde(untagged)]
enum Node {
    Leaf(f32),
    Split(usize, u8, [u16; 2]),
}

#[derive(Deserialize)]
pub struct Forest {
    features: Vec<String>,
    /// Each begins with its root.
    trees: Vec<Vec<Node>>,
}

impl Forest {
    pub fn read(json: &[u8]) -> Result<Self, String> {
        let mut forest: Self = serde_json::from_slice(json).map_err(|error| error.to_string())?;
        for node in forest.trees.iter_mut().flatten() {
            if let Node::Split(feature, ..) = node {
                let name = &forest.features[*feature];
                let found = EditFeatures::NAMES.iter().position(|known| known == name);
                *feature = found.ok_or_else(|| format!("there is no feature \"{name}\""))?;
            }
        }
        Ok(forest)
    }

    pub fn score(&self, features: &EditFeatures) -> Score {
        let values = features.values();
        let vote = |tree: &Vec<Node>| {
            let mut at = 0;
            loop {
                match tree[at] {
                    Node::Leaf(vote) => return vote,
                    Node::Split(feature, limit, children) => {
                        at = children[usize::from(values[feature] > limit)].into();
                    }
                }
            }
        };
        let log_odds: f32 = self.trees.iter().map(vote).sum();
        Score::new(1.0 / (1.0 + (-log_odds).exp()))
    }
}
