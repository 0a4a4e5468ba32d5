//! Turns a burst of failed statements from one role and client into an alert.
//!
//! An attack begins with statements that do not parse or analyse, and those reach no hook but the
//! log's. That runs while an error is being reported, so nothing here reads a catalog or raises.

use std::sync::atomic::Ordering::Relaxed;

use pgrx::pg_sys;
use sqlguard_shape::lexer::{LexemeKind, Lexer};
use sqlguard_shape::{Outline, normalise};

use crate::record::Alert;
use crate::report::sqlstate;
use crate::server::{self, global};
use crate::settings::{PROBE_BURST, REDACT};
use crate::{alert, session, shared};

const WINDOW_SECONDS: u32 = 60;
const MAX_SHOWN: usize = 4096;
/// Bad syntax, column position, type, cast, table, column, function, role or type, and input value.
const TELLING_ERRORS: [&[u8; 5]; 9] =
    [b"42601", b"42P10", b"42804", b"42846", b"42P01", b"42703", b"42883", b"42704", b"22P02"];
/// Scripts fail in bursts too, but on their DDL.
const QUERY_VERBS: [&[u8]; 6] = [b"select", b"insert", b"update", b"delete", b"with", b"call"];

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
    if burst == 0 || global!(MyProc).is_null() || !is_query(text) || !session::seems_guarded() {
        return;
    }

    let shared = shared::get();
    // SAFETY: this setting always exists, and its value is a C string.
    let role = unsafe {
        server::bytes(pg_sys::GetConfigOption(c"session_authorization".as_ptr(), true, false))
    };
    let incident = alert::incident("probe", role.to_vec(), dynamic);
    let source = (global!(MyDatabaseId).to_u32(), role, &incident.client_addr);
    let source = shared.keyer.bytes(&crate::record::pack(&source));
    let (failures, last_text) = &shared.probes[source as usize % shared.probes.len()];
    // A faulty application repeats itself; a prober does not.
    let this_text = shared.keyer.bytes(text);
    if last_text.swap(this_text, Relaxed) == this_text {
        return;
    }
    let failures = failures.add((source >> 48) as u16, server::now_seconds(), WINDOW_SECONDS);
    if failures < burst {
        return;
    }

    let mut outline = Outline::masked(MAX_SHOWN);
    let _ = normalise(text, server::dialect(), &mut |window| outline.add(window));
    let alert = Alert {
        incident,
        kind: None,
        score: None,
        statement: if REDACT.get() { outline.finish().0 } else { server::clip(text, MAX_SHOWN) },
        evidence: Some([b"SQLSTATE ", &code[..]].concat()),
        model: shared.model.name(),
        known_statement: None,
        specimen: None,
        shape_version: sqlguard_shape::SHAPE_VERSION,
    };
    alert::publish(alert, if failures == burst { burst.into() } else { 1 });
}

fn is_query(text: &[u8]) -> bool {
    let first_word =
        Lexer::new(text, server::dialect()).find(|lexeme| lexeme.kind == LexemeKind::Name);
    first_word.is_some_and(|word| {
        QUERY_VERBS.iter().any(|verb| verb.eq_ignore_ascii_case(&text[word.start..word.end]))
    })
}
