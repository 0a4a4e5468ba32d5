//! The bytes of the model in use, and the files that keep the choice.

use std::path::Path;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use bytemuck::Zeroable;
use sqlguard_detect::{SHIPPED_MODEL, model_id, model_view};
use sqlguard_shape::View;

use super::BehindLock;
use crate::server::settings::MAX_MODEL_SIZE;
use crate::server::{files, report};

/// In the data directory. An empty or absent file stands for the shipped model.
pub const CURRENT_FILE: &str = "pg_sqlguard/model.onnx";
pub const PREVIOUS_FILE: &str = "pg_sqlguard/previous.onnx";

#[derive(Zeroable)]
pub struct Head {
    /// Changes whenever cached scores and judged plans may be out of date.
    generation: AtomicU64,
    id: AtomicU64,
    /// The last model that ran in a process of its own without harm.
    tried_id: AtomicU64,
    /// Changes only under the lock of the bytes.
    length: AtomicUsize,
    /// Changes before the generation, so no text is cached as the wrong view saw it.
    folds: AtomicBool,
}

pub struct ModelStore {
    head: &'static Head,
    bytes: BehindLock<[u8]>,
}

impl ModelStore {
    pub fn new(head: &'static Head, bytes: BehindLock<[u8]>) -> Self {
        Self { head, bytes }
    }

    #[inline]
    pub fn generation(&self) -> u64 {
        self.head.generation.load(Acquire)
    }

    pub fn start_generation(&self) {
        self.head.generation.fetch_add(1, Release);
        super::get().databases.news.fetch_add(1, SeqCst);
    }

    pub fn id(&self) -> u64 {
        self.head.id.load(Relaxed)
    }

    pub fn view(&self) -> View {
        if self.head.folds.load(Relaxed) { View::Folded } else { View::Unfolded }
    }

    pub fn note_tried(&self, model: &[u8]) {
        self.head.tried_id.store(model_id(model), Relaxed);
    }

    pub fn is_tried(&self, model: &[u8]) -> bool {
        model == SHIPPED_MODEL || self.head.tried_id.load(Relaxed) == model_id(model)
    }

    pub fn name(&self) -> String {
        format!("{:012x}", self.id())
    }

    pub fn capacity(&self) -> usize {
        MAX_MODEL_SIZE.get() as usize * 1024
    }

    pub fn read(&self) -> Vec<u8> {
        self.bytes.read(|bytes| bytes[..self.head.length.load(Relaxed)].to_vec())
    }

    /// `model` must fit the capacity.
    pub fn activate(&self, model: &[u8]) {
        self.bytes.write(|bytes| {
            bytes[..model.len()].copy_from_slice(model);
            self.head.length.store(model.len(), Relaxed);
        });
        self.head.id.store(model_id(model), Relaxed);
        self.head.folds.store(model_view(model) == View::Folded, Relaxed);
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
}

pub fn read_file(path: &str) -> std::io::Result<Vec<u8>> {
    let stored = if Path::new(path).try_exists()? { std::fs::read(path)? } else { Vec::new() };
    Ok(if stored.is_empty() { SHIPPED_MODEL.to_vec() } else { stored })
}

/// The shipped model is stored as nothing, so that an upgrade brings its successor.
pub fn write_file(path: &str, model: &[u8]) -> std::io::Result<()> {
    files::write_durably(path, if model == SHIPPED_MODEL { b"" } else { model })
}
