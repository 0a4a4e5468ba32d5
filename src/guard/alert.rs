//! Makes an alert, queues it and writes it to the server log, before any error is raised.

use pgrx::pg_sys;
use sqlguard_detect::{Cause, Flag, MAX_SHAPE, Score, Submission};

use super::{outcome, paging};
use crate::server::settings::{REDACT, TAGS};
use crate::server::{self, Local, global, report};
use crate::shared::record::{self, Alert, Incident, Record};
use crate::shared::{self, Counter};

const MAX_EVIDENCE: usize = 2048;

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
        point: cause.splice().map(|splice| splice.point.fingerprint.to_string()),
        ..incident(cause.name(), &server::login_role(), submission.is_dynamic)
    };
    if !blocked {
        outcome::watch(submission, incident.clone());
    }
    let text = (!REDACT.get()).then_some(submission.text);
    let alert = Alert {
        kind: cause.kind().map(Into::into),
        score: cause.score().map(Score::value),
        statement: server::clip(text.unwrap_or(&identity.shape), MAX_SHAPE).into(),
        evidence: cause.evidence(text).map(|evidence| server::clip(&evidence, MAX_EVIDENCE).into()),
        known_statement: cause.splice().map(|splice| server::clip(&splice.known, MAX_SHAPE).into()),
        point_statement: cause
            .splice()
            .map(|splice| server::clip(&splice.point.statement, MAX_SHAPE).into()),
        failed: (!blocked).then_some(0),
        specimen: identity.specimen.clone().map(Into::into),
        ..about(incident)
    };
    SILENCED.set(!publish(alert, 1) && blocked);
}

/// An alert that says only where it came from. Reads no catalog.
pub fn about(incident: Incident) -> Alert {
    // SAFETY: the query string lives until the statement ends.
    let sent = unsafe { server::bytes(global!(debug_query_string)) };
    let tags = sqlguard_origin::tags(sent, TAGS.get().unwrap_or_default().as_bytes());
    Alert {
        incident,
        model: shared::get().model.name(),
        shape_version: sqlguard_shape::SHAPE_VERSION,
        pid: Some(global!(MyProcPid)),
        session_id: Some(server::session_id()),
        tags: Some(tags).filter(|tags| !tags.is_empty()),
        ..Alert::default()
    }
}

/// A logged incident of this session. Reads no catalog.
pub fn incident(cause: &str, login_role: &[u8], dynamic: bool) -> Incident {
    Incident {
        action: "logged".into(),
        cause: cause.into(),
        effective_role: login_role.to_vec().into(),
        login_role: login_role.to_vec().into(),
        client_addr: server::client_address(),
        application_name: server::application_name().into(),
        origin: if dynamic { "dynamic" } else { "client" }.into(),
        function: None,
        fingerprint: None,
        point: None,
        server: Some(server::name().into()),
    }
}

/// Says whether the log took a line.
pub fn publish(alert: Alert, count: i64) -> bool {
    let shared = shared::get();
    let line = paging::has_room(&alert.incident).then(|| paging::line(&alert));
    if !record::enqueue(&Record::Alert(Box::new(alert)), count) {
        shared.count(Counter::AlertsDropped, count as u64);
    }
    shared.count(Counter::LogLinesSuppressed, u64::from(line.is_none()));
    line.map(report::log).is_some()
}

pub fn take_silenced() -> bool {
    SILENCED.take()
}

/// The procedural function that one frame of an error's context names.
pub fn function_in(frame: &[u8]) -> Option<Vec<u8>> {
    let described = frame.strip_prefix(b"PL/")?.splitn(3, |&byte| byte == b' ').nth(2)?;
    let end = memchr::memmem::rfind(described, b" line ").unwrap_or(described.len());
    Some(server::clip(&described[..end], 512))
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
                function_in(context)
            },
        )
    }
}
