//! An ONNX model on ONNX Runtime. `model/README.md` states what a model file must hold.

use std::path::Path;

use once_cell::sync::OnceCell;
use ort::environment::Environment;
use ort::session::RunOptions;
use sha2::{Digest, Sha256};
use sqlguard_shape::{CHANNEL_SIZES, CHANNELS, MAX_WINDOW, View, input};

use crate::assessment::{Assessment, OUTPUTS, Question};
use crate::finding::{Scorer, Unjudged};
use crate::network::Network;
use crate::packer::{self, Packer};

pub const SHIPPED_MODEL: &[u8] = include_bytes!("../../../model/statement.onnx");
pub const INPUT_MODEL: &[u8] = include_bytes!("../../../model/input.onnx");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    Cpu,
    Cuda,
}

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("ORT_DISABLE_TELEMETRY=1 must be set before ONNX Runtime is loaded")]
    Telemetry,
    #[error("could not load ONNX Runtime: {0}")]
    Library(#[from] ort::LoadDynamicError),
    #[error("{0}")]
    Runtime(String),
    #[error("the model's metadata names no features")]
    NoFeatures,
    #[error("the model reads the feature \"{0}\", which this release does not make")]
    UnknownFeature(String),
    #[error("the model must give {OUTPUTS} numbers from 0 to 1 for each token")]
    Output,
    #[error("the model gives other scores in a packed batch than for single statements")]
    Packing,
}

impl<R> From<ort::Error<R>> for ModelError {
    fn from(error: ort::Error<R>) -> Self {
        Self::Runtime(error.to_string().trim_end().to_owned())
    }
}

/// ONNX Runtime, loaded into this process.
pub struct Runtime {
    pub(crate) environment: Environment,
    pub(crate) options: RunOptions,
}

impl Runtime {
    /// Only the first successful call in a process loads anything.
    pub fn load(library: &Path) -> Result<&'static Self, ModelError> {
        static LOADED: OnceCell<Runtime> = OnceCell::new();
        // The API's own switch comes too late to stop every upload.
        if std::env::var_os("ORT_DISABLE_TELEMETRY").is_none_or(|value| value != "1") {
            return Err(ModelError::Telemetry);
        }
        LOADED.get_or_try_init(|| {
            let environment = ort::init_from(library)?.with_telemetry(false).build()?;
            Ok(Self { environment, options: RunOptions::new()? })
        })
    }

    /// Makes every run fail at its next operator, until `resume`. It only sets a flag, so a signal
    /// handler may call it.
    pub fn interrupt(&self) {
        let _ = self.options.terminate();
    }

    pub fn resume(&self) {
        let _ = self.options.unterminate();
    }
}

/// The first 48 bits of the file's SHA-256.
pub fn model_id(bytes: &[u8]) -> u64 {
    Sha256::digest(bytes)[..6].iter().fold(0, |id, &byte| id << 8 | u64::from(byte))
}

/// Whether the file's metadata has `shape_version` = `1`. Backends need the answer and have no ONNX
/// Runtime, so this looks for the entry as protobuf writes it.
pub(crate) fn is_in_first_format(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, b"\x0a\x0dshape_version\x12\x011").is_some()
}

/// The view that a model file was trained on.
pub fn model_view(bytes: &[u8]) -> View {
    if is_in_first_format(bytes) { View::Unfolded } else { View::Folded }
}

pub struct Model {
    view: View,
    /// On the CPU, which gains too little from a batch to keep a question waiting for one.
    single: Network,
    /// On the GPU, if there is one.
    packer: Option<Packer>,
}

impl Model {
    pub fn open(
        runtime: &'static Runtime,
        bytes: &[u8],
        device: Device,
    ) -> Result<Self, ModelError> {
        let mut model = Self::open_and_try(runtime, bytes, CHANNEL_SIZES)?;
        if device == Device::Cuda {
            model.packer = Some(Packer::open(runtime, bytes, device, &mut model.single)?);
        }
        Ok(model)
    }

    pub fn open_for_inputs(runtime: &'static Runtime, bytes: &[u8]) -> Result<Self, ModelError> {
        Self::open_and_try(runtime, bytes, input::CHANNEL_SIZES)
    }

    /// Tries the model on the shortest and the longest window.
    fn open_and_try(
        runtime: &'static Runtime,
        bytes: &[u8],
        channel_sizes: [usize; CHANNELS],
    ) -> Result<Self, ModelError> {
        let mut single = Network::open(runtime, bytes, Device::Cpu, None)?;
        for length in [2, MAX_WINDOW] {
            single.assess(&Question::trial(length, channel_sizes))?;
        }
        Ok(Self { view: model_view(bytes), single, packer: None })
    }

    /// How many tokens are worth collecting for one call of `assess_batch`.
    pub fn batch_tokens(&self) -> usize {
        self.packer.as_ref().map_or(0, |_| packer::CAPACITY)
    }

    pub fn assess_batch(&mut self, questions: &[&Question]) -> Result<Vec<Assessment>, ModelError> {
        match self.packer.as_mut().filter(|packer| packer.is_faster_for(questions)) {
            Some(packer) => packer.assess(questions),
            None => questions.iter().map(|question| self.single.assess(question)).collect(),
        }
    }
}

impl Scorer for Model {
    fn view(&self) -> View {
        self.view
    }

    fn assess(&mut self, question: &Question) -> Result<Assessment, Unjudged> {
        let mut answers = self
            .assess_batch(&[question])
            .map_err(|error| Unjudged::Unavailable(error.to_string()))?;
        Ok(answers.remove(0))
    }
}
