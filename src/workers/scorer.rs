//! A scorer: the only kind of server process that loads ONNX Runtime.
//!
//! Backend `n` is always served by scorer `n % scorers`, so each mailbox has one reader.

use std::error::Error;
use std::ffi::c_int;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use pgrx::prelude::*;
use sqlguard_detect::{
    Assessment, Device, INPUT_MODEL, Model, ModelError, Question, Runtime, SHIPPED_MODEL, model_id,
};

use crate::server::settings::{DEVICE, DeviceSetting, RUNTIME_LIBRARY, SCORERS};
use crate::server::{Local, command, files, process, report};
use crate::shared::health::{Health, ScorerState};
use crate::shared::{self, Counter};

/// A model that takes longer than this over one run is stopped, and given up.
const LONGEST_RUN_MS: c_int = 5000;
/// For any id from `USER_TIMEOUT` on, whose value differs by version, the server picks a free one.
const ANY_TIMER: c_int = 31;
/// A run's memory grows with its tokens.
const TOKENS_IN_RUN: usize = 8192;
const RETRY: Duration = Duration::from_secs(2);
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

pub fn register() {
    for index in 0..SCORERS.get() {
        let worker = process::worker("scorer", "sqlguard_scorer_main").enable_spi_access();
        process::keep_running(worker.set_argument(Some(index.into())));
    }
}

struct Request {
    backend: usize,
    number: u64,
    question: Question,
}

struct Worker {
    index: usize,
    health: &'static Health,
    /// With its id.
    model: Option<(Model, u64)>,
    /// Opened when it is first wanted.
    input_model: Option<Model>,
    retry_at: Instant,
    /// Why a loaded model was given up.
    lapse: Option<String>,
    timer: c_int,
}

#[pg_guard]
#[unsafe(no_mangle)]
pub extern "C-unwind" fn sqlguard_scorer_main(index: pg_sys::Datum) {
    #[pg_guard]
    unsafe extern "C-unwind" fn on_exit(_code: i32, index: pg_sys::Datum) {
        shared::get().scorers[index.value()].set_state(ScorerState::Starting);
    }
    process::begin_worker();
    // SAFETY: the process has one thread. Connecting to no database lists it in pg_stat_activity.
    unsafe {
        std::env::set_var("ORT_DISABLE_TELEMETRY", "1");
        pg_sys::BackgroundWorkerInitializeConnection(std::ptr::null(), std::ptr::null(), 0);
        pg_sys::before_shmem_exit(Some(on_exit), index);
    }
    let (shared, index) = (shared::get(), index.value());
    let mut worker = Worker {
        index,
        health: &shared.scorers[index],
        model: None,
        input_model: None,
        retry_at: Instant::now(),
        lapse: None,
        // SAFETY: the handler only sets a flag.
        timer: unsafe { RegisterTimeout(ANY_TIMER, interrupt_run) },
    };
    if DEVICE.get() == DeviceSetting::Cpu {
        // A model that asks for more then fails by itself. A lower limit that is in force will do.
        let _ = command::limit_memory(2 * command::MODEL_MEMORY);
    }
    worker.health.doorbell.claim();
    // Its predecessor may have taken questions without answering them.
    let mut backends: Vec<usize> =
        (index..shared.mailboxes.len()).step_by(shared.scorers.len()).collect();
    loop {
        let request = |backend: usize| {
            shared.mailboxes[backend].question().map(|(number, question)| Request {
                backend,
                number,
                question,
            })
        };
        let requests: Vec<Request> = backends.drain(..).filter_map(request).collect();
        // After taking the questions, so that none meets an older model than its asker saw.
        worker.follow_active_model();
        worker.answer(requests);
        worker.follow_active_model();
        process::wait(if worker.model.is_some() { IDLE } else { RETRY });
        process::reload_settings();
        worker.take_waiting(&mut backends);
    }
}

impl Worker {
    fn take_waiting(&self, backends: &mut Vec<usize>) {
        let shared = shared::get();
        for (word, bits) in shared.waiting.iter().enumerate() {
            let (mut rest, mut taken) = (bits.load(SeqCst), 0);
            while rest != 0 {
                let bit = rest.trailing_zeros() as usize;
                rest &= rest - 1;
                if (word * 64 + bit) % shared.scorers.len() == self.index {
                    backends.push(word * 64 + bit);
                    taken |= 1 << bit;
                }
            }
            if taken != 0 {
                bits.fetch_and(!taken, SeqCst);
            }
        }
    }

    fn follow_active_model(&mut self) {
        let store = &shared::get().model;
        let is_current = self.model.as_ref().is_some_and(|(_, id)| *id == store.id());
        if !is_current && (self.model.is_some() || Instant::now() >= self.retry_at) {
            let was_down = self.model.is_none();
            let mut problems: Vec<String> = self.lapse.take().into_iter().collect();
            self.model = self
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
            if was_down && self.model.is_some() {
                store.start_generation();
            }
        }
        self.health.set_state(if self.model.is_some() {
            ScorerState::Ready
        } else {
            ScorerState::Failed
        });
    }

    /// Settles for the CPU or the shipped model if it must, and notes why.
    fn open_active(&self, problems: &mut Vec<String>) -> Result<(Model, u64), Box<dyn Error>> {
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
        let open_on_cuda = || -> Result<Model, Box<dyn Error>> {
            command::try_model(&bytes, Device::Cuda)?;
            Ok(process::with_signals_blocked(|| Model::open(runtime, &bytes, Device::Cuda))?)
        };
        let on_cuda = (DEVICE.get() == DeviceSetting::Cuda).then(open_on_cuda).and_then(|opened| {
            let note = |error: &_| {
                problems.push(format!("using the CPU, since CUDA could not start: {error}"))
            };
            opened.inspect_err(note).ok()
        });
        self.health.on_cuda.store(on_cuda.is_some(), Relaxed);
        let model = on_cuda.map_or_else(|| Model::open(runtime, &bytes, Device::Cpu), Ok)?;
        Ok((model, model_id(&bytes)))
    }

    /// Runs questions of like length together. A GPU takes all at once, since padding is cheap there.
    fn answer(&mut self, mut requests: Vec<Request>) {
        let shared = shared::get();
        let on_cuda = self.health.on_cuda.load(Relaxed);
        let group = |request: &Request| {
            let is_input = request.question.is_input;
            (is_input, if on_cuda && !is_input { 0 } else { request.question.features.len() / 8 })
        };
        requests.sort_unstable_by_key(group);
        let groups = requests.chunk_by(|one, other| group(one) == group(other));
        let batches = groups.flat_map(|group| {
            let most = TOKENS_IN_RUN / group[0].question.features.len().max(1);
            group.chunks(if on_cuda { group.len() } else { most })
        });
        for batch in batches {
            let questions: Vec<&Question> = batch.iter().map(|request| &request.question).collect();
            let answers = self.assess_in_time(&questions).unwrap_or_else(|error| {
                self.give_up_model(&error);
                Vec::new()
            });
            shared.count(Counter::ModelRuns, answers.len() as u64);
            for (at, request) in batch.iter().enumerate() {
                shared.mailboxes[request.backend].reply(request.number, answers.get(at));
                process::wake(request.backend);
            }
        }
    }

    fn give_up_model(&mut self, error: &ModelError) {
        report::log(format!("scorer: the model failed: {error}"));
        let store = &shared::get().model;
        if self
            .model
            .take()
            .is_some_and(|(_, id)| id == store.id() && id != model_id(SHIPPED_MODEL))
        {
            self.lapse =
                Some(format!("using the shipped model, since the loaded one failed: {error}"));
            self.retry_at = Instant::now();
            store.activate(SHIPPED_MODEL);
        }
    }

    fn assess_in_time(&mut self, questions: &[&Question]) -> Result<Vec<Assessment>, ModelError> {
        // SAFETY: the timer is registered, and neither call raises an error.
        unsafe { enable_timeout_after(self.timer, LONGEST_RUN_MS) };
        let answers = self.assess(questions);
        // SAFETY: as above.
        unsafe { disable_timeout(self.timer, false) };
        RUNTIME.get().inspect(|runtime| runtime.resume());
        answers
    }

    /// The questions are all for one model. Without it there are no answers.
    fn assess(&mut self, questions: &[&Question]) -> Result<Vec<Assessment>, ModelError> {
        let Some((model, _)) = &mut self.model else { return Ok(Vec::new()) };
        match &mut self.input_model {
            _ if !questions[0].is_input => model,
            Some(input_model) => input_model,
            absent => absent.insert(Model::open_for_inputs(
                Runtime::load(&files::runtime_library())?,
                INPUT_MODEL,
            )?),
        }
        .assess_batch(questions)
    }
}
