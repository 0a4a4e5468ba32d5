//! Weighs a new statement against those that its role is known to send. `docs/context.md` explains
//! the method.

mod align;
mod entry;
mod features;
mod forest;
mod pieces;
mod points;
mod readings;
mod script;
mod splice;
mod terms;

pub use features::EditFeatures;
pub use forest::{Forest, SHIPPED_FOREST};
pub(crate) use pieces::pieces;
pub(crate) use points::points;
pub use readings::{Reading, Readings};
pub use script::{Script, ScriptReader};
pub use splice::{MarkedPoint, Splice, broken_point};
pub(crate) use terms::{Terms, has_forms, mix, widen_forms};
