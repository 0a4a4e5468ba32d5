//! What a backend does with a text: it asks the policy, raises alerts, and learns.

pub mod alert;
pub mod judge;
pub mod lessons;
mod loader;
pub mod outcome;
pub mod paging;
mod passes;
mod patience;
mod repeats;
pub mod scorer_client;
pub mod session;
pub mod store;
