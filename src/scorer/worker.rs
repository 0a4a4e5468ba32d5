//! A scorer: the only kind of process that loads ONNX Runtime.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use pgrx::prelude::*;
use sqlguard_detect::{
    Assessment, Device, INPUT_MODEL, Model, ModelError, Question, Runtime, SHIPPED_MODEL, model_id,
};

use super::{Health, State};
use crate::settings::{self, DEVICE, RUNTIME_LIBRARY, SCORERS};
use crate::shared::model_store::Slot;
use crate::shared::{self, Counter};
use crate::{report, server, session};

const RETRY: Duration = Duration::from_secs(2);
const IDLE: Duration = Duration::from_secs(60);

pub fn register() {
    for index in 0..SCORERS.get() {
        let worker = server::worker("scorer", "sqlguard_scorer_main").enable_spi_access();
        server::keep_running(worker.set_argument(Some(index.into())));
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
}

#[pg_guard]
#[unsafe(no_mangle)]
pub extern "C-unwind" fn sqlguard_scorer_main(index: pg_sys::Datum) {
    #[pg_guard]
    unsafe extern "C-unwind" fn on_exit(_code: i32, index: pg_sys::Datum) {
        shared::get().scorers[index.value()].set_state(State::Starting);
    }
    session::mark_own_worker();
    server::handle_signals();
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
    };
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
        worker.run_trial();
        server::wait(if worker.model.is_some() { IDLE } else { RETRY });
        server::reload_settings();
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
            let mut problems = Vec::new();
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
        self.health.set_state(if self.model.is_some() { State::Ready } else { State::Failed });
    }

    /// Settles for the CPU or the shipped model if it must, and notes why.
    fn open_active(&self, problems: &mut Vec<String>) -> Result<(Model, u64), ModelError> {
        let store = &shared::get().model;
        let runtime = Runtime::load(&library_path())?;
        let mut bytes = store.read(Slot::Active);
        let on_cpu = Model::open(runtime, &bytes, Device::Cpu).or_else(|error| {
            problems.push(format!("using the shipped model, since the loaded one failed: {error}"));
            bytes = SHIPPED_MODEL.to_vec();
            store.activate(&bytes);
            Model::open(runtime, &bytes, Device::Cpu)
        })?;
        let on_cuda = (DEVICE.get() == settings::Device::Cuda).then(|| {
            let opened =
                server::with_signals_blocked(|| Model::open(runtime, &bytes, Device::Cuda));
            opened
                .inspect_err(|error| {
                    problems.push(format!("using the CPU, since CUDA could not start: {error}"))
                })
                .ok()
        });
        let on_cuda = on_cuda.flatten();
        self.health.on_cuda.store(on_cuda.is_some(), Relaxed);
        Ok((on_cuda.unwrap_or(on_cpu), model_id(&bytes)))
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
        for batch in requests.chunk_by(|one, other| group(one) == group(other)) {
            let questions: Vec<&Question> = batch.iter().map(|request| &request.question).collect();
            let answers = self.assess(&questions).unwrap_or_else(|error| {
                report::log(format!("scorer: the model failed: {error}"));
                self.model = None;
                Vec::new()
            });
            shared.count(Counter::ModelRuns, answers.len() as u64);
            for (at, request) in batch.iter().enumerate() {
                shared.mailboxes[request.backend].reply(request.number, answers.get(at));
                server::wake(request.backend);
            }
        }
    }

    /// The questions are all for one model. Without it there are no answers.
    fn assess(&mut self, questions: &[&Question]) -> Result<Vec<Assessment>, ModelError> {
        let Some((model, _)) = &mut self.model else { return Ok(Vec::new()) };
        match &mut self.input_model {
            _ if !questions[0].is_input => model,
            Some(input_model) => input_model,
            absent => {
                absent.insert(Model::open_for_inputs(Runtime::load(&library_path())?, INPUT_MODEL)?)
            }
        }
        .assess_batch(questions)
    }

    fn run_trial(&self) {
        let store = &shared::get().model;
        if let Some(number) = store.pending_trial().filter(|_| self.index == 0) {
            let opened = Runtime::load(&library_path())
                .and_then(|runtime| Model::open(runtime, &store.read(Slot::Trial), Device::Cpu));
            store.end_trial(
                number,
                &opened.err().map(|error| error.to_string()).unwrap_or_default(),
            );
        }
    }
}

fn library_path() -> PathBuf {
    if let Some(path) = RUNTIME_LIBRARY.get().filter(|path| !path.is_empty()) {
        return OsStr::from_bytes(path.as_bytes()).into();
    }
    server::companion("libonnxruntime.so")
}
