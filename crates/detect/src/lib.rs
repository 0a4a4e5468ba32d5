//! Decides whether a text holds an injection, and says why.
//!
//! - [`decide`] is the one policy.
//! - [`Model`] scores the text alone, on ONNX Runtime.
//! - [`context`] weighs it against what its role is known to send, which [`Memory`] holds.
//! - [`explain`] gives the reasons for a score.

mod assessment;
mod cached_model;
mod cases;
pub mod context;
mod evidence;
mod explanation;
mod finding;
mod memory;
mod model;
mod network;
mod packer;
mod policy;
mod role;
mod verdict;

pub use assessment::{Assessment, Question, Score, Technique};
pub use cached_model::CachedModel;
pub use cases::Case;
pub use explanation::{Explanation, explain};
pub use finding::{
    Finding, Identity, MAX_SHAPE, Scorer, Submission, Unjudged, identify, score_input, score_text,
};
pub use memory::{Memory, Owner, Rule, SIGHTINGS};
pub use model::{
    Device, INPUT_MODEL, Model, ModelError, Runtime, SHIPPED_MODEL, model_id, model_view,
};
pub use policy::{BaselineMode, Policy, decide, decide_alone};
pub use role::{Learning, Lesson, Need, PrivateStore, Proof, Role, Store};
pub use verdict::{Cause, Enforcement, Flag, Ground, Pass, Verdict};
