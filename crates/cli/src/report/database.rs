//! A report from the alerts of guarded databases.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, ensure};

use super::Options;
use super::content::Report;
use crate::connection::Connection;

struct Server {
    connection: Connection,
    /// The same for a database on a primary and on its standbys.
    database: Vec<u8>,
    name: Vec<u8>,
    is_standby: bool,
}

fn connect(dbname: &str) -> anyhow::Result<Server> {
    let parameters = HashMap::from_iter((!dbname.is_empty()).then_some(("dbname", dbname)));
    let connection = Connection::open(parameters, true)?;
    let ask = |sql| connection.ask(sql, &[]);
    for setting in ["SET client_encoding = 'UTF8'", "SET timezone = 'UTC'", "SET jit = off"] {
        ask(setting)?;
    }
    let (version, name) = (
        ask("SELECT extversion FROM pg_extension WHERE extname = 'pg_sqlguard'")?,
        connection.database()?,
    );
    ensure!(!version.is_empty(), "pg_sqlguard is not installed in database \"{name}\"");
    ensure!(version != b"0.1.0", "database \"{name}\" needs ALTER EXTENSION pg_sqlguard UPDATE");
    Ok(Server {
        database: ask(
            "SELECT ROW(system_identifier, current_database()) FROM pg_control_system()",
        )?,
        name: ask("SELECT ROW(sqlguard.server_name(), pg_postmaster_start_time())")?,
        is_standby: ask("SELECT pg_is_in_recovery()")? == b"t",
        connection,
    })
}

pub fn read(options: &Options) -> anyhow::Result<Report> {
    let names = if options.dbname.is_empty() { &[String::new()] } else { &options.dbname[..] };
    let mut servers = names.iter().map(|name| connect(name)).collect::<anyhow::Result<Vec<_>>>()?;
    servers.sort_by_key(|server| server.is_standby);
    let since = options.since.as_deref().unwrap_or("-infinity");
    let until = options.until.as_deref().unwrap_or("infinity");
    let range = [since.as_bytes(), until.as_bytes()];
    let is_in_order =
        servers[0].connection.ask("SELECT $1::text::timestamptz < $2::text::timestamptz", &range);
    ensure!(
        is_in_order.context("could not read --since or --until")? == b"t",
        "--since is not before --until"
    );

    let (mut report, mut databases, mut visited) =
        (Report::default(), HashSet::new(), HashSet::new());
    for server in servers.iter().filter(|server| visited.insert((&server.database, &server.name))) {
        let only_queued = [u8::from(!databases.insert(&server.database) && server.is_standby)];
        let limit = options.limit.min(i32::MAX as u32 - 1).to_be_bytes();
        let answer = server
            .connection
            .ask(include_str!("report.sql"), &[range[0], range[1], &only_queued, &limit])?;
        report.add(serde_json::from_slice(&answer)?);
    }
    let bound = |word, time: &Option<String>| {
        time.as_ref().map(|time| format!(" {word} {time}")).unwrap_or_default()
    };
    report.scope = format!(
        "Alerts{}{}. Times are in UTC.",
        bound("since", &options.since),
        bound("until", &options.until)
    );
    Ok(report)
}
