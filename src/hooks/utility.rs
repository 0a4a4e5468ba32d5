//! Utility commands that concern the guard itself.

use pgrx::pg_sys::{self, AlterTableType, Node, NodeTag, ObjectType};
use pgrx::prelude::*;

use super::{attend, lockdown};
use crate::server::{self, SCHEMA, global};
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
            NodeTag::T_AlterDatabaseSetStmt if is_top_level => {
                allow_restoring((*command.cast::<pg_sys::AlterDatabaseSetStmt>()).dbname);
            }
            NodeTag::T_AlterRoleSetStmt if is_top_level => {
                allow_restoring((*command.cast::<pg_sys::AlterRoleSetStmt>()).database);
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
unsafe fn allow_restoring(database: *const std::ffi::c_char) {
    if !database.is_null() {
        attend(|| {
            // SAFETY: the name is a C string, and a utility command runs in a transaction.
            let named = unsafe { pg_sys::get_database_oid(database, true) };
            lockdown::allow_stored_settings(
                named == global!(MyDatabaseId) && !databases::is_guarded(),
            );
        });
    }
}

fn warn_of_publication() {
    if databases::is_guarded() {
        pg_sys::panic::ErrorReport::new(
            PgSqlErrorCode::ERRCODE_WARNING,
            "a publication FOR ALL TABLES includes the tables of pg_sqlguard",
            "pg_sqlguard",
        )
        .set_hint("Install the same version of pg_sqlguard on each subscriber, or publish by table or schema.")
        .report(PgLogLevel::WARNING);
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
