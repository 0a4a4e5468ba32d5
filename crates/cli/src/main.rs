//! The `sqlguard` command. `docs/command.md` describes it.

mod audit;
mod check;
mod connection;
mod deliver;
mod destination;
mod judge;
mod output;
mod report;
mod scan;

use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::process::{Command as Process, ExitCode};

use clap::{Parser, Subcommand};

/// Finds SQL injections in statements and logs, and the code that lets them in.
///
/// Exits with 0 if nothing was found, 1 if something was, and 2 after an error or if nothing
/// was found but something could not be read.
#[derive(Parser)]
#[command(name = "sqlguard", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Judge one text, and underline the evidence
    Check(check::Options),
    /// List what the guard would have flagged in logs and scripts
    Scan(scan::Options),
    /// Write one HTML page for an auditor, from a database or from logs
    Report(report::Options),
    /// Find input that reaches SQL unquoted, in .sql and .py files
    Audit(audit::Options),
    /// Serves sqlguard.audit_functions()
    #[command(hide = true)]
    AuditDefinitions,
    /// Serves a standby that has sqlguard.primary_conninfo
    #[command(hide = true)]
    Deliver,
    /// Serves the scorer and sqlguard.load_model()
    #[command(hide = true)]
    TryModel(judge::Trial),
}

#[derive(Clone, Copy)]
enum Outcome {
    Clean,
    Found,
    /// Something could not be read, and that has been said.
    Incomplete,
}

impl Outcome {
    fn of(found: bool, complete: bool) -> Self {
        match (complete, found) {
            (_, true) => Self::Found,
            (false, _) => Self::Incomplete,
            (true, _) => Self::Clean,
        }
    }
}

fn run() -> anyhow::Result<Outcome> {
    let command = Arguments::parse().command;
    // ONNX Runtime reads this as it loads, and safe Rust cannot change its own environment.
    if std::env::var_os("ORT_DISABLE_TELEMETRY").is_none_or(|value| value != "1") {
        let mut again = Process::new(std::env::current_exe()?);
        return Err(again
            .args(std::env::args_os().skip(1))
            .env("ORT_DISABLE_TELEMETRY", "1")
            .exec()
            .into());
    }
    match command {
        Command::Check(options) => check::run(options),
        Command::Scan(options) => scan::run(options),
        Command::Report(options) => report::run(options),
        Command::Audit(options) => audit::run(options),
        Command::AuditDefinitions => audit::definitions(),
        Command::Deliver => deliver::run(),
        Command::TryModel(trial) => judge::try_model(trial),
    }
}

fn main() -> ExitCode {
    let outcome = run().unwrap_or_else(|error| {
        if error
            .downcast_ref::<std::io::Error>()
            .is_none_or(|error| error.kind() != ErrorKind::BrokenPipe)
        {
            output::warn(format_args!("{error:#}"));
        }
        Outcome::Incomplete
    });
    ExitCode::from(outcome as u8)
}
