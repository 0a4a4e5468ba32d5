//! Reads PostgreSQL statement text, as bytes, into what the guard judges.
//!
//! - [`lexer`] splits text as the server does.
//! - [`normalise`] turns it into windows of tokens: the model's whole input.
//! - [`Keyer`] hashes text in one pass, so that a known statement need not be normalised.
//! - [`Outline`] is the shape as text, with the [`Fingerprint`] that names it.
//! - [`Specimen`] is the shape as SQL with made-up data.
//! - [`input`] reads a raw value, for the second model.

mod comment;
mod constants;
mod data_read;
pub mod input;
mod key;
pub mod lexer;
mod limits;
mod literal;
mod normaliser;
mod outline;
mod position;
mod reader;
mod skim;
mod specimen;
mod survey;
mod tamper;
mod token;
mod vocabulary;
mod window;

pub use comment::Comment;
pub use data_read::DataRead;
pub use key::Keyer;
pub use lexer::Dialect;
pub use limits::Excess;
pub use normaliser::{Summary, bodies, normalise, normalise_for_model};
pub use outline::{Fingerprint, Outline, ShapeWriter, excerpt};
pub use position::Clause;
pub use specimen::Specimen;
pub use survey::View;
pub use tamper::GuardUse;
pub use token::{CHANNEL_NAMES, CHANNEL_SIZES, CHANNEL_TITLES, CHANNELS, Features, Form, Token};
pub use vocabulary::{Word, prepare_vocabulary};
pub use window::{MAX_WINDOW, WINDOW_MARGIN, Window};

/// Changes whenever the same text could give another fingerprint.
pub const SHAPE_VERSION: u32 = 2;
