//! A report from a guarded database's alerts.

use std::collections::HashMap;

use anyhow::{Context, bail, ensure};
use libpq::{Connection, Status};

use super::Report;

pub fn read(dbname: &str, limit: u32) -> anyhow::Result<Report> {
    let mut parameters = HashMap::from([("fallback_application_name", "sqlguard")]);
    parameters.extend((!dbname.is_empty()).then_some(("dbname", dbname)));
    let connection = Connection::with_params(&parameters, true).context("could not connect")?;
    let ask = |sql: &str| {
        let result = connection.exec(sql);
        if !matches!(result.status(), Status::TuplesOk | Status::CommandOk) {
            bail!("the server answered: {}", result.error_message()?.unwrap_or_default());
        }
        Ok(if result.ntuples() > 0 {
            result.value(0, 0).unwrap_or_default().to_vec()
        } else {
            Vec::new()
        })
    };
    ask("SET client_encoding = 'UTF8'")?;
    // The database's owner could have put look-alike functions on the path.
    ask("SET search_path = pg_catalog, pg_temp")?;
    let installed = ask("SELECT extversion FROM pg_extension WHERE extname = 'pg_sqlguard'")?;
    ensure!(
        !installed.is_empty(),
        "pg_sqlguard is not installed in database \"{}\"",
        connection.db()?
    );
    let report = ask(&include_str!("report.sql").replace(":limit", &limit.to_string()))?;
    Ok(serde_json::from_slice(&report)?)
}
