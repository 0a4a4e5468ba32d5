//! The model and the policy, as the extension applies them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Context;
use sqlguard_detect::{
    Assessment, Device, Finding, Identity, Model, Question, Runtime, SHIPPED_MODEL, Score, Scorer,
    Unjudged, examine,
};
use sqlguard_shape::{Dialect, Keyer};

/// A cache is emptied when it holds this many entries.
pub const MAX_CACHED: usize = 200_000;

#[derive(clap::Args)]
#[group(id = "judging")]
pub struct Options {
    /// A model file to use in place of the shipped one
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Scores at or above this are flagged
    #[arg(long, default_value_t = 0.5, value_parser = share)]
    pub threshold: f64,
    /// The major version whose lexical rules apply
    #[arg(long, default_value_t = 18, value_name = "MAJOR", value_parser = clap::value_parser!(u8).range(14..=18))]
    server_version: u8,
    /// The ONNX Runtime library [default: the one beside this program]
    #[arg(long, env = "SQLGUARD_RUNTIME", value_name = "FILE")]
    runtime: Option<PathBuf>,
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("it must be from 0 to 1")
}

impl Options {
    pub fn dialect(&self) -> Dialect {
        Dialect { major: self.server_version, standard_strings: true }
    }

    pub fn judge(&self) -> anyhow::Result<Judge> {
        self.judge_with(self.model.as_deref())
    }

    pub fn judge_with(&self, model: Option<&Path>) -> anyhow::Result<Judge> {
        let beside = std::env::current_exe()?.with_file_name("libonnxruntime.so");
        let runtime = Runtime::load(self.runtime.as_ref().unwrap_or(&beside))?;
        let open = || {
            let bytes = model.map_or(Ok(SHIPPED_MODEL.to_vec()), std::fs::read)?;
            anyhow::Ok(Model::open(runtime, &bytes, Device::Cpu)?)
        };
        let name = model.unwrap_or(Path::new("shipped")).display();
        let model = open().with_context(|| format!("could not load model \"{name}\""))?;
        Ok(Judge {
            model,
            threshold: self.threshold,
            keyer: Keyer::new(fastrand::u128(..)),
            answers: HashMap::new(),
        })
    }
}

pub struct Judge {
    model: Model,
    threshold: f64,
    pub keyer: Keyer,
    answers: HashMap<u64, Assessment>,
}

impl Judge {
    pub fn flags(&self, score: Score) -> bool {
        score.value() >= self.threshold
    }

    pub fn examine(
        &mut self,
        text: &[u8],
        dialect: Dialect,
        identity: &Identity,
    ) -> Result<Finding, Unjudged> {
        identity.tampering(false).map_or_else(|| examine(text, dialect, self), Ok)
    }
}

impl Scorer for Judge {
    fn assess(&mut self, question: &Question) -> Result<Assessment, Unjudged> {
        let key = self.keyer.window(&question.features, &question.core);
        if let Some(answer) = self.answers.get(&key) {
            return Ok(answer.clone());
        }
        if self.answers.len() == MAX_CACHED {
            self.answers.clear();
        }
        let answer = self.model.assess(question)?;
        self.answers.insert(key, answer.clone());
        Ok(answer)
    }
}
