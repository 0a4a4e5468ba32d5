//! What the guard reads from the server's shared catalogs. Each function needs a live transaction.

use std::collections::BTreeMap;
use std::ops::ControlFlow::Continue;

use pgrx::pg_sys::{self, Oid};

use super::bytes;
use super::tables::Table;

/// `pg_db_role_setting`.
pub const STORED_SETTINGS: Oid = Oid::from_u32(2964);
pub const SETTING_PREFIX: &[u8] = b"sqlguard.";

/// Each database, and whether applications can work in it. A process with no database may ask.
pub fn databases() -> BTreeMap<u32, bool> {
    let mut found = BTreeMap::new();
    let _ = Table::open_catalog(pg_sys::DatabaseRelationId).scan(|row| {
        let is_in_use = row.is_true(c"datallowconn") && !row.is_true(c"datistemplate");
        found.extend(row.oid(c"oid").map(|oid| (oid.to_u32(), is_in_use)));
        Continue(())
    });
    found
}

pub fn database_name(database: Oid) -> Vec<u8> {
    // SAFETY: returns a C string, or null for a database that has been dropped.
    unsafe { bytes(pg_sys::get_database_name(database)).to_vec() }
}

/// For whom settings are stored. A 0 stands for all.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope {
    pub database: u32,
    pub role: u32,
}

/// Values by the setting's name.
pub type Values = BTreeMap<Vec<u8>, Vec<u8>>;

#[derive(Default)]
pub struct StoredSettings {
    /// The guard's own.
    pub values: Values,
    /// Another transaction wrote the row.
    pub is_from_elsewhere: bool,
}

pub fn stored_settings() -> BTreeMap<Scope, StoredSettings> {
    let mut found = BTreeMap::new();
    let _ = Table::open_catalog(STORED_SETTINGS).scan(|row| {
        let oid = |column| row.oid(column).unwrap_or(Oid::INVALID).to_u32();
        let split = |entry: &Vec<u8>| {
            let (name, value) = entry.split_at(memchr::memchr(b'=', entry)?);
            let name = name.to_ascii_lowercase();
            name.starts_with(SETTING_PREFIX).then(|| (name, value[1..].to_vec()))
        };
        let values = row.texts(c"setconfig").iter().filter_map(split).collect();
        found.insert(
            Scope { database: oid(c"setdatabase"), role: oid(c"setrole") },
            StoredSettings { values, is_from_elsewhere: !row.is_own() },
        );
        Continue(())
    });
    found
}

/// Whether the role cannot log in, or has members.
pub fn is_group(role: Oid) -> bool {
    let any = |catalog, matches: &dyn Fn(&super::tables::Row) -> bool| {
        let stop_at_match = |row: &super::tables::Row| {
            if matches(row) { std::ops::ControlFlow::Break(()) } else { Continue(()) }
        };
        Table::open_catalog(catalog).scan(stop_at_match).is_break()
    };
    any(pg_sys::AuthIdRelationId, &|row| row.oid(c"oid") == Some(role) && !row.is_true(c"rolcanlogin"))
        // pg_auth_members. From version 16 a role's creator is a member who inherits nothing.
        || any(Oid::from_u32(1261), &|row| {
            row.oid(c"roleid") == Some(role) && !row.is_true(c"admin_option")
        })
}

/// As it would be written in SQL, with its schema.
pub fn relation_name(relation: Oid) -> Option<Vec<u8>> {
    // SAFETY: each returns a C string, or null for what has been dropped.
    unsafe {
        let name = pg_sys::get_rel_name(relation);
        let schema = pg_sys::get_namespace_name(pg_sys::get_rel_namespace(relation));
        (!name.is_null()).then(|| bytes(pg_sys::quote_qualified_identifier(schema, name)).to_vec())
    }
}
