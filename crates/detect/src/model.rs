//! An ONNX model on ONNX Runtime. `model/README.md` states what a model file must hold.

use std::path::Path;

use ndarray::Array3;
use once_cell::sync::OnceCell;
use ort::environment::Environment;
use ort::ep;
use ort::session::{RunOptions, Session};
use ort::value::TensorRef;
use sha2::{Digest, Sha256};
use sqlguard_shape::{CHANNEL_SIZES, CHANNEL_TITLES, CHANNELS, MAX_WINDOW, input};

use crate::assessment::{Assessment, OUTPUTS, Question};
use crate::finding::{Scorer, Unjudged};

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
}

impl<R> From<ort::Error<R>> for ModelError {
    fn from(error: ort::Error<R>) -> Self {
        Self::Runtime(error.to_string().trim_end().to_owned())
    }
}

/// ONNX Runtime, loaded into this process.
pub struct Runtime(Environment, RunOptions);

impl Runtime {
    /// Only the first successful call in a process loads anything.
    pub fn load(library: &Path) -> Result<&'static Self, ModelError> {
        static LOADED: OnceCell<Runtime> = OnceCell::new();
        // The API's own switch comes too late to stop every upload.
        if std::env::var_os("ORT_DISABLE_TELEMETRY").is_none_or(|value| value != "1") {
            return Err(ModelError::Telemetry);
        }
        LOADED.get_or_try_init(|| {
            Ok(Self(ort::init_from(library)?.with_telemetry(false).build()?, RunOptions::new()?))
        })
    }

    /// Makes every run fail at its next operator, until `resume`. It only sets a flag, so a signal
    /// handler may call it.
    pub fn interrupt(&self) {
        let _ = self.1.terminate();
    }

    pub fn resume(&self) {
        let _ = self.1.unterminate();
    }
}

/// The first 48 bits of the file's SHA-256.
pub fn model_id(bytes: &[u8]) -> u64 {
    Sha256::digest(bytes)[..6].iter().fold(0, |id, &byte| id << 8 | u64::from(byte))
}

pub struct Model {
    session: Session,
    runtime: &'static Runtime,
    /// Which of each token's features it reads, in its own order.
    channels: Vec<usize>,
}

fn channels_read_by(session: &Session) -> Result<Vec<usize>, ModelError> {
    let metadata = session.metadata()?;
    // Files in the first format name a shape version, which stands for the first nine features.
    if metadata.custom("shape_version").is_some_and(|version| version == "1") {
        return Ok((0..9).collect());
    }
    let find = |name: &str| {
        let channel = CHANNEL_TITLES.iter().position(|title| *title == name);
        channel.ok_or_else(|| ModelError::UnknownFeature(name.into()))
    };
    metadata.custom("features").ok_or(ModelError::NoFeatures)?.split(',').map(find).collect()
}

impl Model {
    pub fn open(
        runtime: &'static Runtime,
        bytes: &[u8],
        device: Device,
    ) -> Result<Self, ModelError> {
        Self::open_and_try(runtime, bytes, device, CHANNEL_SIZES)
    }

    pub fn open_for_inputs(runtime: &'static Runtime, bytes: &[u8]) -> Result<Self, ModelError> {
        Self::open_and_try(runtime, bytes, Device::Cpu, input::CHANNEL_SIZES)
    }

    /// Tries the model on the shortest and the longest window.
    fn open_and_try(
        runtime: &'static Runtime,
        bytes: &[u8],
        device: Device,
        channel_sizes: [usize; CHANNELS],
    ) -> Result<Self, ModelError> {
        let mut builder = Session::builder(&runtime.0)?
            .with_intra_threads(1)?
            .with_inter_threads(1)?
            // A pattern is kept for each input length, which only costs time here.
            .with_memory_pattern(false)?;
        if device == Device::Cuda {
            // TF32 would make scores differ from the CPU's.
            let cuda = ep::CUDA::default().with_tf32(false).build().error_on_failure();
            builder = builder.with_execution_providers([cuda])?;
        }
        let session = builder.commit_from_memory(bytes)?;
        let mut model = Self { channels: channels_read_by(&session)?, session, runtime };
        let trial = |length| Question {
            features: vec![channel_sizes.map(|size| size as u8 - 1); length],
            core: 0..length,
            is_input: false,
        };
        model.assess_batch(&[&trial(2)])?;
        model.assess_batch(&[&trial(2), &trial(MAX_WINDOW)])?;
        Ok(model)
    }

    /// Answers all the questions in one run, padded to the longest.
    pub fn assess_batch(&mut self, questions: &[&Question]) -> Result<Vec<Assessment>, ModelError> {
        let length = questions.iter().map(|question| question.features.len()).max().unwrap_or(0);
        let tokens = Array3::from_shape_fn(
            (questions.len(), length, self.channels.len()),
            |(row, at, column)| {
                let channel = self.channels[column];
                questions[row].features.get(at).map_or(0, |token| i32::from(token[channel]))
            },
        );
        let outputs = self.session.run_with_options(
            ort::inputs!["tokens" => TensorRef::from_array_view(&tokens)?],
            &self.runtime.1,
        )?;
        let (_, numbers) =
            outputs.get("verdicts").ok_or(ModelError::Output)?.try_extract_tensor::<f32>()?;
        // The margin allows for rounding in the runtime's sigmoid.
        if numbers.len() != questions.len() * length * OUTPUTS
            || !numbers.iter().all(|number| (-0.001..=1.001).contains(number))
        {
            return Err(ModelError::Output);
        }
        let tokens = numbers.as_chunks::<OUTPUTS>().0;
        let read = |(row, question): (usize, &&Question)| {
            Assessment::read(question, &tokens[row * length..][..question.features.len()])
        };
        Ok(questions.iter().enumerate().map(read).collect())
    }
}

impl Scorer for Model {
    fn assess(&mut self, question: &Question) -> Result<Assessment, Unjudged> {
        let mut answers = self
            .assess_batch(&[question])
            .map_err(|error| Unjudged::Unavailable(error.to_string()))?;
        Ok(answers.remove(0))
    }
}
