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
    /// The answers to all their questions, in order.
    pub fn assess(&mut self, requests: &[Request]) -> Result<Vec<Assessment>, ModelError> {
        let questions: Vec<_> = requests.iter().flat_map(|request| &request.questions).collect();
        let mut answers = Vec::with_capacity(questions.len());
        for alike in questions.chunk_by(|one, other| one.is_input == other.is_input) {
            let model = match &mut self.input {
                _ if !alike[0].is_input => &mut self.text,
                Some(model) => model,
                absent => absent.insert(Model::open_for_inputs(self.source.runtime, INPUT_MODEL)?),
            };
            answers.extend(model.assess_batch(alike)?);
        }
        Ok(answers)
    }
}
