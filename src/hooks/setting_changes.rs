//! Records the changes that sessions make to the guard's settings. The recorder notices the rest.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};

use pgrx::pg_sys::{self, Oid, XactEvent};
use pgrx::prelude::*;

use super::attend;
use crate::guard::paging;
use crate::server::catalog::{self, SETTING_PREFIX, Scope, StoredSettings, Values};
use crate::server::{self, Local, global, process, report, settings};
use crate::shared::change::{self, Change};
use crate::shared::databases;
use crate::shared::record::{self, Record};

/// The settings of roles and databases before this transaction touched them.
static STORED_BEFORE: Local<Option<BTreeMap<Scope, StoredSettings>>> = Local::new(None);
/// What is recorded, and in which databases, if this transaction commits.
static AT_COMMIT: Local<Vec<(Change, Vec<u32>)>> = Local::new(Vec::new());
/// Whether the database was guarded before this transaction created or dropped anything.
static WAS_GUARDED: Local<Option<bool>> = Local::new(None);
static HEARS_OF_COMMITS: Local<bool> = Local::new(false);
static SYSTEM_BEFORE: Local<Values> = Local::new(Values::new());

/// Records that a session's setting is about to get `value`, by a command or a connection option.
///
/// # Safety
/// `variable` is that setting's, and the caller's frame owns nothing.
pub unsafe fn note_session<T: Copy>(name: &CStr, variable: *mut T, value: T, is_option: bool) {
    if global!(InitializingParallelWorker) || process::is_exempt() || !super::IsTransactionState() {
        return;
    }
    attend(|| {
        if global!(MyDatabaseId) == Oid::INVALID || !databases::is_guarded() {
            return;
        }
        // An option overrides the role's value, which the server has yet to read.
        let before = (!is_option).then(|| settings::show(name));
        // SAFETY: the server spells only the value that is in the variable. The old one is put back.
        let after = unsafe {
            let old = variable.replace(value);
            let after = settings::show(name);
            variable.write(old);
            after
        };
        let change =
            Change::of_setting(if is_option { "connect" } else { "set" }, name.to_bytes(), b"")
                .between(before.as_deref(), Some(&after));
        if paging::is_rare(&change) {
            change.log(Some(&databases::here().name()), 1);
        }
        record::enqueue(&Record::Change(Box::new(change)), 1);
    });
}

fn hear_of_commit() {
    if !HEARS_OF_COMMITS.replace(true) {
        // SAFETY: the callback stays valid for the life of the process.
        unsafe { pg_sys::RegisterXactCallback(Some(at_transaction_end), std::ptr::null_mut()) };
    }
}

/// Call before a statement that may change `pg_db_role_setting`.
#[cold]
pub fn watch_stored() {
    attend(|| {
        hear_of_commit();
        STORED_BEFORE.set(STORED_BEFORE.take().or_else(|| Some(catalog::stored_settings())));
    });
}

/// Call before a statement that may create or drop the extension.
pub fn watch_extension() {
    attend(|| {
        hear_of_commit();
        WAS_GUARDED.set(WAS_GUARDED.get().or_else(|| Some(databases::is_guarded())));
    });
}

#[pg_guard]
unsafe extern "C-unwind" fn at_transaction_end(event: XactEvent::Type, _argument: *mut c_void) {
    match event {
        XactEvent::XACT_EVENT_PRE_COMMIT | XactEvent::XACT_EVENT_PRE_PREPARE => {
            if let Some(was_guarded) = WAS_GUARDED.take() {
                note_extension(was_guarded);
            }
            if let Some(before) = STORED_BEFORE.take() {
                AT_COMMIT.set(stored_changes(before));
            }
        }
        XactEvent::XACT_EVENT_COMMIT | XactEvent::XACT_EVENT_PREPARE => {
            AT_COMMIT.take().iter().for_each(|(change, databases)| change.publish(databases));
        }
        _ => drop((STORED_BEFORE.take(), AT_COMMIT.take(), WAS_GUARDED.take())),
    }
}

fn see_own_changes() {
    // SAFETY: the transaction is live.
    unsafe { pg_sys::CommandCounterIncrement() };
}

/// The look also tells other processes whether the database is guarded now.
fn note_extension(was_guarded: bool) {
    see_own_changes();
    if !databases::is_guarded() && was_guarded {
        Change::new("extension", "drop").log(Some(&databases::here().name()), 1);
    }
}

fn stored_changes(mut before: BTreeMap<Scope, StoredSettings>) -> Vec<(Change, Vec<u32>)> {
    see_own_changes();
    let mut after = catalog::stored_settings();
    for &scope in before.keys() {
        after.entry(scope).or_default();
    }
    let mut changes = Vec::new();
    for (scope, now) in after.into_iter().filter(|(_, now)| !now.is_from_elsewhere) {
        let then = before.remove(&scope).unwrap_or_default().values;
        if then == now.values {
            continue;
        }
        if now.values.iter().any(|(name, value)| then.get(name) != Some(value)) {
            warn_if_group(scope.role.into());
        }
        let databases =
            if scope.database == 0 { change::possibly_guarded() } else { vec![scope.database] };
        let found = Change::of_settings("alter", &describe(scope), &then, &now.values);
        changes.extend(found.into_iter().map(|change| (change, databases.clone())));
    }
    changes
}

fn describe(scope: Scope) -> Vec<u8> {
    let mut words = match scope.role {
        0 => b" for all roles".to_vec(),
        role => [&b" for role "[..], &server::role_name(role.into())].concat(),
    };
    if scope.database != 0 {
        words.extend(
            [&b" in database "[..], &catalog::database_name(scope.database.into())].concat(),
        );
    }
    words
}

fn warn_if_group(role: Oid) {
    if role != Oid::INVALID && catalog::is_group(role) {
        report::warn(
            "a setting of pg_sqlguard on a group role does not apply to its members",
            "Set it on each role that logs in. The view sqlguard.coverage shows what applies to each.",
        );
    }
}

/// The guard's settings in the file that ALTER SYSTEM writes, one `name = 'value'` on each line.
fn system_settings() -> Values {
    let file = std::fs::read("postgresql.auto.conf").unwrap_or_default();
    let split = |line: &[u8]| {
        let (name, value) = line.split_at(memchr::memmem::find(line, b" = '")?);
        let (name, value) = (name.to_ascii_lowercase(), value[4..].strip_suffix(b"'")?);
        name.starts_with(SETTING_PREFIX).then(|| (name, value.to_vec()))
    };
    file.split(|&byte| byte == b'\n').filter_map(split).collect()
}

pub fn before_alter_system() {
    attend(|| SYSTEM_BEFORE.set(system_settings()));
}

/// No rollback undoes the command, so it is recorded at once.
pub fn after_alter_system() {
    attend(|| {
        for change in
            Change::of_settings("alter system", b"", &SYSTEM_BEFORE.take(), &system_settings())
        {
            change.publish(&change::possibly_guarded());
        }
    });
}
