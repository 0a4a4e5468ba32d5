//! Scores statement shapes with an ONNX model, and says what in them is suspicious.

mod assessment;
pub mod baseline;
mod cases;
mod evidence;
mod explanation;
mod finding;
mod model;

pub use assessment::{Assessment, Question, Score, Technique};
pub use cases::Case;
pub use explanation::{Explanation, explain};
pub use finding::{
    Finding, Identity, MAX_SHAPE, Scorer, Unjudged, examine, identify, score_input, score_text,
};
pub use model::{Device, INPUT_MODEL, Model, ModelError, Runtime, SHIPPED_MODEL, model_id};
