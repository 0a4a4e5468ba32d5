//! Carries the queue over a clean shutdown, during which no recorder can be started.

use pgrx::prelude::*;
use sqlguard_state::Ticket;

use super::record::{self, Record};
use crate::server::{files, report};
use crate::shared;

const FILE: &str = "pg_sqlguard/queue.json";

pub fn restore_and_save_at_exit() {
    if std::path::Path::new(FILE).exists()
        && let Err(error) = restore()
    {
        report::log(format!("could not restore the alerts in {FILE}: {error}"));
    }
    // SAFETY: the callback runs in this process, while shared memory is still mapped.
    unsafe { pg_sys::on_shmem_exit(Some(save), 0.into()) };
}

fn restore() -> std::io::Result<()> {
    let saved: Vec<(Ticket, Record)> = serde_json::from_slice(&std::fs::read(FILE)?)?;
    shared::get().queue.write(|queue| {
        for (ticket, record) in &saved {
            queue.restore(*ticket, &record::pack(record));
        }
    });
    std::fs::remove_file(FILE)
}

#[pg_guard]
unsafe extern "C-unwind" fn save(code: i32, _argument: pg_sys::Datum) {
    // After a crash the memory cannot be trusted, and after an immediate stop its lock may be held.
    let batch = (code == 0).then(|| shared::get().queue.try_read(|queue| queue.batch(|_| true)));
    let Some(batch) = batch.flatten() else { return };
    let saved = record::unpack_all(&batch);
    if !saved.is_empty()
        && let Err(error) = serde_json::to_vec(&saved)
            .map_err(Into::into)
            .and_then(|json| files::write_durably(FILE, &json))
    {
        report::log(format!("could not save {} queued records in {FILE}: {error}", saved.len()));
    }
}
