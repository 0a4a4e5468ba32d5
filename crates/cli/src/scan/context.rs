//! What a scan knows of each role, and the record from which a later scan can know it again.

use std::cell::{Cell, RefCell};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};
use sqlguard_detect::context::{MarkedPoint, SHIPPED_FOREST};
use sqlguard_detect::{Identity, Memory, Owner, PrivateStore, Proof, Role, Rule, Store, identify};
use sqlguard_shape::{Dialect, Fingerprint, Keyer};

/// Statement text is bytes, and JSON holds only Unicode.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

/// What the extension would keep as a row of `sqlguard.baselines` or `sqlguard.seals`. It holds
/// text and no fingerprint, so that a later release can read it.
#[derive(Serialize, Deserialize)]
pub struct Learned {
    database: u32,
    role: u32,
    /// In microseconds, on the log's clock.
    at: i64,
    #[serde(flatten)]
    fact: Fact,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Fact {
    /// A known statement's specimen.
    Known(String),
    /// A statement with its sealed point marked.
    Sealed(String),
}

pub struct Context {
    memory: PrivateStore,
    /// Whose statement is being judged, and when it came.
    sender: Cell<(Owner, i64)>,
    /// Nothing is recorded until somebody asks for it.
    unsaved: RefCell<Option<Vec<Learned>>>,
}

impl Context {
    pub fn new() -> Self {
        Self {
            memory: PrivateStore::new(PrivateStore::DEFAULT_BYTES),
            sender: Cell::new((Owner { database: 0, role: 0 }, 0)),
            unsaved: RefCell::default(),
        }
    }

    pub fn role<'a>(&'a self, owner: Owner, now: i64, keyer: &'a Keyer) -> Role<'a, Self> {
        self.sender.set((owner, now));
        Role { store: self, owner, keyer, forest: &SHIPPED_FOREST, now }
    }

    /// What was learned since the last call. The first call starts the recording.
    pub fn take_unsaved(&self) -> Vec<Learned> {
        self.unsaved.replace(Some(Vec::new())).unwrap_or_default()
    }

    pub fn restore(&self, learned: &Learned, keyer: &Keyer) {
        let owner = Owner { database: learned.database, role: learned.role };
        let (Fact::Known(text) | Fact::Sealed(text)) = &learned.fact;
        let text: Vec<u8> = percent_decode_str(text).collect();
        let add = |rule| self.write(|memory| memory.add_rule(owner, rule, keyer));
        if let Fact::Sealed(_) = learned.fact {
            add(Rule::Seal(Fingerprint::of_shape(&text)));
            return;
        }
        let Identity { fingerprint, shape, .. } = identify(&text, Dialect::default());
        add(Rule::Baseline { fingerprint, stored_bytes: shape.len() + text.len() });
        self.role(owner, learned.at, keyer).restore(fingerprint, &text, learned.at);
    }

    fn record(&self, fact: fn(String) -> Fact, text: &[u8]) {
        if let Some(unsaved) = &mut *self.unsaved.borrow_mut() {
            let (Owner { database, role }, at) = self.sender.get();
            let fact = fact(percent_encode(text, ESCAPED).collect());
            unsaved.push(Learned { database, role, at, fact });
        }
    }
}

impl Store for Context {
    fn read<R>(&self, work: impl FnOnce(&Memory) -> R) -> R {
        self.memory.read(work)
    }

    fn write<R>(&self, work: impl FnOnce(&mut Memory) -> R) -> R {
        self.memory.write(work)
    }

    fn save_statement(&self, identity: &Identity, _is_urgent: bool) -> bool {
        identity.specimen.iter().for_each(|specimen| self.record(Fact::Known, specimen));
        true
    }

    fn save_seal(&self, point: &MarkedPoint, _proof: Proof) {
        self.record(Fact::Sealed, &point.statement);
    }
}
