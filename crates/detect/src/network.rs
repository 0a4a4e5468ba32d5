//! One ONNX Runtime session of a model, and the tensors that go in and out of it.

use ort::ep;
use ort::session::Session;
use ort::value::TensorRef;
use sqlguard_shape::CHANNEL_TITLES;

use crate::assessment::{Assessment, OUTPUTS, Question};
use crate::model::{Device, ModelError, Runtime, is_in_first_format};

/// The rows of an input tensor, and the tokens in each.
pub(crate) type Size = [usize; 2];

pub(crate) struct Network {
    session: Session,
    runtime: &'static Runtime,
    /// Which of each token's features it reads, in its own order.
    channels: Vec<usize>,
}

impl Network {
    /// With `fixed_size` it takes no other input, if the model names its axes as the shipped one does.
    pub fn open(
        runtime: &'static Runtime,
        bytes: &[u8],
        device: Device,
        fixed_size: Option<Size>,
    ) -> Result<Self, ModelError> {
        let mut builder = Session::builder(&runtime.environment)?
            .with_intra_threads(1)?
            .with_inter_threads(1)?
            // A pattern is kept for each size of input, which only costs time if there are many.
            .with_memory_pattern(fixed_size.is_some())?;
        if let Some([rows, length]) = fixed_size {
            builder = builder
                .with_dimension_override("batch", rows as i64)?
                .with_dimension_override("length", length as i64)?;
        }
        if device == Device::Cuda {
            // TF32 would make scores differ from the CPU's.
            let cuda = ep::CUDA::default().with_tf32(false).build().error_on_failure();
            builder = builder.with_execution_providers([cuda])?;
        }
        let session = builder.commit_from_memory(bytes)?;
        Ok(Self { channels: channels_read_by(&session, bytes)?, session, runtime })
    }

    pub fn assess(&mut self, question: &Question) -> Result<Assessment, ModelError> {
        Ok(self.run([1, question.features.len()], &[(0, question)])?.remove(0))
    }

    /// Each question comes with the number of its first token, counted through the rows. All other
    /// tokens are padding.
    pub fn run(
        &mut self,
        [rows, length]: Size,
        placed: &[(usize, &Question)],
    ) -> Result<Vec<Assessment>, ModelError> {
        let width = self.channels.len();
        let mut tokens = vec![0_i32; rows * length * width];
        for (start, question) in placed {
            let slots = tokens[start * width..].chunks_exact_mut(width);
            for (slot, token) in slots.zip(&question.features) {
                for (value, &channel) in slot.iter_mut().zip(&self.channels) {
                    *value = token[channel].into();
                }
            }
        }
        let tensor = TensorRef::from_array_view(([rows, length, width], &*tokens))?;
        let outputs = self
            .session
            .run_with_options(ort::inputs!["tokens" => tensor], &self.runtime.options)?;
        let (_, numbers) =
            outputs.get("verdicts").ok_or(ModelError::Output)?.try_extract_tensor::<f32>()?;
        if numbers.len() != rows * length * OUTPUTS {
            return Err(ModelError::Output);
        }
        let read = |&(start, question): &(usize, &Question)| {
            let own = &numbers.as_chunks::<OUTPUTS>().0[start..][..question.features.len()];
            // The margin allows for rounding in the runtime's sigmoid.
            let fits = own.as_flattened().iter().all(|number| (-0.001..=1.001).contains(number));
            fits.then(|| Assessment::read(question, own)).ok_or(ModelError::Output)
        };
        placed.iter().map(read).collect()
    }
}

fn channels_read_by(session: &Session, bytes: &[u8]) -> Result<Vec<usize>, ModelError> {
    // Such a file names no features, and reads the first nine.
    if is_in_first_format(bytes) {
        return Ok((0..9).collect());
    }
    let metadata = session.metadata()?;
    let find = |name: &str| {
        let channel = CHANNEL_TITLES.iter().position(|title| *title == name);
        channel.ok_or_else(|| ModelError::UnknownFeature(name.into()))
    };
    metadata.custom("features").ok_or(ModelError::NoFeatures)?.split(',').map(find).collect()
}
