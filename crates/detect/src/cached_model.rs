//! A model in this process that remembers its answers.

use std::collections::HashMap;

use sqlguard_shape::{Keyer, View};

use crate::assessment::{Assessment, Question};
use crate::finding::{Scorer, Unjudged};
use crate::model::Model;

/// The answers are forgotten when there are this many.
const MAX_ANSWERS: usize = 200_000;

pub struct CachedModel {
    model: Model,
    keyer: Keyer,
    answers: HashMap<u64, Assessment>,
}

impl CachedModel {
    pub fn new(model: Model) -> Self {
        Self { model, keyer: Keyer::new(fastrand::u128(..)), answers: HashMap::new() }
    }
}

impl Scorer for CachedModel {
    fn view(&self) -> View {
        self.model.view()
    }

    fn assess(&mut self, question: &Question) -> Result<Assessment, Unjudged> {
        let key = self.keyer.window(&question.features, &question.core);
        if let Some(answer) = self.answers.get(&key) {
            return Ok(answer.clone());
        }
        if self.answers.len() == MAX_ANSWERS {
            self.answers.clear();
        }
        let answer = self.model.assess(question)?;
        self.answers.insert(key, answer.clone());
        Ok(answer)
    }
}
