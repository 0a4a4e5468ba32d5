//! What the workers show of themselves, and how they are woken.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};

use bytemuck::Zeroable;

use crate::server::process;

/// Wakes a worker, if it is running.
#[derive(Zeroable)]
pub struct Doorbell(AtomicUsize);

impl Doorbell {
    pub fn claim(&self) {
        self.0.store(process::number() + 1, SeqCst);
    }

    pub fn was_claimed(&self) -> bool {
        self.0.load(SeqCst) != 0
    }

    pub fn wake(&self) {
        if let Some(worker) = self.0.load(SeqCst).checked_sub(1) {
            process::wake(worker);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ScorerState {
    /// Questions wait for it.
    Starting,
    Ready,
    /// A question timed out, and it has answered none since.
    Stalled,
    /// It has no runtime or no model; questions fail at once.
    Failed,
}

/// What a scorer shows of itself.
#[derive(Zeroable)]
pub struct Health {
    pub doorbell: Doorbell,
    state: AtomicU8,
    pub on_cuda: AtomicBool,
    pub problem: Message,
}

impl Health {
    pub fn state(&self) -> ScorerState {
        [ScorerState::Starting, ScorerState::Ready, ScorerState::Stalled, ScorerState::Failed]
            [usize::from(self.state.load(SeqCst))]
    }

    pub fn set_state(&self, state: ScorerState) {
        self.state.store(state as u8, SeqCst);
    }
}

impl ScorerState {
    pub fn name(self) -> &'static str {
        ["starting", "ready", "stalled", "failed"][self as usize]
    }
}

/// A line of text for people, in ASCII so that every database can hold it.
#[derive(Zeroable)]
pub struct Message([AtomicU8; 1024]);

impl Message {
    pub fn set(&self, text: &str) {
        let printable = text.bytes().map(|byte| if byte.is_ascii_graphic() { byte } else { b' ' });
        for (slot, byte) in self.0.iter().zip(printable.chain([0])) {
            slot.store(byte, Relaxed);
        }
    }

    pub fn get(&self) -> Option<String> {
        let bytes = self.0.iter().map(|slot| slot.load(Relaxed)).take_while(|&byte| byte != 0);
        Some(bytes.map(char::from).collect::<String>()).filter(|text| !text.is_empty())
    }
}
