//! Entries in a fixed block of memory, with a hash index. Zeroed memory is an empty shelf.
//!
//! Entries are only appended, so a lower offset means an older entry.

use bytemuck::{Pod, TransparentWrapper, Zeroable};

/// What every entry begins with.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Head {
    pub key: u64,
    pub owner: u64,
    /// The key of the stored row that it came from, if any.
    pub source: u64,
    /// What it means depends on the sort.
    pub value: i64,
    pub payload_length: u32,
    pub sort: u16,
    pub count: u16,
}

const HEAD_WORDS: usize = size_of::<Head>() / 8;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Usage {
    pub words: u64,
    pub slots: u64,
    /// Statements that are indexed by their points.
    pub hosts: u64,
}

const USAGE_WORDS: usize = size_of::<Usage>() / 8;
const OFFSET_MASK: u64 = u32::MAX as u64;

/// Its usage, then the index, then the entries. A slot holds half of a key and an offset.
#[derive(TransparentWrapper)]
#[repr(transparent)]
pub struct Shelf([u64]);

impl Shelf {
    pub fn usage(&self) -> Usage {
        *bytemuck::from_bytes(bytemuck::cast_slice(&self.0[..USAGE_WORDS]))
    }

    pub fn usage_mut(&mut self) -> &mut Usage {
        bytemuck::from_bytes_mut(bytemuck::cast_slice_mut(&mut self.0[..USAGE_WORDS]))
    }

    fn slot_count(&self) -> usize {
        self.0.len() / 3
    }

    fn first_offset(&self) -> usize {
        USAGE_WORDS + self.slot_count()
    }

    fn end_offset(&self) -> usize {
        self.first_offset() + self.usage().words as usize
    }

    /// The words and the slots that are left. A fuller index would be slow.
    pub fn free(&self) -> (usize, usize) {
        let slots = (self.slot_count() * 4 / 5).saturating_sub(self.usage().slots as usize);
        (self.0.len() - self.end_offset(), slots)
    }

    pub fn words_for(payload_length: usize) -> usize {
        HEAD_WORDS + payload_length.div_ceil(8)
    }

    /// The slot that holds the key, or the empty one where it belongs.
    fn probe(&self, key: u64) -> usize {
        let count = self.slot_count();
        let mut slot = (((key & OFFSET_MASK) * count as u64) >> 32) as usize;
        loop {
            let found = self.0[USAGE_WORDS + slot];
            if found == 0 || (found ^ key) & !OFFSET_MASK == 0 {
                return USAGE_WORDS + slot;
            }
            slot = if slot + 1 == count { 0 } else { slot + 1 };
        }
    }

    /// The offset of the entry that this key leads to.
    pub fn follow(&self, key: u64) -> Option<usize> {
        if self.usage().slots == 0 {
            return None;
        }
        Some((self.0[self.probe(key)] & OFFSET_MASK) as usize).filter(|&offset| offset != 0)
    }

    /// The offset of the entry whose own key this is.
    pub fn find(&self, key: u64) -> Option<usize> {
        self.follow(key).filter(|&offset| self.head(offset).key == key)
    }

    /// Makes the key lead to an entry, and says whether it did: a key that is taken stays as it is.
    pub fn link(&mut self, key: u64, offset: usize) -> bool {
        let slot = self.probe(key);
        let is_free = self.0[slot] == 0 && self.free().1 > 0;
        if is_free {
            self.0[slot] = key & !OFFSET_MASK | offset as u64;
            self.usage_mut().slots += 1;
        }
        is_free
    }

    pub fn append(&mut self, head: Head, payload: &[u8]) -> Option<usize> {
        let (offset, words) = (self.end_offset(), Self::words_for(payload.len()));
        if words > self.free().0 || !self.link(head.key, offset) {
            return None;
        }
        self.usage_mut().words += words as u64;
        *self.head_mut(offset) = Head { payload_length: payload.len() as u32, ..head };
        self.payload_mut(offset).copy_from_slice(payload);
        Some(offset)
    }

    pub fn head(&self, offset: usize) -> &Head {
        bytemuck::from_bytes(bytemuck::cast_slice(&self.0[offset..][..HEAD_WORDS]))
    }

    pub fn head_mut(&mut self, offset: usize) -> &mut Head {
        bytemuck::from_bytes_mut(bytemuck::cast_slice_mut(&mut self.0[offset..][..HEAD_WORDS]))
    }

    pub fn payload(&self, offset: usize) -> &[u8] {
        let length = self.head(offset).payload_length as usize;
        &bytemuck::cast_slice(&self.0[offset + HEAD_WORDS..])[..length]
    }

    pub fn payload_mut(&mut self, offset: usize) -> &mut [u8] {
        let length = self.head(offset).payload_length as usize;
        &mut bytemuck::cast_slice_mut(&mut self.0[offset + HEAD_WORDS..])[..length]
    }

    fn next_offset(&self, offset: usize) -> usize {
        offset + Self::words_for(self.head(offset).payload_length as usize)
    }

    pub fn offsets(&self) -> impl Iterator<Item = usize> {
        let within = |offset: usize| Some(offset).filter(|&offset| offset < self.end_offset());
        std::iter::successors(within(self.first_offset()), move |&at| within(self.next_offset(at)))
    }

    pub fn clear(&mut self) {
        // Pages that were never used stay untouched.
        if self.usage().slots > 0 {
            let end = self.first_offset();
            self.0[..end].fill(0);
        }
    }

    /// Closes the gaps that the unwanted entries leave. Returns the new offsets of the others,
    /// which only their own keys lead to now.
    pub fn retain(&mut self, wanted: impl Fn(&Head) -> bool) -> Vec<usize> {
        let old: Vec<usize> = self.offsets().filter(|&offset| wanted(self.head(offset))).collect();
        self.clear();
        let move_down = |from: usize| {
            let (to, end) = (self.end_offset(), self.next_offset(from));
            self.0.copy_within(from..end, to);
            self.usage_mut().words += (end - from) as u64;
            self.link(self.head(to).key, to);
            to
        };
        old.into_iter().map(move_down).collect()
    }
}
