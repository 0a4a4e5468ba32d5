//! The durable copy of what a standby learns while it has no way to the tables.
//!
//! The recorder appends to it, and hands it to the writers after a promotion or once
//! `sqlguard.primary_conninfo` is set.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Write};

use sqlguard_state::Ticket;

use super::record::Record;

const FOLDER: &str = "pg_sqlguard";
pub const FILE: &str = "pg_sqlguard/learned.jsonl";

pub fn append(records: &[(Ticket, Record)]) -> io::Result<()> {
    // Each line is begun anew, since a crash may have left the last one unfinished.
    let mut lines = Vec::new();
    for record in records {
        lines.push(b'\n');
        serde_json::to_writer(&mut lines, record)?;
    }
    std::fs::create_dir_all(FOLDER)?;
    let mut file = OpenOptions::new().create(true).append(true).open(FILE)?;
    file.write_all(&lines)?;
    file.sync_data()
}

/// Passes over a line that cannot be read: its statement is learned again when it comes.
pub fn read() -> impl Iterator<Item = (Ticket, Record)> {
    let lines = File::open(FILE).into_iter().flat_map(|file| BufReader::new(file).split(b'\n'));
    lines.map_while(Result::ok).filter_map(|line| serde_json::from_slice(&line).ok())
}
