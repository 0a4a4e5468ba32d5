//! Which alerts get a line in the server log, and what that line says.
//!
//! Each role has separate allowances for what is logged and what is blocked, and within those for
//! new places, new alerts and repeats. So a flood of one sort silences no other.

use serde::Serialize;

use crate::server::{self, global};
use crate::shared::change::Change;
use crate::shared::record::{self, Alert, Incident};
use crate::shared::{self, Counter, databases};

const MAX_LOGGED: usize = 2048;
const MINUTE: u32 = 60;
const REPEATS_OF_ALERT: u16 = 60;

#[derive(Clone, Copy)]
enum Allowance {
    /// The minute's first alert at a point, or with a cause.
    NewPlace,
    NewAlert,
    Repeat,
}

/// How many lines of each allowance a role gets in a minute.
const LINES: [u16; 3] = [120, 1200, 300];

fn hash(value: &impl Serialize) -> u64 {
    shared::get().keyer.bytes(&record::pack(&(global!(MyDatabaseId).to_u32(), value)))
}

/// Counts this key, and returns how often it has come in its minute.
fn sightings(key: u64) -> u16 {
    let counters = shared::get().incident_lines;
    counters[key as usize % counters.len()].add((key >> 48) as u16, server::now_seconds(), MINUTE)
}

/// Counts a change that each connection of a pool may make, and says whether it gets a line.
pub fn is_rare(change: &Change) -> bool {
    let is_rare = sightings(hash(change)) <= REPEATS_OF_ALERT;
    shared::get().count(Counter::LogLinesSuppressed, u64::from(!is_rare));
    is_rare
}

/// Counts the alert, and says whether it gets a line.
pub fn has_room(incident: &Incident) -> bool {
    let (shared, now) = (shared::get(), server::now_seconds());
    let sender = (&incident.login_role, &incident.action);
    let take = |allowance: Allowance| {
        // A role's allowances are neighbours, so none shares a slot with another of them. Roles that
        // share a slot share its count, so that none can reset another's.
        let offset = 2 * allowance as usize + usize::from(incident.action == "blocked");
        let slot =
            (hash(&incident.login_role) as usize).wrapping_add(offset) % shared.role_lines.len();
        shared.role_lines[slot].add(0, now, MINUTE) <= LINES[allowance as usize]
    };
    match sightings(hash(incident)) {
        1 => {
            let is_new_place = sightings(hash(&(sender, &incident.cause, &incident.point))) == 1;
            (is_new_place && take(Allowance::NewPlace)) || take(Allowance::NewAlert)
        }
        repeat => repeat <= REPEATS_OF_ALERT && take(Allowance::Repeat),
    }
}

/// One of syslog's names.
fn severity(incident: &Incident) -> &'static str {
    match (incident.cause.as_str(), incident.action.as_str()) {
        ("probe" | "broken_quote", _) => "notice",
        ("unjudged", _) | (_, "blocked") => "warning",
        _ => "critical",
    }
}

/// One line of JSON, so that no text of the user's can pose as another line.
pub fn line(alert: &Alert) -> String {
    // Escapes count, or a text could grow until syslog cut the line before its severity.
    let text = |bytes: &[u8]| -> String {
        let mut size = 0;
        let fits = |character: &char| {
            size += match character {
                ..' ' => r"\u0000".len(),
                '"' | '\\' => 2,
                other => other.len_utf8(),
            };
            size <= MAX_LOGGED
        };
        String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_LOGGED)])
            .chars()
            .take_while(fits)
            .collect()
    };
    let incident = &alert.incident;
    let fields = serde_json::json!({
        "severity": severity(incident),
        "action": incident.action,
        "cause": incident.cause,
        "kind": alert.kind,
        "score": alert.score.map(|score| (score * 1e4).round() / 1e4),
        "database": text(&databases::here().name()),
        "database_oid": global!(MyDatabaseId).to_u32(),
        "login_role": text(&incident.login_role),
        "effective_role": text(&incident.effective_role),
        "client_addr": incident.client_addr,
        "application_name": text(&incident.application_name),
        "session_id": alert.session_id,
        "origin": incident.origin,
        "function": incident.function.as_ref().map(|name| text(name)),
        "tags": alert.tags,
        "fingerprint": incident.fingerprint,
        "statement": text(&alert.statement),
        "evidence": alert.evidence.as_ref().map(|evidence| text(evidence)),
        "point": incident.point,
        "model": alert.model,
    });
    format!("alert {fields}")
}
