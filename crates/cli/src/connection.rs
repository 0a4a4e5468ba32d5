//! A connection to a guarded database.

use std::collections::HashMap;

use anyhow::{Context, bail};
use libpq::{Format, Status};

pub struct Connection(libpq::Connection);

impl Connection {
    /// With `expands`, `dbname` may be a URL or a connection string.
    pub fn open(mut parameters: HashMap<&str, &str>, expands: bool) -> anyhow::Result<Self> {
        parameters.entry("fallback_application_name").or_insert("sqlguard");
        let connection = libpq::Connection::with_params(&parameters, expands);
        let connection = Self(connection.context("could not connect")?);
        // The database's owner could have put look-alike functions on the path.
        connection.ask("SET search_path = pg_catalog, pg_temp", &[])?;
        Ok(connection)
    }

    /// Returns the first value of the answer. Each argument is in its type's binary form.
    pub fn ask(&self, sql: &str, arguments: &[&[u8]]) -> anyhow::Result<Vec<u8>> {
        let values: Vec<_> = arguments.iter().copied().map(Some).collect();
        let formats = vec![Format::Binary; values.len()];
        let result = self.0.exec_params(sql, &[], &values, &formats, Format::Text);
        if !matches!(result.status(), Status::TuplesOk | Status::CommandOk) {
            bail!("the server answered: {}", result.error_message()?.unwrap_or_default());
        }
        let value = if result.ntuples() > 0 { result.value(0, 0) } else { None };
        Ok(value.unwrap_or_default().to_vec())
    }

    pub fn database(&self) -> anyhow::Result<String> {
        Ok(self.0.db()?)
    }
}
