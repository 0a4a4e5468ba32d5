//! What the guard knows of each role, in a fixed block of memory. Zeroed memory knows nothing.
//!
//! There are three shelves. The lasting one mirrors the tables, and nothing new ever pushes an
//! entry off it. Two passing ones take turns to hold what has been seen too seldom to last, or has
//! found no room; when one is full the other is emptied. So a flood displaces only the likes of itself.
//!
//! Its user holds a lock around every call.

mod recall;
mod rules;
mod shelf;
mod statements;

use bytemuck::TransparentWrapper;
use sqlguard_shape::Keyer;

pub use rules::Rule;
use shelf::{Head, Shelf};
pub use statements::{Progress, SIGHTINGS};

use crate::context::mix;

/// A login role in a database.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub database: u32,
    pub role: u32,
}

impl Owner {
    fn packed(self) -> u64 {
        u64::from(self.database) << 32 | u64::from(self.role)
    }
}

impl Head {
    fn database(&self) -> u32 {
        (self.owner >> 32) as u32
    }
}

/// What an entry is, or what a key of the index stands for.
#[derive(Clone, Copy)]
enum Sort {
    /// Its count is its sightings, its value the time of the first, and its payload its terms.
    Statement,
    /// One statement after another in a text. As a statement, but with a `Sequel` for its payload.
    Sequel,
    /// A row of `sqlguard.baselines`. Its value is its size, and its count 1 once its statements
    /// have been read.
    Baseline,
    /// Its value is its expiry.
    Exception,
    Seal,
    /// A flagged statement at a point.
    Strike,
    /// A statement that added SQL at a point, and passed.
    Variant,
    /// What a role holds of the lasting shelf: words in its value and slots in its source.
    Share,
    /// The bytes of a role's baseline rows, in its value.
    StoredBytes,
    // The rest are only keys.
    Start,
    Tail,
    StartAndTail,
    /// The few terms before a point.
    Lead,
    Piece,
    /// A piece that an input could have brought.
    AddedPiece,
    AnySeal,
}

impl Sort {
    fn key(self, owner: u64, hash: u64) -> u64 {
        mix(mix(owner, self as u64), hash)
    }

    fn head(self, owner: u64, hash: u64) -> Head {
        Head { key: self.key(owner, hash), owner, sort: self as u16, ..Head::default() }
    }

    fn is(self, head: &Head) -> bool {
        head.sort == self as u16
    }
}

const LASTING: usize = 0;

/// A shelf and an offset on it. Older entries of the lasting shelf come first.
type Address = (usize, usize);

/// Its first word says which passing shelf is being filled.
#[derive(TransparentWrapper)]
#[repr(transparent)]
pub struct Memory([u64]);

impl Memory {
    pub fn of(words: &[u64]) -> &Self {
        Self::wrap_ref(words)
    }

    pub fn of_mut(words: &mut [u64]) -> &mut Self {
        Self::wrap_mut(words)
    }

    fn extent(&self, shelf: usize) -> std::ops::Range<usize> {
        let passing = self.0.len() / 8;
        match shelf {
            LASTING => 1 + 2 * passing..self.0.len(),
            _ => 1 + (shelf - 1) * passing..1 + shelf * passing,
        }
    }

    fn shelf(&self, shelf: usize) -> &Shelf {
        Shelf::wrap_ref(&self.0[self.extent(shelf)])
    }

    fn shelf_mut(&mut self, shelf: usize) -> &mut Shelf {
        let extent = self.extent(shelf);
        Shelf::wrap_mut(&mut self.0[extent])
    }

    /// The lasting shelf, the passing one that is being filled, and the other.
    fn shelves(&self) -> [usize; 3] {
        let turn = self.0[0] as usize;
        [LASTING, 1 + turn, 2 - turn]
    }

    fn find(&self, key: u64) -> Option<Address> {
        self.shelves().into_iter().find_map(|shelf| Some((shelf, self.shelf(shelf).find(key)?)))
    }

    fn head(&self, (shelf, offset): Address) -> &Head {
        self.shelf(shelf).head(offset)
    }

    /// Makes room on the passing shelves. Returns the one to write to.
    fn passing_shelf(&mut self, words: usize, slots: usize) -> usize {
        let free = self.shelf(self.shelves()[1]).free();
        if words > free.0 || slots > free.1 {
            self.0[0] ^= 1;
            self.shelf_mut(self.shelves()[1]).clear();
        }
        self.shelves()[1]
    }

    /// Adds to the two numbers of one of a role's accounts.
    fn charge(&mut self, account: Sort, owner: u64, value: i64, source: u64) {
        let (shelf, head) = (self.shelf_mut(LASTING), account.head(owner, 0));
        if let Some(offset) = shelf.find(head.key).or_else(|| shelf.append(head, &[])) {
            shelf.head_mut(offset).value += value;
            shelf.head_mut(offset).source += source;
        }
    }

    fn account(&self, account: Sort, owner: u64) -> Head {
        let shelf = self.shelf(LASTING);
        shelf.find(account.key(owner, 0)).map(|offset| *shelf.head(offset)).unwrap_or_default()
    }

    /// A role may hold three times what it leaves free, so there is always room for the next.
    fn fits_share(&self, owner: u64, words: usize, slots: usize) -> bool {
        let (held, free) = (self.account(Sort::Share, owner), self.shelf(LASTING).free());
        held.value as usize + 4 * words <= 3 * free.0
            && held.source as usize + 4 * slots <= 3 * free.1
    }

    /// Makes the index lead to an entry by all of its keys, and charges its owner.
    fn index(&mut self, (shelf, offset): Address, keyer: &Keyer) {
        let (head, slots) = (*self.head((shelf, offset)), self.shelf(shelf).usage().slots);
        if Sort::Seal.is(&head) {
            self.shelf_mut(shelf).link(Sort::AnySeal.key(head.owner, 0), offset);
        } else if Sort::Baseline.is(&head) {
            self.charge(Sort::StoredBytes, head.owner, head.value, 0);
        } else {
            statements::index(self.shelf_mut(shelf), offset, keyer);
        }
        if shelf == LASTING {
            let words = Shelf::words_for(head.payload_length as usize) as i64;
            let slots = self.shelf(shelf).usage().slots - slots + 1;
            self.charge(Sort::Share, head.owner, words, slots);
        }
    }

    fn put(&mut self, shelf: usize, head: Head, payload: &[u8], keyer: &Keyer) -> Option<Address> {
        let address = (shelf, self.shelf_mut(shelf).append(head, payload)?);
        self.index(address, keyer);
        Some(address)
    }

    /// Takes entries away. The accounts are then drawn up anew.
    fn retain(&mut self, shelf: usize, keyer: &Keyer, wanted: impl Fn(&Head) -> bool) {
        let is_account = |head: &Head| Sort::Share.is(head) || Sort::StoredBytes.is(head);
        let held = self.shelf(shelf);
        if held.offsets().any(|at| !is_account(held.head(at)) && !wanted(held.head(at))) {
            for offset in self.shelf_mut(shelf).retain(|head| !is_account(head) && wanted(head)) {
                self.index((shelf, offset), keyer);
            }
        }
    }

    /// Forgets all about the databases that are not wanted.
    pub fn retain_databases(&mut self, keyer: &Keyer, wanted: impl Fn(u32) -> bool) {
        for shelf in self.shelves() {
            self.retain(shelf, keyer, |head| wanted(head.database()));
        }
    }
}
