//! The threads that help the scorer's main thread while questions pile up.
//!
//! They take no worker slot, and end when they have been idle for a while. They block all signals,
//! and their only call into the server is the one that wakes a process. The main thread starts them,
//! watches them, and joins them before the process ends. It calls nothing that can raise a server
//! error while it holds the lock.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle, ThreadId};
use std::time::{Duration, Instant};

use sqlguard_detect::{Assessment, Device, ModelError};

use super::desk::{Desk, Request};
use super::models::Source;
use crate::server::process;
use crate::shared;

const IDLE: Duration = Duration::from_secs(5);

struct Crew {
    desk: Desk,
    threads: Vec<JoinHandle<()>>,
    /// The threads that are opening a model or running it, and since when.
    busy: Vec<(ThreadId, Instant)>,
    idle: usize,
    is_opening: bool,
    is_dismissed: bool,
    failure: Option<ModelError>,
}

static CREW: Mutex<Crew> = Mutex::new(Crew {
    desk: Desk::new(),
    threads: Vec::new(),
    busy: Vec::new(),
    idle: 0,
    is_opening: false,
    is_dismissed: false,
    failure: None,
});
static HAS_WORK: Condvar = Condvar::new();

fn lock() -> MutexGuard<'static, Crew> {
    CREW.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Crew {
    /// Wakes an idle thread for what is left.
    fn take(&mut self, tokens: usize) -> Vec<Request> {
        let requests = self.desk.take(tokens);
        if self.idle > 0 && self.desk.has_backlog() {
            HAS_WORK.notify_one();
        }
        requests
    }
}

/// What the main thread sees at the start of its turn.
pub struct Turn {
    pub requests: Vec<Request>,
    pub threads: usize,
    /// More questions wait, and no thread is free or about to be.
    pub is_short_handed: bool,
    /// How long the slowest thread has been at its question.
    pub longest_run: Duration,
    pub failure: Option<ModelError>,
}

pub fn begin_turn(tokens: usize) -> Turn {
    let mut crew = lock();
    let requests = crew.take(tokens);
    // A thread that has finished is gone when its handle is dropped.
    crew.threads.retain(|thread| !thread.is_finished());
    Turn {
        requests,
        threads: crew.threads.len(),
        is_short_handed: crew.desk.has_backlog() && crew.idle == 0 && !crew.is_opening,
        longest_run: crew.busy.first().map_or(Duration::ZERO, |(_, since)| since.elapsed()),
        failure: crew.failure.take(),
    }
}

/// A request without an answer is told that the model failed.
pub fn reply(requests: &[Request], mut answers: &[Assessment]) {
    let mut crew = lock();
    for request in requests {
        crew.desk.reply(request, answers.split_off(..request.questions.len()));
    }
    drop(crew);
    requests.iter().for_each(|request| process::wake(request.backend));
}

/// If the system has no thread to give, the others go on without it.
pub fn add_thread(source: &Source) {
    let source = source.clone();
    lock().is_opening = true;
    let builder = thread::Builder::new().name("sqlguard scorer".into());
    let spawned = process::with_signals_blocked(|| builder.spawn(move || help(&source)));
    let mut crew = lock();
    crew.is_opening &= spawned.is_ok();
    crew.threads.extend(spawned);
}

/// Waits for every thread to end. What they leave unanswered is collected again.
pub fn dismiss() {
    let mut crew = lock();
    crew.is_dismissed = true;
    let threads = std::mem::take(&mut crew.threads);
    drop(crew);
    HAS_WORK.notify_all();
    threads.into_iter().for_each(|thread| drop(thread.join()));
    let mut crew = lock();
    crew.busy.clear();
    (crew.is_dismissed, crew.is_opening, crew.failure) = (false, false, None);
}

/// Lets go of the lock for `work`, and shows the main thread how long that takes.
fn watched<R>(mut crew: MutexGuard<Crew>, work: impl FnOnce() -> R) -> R {
    let own = thread::current().id();
    crew.busy.push((own, Instant::now()));
    drop(crew);
    let result = work();
    lock().busy.retain(|&(thread, _)| thread != own);
    result
}

fn help(source: &Source) {
    let opened = watched(lock(), || source.open(Device::Cpu));
    let mut crew = lock();
    // A failure leaves this set, so that no more threads are tried with this model.
    let Ok(mut models) = opened else { return };
    crew.is_opening = false;
    let mut idle_since = Instant::now();
    while !crew.is_dismissed {
        let requests = crew.take(0);
        if requests.is_empty() {
            let Some(left) = IDLE.checked_sub(idle_since.elapsed()) else { break };
            crew.idle += 1;
            crew = HAS_WORK.wait_timeout(crew, left).unwrap_or_else(PoisonError::into_inner).0;
            crew.idle -= 1;
            continue;
        }
        // After taking the question, so that it meets no older model than its asker saw.
        let is_current = shared::get().model.id() == source.id;
        match watched(crew, || is_current.then(|| models.assess(&requests))) {
            Some(Ok(answers)) => reply(&requests, &answers),
            other => return give_back(&requests, other.and_then(Result::err)),
        }
        (crew, idle_since) = (lock(), Instant::now());
    }
    // Closing the models takes a while.
    drop(crew);
}

/// Leaves the questions, and what to do about the model, to the main thread.
fn give_back(requests: &[Request], failure: Option<ModelError>) {
    let mut crew = lock();
    requests.iter().for_each(|request| crew.desk.release(request.backend));
    crew.failure = crew.failure.take().or(failure);
    drop(crew);
    shared::get().scorer.doorbell.wake();
}
