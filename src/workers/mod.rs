//! The background workers.
//!
//! The scorer owns ONNX Runtime. The recorder moves queued records into each database's tables. A
//! connected worker would make DROP DATABASE fail, and one for each database would use up the worker
//! slots. So a launcher, connected to none, starts one short-lived writer at a time.

mod configuration;
pub mod delivery;
mod launcher;
mod scorer;
mod standby;
pub mod storing;
mod writer;

pub fn register() {
    scorer::register();
    launcher::register();
}
