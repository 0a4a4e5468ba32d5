//! The models that one thread runs.

use std::sync::Arc;

use sqlguard_detect::{Assessment, Device, INPUT_MODEL, Model, ModelError, Runtime, model_id};

use super::desk::Request;

/// A text model that has been tried, from which each thread opens a copy of its own.
#[derive(Clone)]
pub struct Source {
    runtime: &'static Runtime,
    bytes: Arc<[u8]>,
    pub id: u64,
}

impl Source {
    pub fn new(runtime: &'static Runtime, bytes: &[u8]) -> Self {
        Self { runtime, bytes: bytes.into(), id: model_id(bytes) }
    }

    pub fn open(&self, device: Device) -> Result<Models, ModelError> {
        let text = Model::open(self.runtime, &self.bytes, device)?;
        Ok(Models { source: self.clone(), text, input: None })
    }
}

pub struct Models {
    pub source: Source,
    pub text: Model,
    /// Opened when it is first wanted.
    input: Option<Model>,
}

impl Models {
    /// Sorts the requests, and answers them in that order.
    pub fn assess(&mut self, requests: &mut [Request]) -> Result<Vec<Assessment>, ModelError> {
        requests.sort_by_key(|request| request.question.is_input);
        let questions: Vec<_> = requests.iter().map(|request| &request.question).collect();
        let (texts, inputs) = questions.split_at(questions.partition_point(|one| !one.is_input));
        let mut answers = self.text.assess_batch(texts)?;
        if !inputs.is_empty() {
            let model = match &mut self.input {
                Some(model) => model,
                absent => absent.insert(Model::open_for_inputs(self.source.runtime, INPUT_MODEL)?),
            };
            answers.extend(model.assess_batch(inputs)?);
        }
        Ok(answers)
    }
}
