//! Has the `sqlguard` command audit the definitions of stored functions.
//!
//! Its parsers run in a process of their own, so no definition can crash a backend, and its copy of
//! PostgreSQL's parser cannot meet the server's.

use std::io::{Read, Seek, Write};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use pgrx::prelude::*;

use crate::server;

/// Ends the process if a cancel cuts the wait short.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// Takes the definitions in UTF-8, with a zero byte between them, and returns JSON.
#[pg_extern]
fn audit_definitions(definitions: &[u8]) -> Vec<u8> {
    let program = server::companion("sqlguard");
    let run = || {
        // Files, since a full pipe would wait beyond any cancel.
        let (mut input, mut output) = (tempfile::tempfile_in(".")?, tempfile::tempfile_in(".")?);
        input.write_all(definitions)?;
        input.rewind()?;
        let mut command = Command::new(&program);
        command
            .arg("audit-definitions")
            .stdin(input)
            .stdout(output.try_clone()?)
            .stderr(Stdio::inherit());
        let mut running = Running(command.spawn()?);
        let status = loop {
            match running.0.try_wait()? {
                Some(status) => break status,
                None => server::wait(Duration::from_millis(5)),
            }
        };
        if !status.success() {
            return Err(std::io::Error::other(format!("it ended with {status}")));
        }
        let mut answer = Vec::new();
        output.rewind()?;
        output.read_to_end(&mut answer).map(|_| answer)
    };
    run().unwrap_or_else(|error| {
        let message = format!("could not run \"{}\": {error}", program.display());
        super::fail(PgSqlErrorCode::ERRCODE_EXTERNAL_ROUTINE_EXCEPTION, message)
    })
}
