//! The login role's part of the shared memory, whose durable copy is this database's tables.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use pgrx::pg_sys::Oid;
use sqlguard_detect::context::{MarkedPoint, SHIPPED_FOREST};
use sqlguard_detect::{
    Identity, MAX_SHAPE, Memory, Owner, PrivateStore, Proof, Role, Store, Unjudged,
};

use super::loader::{self, Freshness};
use crate::server::settings::MEMORY_SIZE;
use crate::server::{self, Local, global};
use crate::shared::record::{self, Learned, Record, Sealed};
use crate::shared::{self, databases};

/// A transaction that has changed the tables sees its own changes, and nobody else must. It reads
/// them into a memory of its own.
static OWN: Local<Option<Rc<PrivateStore>>> = Local::new(None);

#[derive(Default)]
pub struct SharedStore {
    prepared: OnceCell<Result<(), Unjudged>>,
    is_stale: Cell<bool>,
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
        self.is_stale.get() || self.own.get().is_some()
    }

    fn load(&self) -> Freshness {
        let Some(own) = OWN
            .take()
            .filter(|_| databases::has_changed_tables())
            .inspect(|own| OWN.set(Some(own.clone())))
        else {
            return self.load_anew();
        };
        self.own.get_or_init(|| own);
        Freshness::Current
    }

    fn load_anew(&self) -> Freshness {
        if !databases::has_changed_tables() {
            return loader::bring_up_to_date(self);
        }
        let Some(own) = PrivateStore::try_new(MEMORY_SIZE.get() as usize * 1024) else {
            return Freshness::Empty;
        };
        let own = self.own.get_or_init(|| own.into());
        loader::read_whole(self)
            .then(|| OWN.set(Some(own.clone())))
            .map_or(Freshness::Empty, |()| Freshness::Current)
    }
}

impl Store for SharedStore {
    fn prepare(&self) -> Result<(), Unjudged> {
        let load = || match self.load() {
            Freshness::Empty => {
                Err(Unjudged::Unavailable("the guard's tables could not be read in time".into()))
            }
            freshness => {
                self.is_stale.set(freshness == Freshness::Stale);
                Ok(())
            }
        };
        self.prepared.get_or_init(load).clone()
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
        record::enqueue(&Record::Sealed(sealed), 1);
    }
}
