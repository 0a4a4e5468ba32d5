//! Measures the statements of flagged texts as they run: their rows, and the tables that they use.
//!
//! No hook is installed for the end of a query, since every statement would pay for it. A flagged
//! query is given a counter, which is read when the query's memory is freed.

use std::ffi::{c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use pgrx::pg_sys::{self, Node, NodeTag, Oid, PlannedStmt, QueryDesc, RangeTblEntry, RangeVar};
use sqlguard_shape::lexer::{LexemeKind, Lexer};

use super::{attend, memo};
use crate::guard::outcome::{self, Step};
use crate::server::{self, global};

struct Run {
    step: Step,
    is_last: bool,
    state: *const pg_sys::EState,
    counter: *const pg_sys::Instrumentation,
}

/// The client's text.
///
/// # Safety
/// The result must not outlive the statement.
unsafe fn sent<'a>() -> &'a [u8] {
    // SAFETY: as the caller promises.
    unsafe { memo::text(global!(debug_query_string)) }
}

/// Whether no other statement follows this one in its text.
fn is_last(text: &[u8], statement: &PlannedStmt) -> bool {
    let rest = text.get((statement.stmt_location.max(0) + statement.stmt_len) as usize..);
    let rest = rest.filter(|_| statement.stmt_len > 0).unwrap_or_default();
    Lexer::new(rest, server::dialect()).all(|lexeme| {
        matches!(lexeme.kind, LexemeKind::LineComment | LexemeKind::BlockComment)
            || rest[lexeme.start] == b';'
    })
}

/// # Safety
/// The query has just been started, and the caller's frame owns nothing.
#[cold]
pub unsafe fn begin_query(query: *mut QueryDesc) {
    // SAFETY: the query is valid. The run, the counter and the callback last as long as its memory.
    attend(|| unsafe {
        let (text, statement) = (memo::text((*query).sourceText), &*(*query).plannedstmt);
        let is_explained =
            (*(*query).estate).es_top_eflags & pg_sys::EXEC_FLAG_EXPLAIN_ONLY as i32 != 0;
        let Some(step) = outcome::begin(text, sent(), false, || planned_relations(statement))
        else {
            return;
        };
        if !step.is_own || is_explained {
            return step.report(None);
        }
        let memory = (*(*query).estate).es_query_cxt;
        let callback = pgrx::PgMemoryContexts::For(memory).switch_to(|_| {
            // pg_stat_statements and auto_explain take over a counter that is there, and need all of it.
            if (*query).totaltime.is_null() {
                let all = pg_sys::InstrumentOption::INSTRUMENT_ALL as i32;
                (*query).totaltime = pg_sys::InstrAlloc(1, all, false);
            }
            pg_sys::palloc0(size_of::<pg_sys::MemoryContextCallback>())
                .cast::<pg_sys::MemoryContextCallback>()
        });
        let (state, counter) = ((*query).estate, (*query).totaltime);
        let run = Run { step, is_last: is_last(text, statement), state, counter };
        (*callback).func = Some(end_query);
        (*callback).arg = Box::into_raw(Box::new(run)).cast();
        pg_sys::MemoryContextRegisterResetCallback(memory, callback);
    });
}

/// Runs after an error too.
unsafe extern "C-unwind" fn end_query(run: *mut c_void) {
    // SAFETY: `begin_query` made the box, and the query's memory is not freed yet.
    let (run, state, counter, was_cut_short) = unsafe {
        let run = Box::from_raw(run.cast::<Run>());
        let (state, counter) = (&*run.state, &*run.counter);
        // The clock is set back to zero at the end of each fetch. Its type differs between versions.
        let clock = std::slice::from_raw_parts(
            (&raw const counter.starttime).cast::<u8>(),
            size_of_val(&counter.starttime),
        );
        (run, state, counter, clock.iter().any(|&byte| byte != 0))
    };
    let _ = catch_unwind(AssertUnwindSafe(|| {
        let counted = (counter.ntuples + counter.tuplecount) as u64;
        if run.is_last && (state.es_finished || counter.running) && !was_cut_short {
            outcome::close(run.step.text_hash());
        }
        run.step.report(Some(counted.max(state.es_processed)));
    }));
}

/// The tables and views whose privileges are checked, and so no partition that the planner added.
unsafe fn planned_relations(statement: &PlannedStmt) -> Vec<Oid> {
    #[cfg(any(feature = "pg14", feature = "pg15"))]
    let is_named = |entry: &&RangeTblEntry| entry.requiredPerms != 0;
    #[cfg(not(any(feature = "pg14", feature = "pg15")))]
    let is_named = |entry: &&RangeTblEntry| entry.perminfoindex != 0;
    // SAFETY: the caller passes a valid plan.
    unsafe { server::items(statement.rtable) }.filter(is_named).map(|entry| entry.relid).collect()
}

/// A utility statement of a flagged text, while it runs.
#[derive(Clone, Copy)]
pub struct Command {
    text_hash: u64,
    is_last: bool,
    /// It runs no query that could count its rows.
    copies_table: bool,
}

/// # Safety
/// The statement is about to run in a live transaction, and the caller's frame owns nothing.
#[cold]
pub unsafe fn begin_command(statement: &PlannedStmt, source: *const c_char) -> Option<Command> {
    let mut command = None;
    // SAFETY: as the caller promises.
    attend(|| unsafe {
        let (text, node) = (memo::text(source), statement.utilityStmt);
        let saves_text = pgrx::is_a(node, NodeTag::T_PrepareStmt);
        let Some(step) = outcome::begin(text, sent(), saves_text, || commanded_relations(node))
        else {
            return;
        };
        let copies_table = pgrx::is_a(node, NodeTag::T_CopyStmt)
            && !(*node.cast::<pg_sys::CopyStmt>()).relation.is_null();
        command = step.is_own.then(|| Command {
            text_hash: step.text_hash(),
            is_last: is_last(text, statement),
            copies_table,
        });
        step.report(None);
    });
    command
}

/// # Safety
/// As for `begin_command`, after the statement has succeeded.
#[cold]
pub unsafe fn end_command(
    command: Command,
    source: *const c_char,
    completion: *mut pg_sys::QueryCompletion,
) {
    // SAFETY: as the caller promises.
    attend(|| unsafe {
        if command.copies_table
            && let Some(step) = outcome::begin(memo::text(source), sent(), false, Vec::new)
        {
            step.report(completion.as_ref().map(|completion| completion.nprocessed));
        }
        if command.is_last {
            outcome::close(command.text_hash);
        }
    });
}

/// The tables that a command reads, changes or drops without a query.
unsafe fn commanded_relations(node: *mut Node) -> Vec<Oid> {
    // SAFETY: each node has the type that its tag names.
    unsafe {
        let names: Vec<*const RangeVar> = match (*node).type_ {
            NodeTag::T_CopyStmt => vec![(*node.cast::<pg_sys::CopyStmt>()).relation],
            NodeTag::T_AlterTableStmt => vec![(*node.cast::<pg_sys::AlterTableStmt>()).relation],
            NodeTag::T_TruncateStmt => {
                server::items((*node.cast::<pg_sys::TruncateStmt>()).relations)
                    .map(std::ptr::from_ref)
                    .collect()
            }
            NodeTag::T_DropStmt
                if (*node.cast::<pg_sys::DropStmt>()).removeType
                    == pg_sys::ObjectType::OBJECT_TABLE =>
            {
                server::items::<pg_sys::List>((*node.cast::<pg_sys::DropStmt>()).objects)
                    .map(|parts| {
                        pg_sys::makeRangeVarFromNameList(std::ptr::from_ref(parts).cast_mut())
                            .cast_const()
                    })
                    .collect()
            }
            _ => Vec::new(),
        };
        let look_up = |name| {
            let (no_lock, may_be_missing) =
                (pg_sys::NoLock as i32, pg_sys::RVROption::RVR_MISSING_OK);
            pg_sys::RangeVarGetRelidExtended(
                name,
                no_lock,
                may_be_missing,
                None,
                std::ptr::null_mut(),
            )
        };
        names.into_iter().filter(|name| !name.is_null()).map(look_up).collect()
    }
}
