//! Tells whether a splice is made of pieces that the role already sends for the same table.
//!
//! A query builder combines a fixed stock of conditions and assignments, and no baseline holds
//! every combination.

use std::ops::{ControlFlow, Range};

use super::Baseline;
use super::growth::widening;
use super::words::{Word, names, words};

/// A name or a telling keyword, with what joins it to the statement and what follows it.
type Piece<'a> = [&'a [u8]; 3];

pub fn explain(unknown: &[Word], added: Range<usize>, baseline: &impl Baseline) -> bool {
    let splice = &unknown[added.clone()];
    let table = unknown
        .windows(2)
        .find(|pair| pair[0].is_among("from update into") && pair[1].text != b"(");
    let Some([_, table]) = table else { return false };
    if splice.iter().any(Word::is_comment) || names(splice).next().is_none() {
        return false;
    }
    let joins =
        (0..splice.len()).filter(|&at| splice[at].is_among("; union except intersect select"));
    let mut wanted: Vec<Piece> = names(splice)
        .chain(widening(splice))
        .chain(joins)
        .map(|at| piece(unknown, added.start + at))
        .collect();
    let names_table = memchr::memmem::Finder::new(table.text);
    baseline.all(&mut |known| {
        if names_table.find(known).is_some() {
            let known = words(known);
            if known.iter().any(|word| word.text == table.text) {
                wanted.retain(|one| {
                    !(0..known.len())
                        .any(|at| known[at].text == one[1] && piece(&known, at) == *one)
                });
            }
        }
        if wanted.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    wanted.is_empty()
}

fn piece<'a>(words: &[Word<'a>], at: usize) -> Piece<'a> {
    let is_telling = |word: &&Word| !word.is_among("( not");
    let after = words[at + 1..].iter().find(is_telling).map_or(&b""[..], |word| word.text);
    let before: &[u8] = match words[..at].iter().rfind(is_telling) {
        _ if words[at].is_among("or ; union except intersect") => b"",
        Some(word) if word.is_among("where on having and or") => b"where",
        Some(word) if word.is_among("set ,") => b",",
        word => word.map_or(b"", |word| word.text),
    };
    [before, words[at].text, after]
}
