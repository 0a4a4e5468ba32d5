//! Writes a baseline as `sqlguard.export_policy()` does, while the scan goes on.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use sqlguard_detect::identify;
use sqlguard_logs::Session;
use sqlguard_shape::{Dialect, Fingerprint, SHAPE_VERSION};

use crate::destination::Destination;
use crate::output::{self, counted, text};

const MAX_ENTRIES: usize = 500_000;

pub struct BaselineFile {
    file: Destination,
    default_role: Option<String>,
    written: HashSet<(Vec<u8>, Fingerprint)>,
    has_failed: bool,
}

impl BaselineFile {
    pub fn create(
        path: PathBuf,
        inputs: &[PathBuf],
        default_role: Option<String>,
    ) -> anyhow::Result<Self> {
        let mut file = Destination::create(path, inputs, 0o600)?;
        file.write(r#"{"format": 1, "exceptions": [], "baselines": ["#)?;
        Ok(Self { file, default_role, written: HashSet::new(), has_failed: false })
    }

    pub fn add(&mut self, sql: &[u8], dialect: Dialect, session: &Session) -> anyhow::Result<()> {
        self.write(sql, dialect, session).inspect_err(|_| self.has_failed = true)
    }

    fn write(&mut self, sql: &[u8], dialect: Dialect, session: &Session) -> anyhow::Result<()> {
        let named = Some(session.role).filter(|role| !role.is_empty());
        let role = named.or(self.default_role.as_ref().map(String::as_bytes));
        let role = role.context("it names no role for the baseline; give --role or --prefix")?;
        let identity = identify(sql, dialect);
        if identity.shape.is_empty() || !self.written.insert((role.to_vec(), identity.fingerprint))
        {
            return Ok(());
        }
        ensure!(self.written.len() <= MAX_ENTRIES, "a baseline may hold {MAX_ENTRIES} statements");
        let entry = serde_json::json!({
            "login_role": text(role),
            "fingerprint": identity.fingerprint.to_string(),
            "statement": text(&identity.shape),
            "specimen": identity.specimen.as_deref().map(text),
            "shape_version": SHAPE_VERSION,
            "first_seen": humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string(),
        });
        self.file.write(&format!("{}\n{entry}", if self.written.len() > 1 { "," } else { "" }))
    }

    /// With a file missing from it, a baseline would make that file's traffic look new.
    pub fn finish(mut self, has_every_file: bool) -> anyhow::Result<()> {
        let path = self.file.path.display().to_string();
        ensure!(!self.has_failed && has_every_file, "{path} was not written");
        ensure!(
            !self.written.is_empty() || !self.file.has_content,
            "{path} was left as it is, since no statement could be learned"
        );
        self.file.write("\n]}\n")?;
        self.file.finish()?;
        output::say(format_args!(
            "Wrote {} to {path}.",
            counted(self.written.len() as u64, "statement")
        ));
        Ok(())
    }
}
