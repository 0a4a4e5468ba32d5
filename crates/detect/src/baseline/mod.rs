//! Tells whether an unknown shape is a known one with SQL spliced in where a literal stood.
//!
//! A bind parameter, `$?`, is no hole: nothing can be pasted there.

mod growth;
mod habits;
mod words;

use std::hash::Hasher;
use std::ops::{ControlFlow, Range};

use fnv::FnvHasher;

use words::{Word, words};

/// The shapes that one role is known to send.
pub trait Baseline {
    fn with_stem(&self, stem: i64, visit: &mut dyn FnMut(&[u8]));
    fn all(&self, visit: &mut dyn FnMut(&[u8]) -> ControlFlow<()>);
}

pub struct Splice {
    pub known: Vec<u8>,
    /// Where the added SQL stands in the unknown shape.
    pub span: Range<usize>,
}

/// The known shape that needs the least added SQL to become this one, unless the application is the
/// likelier author of that SQL.
pub fn find_splice(shape: &[u8], baseline: &impl Baseline) -> Option<Splice> {
    let unknown = words(shape);
    let mut best: Option<(Vec<u8>, Range<usize>)> = None;
    for stem in possible_stems(shape, &unknown) {
        baseline.with_stem(stem, &mut |known| {
            if let Some(added) = splice_into(&unknown, &words(known))
                && best.as_ref().is_none_or(|(_, best)| added.len() < best.len())
            {
                best = Some((known.to_vec(), added));
            }
        });
    }
    let (known, added) = best?;
    let span = unknown[added.start].span.start..unknown[added.end - 1].span.end;
    (!habits::explain(&unknown, added, baseline)).then_some(Splice { known, span })
}

/// The words of `unknown` that an input added to `known`, if one did.
fn splice_into(unknown: &[Word], known: &[Word]) -> Option<Range<usize>> {
    let same = |(one, other): &(&Word, &Word)| one.text == other.text;
    let prefix = unknown.iter().zip(known).take_while(same).count();
    let suffix = unknown.iter().rev().zip(known.iter().rev()).take_while(same).count();
    // Every query would be a splice into `SELECT 1`.
    let holes = (2..known.len().min(prefix + 1)).rev().filter(|&at| known[at].is_hole());
    // `a = ? [and b = ?] and 1 = 1` must not be read as `a = ? and [b = ? and 1] = 1`.
    let is_displaced = |&at: &usize| {
        known[at - 1].is_among("and or") && unknown.get(at).is_some_and(|word| !word.is_hole())
    };
    for hole in holes.filter(|at| !is_displaced(at)) {
        let tail = known.len() - hole - 1;
        if tail <= suffix && hole + tail < unknown.len() {
            // An earlier hole that fits would read the same text, cut at a less natural place.
            let added = hole..unknown.len() - tail;
            return growth::is_foreign(&unknown[added.clone()], known, hole).then_some(added);
        }
        // The input closed the brackets and ended the statement. Those that it then opened again
        // were redundant, and so are not in the shape.
        let closers = unknown.iter().skip(hole + 1).take_while(|word| word.text == b")").count();
        let end = hole + 1 + closers;
        if closers > 0 && prefix > hole && unknown.get(end).is_some_and(|word| word.text == b";") {
            let ends_there = known.get(end).is_some_and(|word| word.text == b";");
            if !ends_there && growth::is_foreign(&unknown[hole..], known, hole) {
                return Some(hole..unknown.len());
            }
        }
        let cut = (prefix.max(hole)..unknown.len()).find(|&at| unknown[at].is_comment());
        if let Some(cut) = cut.filter(|_| !known.iter().any(Word::is_comment)) {
            return Some(hole..cut + 1);
        }
    }
    None
}

/// The hash of a shape up to its first hole. Baselines are indexed by it.
pub fn stem(shape: &[u8]) -> Option<i64> {
    let first = words(shape).into_iter().find(Word::is_hole)?;
    Some(hash(&shape[..first.span.start]))
}

/// The stems of all the shapes that `unknown` could have been made from, longest first.
fn possible_stems(unknown: &[u8], words: &[Word]) -> Vec<i64> {
    let mut stems = Vec::new();
    let (mut hasher, mut hashed) = (FnvHasher::default(), 0);
    for word in words {
        hasher.write(&unknown[hashed..word.span.start]);
        hashed = word.span.start;
        stems.push(hasher.finish() as i64);
        if word.is_hole() {
            break;
        }
    }
    stems.reverse();
    stems
}

fn hash(bytes: &[u8]) -> i64 {
    let mut hasher = FnvHasher::default();
    hasher.write(bytes);
    hasher.finish() as i64
}
