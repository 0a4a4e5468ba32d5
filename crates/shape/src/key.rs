//! Cache keys: secret-keyed hashes that determine the model's whole input.
//!
//! [`Keyer::text`] is all the work that most known statements cost. It hashes the text's skeleton:
//! the text with each datum replaced by a mark.

use std::ops::{ControlFlow, Range};

use fearless_simd::{Level, dispatch, prelude::*};
use polymur_hash::PolymurHash;

use crate::lexer::Dialect;
use crate::skim::{BLOCK, Class, Code, Listener, skim};
use crate::token::Features;

/// The skeleton is hashed in chunks of this size.
const CHUNK: usize = 512;
/// Starts a mark. No code holds it.
const MARK: u8 = 0;
const VERBATIM: u8 = 0xff;

/// A polynomial hash: without the secret, no choice of two inputs makes a collision likely.
pub struct Keyer {
    hash: PolymurHash,
    vectors: Level,
}

impl Keyer {
    pub fn new(secret: u128) -> Self {
        Self { hash: PolymurHash::new(secret), vectors: Level::new() }
    }

    /// Texts with equal keys have equal windows and fingerprints, if they also agree in the data
    /// that [`crate::Summary::data_read`] covers.
    pub fn text(&self, text: &[u8], dialect: Dialect) -> u64 {
        dispatch!(self.vectors, simd => Skeleton::key(simd, &self.hash, text, dialect))
    }

    /// Hands `visit` the span of each datum that [`Self::text`] leaves out, until it breaks. In texts
    /// with equal keys, the same data come in the same order.
    pub fn data(
        &self,
        text: &[u8],
        dialect: Dialect,
        visit: &mut dyn FnMut(Range<usize>) -> ControlFlow<()>,
    ) {
        let _ =
            dispatch!(self.vectors, simd => skim(simd, text, dialect, &mut Data { text, visit }));
    }

    /// The key of one window, whose core is `core`.
    pub fn window(&self, features: &[Features], core: &Range<usize>) -> u64 {
        let parts = [0, self.bytes(features.as_flattened()), core.start as u64, core.end as u64];
        self.bytes(parts.map(u64::to_le_bytes).as_flattened())
    }

    pub fn bytes(&self, bytes: &[u8]) -> u64 {
        hash_of(&self.hash, bytes, 0)
    }

    /// A key for these bytes together with all that `key` stands for.
    pub fn extend(&self, key: u64, bytes: &[u8]) -> u64 {
        hash_of(&self.hash, bytes, key)
    }
}

struct Skeleton<'a> {
    hash: &'a PolymurHash,
    bytes: [u8; CHUNK + 2 * BLOCK],
    length: usize,
    /// The hash of the chunks before this one.
    so_far: u64,
}

/// One copy serves every use, since a known statement finds little of this code in the CPU's cache.
#[inline(never)]
fn hash_of(hash: &PolymurHash, bytes: &[u8], so_far: u64) -> u64 {
    // The library adds the tweak to a sum that must not overflow.
    hash.hash_with_tweak(bytes, so_far & (u64::MAX >> 3))
}

impl Skeleton<'_> {
    #[inline(always)]
    fn key<S: Simd>(simd: S, hash: &PolymurHash, text: &[u8], dialect: Dialect) -> u64 {
        let mut skeleton = Skeleton { hash, bytes: [0; _], length: 0, so_far: 0 };
        skeleton.push([b't', dialect.major, u8::from(dialect.standard_strings)]);
        let _ = skim(simd, text, dialect, &mut skeleton);
        hash_of(hash, &skeleton.bytes[..skeleton.length], skeleton.so_far)
    }

    #[inline(always)]
    fn push<const N: usize>(&mut self, bytes: [u8; N]) {
        self.bytes[self.length..][..N].copy_from_slice(&bytes);
        self.advance(N);
    }

    #[inline(always)]
    fn advance(&mut self, written: usize) {
        self.length += written;
        if self.length >= CHUNK {
            self.so_far = hash_of(self.hash, &self.bytes[..CHUNK], self.so_far);
            self.bytes.copy_within(CHUNK..CHUNK + BLOCK, 0);
            self.length -= CHUNK;
        }
    }
}

impl Listener for Skeleton<'_> {
    /// Writes `0` for each run of digits.
    #[inline(always)]
    fn code<S: Simd>(&mut self, code: &Code<S>) -> ControlFlow<()> {
        // The surplus is overwritten.
        let written = &mut self.bytes[self.length..][..2 * BLOCK];
        code.bytes.store_slice(&mut written[..BLOCK]);
        // Moves the rest of the block left over each run. Doing all runs in one vector step needs
        // AVX-512, or else tables that are seldom in the CPU's cache.
        let (mut digits, mut dropped) = (code.digits, 0);
        while digits != 0 {
            let start = digits.trailing_zeros() as usize;
            let length = (digits >> start).trailing_ones() as usize;
            let kept = (code.first_digits >> start & 1) as usize;
            let at = start - dropped;
            written[at] = b'0';
            written.copy_within(at + length..at + length + BLOCK, at + kept);
            dropped += length - kept;
            digits &= u64::MAX.unbounded_shl((start + length) as u32);
        }
        self.advance(code.length - dropped);
        ControlFlow::Continue(())
    }

    #[inline(always)]
    fn datum(&mut self, _: Range<usize>, [a, b, c, d]: Class) -> ControlFlow<()> {
        self.push([MARK, a, b, c, d]);
        ControlFlow::Continue(())
    }

    #[inline(always)]
    fn verbatim(&mut self, bytes: &[u8]) {
        self.push([MARK, VERBATIM]);
        self.push(hash_of(self.hash, bytes, 0).to_le_bytes());
    }
}

struct Data<'a> {
    text: &'a [u8],
    visit: &'a mut dyn FnMut(Range<usize>) -> ControlFlow<()>,
}

impl Listener for Data<'_> {
    #[inline(always)]
    fn code<S: Simd>(&mut self, code: &Code<S>) -> ControlFlow<()> {
        let mut firsts = code.first_digits;
        while firsts != 0 {
            let start = code.start + firsts.trailing_zeros() as usize;
            let length = self.text[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            (self.visit)(start..start + length)?;
            firsts &= firsts - 1;
        }
        ControlFlow::Continue(())
    }

    #[inline(always)]
    fn datum(&mut self, span: Range<usize>, _: Class) -> ControlFlow<()> {
        (self.visit)(span)
    }

    #[inline(always)]
    fn verbatim(&mut self, _: &[u8]) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_narrowest_vectors_give_the_key_of_the_widest() {
        let narrow = Keyer { vectors: Level::baseline(), ..Keyer::new(7) };
        let tail =
            "\"a 1\" é1 = 123456 or b in (1, 22,333) and c = 'x' /* 4 */ + $1 -- 5\n".repeat(9);
        for padding in 0..2 * BLOCK {
            let text = format!("select {}, {tail}", "7".repeat(padding));
            let key = |keyer: &Keyer| keyer.text(text.as_bytes(), Dialect::default());
            assert_eq!(key(&narrow), key(&Keyer::new(7)));
        }
    }
}
