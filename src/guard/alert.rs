//! Makes an alert, queues it and writes it to the server log, before any error is raised.

use std::borrow::Cow;

use pgrx::pg_sys;
use sqlguard_detect::{Cause, Flag, MAX_SHAPE, Score, Submission};

use crate::server::settings::REDACT;
use crate::server::{self, Local, global, report};
use crate::shared::record::{self, Alert, Incident, Record};
use crate::shared::{self, Counter};

const MAX_EVIDENCE: usize = 2048;
const MAX_LOGGED: usize = 2048;
/// Log lines in a minute. Repeats have their own limit, so that they leave room for what is new.
const LINES_OF_INCIDENT: u16 = 60;
const LINES_OF_ROLE: u16 = 1200;

/// The last alert got no line in the log, so its rejection gets none either.
static SILENCED: Local<bool> = Local::new(false);

pub fn raise(submission: Submission, flag: &Flag, blocked: bool) {
    let (shared, Flag { identity, cause }) = (shared::get(), flag);
    let is_unjudged = matches!(cause, Cause::Unjudged(_));
    shared.count(if is_unjudged { Counter::Unjudged } else { Counter::Flagged }, 1);
    shared.count(if blocked { Counter::Blocked } else { Counter::Logged }, 1);

    let incident = Incident {
        action: if blocked { "blocked" } else { "logged" }.into(),
        // SAFETY: only reads a variable.
        effective_role: server::role_name(unsafe { pg_sys::GetUserId() }).into(),
        function: submission.is_dynamic.then(calling_function).flatten().map(Into::into),
        fingerprint: Some(identity.fingerprint.to_string()),
        ..incident(cause.name(), &server::login_role(), submission.is_dynamic)
    };
    let text = Some(submission.text).filter(|_| !REDACT.get());
    let alert = Alert {
        kind: cause.kind().map(Into::into),
        score: cause.score().map(Score::value),
        statement: server::clip(text.unwrap_or(&identity.shape), MAX_SHAPE).into(),
        evidence: cause.evidence(text).map(|evidence| server::clip(&evidence, MAX_EVIDENCE).into()),
        known_statement: cause.splice().map(|splice| server::clip(&splice.known, MAX_SHAPE).into()),
        point: cause.splice().map(|splice| splice.point.fingerprint.to_string()),
        specimen: identity.specimen.clone().map(Into::into),
        ..about(incident)
    };
    SILENCED.set(!publish(alert, 1) && blocked);
}

/// An alert that says nothing more yet.
pub fn about(incident: Incident) -> Alert {
    let (model, shape_version) = (shared::get().model.name(), sqlguard_shape::SHAPE_VERSION);
    Alert { incident, model, shape_version, ..Alert::default() }
}

/// A logged incident of this session. Reads no catalog.
pub fn incident(cause: &str, login_role: &[u8], dynamic: bool) -> Incident {
    Incident {
        action: "logged".into(),
        cause: cause.into(),
        effective_role: login_role.to_vec().into(),
        login_role: login_role.to_vec().into(),
        client_addr: server::client_address(),
        // SAFETY: a setting's value, which lives until it is next set.
        application_name: unsafe { server::bytes(global!(application_name)) }.to_vec().into(),
        origin: if dynamic { "dynamic" } else { "client" }.into(),
        function: None,
        fingerprint: None,
    }
}

/// Says whether the log took a line.
pub fn publish(alert: Alert, count: i64) -> bool {
    let shared = shared::get();
    let (database, now) = (global!(MyDatabaseId).to_u32(), server::now_seconds());
    let incident = shared.keyer.bytes(&record::pack(&(database, &alert.incident)));
    let role = shared.keyer.bytes(&alert.incident.login_role);
    let repeats = &shared.incident_lines[incident as usize % shared.incident_lines.len()];
    // Roles that share a slot share its limit, so that none can reset another's.
    let of_role = &shared.role_lines[role as usize % shared.role_lines.len()];
    let has_room = repeats.add((incident >> 48) as u16, now, 60) <= LINES_OF_INCIDENT
        && of_role.add(0, now, 60) <= LINES_OF_ROLE;
    let line = has_room.then(|| log_line(&alert));
    if !record::enqueue(&Record::Alert(Box::new(alert)), count) {
        shared.count(Counter::AlertsDropped, count as u64);
    }
    shared.count(Counter::LogLinesSuppressed, u64::from(line.is_none()));
    line.map(report::log).is_some()
}

pub fn take_silenced() -> bool {
    SILENCED.take()
}

/// One line of JSON, so that no text of the user's can pose as another line.
fn log_line(alert: &Alert) -> String {
    fn text(bytes: &[u8]) -> Cow<'_, str> {
        String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_LOGGED)])
    }
    let incident = &alert.incident;
    let fields = serde_json::json!({
        "action": incident.action,
        "cause": incident.cause,
        "kind": alert.kind,
        "score": alert.score.map(|score| (score * 1e4).round() / 1e4),
        "database_oid": global!(MyDatabaseId).to_u32(),
        "login_role": text(&incident.login_role),
        "effective_role": text(&incident.effective_role),
        "client_addr": incident.client_addr,
        "application_name": text(&incident.application_name),
        "origin": incident.origin,
        "function": incident.function.as_ref().map(|name| text(name)),
        "fingerprint": incident.fingerprint,
        "statement": text(&alert.statement),
        "evidence": alert.evidence.as_ref().map(|evidence| text(evidence)),
        "point": alert.point,
        "model": alert.model,
    });
    format!("alert {fields}")
}

/// The innermost procedural function that is running, as its language names it in an error's context.
fn calling_function() -> Option<Vec<u8>> {
    let innermost = global!(error_context_stack);
    // SAFETY: the frames are live. Each is asked alone, so that statement text cannot pose as one.
    unsafe {
        std::iter::successors(innermost.as_ref(), |frame| frame.previous.as_ref()).find_map(
            |frame| {
                let mut alone =
                    pg_sys::ErrorContextCallback { previous: std::ptr::null_mut(), ..*frame };
                pg_sys::error_context_stack = &mut alone;
                let context = server::bytes(pg_sys::GetErrorContextStack());
                pg_sys::error_context_stack = innermost;
                let described =
                    context.strip_prefix(b"PL/")?.splitn(3, |&byte| byte == b' ').nth(2)?;
                let end = memchr::memmem::rfind(described, b" line ").unwrap_or(described.len());
                Some(server::clip(&described[..end], 512))
            },
        )
    }
}
