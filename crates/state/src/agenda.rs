//! The order in which waiting questions are answered. Only the scorer's own process holds it.
//!
//! Each role has one lane for short questions and one for long ones. The lanes that have work get
//! equal shares of the model's time, so a burst delays only the lane that it comes in.

use std::collections::VecDeque;

/// Most statements have no more tokens than this.
const SHORT: usize = 128;

struct Lane<T> {
    /// The role, and whether the questions are long.
    name: (u32, bool),
    /// The reading of the clock at which its next turn is due.
    due: u64,
    waiting: VecDeque<(T, usize)>,
}

pub struct Agenda<T> {
    lanes: Vec<Lane<T>>,
    /// The tokens that a lane has had if it was never idle.
    clock: u64,
}

impl<T> Agenda<T> {
    pub const fn new() -> Self {
        Self { lanes: Vec::new(), clock: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.lanes.iter().all(|lane| lane.waiting.is_empty())
    }

    pub fn add(&mut self, item: T, role: u32, tokens: usize) {
        let name = (role, tokens > SHORT);
        let at = self.lanes.iter().position(|lane| lane.name == name).unwrap_or_else(|| {
            self.lanes.push(Lane { name, due: self.clock, waiting: VecDeque::new() });
            self.lanes.len() - 1
        });
        self.lanes[at].waiting.push_back((item, tokens));
    }

    pub fn take(&mut self) -> Option<T> {
        let busy = self.lanes.iter_mut().filter(|lane| !lane.waiting.is_empty());
        let Some(lane) = busy.min_by_key(|lane| lane.due) else {
            self.lanes.clear();
            return None;
        };
        let (item, tokens) = lane.waiting.pop_front()?;
        self.clock = lane.due;
        lane.due += tokens.max(1) as u64;
        // An idle lane is kept while it is ahead of its share, and saves up nothing after that.
        self.lanes.retain(|lane| !lane.waiting.is_empty() || lane.due > self.clock);
        Some(item)
    }
}

impl<T> Default for Agenda<T> {
    fn default() -> Self {
        Self::new()
    }
}
