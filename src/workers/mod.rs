//! The background workers.
//!
//! The scorer owns ONNX Runtime. The recorder moves queued records into each database's tables. A
//! connected worker would make DROP DATABASE fail, and one for each database would use up the worker
//! slots. So a launcher, connected to none, starts one short-lived writer at a time.

mod launcher;
mod scorer;
mod standby;
mod writer;

pub fn register() {
    scorer::register();
    launcher::register();
}
