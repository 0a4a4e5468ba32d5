//! The model and the settings with which the command applies the policy.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Context;
use sqlguard_detect::{CachedModel, Device, Model, Runtime, SHIPPED_MODEL};
use sqlguard_shape::Dialect;

use crate::Outcome;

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

    pub fn model(&self) -> anyhow::Result<CachedModel> {
        self.open(self.model.as_deref())
    }

    pub fn open(&self, model: Option<&Path>) -> anyhow::Result<CachedModel> {
        let beside = std::env::current_exe()?.with_file_name("libonnxruntime.so");
        let runtime = Runtime::load(self.runtime.as_ref().unwrap_or(&beside))?;
        let open = || {
            let bytes = model.map_or(Ok(SHIPPED_MODEL.to_vec()), std::fs::read)?;
            anyhow::Ok(Model::open(runtime, &bytes, Device::Cpu)?)
        };
        let name = model.unwrap_or(Path::new("shipped")).display();
        Ok(CachedModel::new(open().with_context(|| format!("could not load model \"{name}\""))?))
    }
}

#[derive(clap::Args)]
pub struct Trial {
    runtime: PathBuf,
    #[arg(long)]
    cuda: bool,
}

/// Runs the model on standard input. The server asks for this before it loads a library or a model,
/// since here a crash hurts nothing.
pub fn try_model(trial: Trial) -> anyhow::Result<Outcome> {
    let mut model = Vec::new();
    std::io::stdin().read_to_end(&mut model)?;
    let device = if trial.cuda { Device::Cuda } else { Device::Cpu };
    Model::open(Runtime::load(&trial.runtime)?, &model, device)?;
    Ok(Outcome::Clean)
}
