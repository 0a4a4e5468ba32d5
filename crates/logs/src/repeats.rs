//! Counts an execution once when several of its steps are logged, and once when only one is.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;

use crate::Mention;
use crate::session::Source;

const SLOTS: usize = 4096;

#[derive(Clone, Copy)]
pub enum Step {
    Parse,
    Bind,
    Execute,
    /// More rows of an execution.
    Fetch,
    Audit,
    Plan,
    /// A message about a running statement, of which there can be any number.
    Remark,
}

impl Step {
    pub fn mention(self) -> Mention {
        match self {
            Self::Parse | Self::Bind | Self::Execute | Self::Fetch => Mention::Ran,
            Self::Audit | Self::Plan | Self::Remark => Mention::Audited,
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Slot {
    key: u64,
    executions: u32,
    /// How often each step was logged.
    steps: [u32; 7],
}

pub struct Repeats {
    slots: Vec<Slot>,
    hashing: RandomState,
}

impl Default for Repeats {
    fn default() -> Self {
        Self { slots: vec![Slot::default(); SLOTS], hashing: RandomState::default() }
    }
}

impl Repeats {
    /// A text ran as often as its most frequent step was logged, however sessions interleave.
    pub fn is_new(&mut self, step: Step, statement: &[u8], source: Source) -> bool {
        let mut hasher = self.hashing.build_hasher();
        hasher.write_u8(step.mention() as u8);
        hasher.write(statement);
        source.hash_sender(&mut hasher);
        let key = hasher.finish();
        let slot = &mut self.slots[key as usize % SLOTS];
        if slot.key != key {
            *slot = Slot { key, ..Slot::default() };
        }
        let count = &mut slot.steps[step as usize];
        *count = if matches!(step, Step::Fetch | Step::Remark) { 1 } else { count.wrapping_add(1) };
        let is_new = *count > slot.executions;
        slot.executions = slot.executions.max(*count);
        is_new
    }
}
