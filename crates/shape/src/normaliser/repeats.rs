//! Reads a script without the statements that could only repeat its earlier windows.
//!
//! A statement's windows follow from its cache key and from the state that the statements before it
//! left, unless its data are read. So a script is a walk from place to place, where a *place* is such
//! a state with the statement that led to it. Where the walk comes back to a place by steps that it
//! has all taken before, that loop is left out. Every pair of neighbours is still read, and so are
//! the first and last statements.

use std::ops::{ControlFlow, Range};

use rustc_hash::FxHashMap;

use super::{Normaliser, Piece};
use crate::key::Keyer;
use crate::limits::Excess;
use crate::vocabulary::Word;

/// A longer statement is always read.
const MAX_LENGTH: usize = 4096;
const MAX_STEPS: usize = 16 * 1024;
const LONGEST_LOOP: usize = 64;

impl Normaliser<'_, '_, '_> {
    /// Does the work of `read_all` for the outermost `text`.
    pub(super) fn read_distinct(&mut self, text: &[u8], keyer: &Keyer) -> Result<Piece, Excess> {
        // The `;` before the next statement.
        let mut at = match self.read_statement()? {
            ControlFlow::Break(end) => return Ok(end),
            ControlFlow::Continue(semicolon) => semicolon,
        };
        let mut place = None;
        let mut steps: FxHashMap<(u64, u64), u64> = FxHashMap::default();
        // The known steps that are not yet read: where each begins in the text, and where it leads.
        let mut pending: Vec<(usize, u64)> = Vec::new();
        loop {
            // This `;` may be in a string. Then no statement that was read whole has this key.
            let rest = &text[at + 1..text.len().min(at + MAX_LENGTH)];
            let end = memchr::memchr(b';', rest).map(|length| at + 1 + length);
            let key = end.map(|end| keyer.text(&text[at..=end], self.reader.dialect));
            let step = place.zip(key);
            if let Some((&next, end)) = step.and_then(|step| steps.get(&step)).zip(end)
                && pending.len() < LONGEST_LOOP
            {
                // Of two like statements the later stays, as the true neighbour of what follows.
                if let Some(loop_start) = pending.iter().position(|&(_, led_to)| led_to == next) {
                    pending.truncate(loop_start);
                }
                pending.push((at, next));
                (at, place) = (end, Some(next));
                continue;
            }
            for (start, _) in pending.drain(..) {
                let _ = self.read_statement_after(start)?;
            }
            let statements = self.output.statements;
            let semicolon = match self.read_statement_after(at)? {
                ControlFlow::Break(end) => return Ok(end),
                ControlFlow::Continue(semicolon) => semicolon,
            };
            // An empty statement would hide who the next one's neighbour is.
            let is_told_by_key = end == Some(semicolon)
                && self.output.statements > statements
                && !self.has_read_data(at..semicolon);
            place = key.filter(|_| is_told_by_key).map(|key| {
                let state = self.output.surveyor.state();
                keyer.extend(
                    key ^ self.statement.history as u64,
                    state.map(u64::to_le_bytes).as_flattened(),
                )
            });
            if steps.len() < MAX_STEPS {
                steps.extend(step.zip(place));
            }
            at = semicolon;
        }
    }

    /// Call between two statements.
    fn read_statement_after(
        &mut self,
        semicolon: usize,
    ) -> Result<ControlFlow<Piece, usize>, Excess> {
        self.output.buffer.clear();
        self.statement_start = self.output.buffer.position();
        self.reader.resume_after(semicolon);
        self.mark(Word::Start, semicolon + 1, b";");
        self.read_statement()
    }

    fn has_read_data(&self, statement: Range<usize>) -> bool {
        [&self.reader, &self.output.surveyor.reader].iter().any(|reader| {
            let data_read = reader.data_read.get();
            data_read.spans().any(|span| span.start < statement.end && statement.start < span.end)
        })
    }
}
