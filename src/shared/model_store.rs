//! The bytes of the model in use and of one on trial, and the files that keep the choice.

use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use bytemuck::Zeroable;
use sqlguard_detect::{SHIPPED_MODEL, model_id};

use super::locked::Locked;
use crate::report;
use crate::scorer::Message;

/// In the data directory. An empty or absent file stands for the shipped model.
pub const CURRENT_FILE: &str = "pg_sqlguard/model.onnx";
pub const PREVIOUS_FILE: &str = "pg_sqlguard/previous.onnx";

#[derive(Clone, Copy)]
pub enum Slot {
    Active,
    Trial,
}

#[derive(Zeroable)]
pub struct Head {
    /// Changes whenever cached scores and judged plans may be out of date.
    generation: AtomicU64,
    id: AtomicU64,
    trials_asked: AtomicU64,
    trials_done: AtomicU64,
}

#[derive(Zeroable)]
pub struct Slots {
    lengths: [usize; 2],
    /// Why the last trial failed.
    objection: Message,
}

pub struct ModelStore {
    head: &'static Head,
    slots: Locked<Slots>,
    /// Half for each slot, under the same lock.
    bytes: *mut [u8],
}

impl ModelStore {
    /// # Safety
    /// `bytes` is valid for good and is reached in no other way.
    pub unsafe fn new(head: &'static Head, slots: Locked<Slots>, bytes: *mut [u8]) -> Self {
        Self { head, slots, bytes }
    }

    #[inline]
    pub fn generation(&self) -> u64 {
        self.head.generation.load(Acquire)
    }

    pub fn start_generation(&self) {
        self.head.generation.fetch_add(1, Release);
    }

    pub fn id(&self) -> u64 {
        self.head.id.load(Relaxed)
    }

    pub fn name(&self) -> String {
        format!("{:012x}", self.id())
    }

    pub fn capacity(&self) -> usize {
        self.bytes.len() / 2
    }

    pub fn read(&self, slot: Slot) -> Vec<u8> {
        let start = slot as usize * self.capacity();
        // SAFETY: the lock is held.
        self.slots.read(|slots| unsafe {
            (&*self.bytes)[start..][..slots.lengths[slot as usize]].to_vec()
        })
    }

    fn write(&self, slot: Slot, model: &[u8]) {
        let start = slot as usize * self.capacity();
        self.slots.write(|slots| {
            // SAFETY: the lock is held.
            unsafe { (&mut *self.bytes)[start..][..model.len()].copy_from_slice(model) };
            slots.lengths[slot as usize] = model.len();
        });
    }

    /// `model` must fit the capacity.
    pub fn activate(&self, model: &[u8]) {
        self.write(Slot::Active, model);
        self.head.id.store(model_id(model), Relaxed);
        self.start_generation();
    }

    pub fn load_stored(&self) {
        let stored =
            read_file(CURRENT_FILE).and_then(|model| self.check_size(model.len()).map(|()| model));
        self.activate(&stored.unwrap_or_else(|error| {
            report::log(format!(
                "using the shipped model, since {CURRENT_FILE} cannot be used: {error}"
            ));
            SHIPPED_MODEL.to_vec()
        }));
    }

    pub fn check_size(&self, length: usize) -> std::io::Result<()> {
        let fits = length <= self.capacity();
        fits.then_some(())
            .ok_or_else(|| std::io::Error::other("it is larger than sqlguard.max_model_size"))
    }

    /// Returns the trial's number.
    pub fn begin_trial(&self, model: &[u8]) -> u64 {
        self.write(Slot::Trial, model);
        self.head.trials_asked.fetch_add(1, Release) + 1
    }

    pub fn pending_trial(&self) -> Option<u64> {
        Some(self.head.trials_asked.load(Acquire))
            .filter(|&asked| asked != self.head.trials_done.load(Relaxed))
    }

    pub fn end_trial(&self, number: u64, objection: &str) {
        self.slots.write(|slots| slots.objection.set(objection));
        self.head.trials_done.store(number, Release);
    }

    pub fn trial_result(&self, number: u64) -> Option<Result<(), String>> {
        let is_done = self.head.trials_done.load(Acquire) == number;
        is_done.then(|| self.slots.read(|slots| slots.objection.get()).map_or(Ok(()), Err))
    }
}

pub fn read_file(path: &str) -> std::io::Result<Vec<u8>> {
    let stored = if Path::new(path).try_exists()? { std::fs::read(path)? } else { Vec::new() };
    Ok(if stored.is_empty() { SHIPPED_MODEL.to_vec() } else { stored })
}

/// The shipped model is stored as nothing, so that an upgrade brings its successor.
pub fn write_file(path: &str, model: &[u8]) -> std::io::Result<()> {
    crate::server::write_durably(path, if model == SHIPPED_MODEL { b"" } else { model })
}
