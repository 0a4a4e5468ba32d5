//! Remembers a role's statements, and indexes them.

use bytemuck::{Pod, Zeroable};
use sqlguard_shape::{Fingerprint, Keyer};

use super::shelf::{Head, Shelf};
use super::{Address, LASTING, Memory, Owner, Rule, Sort};
use crate::context::{Script, Terms, has_forms, mix, pieces, points, widen_forms};

/// A statement is known, and so can be a host, once it has come this often. Fewer would make hosts
/// of migrations, and of the drafts of someone who edits a query.
pub const SIGHTINGS: u16 = 3;
/// How many statements one key can lead to.
pub(super) const HOSTS_OF_KEY: u64 = 3;
/// No term makes more keys than this.
const SLOTS_OF_TERM: usize = 8;
/// How many terms make a point's lead.
const LEAD: usize = 4;
/// Stands for any statement, in the piece that says which statements have had a sequel.
pub(super) const ANY_STATEMENT: u64 = 0;

/// How far a text is from being known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    Known,
    /// Some of it has not come often enough.
    Counting,
    /// Some of it has come often enough, but is not yet on the lasting shelf.
    Due,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Sequel {
    first: u64,
    /// An input could have added the second.
    is_added: u64,
}

/// A statement or a sequel of a script, as it would be stored.
struct Item<'a> {
    script: &'a Script,
    part: usize,
    is_sequel: bool,
}

impl Item<'_> {
    fn all(script: &Script) -> impl Iterator<Item = Item<'_>> {
        let mut ids = std::collections::HashSet::new();
        script.parts.iter().enumerate().flat_map(move |(part, about)| {
            let is_first = script.parts.len() == 1 || ids.insert(about.id);
            let item = |is_sequel| Item { script, part, is_sequel };
            [is_first.then(|| item(false)), about.is_new_sequel.then(|| item(true))]
                .into_iter()
                .flatten()
        })
    }

    fn head(&self, owner: Owner) -> Head {
        let id = self.script.parts[self.part].id;
        match self.is_sequel {
            true => Sort::Sequel.head(owner.packed(), mix(self.script.parts[self.part - 1].id, id)),
            false => Sort::Statement.head(owner.packed(), id),
        }
    }

    /// A statement's payload begins with its id.
    fn payload(&self) -> Vec<u8> {
        let (terms, part) = (&self.script.terms, &self.script.parts[self.part]);
        if self.is_sequel {
            let is_added = terms.list[part.terms.start - 1].is_added.into();
            let sequel = Sequel { first: self.script.parts[self.part - 1].id, is_added };
            return bytemuck::bytes_of(&sequel).to_vec();
        }
        [&part.id.to_ne_bytes()[..], &terms.pack(part.terms.clone())].concat()
    }

    fn slots(&self) -> usize {
        SLOTS_OF_TERM * if self.is_sequel { 1 } else { self.script.parts[self.part].terms.len() }
    }
}

impl Memory {
    /// Whether all of a text is known, and a sighting of it would change nothing.
    pub fn is_settled(&self, owner: Owner, script: &Script) -> bool {
        let shelf = self.shelf(LASTING);
        let is_settled = |item: Item| {
            let terms = &script.terms.list[script.parts[item.part].terms.clone()];
            shelf.find(item.head(owner).key).is_some_and(|offset| {
                item.is_sequel || has_forms(split_payload(shelf.payload(offset)).1, terms)
            })
        };
        !script.is_abridged && Item::all(script).all(is_settled)
    }

    /// Counts one sighting of each statement of a text that passed.
    pub fn sight(&mut self, owner: Owner, script: &Script, now: i64, keyer: &Keyer) -> Progress {
        let mut progress = Progress::Known;
        for item in Item::all(script) {
            let head = Head { value: now, count: 1, ..item.head(owner) };
            let address = match self.find(head.key) {
                Some(address) => self.sight_again(address, &item, keyer),
                None => self.put_passing(head, &item.payload(), item.slots(), keyer),
            };
            progress = progress.max(match address {
                Some((LASTING, _)) => Progress::Known,
                Some(address) if self.head(address).count >= SIGHTINGS => Progress::Due,
                _ => Progress::Counting,
            });
        }
        progress
    }

    fn put_passing(
        &mut self,
        head: Head,
        payload: &[u8],
        slots: usize,
        keyer: &Keyer,
    ) -> Option<Address> {
        let shelf = self.passing_shelf(Shelf::words_for(payload.len()), slots);
        self.put(shelf, head, payload, keyer)
    }

    fn sight_again(
        &mut self,
        (shelf, offset): Address,
        item: &Item,
        keyer: &Keyer,
    ) -> Option<Address> {
        let is_to_be_emptied = shelf == self.shelves()[2];
        let held = self.shelf_mut(shelf);
        if !item.is_sequel {
            let terms = &item.script.terms.list[item.script.parts[item.part].terms.clone()];
            widen_forms(&mut held.payload_mut(offset)[size_of::<u64>()..], terms);
        }
        let head = held.head_mut(offset);
        let becomes_host = head.count + 1 == SIGHTINGS;
        head.count = SIGHTINGS.min(head.count + 1);
        if is_to_be_emptied {
            let (head, payload) = (*head, held.payload(offset).to_vec());
            return self.put_passing(head, &payload, item.slots(), keyer);
        }
        if becomes_host {
            self.index((shelf, offset), keyer);
        }
        Some((shelf, offset))
    }

    /// Whether the role may have one more baseline row, of about this script.
    pub fn has_room(&self, owner: Owner, script: &Script) -> bool {
        let stored_bytes = self.account(Sort::StoredBytes, owner.packed()).value as usize;
        let terms = script.terms.len();
        stored_bytes + 2 * crate::MAX_SHAPE <= 2 * size_of_val(&self.0)
            && self.fits_share(owner.packed(), 16 + 2 * terms, 4 + terms)
    }

    /// Moves the statements of a baseline row that is in the memory to the lasting shelf, as far as
    /// the role's share allows. With `only_due`, it moves those that have come often enough.
    pub fn settle(
        &mut self,
        owner: Owner,
        (fingerprint, script): (Fingerprint, &Script),
        first_seen: i64,
        only_due: bool,
        keyer: &Keyer,
    ) {
        let source = Rule::Baseline { fingerprint, stored_bytes: 0 }.key(owner, keyer);
        let Some(row) = self.shelf(LASTING).find(source) else { return };
        self.shelf_mut(LASTING).head_mut(row).count = 1;
        for item in Item::all(script) {
            let fresh = Head { value: first_seen, ..item.head(owner) };
            // What was added to it is as it was when it first came.
            let (head, payload) = match self.find(fresh.key) {
                Some((LASTING, _)) => continue,
                Some((shelf, at)) => {
                    (*self.head((shelf, at)), self.shelf(shelf).payload(at).to_vec())
                }
                None => (fresh, item.payload()),
            };
            if (head.count >= SIGHTINGS || !only_due)
                && self.fits_share(head.owner, Shelf::words_for(payload.len()), item.slots())
            {
                self.put(LASTING, Head { source, count: SIGHTINGS, ..head }, &payload, keyer);
            }
        }
    }
}

/// A stored statement's id and its packed terms.
pub(super) fn split_payload(payload: &[u8]) -> (u64, &[u8]) {
    let (id, terms) =
        payload.split_first_chunk().expect("a statement's payload begins with its id");
    (u64::from_ne_bytes(*id), terms)
}

/// For each position, the hash of the terms before it.
pub(super) fn starts(hashes: &[u64]) -> Vec<u64> {
    running_hashes(hashes.iter())
}

/// For each position, the hash of the terms from there on.
pub(super) fn tails(hashes: &[u64]) -> Vec<u64> {
    let mut tails = running_hashes(hashes.iter().rev());
    tails.reverse();
    tails
}

/// The hash of the few terms before a position.
pub(super) fn lead(hashes: &[u64], position: usize) -> Option<u64> {
    let terms = &hashes[position.checked_sub(LEAD)?..position];
    Some(terms.iter().fold(1, |so_far, &hash| mix(so_far, hash)))
}

fn running_hashes<'a>(hashes: impl Iterator<Item = &'a u64>) -> Vec<u64> {
    let step = |so_far: &mut u64, &hash| {
        *so_far = mix(*so_far, hash);
        Some(*so_far)
    };
    [1].into_iter().chain(hashes.scan(1, step)).collect()
}

/// Indexes a statement or a sequel by its pieces, and a host by what surrounds each of its points.
pub(super) fn index(shelf: &mut Shelf, offset: usize, keyer: &Keyer) {
    let head = *shelf.head(offset);
    let sort_of = |is_added| if is_added { Sort::AddedPiece } else { Sort::Piece };
    if Sort::Sequel.is(&head) {
        let sequel: Sequel = bytemuck::pod_read_unaligned(shelf.payload(offset));
        for first in [sequel.first, ANY_STATEMENT] {
            shelf.link(sort_of(sequel.is_added != 0).key(head.owner, first), offset);
        }
    }
    if !Sort::Statement.is(&head) {
        return;
    }
    let terms = Terms::unpack(split_payload(shelf.payload(offset)).1, keyer);
    pieces(&terms.list, &terms.hashes, |at, _, hash| {
        shelf.link(sort_of(terms.list[at].is_added).key(head.owner, hash), offset);
    });
    if head.count < SIGHTINGS {
        return;
    }
    shelf.usage_mut().hosts += 1;
    let (starts, tails) = (starts(&terms.hashes), tails(&terms.hashes));
    for point in points(&terms.list) {
        let (start, tail) = (starts[point.terms.start], tails[point.terms.end]);
        shelf.link(Sort::Tail.key(head.owner, tail), offset);
        let lead = lead(&terms.hashes, point.terms.start).map(|lead| (Sort::Lead, lead));
        let ends = [(Sort::Start, start), (Sort::StartAndTail, mix(start, tail))];
        for (sort, hash) in ends.into_iter().chain(lead) {
            let mut keys = (0..HOSTS_OF_KEY).map(|number| sort.key(head.owner, hash ^ number));
            keys.any(|key| shelf.link(key, offset) || shelf.follow(key) == Some(offset));
        }
    }
}
