//! Tokens in the form in which statements are compared and remembered.

use std::ops::Range;

use sqlguard_shape::{Clause, Comment, Form, Keyer, ShapeWriter, Word};

/// The server itself keeps only 63 bytes of a name.
const MAX_SPELLING: usize = u8::MAX as usize;

#[derive(Clone, Copy, Debug, Default)]
pub struct Term {
    pub word: Word,
    pub form: Form,
    pub clause: Clause,
    /// The comment before it, if that is one that a shape shows.
    pub comment: Comment,
    pub follows_line_comment: bool,
    /// A bracket around a literal. Shapes leave those out, but an input cannot.
    pub is_restored: bool,
    /// An input could have put it into its statement.
    pub is_added: bool,
    /// The terms before it were left out, since its statement is very long.
    pub follows_gap: bool,
}

impl Term {
    /// What it adds to the depth of brackets.
    pub fn nesting(self) -> i32 {
        match self.word {
            Word::Open | Word::OpenBracket => 1,
            Word::Close | Word::CloseBracket => -1,
            _ => 0,
        }
    }

    fn pack(self, spelling_length: usize) -> [u8; 4] {
        let marks = u8::from(self.follows_line_comment)
            | u8::from(self.is_restored) << 1
            | u8::from(self.is_added) << 2;
        [
            self.word as u8,
            self.clause as u8 | (self.comment as u8) << 4,
            self.form as u8 | marks << 2,
            spelling_length as u8,
        ]
    }

    fn unpack([word, place, marks, _]: [u8; 4]) -> Self {
        Self {
            word: Word::ALL[usize::from(word)],
            form: form_of(marks),
            clause: Clause::ALL[usize::from(place & 15)],
            comment: Comment::ALL[usize::from(place >> 4)],
            follows_line_comment: marks & 4 != 0,
            is_restored: marks & 8 != 0,
            is_added: marks & 16 != 0,
            follows_gap: false,
        }
    }
}

fn form_of(marks: u8) -> Form {
    [Form::None, Form::Bound, Form::Quoted, Form::Bare][usize::from(marks & 3)]
}

/// The terms of one or more statements. Each statement's last term is an `End`.
#[derive(Clone, Default)]
pub struct Terms {
    pub list: Vec<Term>,
    /// Terms are equal if the keyed hashes of their spellings are.
    pub hashes: Vec<u64>,
    spelling_ends: Vec<u32>,
    spellings: Vec<u8>,
}

impl Terms {
    pub fn with_capacity(terms: usize) -> Self {
        Self {
            list: Vec::with_capacity(terms),
            hashes: Vec::with_capacity(terms),
            spelling_ends: Vec::with_capacity(terms),
            spellings: Vec::with_capacity(8 * terms),
        }
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn push(&mut self, term: Term, spelling: &[u8], keyer: &Keyer) {
        let spelling = clipped(spelling);
        self.list.push(term);
        self.hashes.push(keyer.bytes(spelling));
        self.spellings.extend_from_slice(spelling);
        self.spelling_ends.push(self.spellings.len() as u32);
    }

    fn spelling_start(&self, at: usize) -> usize {
        at.checked_sub(1).map_or(0, |before| self.spelling_ends[before] as usize)
    }

    pub fn spelling(&self, at: usize) -> &[u8] {
        &self.spellings[self.spelling_start(at)..self.spelling_ends[at] as usize]
    }

    pub fn remove(&mut self, range: Range<usize>) {
        let spelt = self.spelling_start(range.start)..self.spelling_start(range.end);
        self.list.drain(range.clone());
        self.hashes.drain(range.clone());
        self.spelling_ends.drain(range.clone());
        self.spelling_ends[range.start..].iter_mut().for_each(|end| *end -= spelt.len() as u32);
        self.spellings.drain(spelt);
    }

    /// These terms as the text of a shape.
    pub fn show(&self, range: Range<usize>) -> Vec<u8> {
        self.show_with(range, None)
    }

    /// The same, with `marker` in place of some of them.
    pub fn show_with(&self, range: Range<usize>, marker: Option<(Range<usize>, &[u8])>) -> Vec<u8> {
        let (mut writer, mut text) = (ShapeWriter::default(), Vec::new());
        for at in range {
            let term = self.list[at];
            if let Some((_, marker)) = marker.as_ref().filter(|(place, _)| place.start == at) {
                writer.push(Word::Name, Comment::None, marker, &mut text);
            }
            if term.word == Word::End {
                writer.push(Word::End, term.comment, b"", &mut text);
                writer.push(Word::Start, Comment::None, b"", &mut text);
            } else if !term.is_restored
                && !marker.as_ref().is_some_and(|(place, _)| place.contains(&at))
            {
                writer.push(term.word, term.comment, self.spelling(at), &mut text);
            }
        }
        text
    }

    pub fn pack(&self, range: Range<usize>) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(12 * range.len());
        for at in range {
            bytes.extend(self.list[at].pack(self.spelling(at).len()));
            bytes.extend_from_slice(self.spelling(at));
        }
        bytes
    }

    pub fn unpack(mut bytes: &[u8], keyer: &Keyer) -> Self {
        let mut terms = Self::with_capacity(bytes.len() / 6);
        while let Some((&head, rest)) = bytes.split_first_chunk() {
            let spelling;
            (spelling, bytes) = rest.split_at(head[3].into());
            terms.push(Term::unpack(head), spelling, keyer);
        }
        terms
    }
}

/// Cuts only before an ASCII byte, which begins a character in every encoding of the server's.
fn clipped(spelling: &[u8]) -> &[u8] {
    match spelling.get(..=MAX_SPELLING) {
        Some(long) => &long[..long.iter().rposition(u8::is_ascii).unwrap_or(0)],
        None => spelling,
    }
}

/// Notes in a packed statement how its values were written this time. A value that has once come
/// without quotes is no longer taken to need them.
pub fn widen_forms(packed: &mut [u8], seen: &[Term]) {
    let mut at = 0;
    for term in seen {
        let Some([_, _, marks, length]) = packed[at..].first_chunk_mut() else { return };
        *marks = *marks & !3 | form_of(*marks).max(term.form) as u8;
        at += 4 + usize::from(*length);
    }
}

/// Whether `widen_forms` would change nothing.
pub fn has_forms(packed: &[u8], seen: &[Term]) -> bool {
    let mut at = 0;
    seen.iter().all(|term| {
        let Some(&[_, _, marks, length]) = packed[at..].first_chunk() else { return false };
        at += 4 + usize::from(length);
        form_of(marks) >= term.form
    })
}

/// Combines keyed hashes.
pub fn mix(one: u64, other: u64) -> u64 {
    let product =
        u128::from(one ^ 0x2d35_8dcc_aa6c_78a5) * u128::from(other ^ 0x8bb8_4b93_962e_acc9);
    product as u64 ^ (product >> 64) as u64
}
