//! The hook after parse analysis, at which a text is first judged.

use pgrx::pg_sys::{self, ParseState, Query};
use sqlguard_state::{Bucket, Cache};

use super::{bodies, enforce, foreign_keys, is_active, is_transaction_control, memo};
use crate::guard::judge::Arrival;
use crate::guard::session;
use crate::server::{self, Local, global};
use crate::shared;

static NEXT: Local<pg_sys::post_parse_analyze_hook_type> = Local::new(None);
/// The hashes of functions' own utility statements. The query in a COPY or a CREATE VIEW is analysed
/// again when it runs, and then looks like dynamic SQL.
static STATIC_UTILITIES: [Bucket; 64] = bytemuck::zeroed();
static HAS_STATIC_UTILITIES: Local<bool> = Local::new(false);

/// # Safety
/// No hook can be called meanwhile.
pub unsafe fn install() {
    // SAFETY: as the caller promises.
    NEXT.set(unsafe { (&raw mut pg_sys::post_parse_analyze_hook).replace(Some(post_parse)) });
}

/// Judges before the next hook runs, so that pg_stat_statements keeps no rejected text.
unsafe extern "C-unwind" fn post_parse(
    state: *mut ParseState,
    query: *mut Query,
    jumble: *mut pg_sys::JumbleState,
) {
    // SAFETY: the server passes valid pointers, and this frame owns nothing.
    unsafe {
        if is_active() && !(*state).p_sourcetext.is_null() {
            // A function's own statements take no input as text, and were judged when it was created.
            let is_static =
                (*state).p_pre_columnref_hook.is_some() || (*state).p_post_columnref_hook.is_some();
            if !is_static {
                judge_source(&*state, &*query);
            }
            if !(*query).utilityStmt.is_null() {
                let source = (*state).p_sourcetext;
                bodies::judge_if_unread((*query).utilityStmt, (!is_static).then_some(source));
                if is_static {
                    HAS_STATIC_UTILITIES.set(true);
                    Cache(&STATIC_UTILITIES)
                        .put(shared::get().keyer.bytes(server::bytes(source)), 0);
                }
            }
        }
        if let Some(next) = NEXT.get() {
            next(state, query, jumble);
        }
    }
}

#[inline]
unsafe fn judge_source(state: &ParseState, query: &Query) {
    let source = state.p_sourcetext;
    if memo::holds(source) {
        return;
    }
    // SAFETY: the text outlives its analysis, and the caller's frame owns nothing.
    unsafe {
        let text = server::bytes(source);
        let end = (query.stmt_location.max(0) + query.stmt_len) as usize;
        let is_last = query.stmt_len <= 0 || end + 1 >= text.len();
        if query.stmt_location <= 0 && is_last && is_transaction_control(query.utilityStmt) {
            return;
        }
        let arrival = match source == global!(debug_query_string) {
            true if state.p_paramref_hook.is_some() => Arrival::Parse,
            true => Arrival::Query,
            false if foreign_keys::is_own_query(text) || is_static_utility(text) => return,
            false => Arrival::Dynamic,
        };
        session::catch_up();
        // A utility statement may be analysed twice.
        if enforce(text, arrival) && !(is_last && query.utilityStmt.is_null()) {
            memo::add(source, arrival == Arrival::Dynamic);
        }
    }
}

fn is_static_utility(text: &[u8]) -> bool {
    HAS_STATIC_UTILITIES.get()
        && Cache(&STATIC_UTILITIES).get(shared::get().keyer.bytes(text)).is_some()
}
