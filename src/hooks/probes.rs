//! Learns from failed statements. A stray quote seals its point. It also makes an alert, as does a
//! burst of failures from one role and client.
//!
//! An attack begins with statements that do not parse or analyse, and those reach no hook but the
//! log's. That runs while an error is being reported, so nothing here reads a catalog or raises.

use std::sync::atomic::Ordering::Relaxed;

use pgrx::pg_sys;
use sqlguard_detect::context::broken_point;
use sqlguard_detect::{BaselineMode, MAX_SHAPE, Proof};
use sqlguard_shape::lexer::{LexemeKind, Lexer};
use sqlguard_shape::{Outline, normalise};

use crate::guard::alert;
use crate::guard::store::SharedStore;
use crate::server::report::sqlstate;
use crate::server::settings::{self, PROBE_BURST, REDACT};
use crate::server::{self, Local, global};
use crate::shared::record::{self, Alert, Incident};
use crate::shared::{self, databases};

const WINDOW_SECONDS: u32 = 60;
const MAX_SHOWN: usize = 4096;
pub const SYNTAX_ERROR: &[u8; 5] = b"42601";
/// Bad syntax, column position, type, cast, table, column, function, role or type, and input value.
const TELLING_ERRORS: [&[u8; 5]; 9] =
    [SYNTAX_ERROR, b"42P10", b"42804", b"42846", b"42P01", b"42703", b"42883", b"42704", b"22P02"];
/// Scripts fail in bursts too, but on their DDL.
const QUERY_VERBS: [&[u8]; 6] = [b"select", b"insert", b"update", b"delete", b"with", b"call"];

/// The message and the text of the last error that `note_early` saw. It may reach the log too.
static NOTED_EARLY: Local<Option<(i64, u64)>> = Local::new(None);

/// # Safety
/// `error` is being reported.
pub unsafe fn note_failure(error: &pg_sys::ErrorData) {
    let burst = PROBE_BURST.get() as u16;
    let Some(code) = TELLING_ERRORS.iter().find(|code| sqlstate(code) == error.sqlerrcode) else {
        return;
    };
    let dynamic = !error.internalquery.is_null();
    // SAFETY: both texts live until the report is done.
    let text = unsafe {
        server::bytes(if dynamic { error.internalquery } else { global!(debug_query_string) })
    };
    if global!(MyProc).is_null() || !databases::seems_guarded() {
        return;
    }
    let this_text = shared::get().keyer.bytes(text);
    if *code == SYNTAX_ERROR && NOTED_EARLY.take() != Some((server::statement_start(), this_text)) {
        // SAFETY: as the caller promises.
        unsafe { note_broken_quote(text, error) };
    }
    if burst == 0 || !is_query(text) {
        return;
    }

    let shared = shared::get();
    let role = &session_role();
    let incident = alert::incident("probe", role, dynamic);
    let source = (global!(MyDatabaseId).to_u32(), role, &incident.client_addr);
    let source = shared.keyer.bytes(&record::pack(&source));
    let (failures, last_text) = &shared.probes[source as usize % shared.probes.len()];
    // A faulty application repeats itself; a prober does not.
    if last_text.swap(this_text, Relaxed) == this_text {
        return;
    }
    let failures = failures.add((source >> 48) as u16, server::now_seconds(), WINDOW_SECONDS);
    if failures < burst {
        return;
    }

    let mut outline = Outline::masked(MAX_SHOWN);
    let _ = normalise(text, server::dialect(), &mut |window| outline.add(window));
    let statement = if REDACT.get() { outline.finish().0 } else { server::clip(text, MAX_SHOWN) };
    let evidence = Some([b"SQLSTATE ", &code[..]].concat().into());
    let alert = Alert { statement: statement.into(), evidence, ..alert::about(incident) };
    alert::publish(alert, if failures == burst { burst.into() } else { 1 });
}

/// For a syntax error in dynamic SQL, before it is known whether a handler will catch it.
///
/// # Safety
/// `error` is valid.
pub unsafe fn note_early(error: &pg_sys::ErrorData) {
    if !global!(MyProc).is_null() && databases::seems_guarded() {
        // SAFETY: as the caller promises.
        unsafe {
            let text = server::bytes(error.internalquery);
            note_broken_quote(text, error);
            NOTED_EARLY.set(Some((server::statement_start(), shared::get().keyer.bytes(text))));
        }
    }
}

/// If a stray quote broke a known statement, seals that point and raises an alert.
unsafe fn note_broken_quote(text: &[u8], error: &pg_sys::ErrorData) {
    if !matches!(settings::policy().baseline, BaselineMode::Auto | BaselineMode::Compare) {
        return;
    }
    let store = SharedStore::default();
    let role = store.login_role();
    let Some(point) = broken_point(text, server::dialect(), &role) else { return };
    role.seal(&point, Proof::BrokenQuote);

    // SAFETY: the caller passes a valid report. Its context begins with the innermost frame.
    let frame = unsafe { server::bytes(error.context) }.split(|&byte| byte == b'\n').next();
    let incident = Incident {
        point: Some(point.fingerprint.to_string()),
        function: frame.and_then(alert::function_in).map(Into::into),
        ..alert::incident("broken_quote", &session_role(), !error.internalquery.is_null())
    };
    let marked = server::clip(&point.statement, MAX_SHAPE);
    let statement = if REDACT.get() { marked.clone() } else { server::clip(text, MAX_SHOWN) };
    let alert = Alert {
        statement: statement.into(),
        point_statement: Some(marked.into()),
        ..alert::about(incident)
    };
    alert::publish(alert, 1);
}

fn session_role() -> Vec<u8> {
    settings::show(c"session_authorization")
}

fn is_query(text: &[u8]) -> bool {
    let first_word =
        Lexer::new(text, server::dialect()).find(|lexeme| lexeme.kind == LexemeKind::Name);
    first_word.is_some_and(|word| {
        QUERY_VERBS.iter().any(|verb| verb.eq_ignore_ascii_case(&text[word.start..word.end]))
    })
}
