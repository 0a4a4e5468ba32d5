//! The hooks at which a statement starts to run. They cover what analysis does not see again.

use std::ffi::{c_char, c_int};

use pgrx::pg_sys::{self, PlannedStmt, ProcessUtilityContext, QueryDesc};

use super::{attend, enforce, foreign_keys, is_active, is_transaction_control, memo};
use super::{runs, setting_changes, utility};
use crate::guard::judge::Arrival;
use crate::guard::{lessons, outcome, session};
use crate::server::{self, Local, catalog, global, settings};

static NEXT_EXECUTOR_START: Local<pg_sys::ExecutorStart_hook_type> = Local::new(None);
static NEXT_UTILITY: Local<pg_sys::ProcessUtility_hook_type> = Local::new(None);

unsafe extern "C-unwind" {
    fn standard_ExecutorStart(query: *mut QueryDesc, flags: c_int);
    fn standard_ProcessUtility(
        statement: *mut PlannedStmt,
        text: *const c_char,
        read_only_tree: bool,
        context: ProcessUtilityContext::Type,
        parameters: pg_sys::ParamListInfo,
        environment: *mut pg_sys::QueryEnvironment,
        receiver: *mut pg_sys::DestReceiver,
        completion: *mut pg_sys::QueryCompletion,
    );
}

/// # Safety
/// No hook can be called meanwhile.
pub unsafe fn install() {
    // SAFETY: as the caller promises.
    unsafe {
        NEXT_EXECUTOR_START
            .set((&raw mut pg_sys::ExecutorStart_hook).replace(Some(executor_start)));
        NEXT_UTILITY.set((&raw mut pg_sys::ProcessUtility_hook).replace(Some(process_utility)));
    }
}

/// The text, if it is what the client sent. A portal holds its own copy of that. A parallel worker
/// is given the text of whatever statement it helps with, which its leader has dealt with.
unsafe fn clients_text<'a>(source: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: both texts outlive the statement.
    let (text, sent) =
        unsafe { (server::bytes(source), server::bytes(global!(debug_query_string))) };
    (global!(ParallelWorkerNumber) < 0 && text == sent).then_some(text)
}

/// Judges a client's saved statement again. In `log` mode that would only count it twice.
unsafe fn rejudge(source: *const c_char) {
    // SAFETY: the caller's frame owns nothing.
    unsafe {
        if is_active()
            && settings::blocks()
            && !memo::holds(source)
            && let Some(text) = clients_text(source)
        {
            enforce(text, Arrival::Saved);
        }
    }
}

#[inline]
unsafe fn note_run(source: *const c_char) {
    if lessons::are_waiting() && is_active() && super::IsTransactionState() {
        // SAFETY: the text outlives the statement.
        attend(|| lessons::note_run(unsafe { memo::text(source) }));
    }
}

/// A superuser can change that catalog as any table.
#[inline]
unsafe fn may_write_stored_settings(statement: &PlannedStmt) -> bool {
    // A statement's target is its first table, unless a WITH has one too.
    let candidates = match statement.commandType {
        _ if statement.hasModifyingCTE => usize::MAX,
        pg_sys::CmdType::CMD_SELECT => return false,
        _ => 1,
    };
    // SAFETY: the caller passes a valid plan.
    unsafe { server::items::<pg_sys::RangeTblEntry>(statement.rtable) }
        .take(candidates)
        .any(|table| table.relid == catalog::STORED_SETTINGS)
}

unsafe extern "C-unwind" fn executor_start(query: *mut QueryDesc, flags: c_int) {
    // SAFETY: the server passes a valid pointer, and this frame owns nothing.
    unsafe {
        // This plan was fetched before the backend noticed the change.
        if session::catch_up() {
            rejudge((*query).sourceText);
        }
        note_run((*query).sourceText);
        NEXT_EXECUTOR_START.get().unwrap_or(standard_ExecutorStart)(query, flags);
        foreign_keys::note_start(query);
        if outcome::is_watching() {
            runs::begin_query(query);
        }
        if may_write_stored_settings(&*(*query).plannedstmt) {
            setting_changes::watch_stored();
        }
    }
}

#[allow(clippy::too_many_arguments)]
unsafe extern "C-unwind" fn process_utility(
    statement: *mut PlannedStmt,
    text: *const c_char,
    read_only_tree: bool,
    context: ProcessUtilityContext::Type,
    parameters: pg_sys::ParamListInfo,
    environment: *mut pg_sys::QueryEnvironment,
    receiver: *mut pg_sys::DestReceiver,
    completion: *mut pg_sys::QueryCompletion,
) {
    // SAFETY: the server passes valid pointers, and this frame owns nothing.
    unsafe {
        let command = (*statement).utilityStmt;
        let is_top_level = context == ProcessUtilityContext::PROCESS_UTILITY_TOPLEVEL;
        // The server never analyses a prepared utility statement again.
        if is_top_level && !is_transaction_control(command) {
            session::catch_up();
            rejudge(text);
            note_run(text);
        }
        if utility::prepare_for(command, is_top_level) == utility::Course::Skip {
            return;
        }
        let watched = match outcome::is_watching() {
            false => None,
            true if is_transaction_control(command) => {
                outcome::close_all();
                None
            }
            true => runs::begin_command(&*statement, text),
        };
        // A command that commits may free its own nodes.
        let tag = (*command).type_;
        let next = NEXT_UTILITY.get().unwrap_or(standard_ProcessUtility);
        next(
            statement,
            text,
            read_only_tree,
            context,
            parameters,
            environment,
            receiver,
            completion,
        );
        if tag == pg_sys::NodeTag::T_AlterSystemStmt {
            setting_changes::after_alter_system();
        }
        if let Some(watched) = watched {
            runs::end_command(watched, text, completion);
        }
    }
}
