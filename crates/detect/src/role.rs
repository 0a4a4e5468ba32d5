//! One role's part of the memory, and how statements and seals get into it.

use sqlguard_shape::{Dialect, Fingerprint, Keyer};

use crate::context::{Forest, MarkedPoint, Script, mix};
use crate::finding::{Identity, Unjudged, identify};
use crate::memory::{Memory, Owner, Progress, Rule};

/// What an input could have added to a statement becomes familiar after this long, in microseconds.
pub const PROBATION: i64 = 24 * 3600 * 1_000_000;

/// Bounds what one text does while it holds the memory's lock.
const MAX_GROWN_POINTS: usize = 32;

/// How recent the memory must be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// Known statements only ever add suspicion, so those of a moment ago will do.
    Statements,
    /// A baseline row or an exception lets a text pass, so it must not have been taken back.
    Rules,
}

/// Where the memory is kept, and its durable copy.
pub trait Store {
    /// Brings the memory up to date with its durable copy.
    fn prepare(&self, _need: Need) -> Result<(), Unjudged> {
        Ok(())
    }

    fn read<R>(&self, work: impl FnOnce(&Memory) -> R) -> R;

    fn write<R>(&self, work: impl FnOnce(&mut Memory) -> R) -> R;

    /// Adds a statement to the durable copy, and says whether it could.
    fn save_statement(&self, _identity: &Identity, _is_urgent: bool) -> bool {
        true
    }

    fn save_seal(&self, _point: &MarkedPoint, _proof: Proof) {}
}

/// What showed that a point takes SQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    BrokenQuote,
    FlaggedStatements,
}

impl Proof {
    pub fn name(self) -> &'static str {
        match self {
            Self::BrokenQuote => "broken_quote",
            Self::FlaggedStatements => "flagged_statements",
        }
    }
}

/// A memory of this process's own, with no durable copy.
pub struct PrivateStore(std::cell::RefCell<Vec<u64>>);

impl PrivateStore {
    /// The default of `sqlguard.memory_size`.
    pub const DEFAULT_BYTES: usize = 64 << 20;

    pub fn new(bytes: usize) -> Self {
        Self(vec![0; bytes / size_of::<u64>()].into())
    }

    /// For a process that must not end if the memory cannot be had.
    pub fn try_new(bytes: usize) -> Option<Self> {
        bytemuck::try_zeroed_vec(bytes / size_of::<u64>()).ok().map(|words| Self(words.into()))
    }
}

impl Store for PrivateStore {
    fn read<R>(&self, work: impl FnOnce(&Memory) -> R) -> R {
        work(Memory::of(&self.0.borrow()))
    }

    fn write<R>(&self, work: impl FnOnce(&mut Memory) -> R) -> R {
        work(Memory::of_mut(&mut self.0.borrow_mut()))
    }
}

pub struct Role<'a, S> {
    pub store: &'a S,
    pub owner: Owner,
    /// The same for all who use one store.
    pub keyer: &'a Keyer,
    pub forest: &'a Forest,
    /// In microseconds, on the clock of the expiries.
    pub now: i64,
}

/// A text that passed. It counts as a sighting each time that it runs.
#[derive(Clone)]
pub struct Lesson {
    script: Box<Script>,
    /// Under `learn`, one sighting is enough.
    is_urgent: bool,
}

impl Lesson {
    pub fn new(mut script: Script, is_urgent: bool) -> Self {
        // Such a text gets its baseline row, but a name that may be data must not reach an alert.
        if script.hides_names {
            script.parts.clear();
        }
        Self { script: Box::new(script), is_urgent }
    }

    pub fn is_urgent(&self) -> bool {
        self.is_urgent
    }

    pub fn term_count(&self) -> usize {
        self.script.terms.len()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Learning {
    /// Further sightings would change nothing.
    Done,
    Counting,
    /// The durable copy could not take it now.
    Deferred,
    /// The role has filled its share of the memory.
    Full,
}

impl<S: Store> Role<'_, S> {
    pub fn learn(&self, lesson: &Lesson, text: &[u8], dialect: Dialect) -> Learning {
        let (owner, script) = (self.owner, &*lesson.script);
        if self.store.prepare(Need::Statements).is_err() && !lesson.is_urgent {
            return Learning::Deferred;
        }
        let id = script.parts.iter().fold(0, |id, part| mix(id, part.id));
        let (progress, has_room) = self.store.write(|memory| {
            for &point_key in script.grown_at.iter().take(MAX_GROWN_POINTS) {
                memory.count_variant(owner, point_key, id, self.keyer);
            }
            (memory.sight(owner, script, self.now, self.keyer), memory.has_room(owner, script))
        });
        match progress {
            _ if lesson.is_urgent => {}
            Progress::Known => return Learning::Done,
            Progress::Counting => return Learning::Counting,
            Progress::Due => {}
        }
        if !has_room {
            return Learning::Full;
        }
        let identity = identify(text, dialect);
        let fingerprint = identity.fingerprint;
        let is_saved =
            self.store.read(|memory| memory.has_in_baseline(owner, fingerprint, self.keyer));
        if !is_saved && !self.store.save_statement(&identity, lesson.is_urgent) {
            return Learning::Deferred;
        }
        let stored_bytes = identity.shape.len() + identity.specimen.map_or(0, |text| text.len());
        self.store.write(|memory| {
            memory.add_rule(owner, Rule::Baseline { fingerprint, stored_bytes }, self.keyer);
            memory.settle(owner, (fingerprint, script), self.now, !lesson.is_urgent, self.keyer);
        });
        // Other statements of a batch may still be short of sightings.
        if lesson.is_urgent || script.parts.len() == 1 {
            Learning::Done
        } else {
            Learning::Counting
        }
    }

    /// Reads the statements of a baseline row that is in the memory. A stored row does not say which
    /// of its terms an input could have added, so all are on probation from `first_seen`.
    pub fn restore(&self, fingerprint: Fingerprint, specimen: &[u8], first_seen: i64) {
        let mut script = Script::read(specimen, Dialect::default(), self.keyer).0;
        script.terms.list.iter_mut().for_each(|term| term.is_added = true);
        self.store.write(|memory| {
            memory.settle(self.owner, (fingerprint, &script), first_seen, false, self.keyer);
        });
    }

    /// Counts a flagged statement against the point that it came through.
    pub fn strike(&self, point: &MarkedPoint, flagged: Fingerprint) {
        if self
            .store
            .write(|memory| memory.strike(self.owner, point.fingerprint, flagged, self.keyer))
        {
            self.seal(point, Proof::FlaggedStatements);
        }
    }

    pub fn seal(&self, point: &MarkedPoint, proof: Proof) {
        let is_new = self.store.write(|memory| {
            !memory.is_sealed(self.owner, point.fingerprint, self.keyer)
                && memory.add_rule(self.owner, Rule::Seal(point.fingerprint), self.keyer)
        });
        if is_new {
            self.store.save_seal(point, proof);
        }
    }
}
