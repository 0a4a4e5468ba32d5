//! Swapping the model while the server runs.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use pgrx::PgSqlErrorCode::{ERRCODE_INVALID_PARAMETER_VALUE, ERRCODE_IO_ERROR};
use pgrx::prelude::*;
use sqlguard_detect::{Device, SHIPPED_MODEL};

use super::fail;
use crate::server::command;
use crate::server::locks::Lock;
use crate::shared;
use crate::shared::change::{self, Change};
use crate::shared::model_store::{CURRENT_FILE, PREVIOUS_FILE, read_file, write_file};

#[pg_extern]
fn load_model(path: &[u8]) -> String {
    let path = Path::new(OsStr::from_bytes(path));
    let read = || {
        let mut model = Vec::new();
        let limit = shared::get().model.capacity() as u64 + 1;
        // Opening a pipe would wait beyond any cancel.
        if !path.metadata()?.is_file() {
            return Err(std::io::Error::other("it is not a regular file"));
        }
        std::fs::File::open(path)?.take(limit).read_to_end(&mut model)?;
        Ok(model)
    };
    swap("load", read, path)
}

#[pg_extern]
fn revert_model(to_shipped: bool) -> String {
    swap(
        "revert",
        || if to_shipped { Ok(SHIPPED_MODEL.to_vec()) } else { read_file(PREVIOUS_FILE) },
        Path::new(PREVIOUS_FILE),
    )
}

/// Returns the new model's name. On any error the old model stays.
fn swap(action: &str, read: impl FnOnce() -> std::io::Result<Vec<u8>>, source: &Path) -> String {
    let shared = shared::get();
    let store = &shared.model;
    let refuse = |reason: String| -> ! {
        fail(
            ERRCODE_INVALID_PARAMETER_VALUE,
            format!("could not load model \"{}\": {reason}", source.display()),
        )
    };
    // SAFETY: only reads the catalogs.
    if unsafe { !pg_sys::superuser() } {
        // One model serves every database, so no grant in one of them is enough.
        fail(
            PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE,
            "must be superuser to change the model".into(),
        );
    }
    Lock::Model.take();
    let model = read().and_then(|model| store.check_size(model.len()).map(|()| model));
    let model = model.unwrap_or_else(|error| refuse(error.to_string()));
    command::try_model(&model, Device::Cpu).unwrap_or_else(|error| refuse(error.to_string()));

    store.note_tried(&model);

    let stored = read_file(CURRENT_FILE).and_then(|current| {
        if current == model {
            Ok(())
        } else {
            write_file(PREVIOUS_FILE, &current).and_then(|()| write_file(CURRENT_FILE, &model))
        }
    });
    stored.unwrap_or_else(|error| {
        fail(ERRCODE_IO_ERROR, format!("could not write {CURRENT_FILE}: {error}"))
    });
    let before = store.name();
    store.activate(&model);
    shared.scorer.doorbell.wake();
    Change::new("model", action)
        .between(Some(before.as_bytes()), Some(store.name().as_bytes()))
        .publish(&change::possibly_guarded());
    store.name()
}
