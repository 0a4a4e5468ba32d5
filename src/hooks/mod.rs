//! Where the server calls the guard.
//!
//! Each hook finishes its own work under pgrx's guard, and only then raises its error or calls the
//! next hook, from a frame that owns nothing. An application's error that passed through that
//! guard would lose its constraint name and other fields.

mod memo;

use std::ffi::{c_char, c_int};
use std::panic::AssertUnwindSafe;

use pgrx::PgTryBuilder;
use pgrx::pg_sys::{self, NodeTag, ParseState, PlannedStmt, Query, QueryDesc};

use crate::alert::Statement;
use crate::report::{self, Rejection};
use crate::server::{self, Local, global};
use crate::settings::{self, MODE, Mode};
use crate::{judge, probes, session};

static NEXT_POST_PARSE: Local<pg_sys::post_parse_analyze_hook_type> = Local::new(None);
static NEXT_EXECUTOR_START: Local<pg_sys::ExecutorStart_hook_type> = Local::new(None);
static NEXT_UTILITY: Local<pg_sys::ProcessUtility_hook_type> = Local::new(None);
static NEXT_EMIT_LOG: Local<pg_sys::emit_log_hook_type> = Local::new(None);

unsafe extern "C-unwind" {
    fn IsTransactionState() -> bool;
    fn InNoForceRLSOperation() -> bool;
    fn standard_ExecutorStart(query: *mut QueryDesc, flags: c_int);
    fn standard_ProcessUtility(
        statement: *mut PlannedStmt,
        text: *const c_char,
        read_only_tree: bool,
        context: pg_sys::ProcessUtilityContext::Type,
        parameters: pg_sys::ParamListInfo,
        environment: *mut pg_sys::QueryEnvironment,
        receiver: *mut pg_sys::DestReceiver,
        completion: *mut pg_sys::QueryCompletion,
    );
}

pub fn install() {
    // SAFETY: runs once, in the postmaster, before any hook can be called.
    unsafe {
        NEXT_POST_PARSE.set((&raw mut pg_sys::post_parse_analyze_hook).replace(Some(post_parse)));
        NEXT_EXECUTOR_START
            .set((&raw mut pg_sys::ExecutorStart_hook).replace(Some(executor_start)));
        NEXT_UTILITY.set((&raw mut pg_sys::ProcessUtility_hook).replace(Some(process_utility)));
        NEXT_EMIT_LOG.set((&raw mut pg_sys::emit_log_hook).replace(Some(emit_log)));
    }
}

/// Runs work that may meet a cancel or another server error. A panic of the guard's own counts as
/// a statement that could not be judged.
#[inline(never)]
pub fn guarded(work: impl FnOnce() -> Option<Rejection>) -> Option<Rejection> {
    let attempt =
        || PgTryBuilder::new(AssertUnwindSafe(work)).catch_rust_panic(judge::after_panic).execute();
    // SAFETY: every caller is a hook that the server called directly.
    unsafe { pg_sys::panic::pgrx_extern_c_guard(attempt) }
}

#[inline]
fn is_active() -> bool {
    MODE.get() != Mode::Off && session::known_guarded() != Some(false) && !session::is_exempt()
}

/// Raises the rejection, if there is one. Says whether the text was judged.
///
/// # Safety
/// As for [`report::raise`].
#[inline]
unsafe fn enforce(statement: &Statement) -> bool {
    if std::panic::catch_unwind(|| judge::is_known_to_pass(statement)).unwrap_or(false) {
        return true;
    }
    // After an error only ROLLBACK is analysed. What follows it in the text brings us back here.
    // SAFETY: only reads a variable.
    if unsafe { !IsTransactionState() } {
        return false;
    }
    if let Some(rejection) = guarded(|| judge::judge(statement)) {
        // SAFETY: as the caller promises.
        unsafe { report::raise(rejection) };
    }
    true
}

/// Judges before the next hook runs, so that pg_stat_statements keeps no rejected text.
unsafe extern "C-unwind" fn post_parse(
    state: *mut ParseState,
    query: *mut Query,
    jumble: *mut pg_sys::JumbleState,
) {
    // SAFETY: the server passes valid pointers, and this frame owns nothing.
    unsafe {
        if is_active() {
            judge_source(&*state, &*query);
        }
        if let Some(next) = NEXT_POST_PARSE.get() {
            next(state, query, jumble);
        }
    }
}

#[inline]
unsafe fn judge_source(state: &ParseState, query: &Query) {
    let source = state.p_sourcetext;
    // A function's own statements take no input as text, and were judged when it was created.
    let is_static = state.p_pre_columnref_hook.is_some() || state.p_post_columnref_hook.is_some();
    if is_static || source.is_null() || memo::holds(source) {
        return;
    }
    // SAFETY: the text outlives its analysis, and the caller's frame owns nothing.
    unsafe {
        let text = server::bytes(source);
        let dynamic = source != global!(debug_query_string);
        let end = (query.stmt_location.max(0) + query.stmt_len) as usize;
        let is_last = query.stmt_len <= 0 || end + 1 >= text.len();
        if query.stmt_location <= 0 && is_last && is_transaction_control(query.utilityStmt) {
            return;
        }
        if dynamic && InNoForceRLSOperation() && is_foreign_key_query(text) {
            return;
        }
        session::catch_up();
        // A utility statement may be analysed twice.
        if enforce(&Statement { text, dynamic }) && !(is_last && query.utilityStmt.is_null()) {
            memo::add(source, dynamic);
        }
    }
}

/// A lone BEGIN, COMMIT or the like holds no expression, and refusing one would strand a client.
unsafe fn is_transaction_control(statement: *mut pg_sys::Node) -> bool {
    // SAFETY: the node is null or valid.
    unsafe { pgrx::is_a(statement, NodeTag::T_TransactionStmt) }
}

/// The flag of a foreign-key check also covers the triggers that a cascade fires, so the text must
/// look like the server's own as well.
fn is_foreign_key_query(text: &[u8]) -> bool {
    let rest = [&b"SELECT 1 FROM "[..], b"DELETE FROM ", b"UPDATE "]
        .iter()
        .find_map(|verb| text.strip_prefix(*verb));
    rest.is_some_and(|rest| rest.starts_with(b"\"") || rest.starts_with(b"ONLY \""))
        && memchr::memmem::find(text, b" OPERATOR(").is_some()
        && !text.contains(&b'\'')
}

/// Judges a client's saved statement again. Logging it here would count it twice.
unsafe fn rejudge(source: *const c_char) {
    if is_active() && settings::blocks() && !memo::holds(source) {
        // SAFETY: both texts outlive the statement, and the caller's frame owns nothing.
        unsafe {
            // A portal holds its own copy of the client's text.
            let text = server::bytes(source);
            if text == server::bytes(global!(debug_query_string)) {
                enforce(&Statement { text, dynamic: false });
            }
        }
    }
}

/// Covers the one plan that was fetched before this backend noticed a change of policy.
unsafe extern "C-unwind" fn executor_start(query: *mut QueryDesc, flags: c_int) {
    // SAFETY: the server passes a valid pointer, and this frame owns nothing.
    unsafe {
        if session::catch_up() {
            rejudge((*query).sourceText);
        }
        NEXT_EXECUTOR_START.get().unwrap_or(standard_ExecutorStart)(query, flags);
    }
}

/// Covers prepared utility statements, which the server never analyses again.
#[allow(clippy::too_many_arguments)]
unsafe extern "C-unwind" fn process_utility(
    statement: *mut PlannedStmt,
    text: *const c_char,
    read_only_tree: bool,
    context: pg_sys::ProcessUtilityContext::Type,
    parameters: pg_sys::ParamListInfo,
    environment: *mut pg_sys::QueryEnvironment,
    receiver: *mut pg_sys::DestReceiver,
    completion: *mut pg_sys::QueryCompletion,
) {
    // SAFETY: the server passes valid pointers, and this frame owns nothing.
    unsafe {
        if context == pg_sys::ProcessUtilityContext::PROCESS_UTILITY_TOPLEVEL
            && !is_transaction_control((*statement).utilityStmt)
        {
            session::catch_up();
            rejudge(text);
        }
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
    }
}

unsafe extern "C-unwind" fn emit_log(error: *mut pg_sys::ErrorData) {
    // SAFETY: the server passes a valid pointer. Nothing may be raised from here.
    unsafe {
        if (*error).elevel == pg_sys::PGERROR as c_int {
            if matches!((*error).sqlerrcode, report::INJECTION | report::UNJUDGED) {
                (*error).output_to_server &= !crate::alert::take_silenced();
            } else if is_active() {
                let _ =
                    std::panic::catch_unwind(AssertUnwindSafe(|| probes::note_failure(&*error)));
            }
        }
        if let Some(next) = NEXT_EMIT_LOG.get() {
            next(error);
        }
    }
}
