//! Hands a standby's parcel of alerts to its primary, for the extension.

use std::collections::HashMap;
use std::io::Read;

use anyhow::{anyhow, bail};
use libpq::connection::Info;

use crate::Outcome;
use crate::connection::Connection;

/// Reads a connection string, a database's name and the parcel, with a zero byte between them.
pub fn run() -> anyhow::Result<Outcome> {
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input)?;
    let [conninfo, database, parcel] = input.splitn(3, |&byte| byte == 0).collect::<Vec<_>>()[..]
    else {
        bail!("the input has no parcel");
    };
    // libpq's own message could quote a password.
    let given = Info::from(str::from_utf8(conninfo)?)
        .map_err(|_| anyhow!("sqlguard.primary_conninfo is not a connection string"))?;
    // Of several hosts, libpq then finds the one that is the primary now.
    let mut parameters =
        HashMap::from([("target_session_attrs", "read-write"), ("connect_timeout", "5")]);
    parameters.extend(
        given.iter().filter_map(|option| Some((option.keyword.as_str(), option.val.as_deref()?))),
    );
    parameters.insert("dbname", str::from_utf8(database)?);
    let primary = Connection::open(parameters, false)?;
    // The standby waits for its own replay of the commit, and no other standby should hold that up.
    primary.ask("SET synchronous_commit = local", &[])?;
    primary.ask("SELECT sqlguard.deliver($1)", &[parcel])?;
    Ok(Outcome::Clean)
}
