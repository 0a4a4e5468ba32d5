//! Notices when the server's own values of the guard's settings change, at a reload or a restart.

use std::ffi::CString;

use pgrx::bgworkers::BackgroundWorker;
use serde_bytes::ByteBuf;

use crate::server::catalog::Values;
use crate::server::settings::{self, SECRET_SETTING};
use crate::server::{files, report};
use crate::shared;
use crate::shared::change::{self, Change};

/// The values that the server last ran with.
const FILE: &str = "pg_sqlguard/settings.json";

fn current() -> Values {
    let value = |name: CString| {
        let mut value = settings::show(&name);
        if name.as_bytes() == SECRET_SETTING && !value.is_empty() {
            // The file must show a change, and no password.
            value = sqlguard_shape::Fingerprint::of_shape(&value).to_string().into();
        }
        (name.into_bytes(), value)
    };
    settings::names().into_iter().map(value).collect()
}

fn read_last() -> Option<Values> {
    let pairs: Vec<(String, ByteBuf)> = serde_json::from_slice(&std::fs::read(FILE).ok()?).ok()?;
    Some(pairs.into_iter().map(|(name, value)| (name.into(), value.into_vec())).collect())
}

/// `action` says how the values came. For the launcher, which has no role's or database's settings.
pub fn note(action: &str) {
    shared::get().server_policy.publish();
    let (last, now) = (read_last(), BackgroundWorker::transaction(current));
    if last.as_ref() == Some(&now) {
        return;
    }
    // A setting that came or went with a release was changed by nobody.
    let mut before = now.clone();
    before.extend(last.into_iter().flatten().filter(|(name, _)| now.contains_key(name)));
    BackgroundWorker::transaction(|| {
        for change in Change::of_settings(action, b"", &before, &now) {
            change.publish(&change::possibly_guarded());
        }
    });
    let pairs: Vec<_> =
        now.iter().map(|(name, value)| (String::from_utf8_lossy(name), value)).collect();
    if let Err(error) = files::write_durably(FILE, &serde_json::to_vec(&pairs).unwrap_or_default())
    {
        report::log(format!("could not write {FILE}: {error}"));
    }
}
