//! A role's baseline and exceptions, read from their tables.
//!
//! A trigger on each table sends an invalidation, which reaches standbys too.

use std::cell::OnceCell;
use std::ffi::CStr;
use std::ops::ControlFlow;

use pgrx::IntoDatum;
use pgrx::pg_sys::{self, Datum, Oid};
use sqlguard_detect::baseline::{self, Splice, find_splice};
use sqlguard_detect::{Identity, MAX_SHAPE, Unjudged};
use sqlguard_shape::Fingerprint;

use crate::record::{self, Learned, Record};
use crate::server::{self, Local};
use crate::session;
use crate::settings::{BASELINE, Baseline};
use crate::shared::{self, Counter};
use crate::tables::{Index, Key, Locked};

static LISTENING: Local<bool> = Local::new(false);
/// The tables that this backend has read.
static BASELINES: Local<Oid> = Local::new(Oid::INVALID);
static EXCEPTIONS: Local<Oid> = Local::new(Oid::INVALID);

impl From<Locked> for Unjudged {
    fn from(_: Locked) -> Self {
        Self::Unavailable("sqlguard.baselines is locked or missing".into())
    }
}

type Name = [u8; pg_sys::NAMEDATALEN as usize];

pub struct Rules {
    role: Vec<u8>,
    stored_as: OnceCell<Name>,
}

impl Rules {
    pub fn of_login_role() -> Self {
        if !LISTENING.replace(true) {
            // SAFETY: the callback only sets this process's variables.
            unsafe { pg_sys::CacheRegisterRelcacheCallback(Some(on_table_change), 0.into()) };
        }
        Self { role: server::login_role(), stored_as: OnceCell::new() }
    }

    /// A renamed role's entries have its former name until a writer has moved them.
    fn role_key(&self) -> Key {
        let name = self.stored_as.get_or_init(|| {
            let mut name = [0; _];
            name[..self.role.len()].copy_from_slice(&self.role);
            if let Ok(index) =
                Index::open(c"role_names", c"role_names_pkey", &Local::new(Oid::INVALID))
            {
                index.scan([(c"role", pg_sys::F_OIDEQ, server::login_role_id().into())], |row| {
                    let stored = row.get::<&CStr>(c"login_role").unwrap_or_default().to_bytes();
                    if stored != self.role && !self.role.is_empty() && !server::in_recovery() {
                        record::enqueue(&Record::Renamed, 1);
                    }
                    name = [0; _];
                    name[..stored.len()].copy_from_slice(stored);
                    ControlFlow::Break(())
                });
            }
            name
        });
        (c"login_role", pg_sys::F_NAMEEQ, name.as_ptr().into())
    }

    fn keys(&self, fingerprint: Fingerprint) -> [Key; 2] {
        let text = fingerprint.to_string().into_datum().unwrap_or(0.into());
        [self.role_key(), (c"fingerprint", pg_sys::F_TEXTEQ, text)]
    }

    pub fn knows(&self, fingerprint: Fingerprint) -> Result<bool, Locked> {
        // Statements that depend on their literals come here every time.
        let key = shared::get().keyer.bytes(&fingerprint.0);
        let mut known = session::has_passed(key);
        if !known {
            let index = Index::open(c"baselines", c"baselines_pkey", &BASELINES)?;
            known = index.scan(self.keys(fingerprint), |_| ControlFlow::Break(()));
            if known {
                session::note_passed(key);
            }
        }
        Ok(known)
    }

    pub fn excuses(&self, fingerprint: Fingerprint) -> Result<bool, Locked> {
        let index = Index::open(c"exceptions", c"exceptions_match", &EXCEPTIONS)?;
        let mut expiry = i64::MIN;
        index.scan(self.keys(fingerprint), |row| {
            expiry = row.get(c"expires_at").unwrap_or(i64::MAX);
            ControlFlow::Break(())
        });
        let excused = expiry > server::now();
        if excused {
            session::note_expiry(expiry);
        }
        Ok(excused)
    }

    pub fn splice(&self, shape: &[u8]) -> Result<Option<Splice>, Locked> {
        let index = Index::open(c"baselines", c"baselines_stem", &BASELINES)?;
        Ok(find_splice(shape, &Shapes { index, role: self.role_key() }))
    }

    /// Says whether there is no more to do for this statement.
    pub fn learn(&self, identity: &Identity) -> bool {
        if server::in_recovery() {
            return true;
        }
        let learned = Learned {
            login_role: self.role.clone(),
            fingerprint: identity.fingerprint.to_string(),
            statement: server::clip(&identity.shape, MAX_SHAPE),
            specimen: identity.specimen.clone(),
            shape_version: sqlguard_shape::SHAPE_VERSION,
        };
        let queued = record::enqueue(&Record::Learned(learned), 1);
        shared::get().count(Counter::LearningDeferred, u64::from(!queued));
        queued
    }
}

/// One role's rows of `sqlguard.baselines`.
struct Shapes {
    index: Index,
    role: Key,
}

impl baseline::Baseline for Shapes {
    fn with_stem(&self, stem: i64, visit: &mut dyn FnMut(&[u8])) {
        self.index.scan([self.role, (c"stem", pg_sys::F_INT8EQ, stem.into())], |row| {
            visit(&row.get::<Vec<u8>>(c"statement").unwrap_or_default());
            ControlFlow::Continue(())
        });
    }

    fn all(&self, visit: &mut dyn FnMut(&[u8]) -> ControlFlow<()>) {
        self.index
            .scan([self.role], |row| visit(&row.get::<Vec<u8>>(c"statement").unwrap_or_default()));
    }
}

unsafe extern "C-unwind" fn on_table_change(_: Datum, table: Oid) {
    let is = |read: &Local<Oid>| {
        read.get() != Oid::INVALID && (table == read.get() || table == Oid::INVALID)
    };
    if is(&EXCEPTIONS) || (is(&BASELINES) && BASELINE.get() != Baseline::Learn) {
        session::policy_changed();
    } else if is(&BASELINES) {
        session::forget_passed();
    }
}
