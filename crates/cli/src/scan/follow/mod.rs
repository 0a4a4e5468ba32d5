//! `sqlguard scan --follow`: reads logs as they are written, and prints each finding as it comes.
//!
//! Findings are printed before the place in the log is saved. So a crash can repeat a finding, but
//! cannot lose one.

mod file;
mod folder;
mod pipe;
mod reader;
mod rotation;
mod state;

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::listing::Format;
use super::{Options, Scanner};
use crate::Outcome;
use crate::output::{self, counted};
use folder::{Watched, id_of};
use pipe::Pipe;
use rotation::Files;
use state::{Progress, State};

/// A new file is noticed within one tick, and its last record is judged within two more.
const TICK: Duration = Duration::from_millis(200);
const IDLE_SLEEP: Duration = Duration::from_millis(25);
const SAVE_INTERVAL: Duration = Duration::from_secs(1);
/// A finding that comes again is not printed again for this long.
const QUIET_PERIOD: Duration = Duration::from_secs(3600);
const MAX_PRINTED: usize = 100_000;
const STATEMENT_PATIENCE: Duration = Duration::from_secs(60);

struct Printer {
    format: Format,
    /// By fingerprint and point.
    printed: HashMap<(String, Option<String>), Instant>,
}

impl Printer {
    fn print_new(&mut self, scanner: &mut Scanner) -> anyhow::Result<()> {
        let (findings, mut out) = (scanner.findings.take_latest(), anstream::stdout().lock());
        for group in findings.by_count() {
            let key = (group.fingerprint.clone(), group.point.clone());
            if self.printed.get(&key).is_none_or(|at| at.elapsed() > QUIET_PERIOD) {
                if self.printed.len() == MAX_PRINTED {
                    self.printed.clear();
                }
                self.printed.insert(key, Instant::now());
                self.format.write_finding(&mut out, group)?;
            }
        }
        Ok(out.flush()?)
    }
}

struct Follower {
    scanner: Scanner,
    printer: Printer,
    files: Files,
    pipes: Vec<Pipe>,
    state: Option<State>,
}

impl Follower {
    fn new(options: &Options, scanner: Scanner) -> anyhow::Result<Self> {
        let (mut watched, mut pipes, format) = (Vec::new(), Vec::new(), options.reading.format());
        for path in &options.files {
            let failure = || format!("could not follow {}", path.display());
            let about = (path != "-").then(|| path.metadata()).transpose().with_context(failure)?;
            ensure!(!folder::is_compressed(path), "{}: it is compressed", failure());
            match about {
                Some(about) if about.is_dir() => {
                    path.read_dir().with_context(failure)?;
                    let state = options.state.as_ref().and_then(|state| state.metadata().ok());
                    let is_state = state.is_some_and(|state| id_of(&state) == id_of(&about));
                    ensure!(!is_state, "{}: it is the folder of --state", failure());
                    watched.push(Watched::Folder(path.clone()));
                }
                Some(about) if about.is_file() => {
                    std::fs::File::open(path).with_context(failure)?;
                    watched.push(Watched::File(path.clone()));
                }
                _ => pipes.push(Pipe::open(path, format)),
            }
        }
        let state = options.state.as_deref().map(|folder| State::open(folder, &scanner.judge));
        let state = state.transpose()?;
        let progress = state.as_ref().map_or_else(Progress::none, |state| state.progress.clone());
        let files = Files::new(watched, format, progress);
        let printer = Printer { format: options.format, printed: HashMap::new() };
        Ok(Self { scanner, printer, files, pipes, state })
    }

    /// Reads a piece of what has come, and says whether anything had.
    fn read(&mut self) -> anyhow::Result<bool> {
        let mut has_read = self.files.read(&mut self.scanner)?;
        for pipe in &mut self.pipes {
            has_read |= pipe.read(&mut self.scanner)?;
            self.printer.print_new(&mut self.scanner)?;
        }
        self.printer.print_new(&mut self.scanner)?;
        Ok(has_read)
    }

    fn run_one_tick(&mut self) -> anyhow::Result<()> {
        self.files.refresh(&mut self.scanner)?;
        let started = Instant::now();
        loop {
            let has_read = self.read()?;
            if started.elapsed() >= TICK || self.has_ended() {
                break;
            } else if !has_read {
                std::thread::sleep(IDLE_SLEEP);
            }
        }
        self.files.tick(&mut self.scanner)?;
        self.pipes.iter_mut().try_for_each(|pipe| pipe.tick(&mut self.scanner))?;
        self.printer.print_new(&mut self.scanner)
    }

    fn has_ended(&self) -> bool {
        self.files.watches_nothing() && self.pipes.iter().all(Pipe::has_ended)
    }

    fn save(&mut self) -> anyhow::Result<()> {
        let Some(state) = &mut self.state else { return Ok(()) };
        state.save(&self.scanner.judge, self.files.progress())
    }

    fn stop(&mut self) -> anyhow::Result<()> {
        self.pipes.iter_mut().try_for_each(|pipe| pipe.stop(&mut self.scanner))?;
        self.files.stop(self.state.is_some(), &mut self.scanner)?;
        self.printer.print_new(&mut self.scanner)?;
        self.save()
    }
}

pub fn run(options: &Options, scanner: Scanner) -> anyhow::Result<Outcome> {
    let is_stopped = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        // A second signal ends it at once, as is needed when nobody reads the output.
        signal_hook::flag::register_conditional_default(signal, is_stopped.clone())?;
        signal_hook::flag::register(signal, is_stopped.clone())?;
    }
    let mut follower = Follower::new(options, scanner)?;
    options.format.write_header(&mut anstream::stdout())?;
    let (mut started, mut saved) = (Some(Instant::now()), Instant::now());
    while !is_stopped.load(Relaxed) && !follower.has_ended() {
        follower.run_one_tick()?;
        if saved.elapsed() >= SAVE_INTERVAL {
            follower.save()?;
            saved = Instant::now();
        }
        if started.take_if(|at| at.elapsed() > STATEMENT_PATIENCE).is_some()
            && let Err(error) = options.reading.expect_statements(&follower.scanner)
        {
            output::warn(format_args!("in the first minute, {error}"));
        }
    }
    let has_ended = follower.has_ended() && !is_stopped.load(Relaxed);
    follower.stop()?;
    if has_ended {
        options.reading.expect_statements(&follower.scanner)?;
    }
    let Scanner { findings, unread, .. } = &follower.scanner;
    let (judged, flagged) = (counted(findings.judged, "statement"), findings.flagged);
    output::say(format_args!("{judged} judged; {flagged} flagged.{}", unread.sentence("record")));
    Ok(Outcome::of(flagged > 0, unread.is_nothing()))
}
