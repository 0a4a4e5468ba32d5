//! The scorer: the only server process that loads ONNX Runtime.
//!
//! Its main thread answers questions, follows the choice of model, and starts more threads when it
//! cannot keep up.

mod crew;
mod desk;
mod models;

use std::error::Error;
use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use pgrx::prelude::*;
use sqlguard_detect::{Device, ModelError, Runtime, SHIPPED_MODEL, model_id};

use self::crew::Turn;
use self::desk::Request;
use self::models::{Models, Source};
use crate::server::settings::{DEVICE, DeviceSetting, RUNTIME_LIBRARY, SCORERS};
use crate::server::{Local, command, files, process, report};
use crate::shared;
use crate::shared::health::{Health, ScorerState};

/// A model that takes longer than this over one run is stopped, and given up.
const LONGEST_RUN: Duration = Duration::from_secs(5);
/// For any id from `USER_TIMEOUT` on, whose value differs by version, the server picks a free one.
const ANY_TIMER: c_int = 31;
/// Each thread takes a few megabytes, so more than this many must be asked for.
const MOST_THREADS_UNASKED: usize = 8;
/// Starting a thread takes as long as dozens of answers, so a shorter backlog gets none.
const TURNS_BEFORE_THREAD: u32 = 16;
const RETRY: Duration = Duration::from_secs(2);
const WATCH: Duration = Duration::from_secs(1);
const IDLE: Duration = Duration::from_secs(60);

static RUNTIME: Local<Option<&'static Runtime>> = Local::new(None);

unsafe extern "C-unwind" {
    fn RegisterTimeout(id: c_int, handler: extern "C" fn()) -> c_int;
    fn enable_timeout_after(id: c_int, milliseconds: c_int);
    fn disable_timeout(id: c_int, keep_indicator: bool);
}

/// Runs in a signal handler.
extern "C" fn interrupt_run() {
    RUNTIME.get().inspect(|runtime| runtime.interrupt());
}

/// ONNX Runtime must not be unloaded or its model given up while a thread is in it.
fn stop_threads() {
    interrupt_run();
    crew::dismiss();
    RUNTIME.get().inspect(|runtime| runtime.resume());
}

pub fn register() {
    process::keep_running(process::worker("scorer", "sqlguard_scorer_main").enable_spi_access());
}

struct Worker {
    health: &'static Health,
    models: Option<Models>,
    retry_at: Instant,
    /// Why a loaded model was given up.
    lapse: Option<String>,
    timer: c_int,
    /// With the main one.
    most_threads: usize,
    /// Rises with each turn that leaves a backlog, and falls with each other one.
    pressure: u32,
}

#[pg_guard]
#[unsafe(no_mangle)]
pub extern "C-unwind" fn sqlguard_scorer_main(_argument: pg_sys::Datum) {
    #[pg_guard]
    unsafe extern "C-unwind" fn on_exit(_code: i32, _argument: pg_sys::Datum) {
        stop_threads();
        shared::get().scorer.set_state(ScorerState::Starting);
    }
    process::begin_worker();
    // SAFETY: the process has one thread. Connecting to no database lists it in pg_stat_activity.
    unsafe {
        std::env::set_var("ORT_DISABLE_TELEMETRY", "1");
        pg_sys::BackgroundWorkerInitializeConnection(std::ptr::null(), std::ptr::null(), 0);
        pg_sys::before_shmem_exit(Some(on_exit), 0.into());
    }
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let mut worker = Worker {
        health: shared::get().scorer,
        models: None,
        retry_at: Instant::now(),
        lapse: None,
        // SAFETY: the handler only sets a flag.
        timer: unsafe { RegisterTimeout(ANY_TIMER, interrupt_run) },
        most_threads: match SCORERS.get() {
            0 => cores().min(MOST_THREADS_UNASKED),
            asked => asked as usize,
        },
        pressure: 0,
    };
    if DEVICE.get() == DeviceSetting::Cpu {
        // A model that asks for more then fails by itself. A lower limit that is in force will do.
        let _ = command::limit_memory(2 * command::MODEL_MEMORY);
    }
    worker.health.doorbell.claim();
    loop {
        worker.take_turn();
        process::reload_settings();
    }
}

impl Worker {
    fn take_turn(&mut self) {
        let mut turn =
            crew::begin_turn(self.models.as_ref().map_or(0, |models| models.text.batch_tokens()));
        if let Some(error) = turn.failure.take() {
            self.give_up_model(&error);
        } else if turn.longest_run > LONGEST_RUN {
            self.give_up_model(&ModelError::Runtime("a run did not end".into()));
        }
        // After taking the questions, so that none meets an older model than its asker saw.
        self.follow_active_model();
        if turn.requests.is_empty() {
            let awake = if turn.threads > 0 { WATCH } else { IDLE };
            return process::wait(if self.models.is_some() { awake } else { RETRY });
        }
        self.add_thread_if_behind(&turn);
        self.answer(&turn.requests);
        pgrx::check_for_interrupts!();
    }

    /// A GPU keeps up by taking more at a time.
    fn add_thread_if_behind(&mut self, turn: &Turn) {
        let may_grow = turn.threads + 1 < self.most_threads && !self.health.on_cuda.load(Relaxed);
        self.pressure = match may_grow && turn.is_short_handed {
            true => self.pressure + 1,
            false => self.pressure.saturating_sub(1),
        };
        if self.pressure == TURNS_BEFORE_THREAD {
            self.pressure = 0;
            self.models.as_ref().inspect(|models| crew::add_thread(&models.source));
        }
    }

    fn follow_active_model(&mut self) {
        let store = &shared::get().model;
        let is_current = self.models.as_ref().is_some_and(|models| models.source.id == store.id());
        if !is_current && (self.models.is_some() || Instant::now() >= self.retry_at) {
            stop_threads();
            let was_down = self.models.take().is_none();
            let mut problems: Vec<String> = self.lapse.take().into_iter().collect();
            self.models = self
                .open_active(&mut problems)
                .inspect_err(|error| problems.push(error.to_string()))
                .ok();
            self.retry_at = Instant::now() + RETRY;
            let before = self.health.problem.get();
            self.health.problem.set(&problems.join("; "));
            if let Some(problem) =
                self.health.problem.get().filter(|problem| Some(problem) != before.as_ref())
            {
                report::log(format!("scorer: {problem}"));
            }
            // Statements prepared while nothing could judge them are judged at their next use.
            if was_down && self.models.is_some() {
                store.start_generation();
            }
        }
        self.health.set_state(if self.models.is_some() {
            ScorerState::Ready
        } else {
            ScorerState::Failed
        });
    }

    /// Settles for the CPU or the shipped model if it must, and notes why.
    fn open_active(&self, problems: &mut Vec<String>) -> Result<Models, Box<dyn Error>> {
        let store = &shared::get().model;
        let mut bytes = store.read();
        // The installed library has been tested with the shipped model.
        if RUNTIME.get().is_none() && RUNTIME_LIBRARY.get().is_some_and(|path| !path.is_empty()) {
            command::try_model(SHIPPED_MODEL, Device::Cpu)
                .map_err(|error| format!("sqlguard.runtime_library failed: {error}"))?;
        }
        let runtime = Runtime::load(&files::runtime_library())?;
        if !store.is_tried(&bytes) {
            match command::try_model(&bytes, Device::Cpu) {
                Ok(()) => store.note_tried(&bytes),
                Err(error) => {
                    problems.push(format!(
                        "using the shipped model, since the loaded one failed: {error}"
                    ));
                    bytes = SHIPPED_MODEL.to_vec();
                    store.activate(&bytes);
                }
            }
        }
        RUNTIME.set(Some(runtime));
        let source = Source::new(runtime, &bytes);
        let open_on_cuda = || -> Result<Models, Box<dyn Error>> {
            command::try_model(&bytes, Device::Cuda)?;
            Ok(process::with_signals_blocked(|| source.open(Device::Cuda))?)
        };
        let on_cuda = (DEVICE.get() == DeviceSetting::Cuda).then(open_on_cuda).and_then(|opened| {
            let note = |error: &_| {
                problems.push(format!("using the CPU, since CUDA could not start: {error}"))
            };
            opened.inspect_err(note).ok()
        });
        self.health.on_cuda.store(on_cuda.is_some(), Relaxed);
        Ok(on_cuda.map_or_else(|| source.open(Device::Cpu), Ok)?)
    }

    fn answer(&mut self, requests: &[Request]) {
        // SAFETY: the timer is registered, and neither call raises an error.
        unsafe { enable_timeout_after(self.timer, LONGEST_RUN.as_millis() as c_int) };
        let answers = self.models.as_mut().map(|models| models.assess(requests));
        // SAFETY: as above.
        unsafe { disable_timeout(self.timer, false) };
        RUNTIME.get().inspect(|runtime| runtime.resume());
        let answers =
            answers.and_then(|run| run.inspect_err(|error| self.give_up_model(error)).ok());
        crew::reply(requests, &answers.unwrap_or_default());
    }

    fn give_up_model(&mut self, error: &ModelError) {
        stop_threads();
        report::log(format!("scorer: the model failed: {error}"));
        let store = &shared::get().model;
        let failed = self.models.take().map(|models| models.source.id);
        if failed.is_some_and(|id| id == store.id() && id != model_id(SHIPPED_MODEL)) {
            self.lapse =
                Some(format!("using the shipped model, since the loaded one failed: {error}"));
            self.retry_at = Instant::now();
            store.activate(SHIPPED_MODEL);
        }
    }
}
