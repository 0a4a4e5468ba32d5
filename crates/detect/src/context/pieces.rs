//! The pieces of a statement by which a role's habits are remembered.

use sqlguard_shape::Word;

use super::points::is_table;
use super::terms::{Term, mix};

/// A way in which a term can be familiar to a role.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Piece {
    /// The role uses this name, function or keyword.
    Term,
    /// It uses it between these neighbours, so a column is returned, tested or sorted by as before.
    Phrase,
    /// It reads this table.
    Table,
    /// It uses this table or keyword in statements on the same main table.
    Company,
}

/// Which of a term's pieces are new to the role.
#[derive(Clone, Copy, Default)]
pub struct Novelty(u8);

impl Novelty {
    pub fn add(&mut self, piece: Piece) {
        self.0 |= 1 << piece as u8;
    }

    pub fn has(self, piece: Piece) -> bool {
        self.0 & 1 << piece as u8 != 0
    }
}

/// The hash of the first table that a statement names.
pub fn main_table(terms: &[Term], hashes: &[u64]) -> u64 {
    (0..terms.len()).find(|&at| is_table(terms, at)).map_or(0, |at| hashes[at])
}

/// Visits each piece of one statement, with the index of its term and its hash.
pub fn pieces(terms: &[Term], hashes: &[u64], mut visit: impl FnMut(usize, Piece, u64)) {
    use Word::*;
    let table = main_table(terms, hashes);
    // Query builders vary their brackets, and the order of conditions.
    let neighbour = |at: usize| match terms[at].word {
        Where | On | Having | And | AndConstant => 1,
        Select | Comma | Set | By | From | End => 2,
        Parameter | Constants | Number | String | Zero | One | EmptyString => 3,
        _ => hashes[at],
    };
    let mut plain = (0..terms.len()).filter(|&at| terms[at].nesting() == 0).peekable();
    let mut before = 0;
    while let Some(at) = plain.next() {
        let word = terms[at].word;
        let is_joiner = matches!(word, Or | OrConstant | Union | Except | Case)
            || (word == Select && at > 0)
            || (word == Table && terms[0].word != Create && at > 0);
        let names_table = is_table(terms, at);
        if is_joiner || word.is_name() || word.is_function() || word.is_catalog() {
            let after = plain.peek().map_or(0, |&next| neighbour(next));
            let place = mix(before, terms[at].clause as u64);
            let mut add = |piece: Piece, hash: u64| visit(at, piece, mix(piece as u64, hash));
            add(Piece::Term, hashes[at]);
            add(Piece::Phrase, mix(mix(place, hashes[at]), after));
            if names_table {
                add(Piece::Table, hashes[at]);
            }
            if names_table || is_joiner {
                add(Piece::Company, mix(table, hashes[at]));
            }
        }
        before = neighbour(at);
    }
}
