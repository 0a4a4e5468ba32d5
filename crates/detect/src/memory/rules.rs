//! The rows of the guard's tables, as the memory holds them.

use std::collections::HashSet;

use sqlguard_shape::{Fingerprint, Keyer};

use super::shelf::{Head, Shelf};
use super::{LASTING, Memory, Owner, Sort};
use crate::context::mix;

/// Different flagged statements that seal a point.
const STRIKES: u64 = 3;
/// Different passed statements that show a point to be a query builder's.
const VARIANTS: u64 = 5;

/// One row. A seal's fingerprint is that of its point.
#[derive(Clone, Copy, Debug)]
pub enum Rule {
    Baseline { fingerprint: Fingerprint, stored_bytes: usize },
    Exception { fingerprint: Fingerprint, expiry: i64 },
    Seal(Fingerprint),
}

fn hash(fingerprint: Fingerprint, keyer: &Keyer) -> u64 {
    keyer.bytes(&fingerprint.0)
}

impl Rule {
    fn head(self, owner: Owner, keyer: &Keyer) -> Head {
        let (sort, fingerprint, value) = match self {
            Self::Baseline { fingerprint, stored_bytes } => {
                (Sort::Baseline, fingerprint, stored_bytes as i64)
            }
            Self::Exception { fingerprint, expiry } => (Sort::Exception, fingerprint, expiry),
            Self::Seal(point) => (Sort::Seal, point, 0),
        };
        let head = sort.head(owner.packed(), hash(fingerprint, keyer));
        Head { source: head.key, value, ..head }
    }

    /// What `Memory::retain_rules` knows it by.
    pub fn key(self, owner: Owner, keyer: &Keyer) -> u64 {
        self.head(owner, keyer).key
    }
}

impl Memory {
    fn rule(&self, sort: Sort, owner: Owner, of: Fingerprint, keyer: &Keyer) -> Option<&Head> {
        self.find(sort.key(owner.packed(), hash(of, keyer))).map(|address| self.head(address))
    }

    pub fn has_in_baseline(&self, owner: Owner, fingerprint: Fingerprint, keyer: &Keyer) -> bool {
        self.rule(Sort::Baseline, owner, fingerprint, keyer).is_some()
    }

    /// Whether a baseline row is here, but not yet the statements in it.
    pub fn lacks_statements(&self, owner: Owner, fingerprint: Fingerprint, keyer: &Keyer) -> bool {
        self.rule(Sort::Baseline, owner, fingerprint, keyer).is_some_and(|head| head.count == 0)
    }

    /// Whether that is so for any row of this database.
    pub fn lacks_statements_in(&self, database: u32) -> bool {
        let shelf = self.shelf(LASTING);
        let mut heads = shelf.offsets().map(|offset| shelf.head(offset));
        heads.any(|head| Sort::Baseline.is(head) && head.count == 0 && head.database() == database)
    }

    pub fn exception_expiry(&self, owner: Owner, of: Fingerprint, keyer: &Keyer) -> Option<i64> {
        self.rule(Sort::Exception, owner, of, keyer).map(|head| head.value)
    }

    pub fn has_seals(&self, owner: Owner) -> bool {
        self.shelf(LASTING).follow(Sort::AnySeal.key(owner.packed(), 0)).is_some()
    }

    pub fn is_sealed(&self, owner: Owner, point: Fingerprint, keyer: &Keyer) -> bool {
        self.rule(Sort::Seal, owner, point, keyer).is_some()
    }

    /// Says whether there was room. A role's share does not limit these.
    pub fn add_rule(&mut self, owner: Owner, rule: Rule, keyer: &Keyer) -> bool {
        let head = rule.head(owner, keyer);
        let Some(offset) = self.shelf(LASTING).find(head.key) else {
            return self.put(LASTING, head, &[], keyer).is_some();
        };
        if matches!(rule, Rule::Exception { .. }) {
            self.shelf_mut(LASTING).head_mut(offset).value = head.value;
        }
        true
    }

    /// Whether the application itself is seen to build on the point with this key.
    pub fn is_built_on(&self, owner: Owner, point_key: u64) -> bool {
        self.find(Sort::Variant.key(owner.packed(), mix(point_key, VARIANTS))).is_some()
    }

    /// Counts the statement `id`, which added SQL at the point with this key.
    pub fn count_variant(&mut self, owner: Owner, point_key: u64, id: u64, keyer: &Keyer) {
        if self.is_built_on(owner, point_key) {
            return;
        }
        for number in 1..=VARIANTS {
            let head = Sort::Variant.head(owner.packed(), mix(point_key, number));
            match self.find(head.key) {
                Some(earlier) if self.head(earlier).value == id as i64 => return,
                Some(_) => {}
                None => {
                    let shelf = self.passing_shelf(Shelf::words_for(0), 1);
                    self.put(shelf, Head { value: id as i64, ..head }, &[], keyer);
                    return;
                }
            }
        }
    }

    /// Counts a flagged statement against a point, and says whether that is enough to seal it.
    pub fn strike(
        &mut self,
        owner: Owner,
        point: Fingerprint,
        by: Fingerprint,
        keyer: &Keyer,
    ) -> bool {
        let value = hash(by, keyer) as i64;
        for number in 1..STRIKES {
            let head = Sort::Strike.head(owner.packed(), mix(hash(point, keyer), number));
            match self.find(head.key) {
                Some(earlier) if self.head(earlier).value == value => return false,
                Some(_) => {}
                None => {
                    let words = Shelf::words_for(0);
                    let lasts = self.fits_share(head.owner, words, 1);
                    let shelf = if lasts { LASTING } else { self.passing_shelf(words, 1) };
                    self.put(shelf, Head { value, ..head }, &[], keyer);
                    return false;
                }
            }
        }
        true
    }

    /// Forgets a database's rules that are not among `keys`, and all that came from them. A role that
    /// loses a baseline row loses its passing entries too, and one that loses a seal its strikes. An
    /// excused statement is no strike.
    pub fn retain_rules(&mut self, database: u32, keys: &HashSet<u64>, keyer: &Keyer) {
        let is_here = |head: &Head| head.database() == database;
        let is_gone =
            |head: &Head| is_here(head) && head.source != 0 && !keys.contains(&head.source);
        let lasting = self.shelf(LASTING);
        let owners_who_lose = |sort: Sort| -> HashSet<u64> {
            let heads = lasting.offsets().map(|offset| lasting.head(offset));
            heads.filter(|head| sort.is(head) && is_gone(head)).map(|head| head.owner).collect()
        };
        let (unlearned, unsealed) = (owners_who_lose(Sort::Baseline), owners_who_lose(Sort::Seal));
        for shelf in self.shelves() {
            self.retain(shelf, keyer, |head| {
                let is_excused =
                    || keys.contains(&Sort::Exception.key(head.owner, head.value as u64));
                let is_passing = shelf != LASTING || Sort::Strike.is(head);
                !(is_gone(head)
                    || (is_passing && unlearned.contains(&head.owner))
                    || (Sort::Strike.is(head) && (unsealed.contains(&head.owner) || is_excused())))
            });
        }
    }
}
