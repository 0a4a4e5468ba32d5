//! Tells whether an unknown shape is a known one with SQL spliced in where a literal stood.
//!
//! It works on shapes as text, in which `?` is a literal and `...` a list of them. A bind
//! parameter, `$?`, is no hole: nothing can be pasted there.

use std::hash::Hasher;
use std::ops::Range;

use fnv::FnvHasher;
use sqlguard_shape::Dialect;
use sqlguard_shape::lexer::{Kind, Lexer};

/// Words that a query builder adds when it narrows, sorts or pages a query.
const NARROWING: &[&str] = &[
    "and", "not", "in", "is", "null", "between", "like", "=", "<>", "<", ">", "<=", ">=", "(", ")",
    ",", "?", "...", "order", "group", "by", "asc", "desc", "nulls", "first", "last",
];
/// Endings that a query builder adds whatever its style.
const PAGING: &[&str] =
    &["limit", "offset", "?", "for", "update", "share", "skip", "locked", "nowait"];

/// The hash of a shape up to its first hole. Baselines are indexed by it.
pub fn stem(shape: &[u8]) -> Option<i64> {
    let first = words(shape).into_iter().find(Word::is_hole)?;
    Some(hash(&shape[..first.span.start]))
}

/// The stems of all the shapes that `unknown` could have been made from, longest first.
pub fn possible_stems(unknown: &[u8]) -> Vec<i64> {
    let mut stems = Vec::new();
    let (mut hasher, mut hashed) = (FnvHasher::default(), 0);
    for word in words(unknown) {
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

#[derive(Clone)]
struct Word<'a> {
    text: &'a [u8],
    span: Range<usize>,
}

impl Word<'_> {
    fn is_hole(&self) -> bool {
        matches!(self.text, b"?" | b"...")
    }

    fn is_among(&self, list: &[&str]) -> bool {
        list.iter().any(|listed| listed.as_bytes() == self.text)
    }

    fn is_comment(&self) -> bool {
        self.text.starts_with(b"/*")
    }

    fn qualifier(&self) -> Option<&[u8]> {
        let dot = self.text.iter().rposition(|&byte| byte == b'.').filter(|_| !self.is_hole())?;
        Some(&self.text[..dot])
    }
}

/// Splits a shape at its spaces and brackets. The results of comparisons are left out, since a
/// splice beside one changes it.
fn words(shape: &[u8]) -> Vec<Word<'_>> {
    let mut words: Vec<Word> = Vec::new();
    let mut at = 0;
    while at < shape.len() {
        let rest = &shape[at..];
        if let Some(skipped) =
            [" ", "[true]", "[false]"].iter().find(|text| rest.starts_with(text.as_bytes()))
        {
            at += skipped.len();
            continue;
        }
        let mut end = at + 1;
        if rest.starts_with(b"operator(?)") {
            end = at + "operator(?)".len();
        } else if !b"()[],;:".contains(&rest[0]) {
            end = at;
            while end < shape.len() && !b" ()[],;:".contains(&shape[end]) {
                let quoted = (shape[end] == b'"')
                    .then(|| Lexer::new(&shape[end..], Dialect::default()).next());
                end += quoted
                    .flatten()
                    .filter(|name| name.kind == Kind::QuotedName)
                    .map_or(1, |name| name.end);
            }
        }
        words.push(Word { text: &shape[at..end], span: at..end });
        at = end;
    }
    words
}

/// An unknown shape, ready to be compared with many known ones.
pub struct Unknown<'a>(Vec<Word<'a>>);

impl<'a> Unknown<'a> {
    pub fn new(shape: &'a [u8]) -> Self {
        Self(words(shape))
    }

    /// Where in this shape the SQL stands that was spliced into `known`, if any was.
    pub fn splice_into(&self, known: &[u8]) -> Option<Range<usize>> {
        let (unknown, known) = (&self.0[..], &words(known)[..]);
        let same = |(one, other): &(&Word, &Word)| one.text == other.text;
        let prefix = unknown.iter().zip(known).take_while(same).count();
        let suffix = unknown.iter().rev().zip(known.iter().rev()).take_while(same).count();
        // Every statement would be a splice into `SELECT 1`.
        let holes = (2..known.len().min(prefix + 1)).rev().filter(|&at| known[at].is_hole());
        for hole in holes {
            let tail = known.len() - hole - 1;
            let splice = if tail <= suffix && hole + tail < unknown.len() {
                Some(&unknown[hole..unknown.len() - tail])
                    .filter(|splice| !is_growth(splice, known, tail))
            } else {
                let comment =
                    (prefix.max(hole)..unknown.len()).find(|&at| unknown[at].is_comment());
                comment.map(|comment| &unknown[hole..=comment])
            };
            if let Some([first, .., last] | [first @ last]) = splice {
                return Some(first.span.start..last.span.end);
            }
        }
        None
    }
}

/// Whether the application itself is the likely author: another spelling of a value, a page
/// limit, or conditions and sort keys on its own tables that can only narrow the result.
fn is_growth(splice: &[Word], known: &[Word], tail: usize) -> bool {
    let is_own_column = |word: &Word| {
        word.qualifier()
            .is_some_and(|table| known.iter().any(|other| other.qualifier() == Some(table)))
    };
    match splice {
        [only] => only.is_among(&["?", "...", "$?", "null", "true", "false", "default"]),
        [hole, added @ ..] if hole.is_hole() => {
            (tail == 0 && added.iter().all(|word| word.is_among(PAGING)))
                || (added.iter().any(is_own_column)
                    && added.iter().all(|word| {
                        is_own_column(word) || word.is_among(NARROWING) || word.is_among(PAGING)
                    }))
        }
        _ => false,
    }
}
