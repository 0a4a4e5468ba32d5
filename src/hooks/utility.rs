//! Utility commands that concern the guard itself.

use pgrx::pg_sys::{self, AlterTableType, Node, NodeTag, ObjectType};

use super::{attend, citus, lockdown, setting_changes};
use crate::server::catalog::SETTING_PREFIX;
use crate::server::{self, SCHEMA, global, report};
use crate::shared::databases::{self, Change};

#[derive(PartialEq)]
pub enum Course {
    Run,
    Skip,
}

/// # Safety
/// The command is valid and about to run, and the caller's frame owns nothing.
pub unsafe fn prepare_for(command: *mut Node, is_top_level: bool) -> Course {
    lockdown::allow_stored_settings(false);
    // SAFETY: each node has the type that its tag names.
    unsafe {
        match (*command).type_ {
            NodeTag::T_AlterDatabaseSetStmt => {
                let command = &*command.cast::<pg_sys::AlterDatabaseSetStmt>();
                prepare_to_store(&*command.setstmt, command.dbname, is_top_level);
            }
            NodeTag::T_AlterRoleSetStmt => {
                let command = &*command.cast::<pg_sys::AlterRoleSetStmt>();
                prepare_to_store(&*command.setstmt, command.database, is_top_level);
            }
            NodeTag::T_AlterSystemStmt => setting_changes::before_alter_system(),
            NodeTag::T_CreateExtensionStmt | NodeTag::T_DropOwnedStmt => {
                setting_changes::watch_extension()
            }
            NodeTag::T_DropStmt
                if matches!(
                    (*command.cast::<pg_sys::DropStmt>()).removeType,
                    ObjectType::OBJECT_EXTENSION | ObjectType::OBJECT_SCHEMA
                ) =>
            {
                setting_changes::watch_extension();
            }
            NodeTag::T_RenameStmt
                if (*command.cast::<pg_sys::RenameStmt>()).renameType
                    != ObjectType::OBJECT_ROLE => {}
            NodeTag::T_CreateRoleStmt | NodeTag::T_DropRoleStmt | NodeTag::T_RenameStmt => {
                attend(|| databases::announce(Change::Roles));
            }
            NodeTag::T_CreatePublicationStmt
                if (*command.cast::<pg_sys::CreatePublicationStmt>()).for_all_tables =>
            {
                attend(warn_of_publication);
            }
            NodeTag::T_AlterTableStmt if switches_own_triggers(&*command.cast()) => {
                return Course::Skip;
            }
            _ => {}
        }
    }
    Course::Run
}

/// `pg_restore --create` sends all of a new database's settings as one query, from within it and
/// before it has the extension. Nothing is guarded there yet, so nothing can be switched off.
/// Citus copies stored settings to its workers, in long queries and through functions.
unsafe fn prepare_to_store(
    setting: &pg_sys::VariableSetStmt,
    database: *const std::ffi::c_char,
    is_top_level: bool,
) {
    // SAFETY: the name is a C string, or null for RESET ALL.
    let name = unsafe { server::bytes(setting.name) };
    if name.iter().zip(SETTING_PREFIX).all(|(one, other)| one.eq_ignore_ascii_case(other)) {
        setting_changes::watch_stored();
    }
    attend(|| {
        // SAFETY: the name is a C string, and a utility command runs in a transaction.
        let is_here =
            || unsafe { pg_sys::get_database_oid(database, true) } == global!(MyDatabaseId);
        let is_restored =
            is_top_level && !database.is_null() && is_here() && !databases::is_guarded();
        lockdown::allow_stored_settings(is_restored || citus::is_from_node());
    });
}

fn warn_of_publication() {
    if databases::is_guarded() {
        report::warn(
            "a publication FOR ALL TABLES includes the tables of pg_sqlguard",
            "Install the same version of pg_sqlguard on each subscriber, or publish by table or schema.",
        );
    }
}

/// `pg_restore --disable-triggers` sends this for each table. The guard's own triggers are what lets
/// restored rows in beside those that it has written meanwhile, so they stay as they are.
unsafe fn switches_own_triggers(command: &pg_sys::AlterTableStmt) -> bool {
    let is_switch = |part: &pg_sys::AlterTableCmd| {
        matches!(part.subtype, AlterTableType::AT_DisableTrigAll | AlterTableType::AT_EnableTrigAll)
    };
    // SAFETY: the command names a table, and lists its parts.
    unsafe {
        server::bytes((*command.relation).schemaname) == SCHEMA.to_bytes()
            && databases::seems_guarded()
            && server::items(command.cmds).all(is_switch)
    }
}
