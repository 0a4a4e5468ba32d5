//! The workers that own ONNX Runtime, and the backends' way of asking them.
//!
//! Backend `n` is always served by scorer `n % scorers`, so each mailbox has one reader.

mod client;
pub mod worker;

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8};

use bytemuck::Zeroable;
pub use client::Client;

use crate::shared::Doorbell;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// Questions wait for it.
    Starting,
    Ready,
    /// A question timed out, and it has not stirred since.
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
    pub fn state(&self) -> State {
        [State::Starting, State::Ready, State::Stalled, State::Failed]
            [usize::from(self.state.load(SeqCst))]
    }

    fn set_state(&self, state: State) {
        self.state.store(state as u8, SeqCst);
    }
}

impl State {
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
