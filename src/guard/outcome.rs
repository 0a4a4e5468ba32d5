//! Follows the flagged texts that are let run, to record what became of them.
//!
//! A text is known by its content, since a prepared one runs later and from a copy. It is *open*
//! from its verdict, or from the start of one of its statements, to the end of its last. An abort
//! while it is open means that it failed.

use std::ffi::{c_int, c_void};
use std::panic::catch_unwind;

use pgrx::pg_sys::{self, Oid, SubXactEvent, XactEvent};
use serde_bytes::ByteBuf;
use sqlguard_detect::Submission;

use crate::server::{self, Local, catalog};
use crate::shared;
use crate::shared::record::{self, Incident, MAX_RELATIONS, Outcome, Record};

const MAX_WATCHED: usize = 64;
/// A prepared text is given up after this many runs of others in a row.
const MAX_MISSES: u32 = 10_000;

struct Watch {
    incident: Incident,
    /// Where the text stood when it was judged.
    address: usize,
    length: usize,
    hash: u64,
    is_dynamic: bool,
    /// The level of the transaction in which it is open.
    open_in: Option<c_int>,
    /// The message in which it last ran.
    ran_in: Option<i64>,
    /// It may run again without being judged again.
    is_saved: bool,
    reported: Vec<Oid>,
}

/// The newest comes first.
static WATCHED: Local<Vec<Watch>> = Local::new(Vec::new());
static MISSES_LEFT: Local<u32> = Local::new(0);
static HEARS_OF_ABORTS: Local<bool> = Local::new(false);

unsafe extern "C-unwind" {
    safe fn GetCurrentTransactionNestLevel() -> c_int;
}

/// `work` must raise no server error.
fn with_watched<R>(work: impl FnOnce(&mut Vec<Watch>) -> R) -> R {
    let mut watched = WATCHED.take();
    let result = work(&mut watched);
    if watched.is_empty() {
        MISSES_LEFT.set(0);
    }
    WATCHED.set(watched);
    result
}

/// All that an unflagged statement pays.
#[inline]
pub fn is_watching() -> bool {
    MISSES_LEFT.get() > 0
}

pub fn watch(submission: Submission, incident: Incident) {
    if !HEARS_OF_ABORTS.replace(true) {
        // SAFETY: the callbacks stay valid for the life of the process.
        unsafe {
            pg_sys::RegisterXactCallback(Some(at_transaction_end), std::ptr::null_mut());
            pg_sys::RegisterSubXactCallback(Some(at_subtransaction_end), std::ptr::null_mut());
        }
    }
    let watch = Watch {
        incident,
        address: submission.text.as_ptr().addr(),
        length: submission.text.len(),
        hash: shared::get().keyer.bytes(submission.text),
        is_dynamic: submission.is_dynamic,
        open_in: Some(GetCurrentTransactionNestLevel()),
        ran_in: None,
        is_saved: false,
        reported: Vec::new(),
    };
    MISSES_LEFT.set(MAX_MISSES);
    with_watched(|watched| {
        watched.retain(|other| other.hash != watch.hash);
        watched.truncate(MAX_WATCHED - 1);
        watched.insert(0, watch);
    });
}

/// Saved plans are about to be judged again, and those that are still flagged come back.
pub fn forget_saved() {
    with_watched(|watched| watched.retain(|watch| !watch.has_run_before()));
}

impl Watch {
    fn is_of(&self, text: &[u8]) -> bool {
        let is_running_here =
            || self.ran_in == Some(server::statement_start()) && !self.is_dynamic && !self.is_saved;
        // A long script is not hashed again for each of its statements.
        self.length == text.len()
            && ((self.address == text.as_ptr().addr() && is_running_here())
                || self.hash == shared::get().keyer.bytes(text))
    }

    fn has_run_before(&self) -> bool {
        self.open_in.is_none() && self.ran_in.is_some_and(|at| at != server::statement_start())
    }

    /// Leaves out those that it has reported.
    fn step(&mut self, mut relations: Vec<Oid>, is_own: bool) -> (Step, Vec<Oid>) {
        relations.retain(|&relation| {
            let is_new = self.reported.len() < MAX_RELATIONS && !self.reported.contains(&relation);
            self.reported.extend(is_new.then_some(relation));
            is_new
        });
        let step = Step {
            incident: self.incident.clone(),
            hash: self.hash,
            is_own,
            relations: Vec::new(),
        };
        (step, relations)
    }
}

/// One statement of a flagged text, or one that a function or a trigger runs on its behalf.
pub struct Step {
    incident: Incident,
    hash: u64,
    pub is_own: bool,
    relations: Vec<ByteBuf>,
}

/// Call when a statement of `text` starts, while the client's text is `sent`. Reads the catalogs.
pub fn begin(
    text: &[u8],
    sent: &[u8],
    saves_text: bool,
    relations: impl FnOnce() -> Vec<Oid>,
) -> Option<Step> {
    let (hash, is_own) = with_watched(|watched| {
        if let Some(watch) = watched.iter_mut().find(|watch| watch.is_of(text)) {
            watch.is_saved |= saves_text || watch.address != text.as_ptr().addr();
            watch.open_in = Some(GetCurrentTransactionNestLevel());
            watch.ran_in = Some(server::statement_start());
            MISSES_LEFT.set(MAX_MISSES);
            return Some((watch.hash, true));
        }
        let is_caller =
            |watch: &&Watch| watch.open_in.is_some() && (watch.is_dynamic || watch.is_of(sent));
        let caller = watched.iter().find(is_caller).map(|watch| (watch.hash, false));
        if caller.is_none() {
            MISSES_LEFT.set(MISSES_LEFT.get().saturating_sub(1));
            watched.retain(|watch| is_watching() && (watch.is_saved || !watch.has_run_before()));
        }
        caller
    })?;
    let relations = relations();
    let (step, relations) = with_watched(|watched| {
        Some(watched.iter_mut().find(|watch| watch.hash == hash)?.step(relations, is_own))
    })?;
    let names = relations.into_iter().filter_map(catalog::relation_name);
    Some(Step { relations: names.map(Into::into).collect(), ..step })
}

impl Step {
    /// Identifies its text for `close`.
    pub fn text_hash(&self) -> u64 {
        self.hash
    }

    /// Reads no catalog and raises no error.
    pub fn report(self, rows: Option<u64>) {
        if rows.is_some() || !self.relations.is_empty() {
            let (incident, relations) = (self.incident, self.relations);
            let outcome = Outcome {
                incident,
                has_failed: false,
                rows: rows.map(|rows| rows as i64),
                relations,
            };
            record::enqueue(&Record::Outcome(Box::new(outcome)), 1);
        }
    }
}

/// The text has ended without an error.
pub fn close(text_hash: u64) {
    end(false, |watch| watch.hash == text_hash);
}

/// The client ends its transaction itself, so an abort is no failure.
pub fn close_all() {
    end(false, |_| true);
}

fn end(has_failed: bool, is_concerned: impl Fn(&Watch) -> bool) {
    with_watched(|watched| {
        for watch in watched.iter_mut().filter(|watch| is_concerned(watch)) {
            if watch.open_in.take().is_some() && has_failed {
                watch.ran_in.get_or_insert_with(server::statement_start);
                let incident = watch.incident.clone();
                let outcome = Outcome { incident, has_failed, rows: None, relations: Vec::new() };
                record::enqueue(&Record::Outcome(Box::new(outcome)), 1);
            }
        }
    });
}

unsafe extern "C-unwind" fn at_transaction_end(event: XactEvent::Type, _: *mut c_void) {
    use XactEvent::*;
    let has_failed = matches!(event, XACT_EVENT_ABORT | XACT_EVENT_PARALLEL_ABORT);
    if is_watching() && (has_failed || matches!(event, XACT_EVENT_COMMIT | XACT_EVENT_PREPARE)) {
        let _ = catch_unwind(|| end(has_failed, |_| true));
    }
}

unsafe extern "C-unwind" fn at_subtransaction_end(
    event: SubXactEvent::Type,
    _: pg_sys::SubTransactionId,
    _: pg_sys::SubTransactionId,
    _: *mut c_void,
) {
    let has_failed = event == SubXactEvent::SUBXACT_EVENT_ABORT_SUB;
    if is_watching() && (has_failed || event == SubXactEvent::SUBXACT_EVENT_COMMIT_SUB) {
        let level = Some(GetCurrentTransactionNestLevel());
        let _ = catch_unwind(|| end(has_failed, |watch| watch.open_in >= level));
    }
}
