//! Runs the `sqlguard` command, for work whose failure must not reach a process of the server.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Resource, Rlimit, Signal, set_parent_process_death_signal, setrlimit};
use sqlguard_detect::Device;

use super::files::{companion, runtime_library};
use super::process;

/// The most that a model on the CPU may allocate.
pub const MODEL_MEMORY: u64 = 1 << 30;

/// Ends the process if a cancel cuts the wait short.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[derive(Clone, Copy, Default)]
pub struct Limits {
    pub time: Option<Duration>,
    pub memory: Option<u64>,
}

pub fn limit_memory(bytes: u64) -> io::Result<()> {
    Ok(setrlimit(Resource::Data, Rlimit { current: Some(bytes), maximum: Some(bytes) })?)
}

/// Returns what it wrote. If it fails, the error holds what it said.
pub fn run(arguments: &[&OsStr], input: &[u8], limits: Limits) -> io::Result<Vec<u8>> {
    // A full pipe would wait beyond any cancel, and a full disk must not stop the scorer.
    let scratch = || io::Result::Ok(File::from(memfd_create("pg_sqlguard", MemfdFlags::CLOEXEC)?));
    let (mut given, mut output, mut complaints) = (scratch()?, scratch()?, scratch()?);
    given.write_all(input)?;
    given.rewind()?;
    let program = companion("sqlguard");
    let mut command = Command::new(&program);
    command.args(arguments).env("ORT_DISABLE_TELEMETRY", "1").stdin(given);
    command.stdout(output.try_clone()?).stderr(complaints.try_clone()?);
    let confine = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
        // A lower limit that is in force already will do.
        let _ = limits.memory.map(limit_memory);
        Ok(())
    };
    // SAFETY: between fork and exec it makes only system calls.
    unsafe { command.pre_exec(confine) };
    let spawned = command.spawn().map_err(|error| {
        io::Error::other(format!("could not run \"{}\": {error}", program.display()))
    });
    let (mut running, started) = (Running(spawned?), Instant::now());
    let status = loop {
        match (running.0.try_wait()?, limits.time) {
            (Some(status), _) => break status,
            (None, Some(time)) if started.elapsed() > time => {
                return Err(io::Error::other(format!("it did not finish in {} s", time.as_secs())));
            }
            (None, _) => process::wait(Duration::from_millis(3)),
        }
    };
    // A signal that ends this process reaches the command too.
    pgrx::check_for_interrupts!();
    let mut said = Vec::new();
    let source = if status.success() { &mut output } else { &mut complaints };
    source.rewind()?;
    source.read_to_end(&mut said)?;
    if status.success() {
        return Ok(said);
    }
    let said = String::from_utf8_lossy(&said);
    let reason = said.lines().filter_map(|line| line.strip_prefix("sqlguard: ")).next_back();
    Err(io::Error::other(reason.map_or_else(|| format!("it ended with {status}"), String::from)))
}

/// Loads ONNX Runtime and the model, and runs it, in a process of its own.
pub fn try_model(model: &[u8], device: Device) -> io::Result<()> {
    let library = runtime_library();
    let mut arguments = vec!["try-model".as_ref(), library.as_os_str()];
    let mut limits = Limits { time: Some(Duration::from_secs(20)), memory: Some(MODEL_MEMORY) };
    if device == Device::Cuda {
        // CUDA starts slowly, and maps far more memory than it uses.
        arguments.push("--cuda".as_ref());
        limits = Limits { time: Some(Duration::from_secs(120)), memory: None };
    }
    run(&arguments, model, limits).map(drop)
}
