//! Writes a baseline as `sqlguard.export_policy()` does, while the scan goes on.

use std::collections::HashSet;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use sqlguard_detect::identify;
use sqlguard_logs::Session;
use sqlguard_shape::{Dialect, Fingerprint, SHAPE_VERSION};
use tempfile::NamedTempFile;

use crate::output::text;

const MAX_ENTRIES: usize = 500_000;

pub struct BaselineFile {
    path: PathBuf,
    /// It takes the path's place only when it is whole.
    file: BufWriter<NamedTempFile>,
    default_role: Option<String>,
    written: HashSet<(Vec<u8>, Fingerprint)>,
    has_failed: bool,
}

impl BaselineFile {
    pub fn create(path: PathBuf, default_role: Option<String>) -> anyhow::Result<Self> {
        let folder = std::path::absolute(&path)?.with_file_name("");
        let file = NamedTempFile::new_in(folder)
            .with_context(|| format!("could not write {}", path.display()))?;
        let mut file = BufWriter::new(file);
        write!(file, r#"{{"format": 1, "exceptions": [], "baselines": ["#)?;
        Ok(Self { path, file, default_role, written: HashSet::new(), has_failed: false })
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
        Ok(write!(self.file, "{}\n{entry}", if self.written.len() > 1 { "," } else { "" })?)
    }

    pub fn finish(mut self) -> anyhow::Result<()> {
        ensure!(!self.has_failed, "{} was not written", self.path.display());
        writeln!(self.file, "\n]}}")?;
        self.file.into_inner()?.persist(&self.path)?;
        eprintln!("Wrote {} statements to {}.", self.written.len(), self.path.display());
        Ok(())
    }
}
