//! A log that can be read only once. A thread waits for it, so that the ticks go on.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};

use sqlguard_logs::{Format, Place};

use super::reader::{Reader, count_unread};
use crate::scan::Scanner;

const PIECE_BYTES: usize = 64 << 10;
const PIECES_AHEAD: usize = 128;

pub struct Pipe {
    pieces: Receiver<io::Result<Vec<u8>>>,
    /// Until the pipe ends.
    reader: Option<Reader>,
}

fn pass_on(path: &Path, pieces: &SyncSender<io::Result<Vec<u8>>>) -> io::Result<()> {
    // Opening a named pipe waits for its writer.
    let pipe: Box<dyn Read> =
        if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut pipe = BufReader::with_capacity(PIECE_BYTES, pipe);
    loop {
        let piece = pipe.fill_buf()?.to_vec();
        pipe.consume(piece.len());
        if piece.is_empty() || pieces.send(Ok(piece)).is_err() {
            return Ok(());
        }
    }
}

impl Pipe {
    pub fn open(path: &Path, format: Option<Format>) -> Self {
        let reader = Some(Reader::new(&path.to_string_lossy(), format, Place::default()));
        let ((sender, pieces), path) = (sync_channel(PIECES_AHEAD), path.to_owned());
        std::thread::spawn(move || {
            pass_on(&path, &sender).or_else(|error| sender.send(Err(error)))
        });
        Self { pieces, reader }
    }

    pub fn has_ended(&self) -> bool {
        self.reader.is_none()
    }

    /// Says whether there was anything to read.
    pub fn read(&mut self, scanner: &mut Scanner) -> anyhow::Result<bool> {
        let Some(reader) = &mut self.reader else { return Ok(false) };
        match self.pieces.try_recv() {
            Ok(Ok(piece)) => {
                if !reader.append(&piece, scanner)? {
                    self.reader = None;
                }
            }
            Ok(Err(error)) => count_unread(&reader.feed.name, error, scanner),
            Err(TryRecvError::Empty) => return Ok(false),
            Err(TryRecvError::Disconnected) => self.finish(scanner)?,
        }
        Ok(true)
    }

    pub fn tick(&mut self, scanner: &mut Scanner) -> anyhow::Result<()> {
        self.reader.as_mut().map_or(Ok(()), |reader| reader.tick(scanner))
    }

    /// What was taken from the pipe cannot be read by the next run.
    pub fn stop(&mut self, scanner: &mut Scanner) -> anyhow::Result<()> {
        for _ in 0..=PIECES_AHEAD {
            self.read(scanner)?;
        }
        self.finish(scanner)
    }

    fn finish(&mut self, scanner: &mut Scanner) -> anyhow::Result<()> {
        self.reader.take().map_or(Ok(()), |mut reader| reader.finish(scanner))
    }
}
