//! Scores statement shapes with an ONNX model, and says what in them is suspicious.

mod assessment;
mod finding;
mod model;

pub use assessment::{Assessment, Kind, Question, Score};
pub use finding::{Finding, Scorer, Unjudged, examine, score_text};
pub use model::{Device, Model, ModelError, Runtime, SHIPPED_MODEL, model_name};
