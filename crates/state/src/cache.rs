//! A map from hashed keys to 24-bit values that forgets when it is full.
//!
//! Nobody takes a lock. A slot is one atomic word that holds part of the key beside the value, so
//! a reader sees a whole entry or none, and a lost write costs one more miss.

use crate::atomic::{AtomicU64, Ordering::Relaxed};

const VALUE_BITS: u32 = 24;
const VALUE_MASK: u64 = (1 << VALUE_BITS) - 1;

pub type Bucket = [AtomicU64; 4];

#[derive(Clone, Copy)]
pub struct Cache<'a>(pub &'a [Bucket]);

impl<'a> Cache<'a> {
    /// The key's low bits choose the bucket and its high bits are the tag, which is never zero.
    #[inline]
    fn locate(self, key: u64) -> (&'a Bucket, u64) {
        let index = ((key & VALUE_MASK) * self.0.len() as u64) >> VALUE_BITS;
        (&self.0[index as usize], (key & !VALUE_MASK).max(1 << VALUE_BITS))
    }

    #[inline]
    pub fn get(self, key: u64) -> Option<u32> {
        let (bucket, tag) = self.locate(key);
        let mut entries = bucket.iter().map(|slot| slot.load(Relaxed));
        entries.find(|entry| entry & !VALUE_MASK == tag).map(|entry| (entry & VALUE_MASK) as u32)
    }

    pub fn put(self, key: u64, value: u32) {
        let (bucket, tag) = self.locate(key);
        let entries = bucket.each_ref().map(|slot| slot.load(Relaxed));
        let own = entries.iter().position(|&entry| entry == 0 || entry & !VALUE_MASK == tag);
        // The victim depends on the occupants, so two keys do not evict each other for ever.
        let victim = entries.iter().fold(tag, |mix, entry| mix ^ entry) >> VALUE_BITS;
        let slot = &bucket[own.unwrap_or(victim as usize % bucket.len())];
        slot.store(tag | (u64::from(value) & VALUE_MASK), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use loom::sync::Arc;

    use super::*;

    #[test]
    fn no_order_of_writers_gives_a_key_another_keys_value() {
        loom::model(|| {
            let buckets = Arc::new([Bucket::default()]);
            let key = |value: u32| u64::from(value) << 40;
            // The bucket is full, so the writers evict.
            (1..=4).for_each(|value| Cache(&*buckets).put(key(value), value));
            let other = buckets.clone();
            let writer = loom::thread::spawn(move || Cache(&*other).put(key(5), 5));
            let cache = Cache(&*buckets);
            cache.put(key(6), 6);
            assert!(
                [1, 5]
                    .iter()
                    .all(|&value| cache.get(key(value)).is_none_or(|found| found == value))
            );
            writer.join().unwrap();
            assert!(cache.get(key(5)) == Some(5) || cache.get(key(6)) == Some(6));
        });
    }
}
