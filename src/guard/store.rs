//! The login role's part of the shared memory, whose durable copy is this database's tables.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use pgrx::pg_sys::Oid;
use sqlguard_detect::context::{MarkedPoint, SHIPPED_FOREST};
use sqlguard_detect::{
    Identity, MAX_SHAPE, Memory, Need, Owner, PrivateStore, Proof, Role, Store, Unjudged,
};

use super::loader::{self, Freshness};
use crate::server::settings::{BASELINE, BaselineSetting, MEMORY_SIZE};
use crate::server::{self, Local, global};
use crate::shared::record::{self, Learned, Record, Sealed};
use crate::shared::{self, databases};

/// A transaction that has changed the tables sees its own changes, and nobody else must. It reads
/// them into a memory of its own.
static OWN: Local<Option<Rc<PrivateStore>>> = Local::new(None);

#[derive(Default)]
pub struct SharedStore {
    freshness: Cell<Option<Freshness>>,
    tried: [Cell<bool>; 2],
    own: OnceCell<Rc<PrivateStore>>,
}

/// Call when this transaction changes one of the tables.
pub fn forget_own_changes() {
    OWN.set(None);
}

impl SharedStore {
    pub fn owner(role: Oid) -> Owner {
        Owner { database: global!(MyDatabaseId).to_u32(), role: role.to_u32() }
    }

    pub fn role(&self, role: Oid) -> Role<'_, Self> {
        Role {
            store: self,
            owner: Self::owner(role),
            keyer: &shared::get().keyer,
            forest: &SHIPPED_FOREST,
            now: server::now(),
        }
    }

    pub fn login_role(&self) -> Role<'_, Self> {
        self.role(server::login_role_id())
    }

    /// The memory in use does not hold the tables as they are committed.
    pub fn is_stale(&self) -> bool {
        self.freshness.get() == Some(Freshness::Stale) || self.own.get().is_some()
    }

    fn load(&self, need: Need) -> Freshness {
        if !databases::has_changed_tables() {
            OWN.set(None);
            return loader::bring_up_to_date(self, need);
        }
        let earlier = OWN.take();
        let is_read = earlier.is_some();
        let new = || PrivateStore::try_new(MEMORY_SIZE.get() as usize * 1024).map(Rc::new);
        let Some(own) = earlier.or_else(new) else { return Freshness::Empty };
        self.own.get_or_init(|| own.clone());
        if !is_read && !loader::read_whole(self) {
            return Freshness::Empty;
        }
        OWN.set(Some(own));
        Freshness::Current
    }
}

impl Store for SharedStore {
    fn prepare(&self, need: Need) -> Result<(), Unjudged> {
        let suffices = |freshness| match freshness {
            Freshness::Current => true,
            Freshness::Stale => need == Need::Statements,
            Freshness::Empty => false,
        };
        // Each need is waited for once.
        let tried = &self.tried[need as usize];
        if !self.freshness.get().is_some_and(suffices) && !tried.replace(true) {
            self.freshness.set(Some(self.load(need)));
        }
        let reason =
            || Unjudged::Unavailable("the guard's tables could not be read in time".into());
        self.freshness.get().is_some_and(suffices).then_some(()).ok_or_else(reason)
    }

    fn read<R>(&self, work: impl FnOnce(&Memory) -> R) -> R {
        match self.own.get() {
            Some(own) => own.read(work),
            None => shared::get().memory.read(|words| work(Memory::of(words))),
        }
    }

    fn write<R>(&self, work: impl FnOnce(&mut Memory) -> R) -> R {
        match self.own.get() {
            Some(own) => own.write(work),
            None => shared::get().memory.write(|words| work(Memory::of_mut(words))),
        }
    }

    fn save_statement(&self, identity: &Identity, is_urgent: bool) -> bool {
        let learned = Learned {
            login_role: server::login_role().into(),
            fingerprint: identity.fingerprint.to_string(),
            statement: server::clip(&identity.shape, MAX_SHAPE).into(),
            specimen: identity.specimen.clone().map(Into::into),
            shape_version: sqlguard_shape::SHAPE_VERSION,
            is_urgent,
        };
        // A dropped role has no name to be stored under.
        learned.login_role.is_empty() || record::enqueue(&Record::Learned(learned), 1)
    }

    fn save_seal(&self, point: &MarkedPoint, proof: Proof) {
        let sealed = Sealed {
            role: server::login_role_id().to_u32(),
            point: point.fingerprint.to_string(),
            statement: server::clip(&point.statement, MAX_SHAPE).into(),
            proof: proof.name().into(),
        };
        // Under `auto` only known statements are cached, and a seal lets those pass anyway.
        if record::enqueue(&Record::Sealed(sealed), 1) && BASELINE.get() == BaselineSetting::Compare
        {
            shared::get().databases.count_change_in(global!(MyDatabaseId));
        }
    }
}
