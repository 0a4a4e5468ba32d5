//! A change to the guard's policy or evidence, on its way to the server log and `sqlguard.changes`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use serde_json::Value;

use super::record::{self, Record};
use crate::server::catalog::{self, Values};
use crate::server::settings::SECRET_SETTING;
use crate::server::{self, process, report};

/// A longer value is only in the table.
const MAX_LOGGED: usize = 4096;

/// A field has the name of the column that it is written to.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Change {
    pub changed_by: Option<ByteBuf>,
    pub client_addr: Option<String>,
    pub application_name: Option<ByteBuf>,
    pub server: String,
    pub subject: String,
    pub action: String,
    pub target: Option<ByteBuf>,
    /// JSON, as is `after`.
    pub before: Option<ByteBuf>,
    pub after: Option<ByteBuf>,
}

impl Change {
    /// One that this session makes. Reads the catalogs, unless this is a worker.
    pub fn new(subject: &str, action: &str) -> Self {
        let has_client = !process::is_own_worker();
        Self {
            changed_by: has_client.then(|| server::login_role().into()),
            client_addr: server::client_address(),
            application_name: has_client.then(|| server::application_name().into()),
            server: server::name().into(),
            subject: subject.into(),
            action: action.into(),
            ..Self::default()
        }
    }

    pub fn between(self, before: Option<&[u8]>, after: Option<&[u8]>) -> Self {
        let json = |text: &[u8]| record::json_for_server(&serde_bytes::Bytes::new(text)).into();
        Self { before: before.map(json), after: after.map(json), ..self }
    }

    /// `scope` follows the setting's name, as in ` for role app`.
    pub fn of_setting(action: &str, name: &[u8], scope: &[u8]) -> Self {
        Self { target: Some([name, scope].concat().into()), ..Self::new("setting", action) }
    }

    /// One for each setting that differs.
    pub fn of_settings(action: &str, scope: &[u8], before: &Values, after: &Values) -> Vec<Self> {
        let names: BTreeSet<&Vec<u8>> = before.keys().chain(after.keys()).collect();
        let describe = |name: &Vec<u8>| {
            let [before, after] = [before, after].map(|values| {
                let is_secret = |value: &[u8]| name == SECRET_SETTING && !value.is_empty();
                values
                    .get(name)
                    .map(|value| if is_secret(value) { b"(hidden)" } else { &value[..] })
            });
            Self::of_setting(action, name, scope).between(before, after)
        };
        names
            .into_iter()
            .filter(|&name| before.get(name) != after.get(name))
            .map(describe)
            .collect()
    }

    /// One line of JSON. `database` is the one whose data or session it concerns.
    pub fn log(&self, database: Option<&[u8]>, count: i64) {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let field = |bytes: &Option<ByteBuf>| bytes.as_ref().map(|bytes| text(bytes));
        let value = |json: &Option<ByteBuf>| match field(json) {
            Some(json) if json.len() > MAX_LOGGED => "(see sqlguard.changes)".into(),
            json => json.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or(Value::Null),
        };
        let fields = serde_json::json!({
            "severity": if self.action == "prune" { "info" } else { "notice" },
            "database": database.map(text),
            "changed_by": field(&self.changed_by),
            "client_addr": self.client_addr,
            "application_name": field(&self.application_name),
            "subject": self.subject,
            "action": self.action,
            "target": field(&self.target),
            "count": count,
            "before": value(&self.before),
            "after": value(&self.after),
        });
        report::log(format!("change {fields}"));
    }

    /// Logs it, and queues it for each of these databases. Reads no catalog.
    pub fn publish(&self, databases: &[u32]) {
        self.log(None, 1);
        let record = Record::Change(Box::new(self.clone()));
        for &database in databases {
            record::enqueue_for(database, &record, 1, server::now());
        }
    }
}

/// The databases that a change to the whole cluster is recorded in. Reads the catalogs.
pub fn possibly_guarded() -> Vec<u32> {
    let may_be_guarded = |&(database, is_in_use): &(u32, bool)| {
        super::get().databases.find(database.into()).map_or(is_in_use, |slot| slot.is_guarded())
    };
    catalog::databases().into_iter().filter(may_be_guarded).map(|(database, _)| database).collect()
}
