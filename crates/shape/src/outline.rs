//! A shape as text, with its table and column names but none of its data, and its fingerprint.

use std::fmt;
use std::ops::Range;

use sha2::{Digest, Sha256};

use crate::comment::Comment;
use crate::vocabulary::Word;
use crate::window::Window;

/// The first 128 bits of the SHA-256 of a shape's whole text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fingerprint(pub [u8; 16]);

impl Fingerprint {
    pub fn of_shape(shape: &[u8]) -> Self {
        Self::of(Sha256::new_with_prefix(shape))
    }

    pub(crate) fn of(hasher: Sha256) -> Self {
        let digest = hasher.finalize();
        Self(std::array::from_fn(|at| digest[at]))
    }
}

impl std::str::FromStr for Fingerprint {
    type Err = std::num::ParseIntError;

    fn from_str(digits: &str) -> Result<Self, Self::Err> {
        u128::from_str_radix(digits, 16).map(|number| Self(number.to_be_bytes()))
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:032x}", u128::from_be_bytes(self.0))
    }
}

/// Collects the windows of one text.
pub struct Outline {
    text: Vec<u8>,
    limit: usize,
    hasher: Sha256,
    writer: ShapeWriter,
}

impl Outline {
    /// Keeps the first `limit` bytes of the text; the fingerprint covers all of it.
    pub fn new(limit: usize) -> Self {
        Self { text: Vec::new(), limit, hasher: Sha256::new(), writer: ShapeWriter::default() }
    }

    /// For text that failed to parse. Where quotes do not balance, data lexes as names and
    /// operators, so only keywords, brackets and comparisons are shown.
    pub fn masked(limit: usize) -> Self {
        Self { writer: ShapeWriter { masks: true, ..ShapeWriter::default() }, ..Self::new(limit) }
    }

    pub fn add(&mut self, window: &Window) {
        let (start, mut whole) = (self.text.len(), self.writer);
        self.writer.write(window, window.core.clone(), &mut self.text);
        if window.tokens.iter().any(|token| token.is_hidden) {
            // Texts that differ only in hidden names must not share an exception.
            let mut unhidden = Vec::new();
            for index in window.core.clone() {
                let token = &window.tokens[index];
                whole.push(token.word, token.comment, window.spelling(index), &mut unhidden);
            }
            self.hasher.update(unhidden);
        } else {
            self.hasher.update(&self.text[start..]);
        }
        self.text.truncate(self.limit);
    }

    pub fn finish(self) -> (Vec<u8>, Fingerprint) {
        (self.text, Fingerprint::of(self.hasher))
    }
}

/// The text of some of a window's tokens.
pub fn excerpt(window: &Window, tokens: Range<usize>) -> Vec<u8> {
    let mut text = Vec::new();
    ShapeWriter::default().write(window, tokens, &mut text);
    text
}

/// Writes tokens as the text of a shape.
#[derive(Clone, Copy, Default)]
pub struct ShapeWriter {
    masks: bool,
    wants_space: bool,
    /// A `;` is written only once something follows it.
    owes_semicolon: bool,
    previous: Word,
}

impl ShapeWriter {
    fn write(&mut self, window: &Window, tokens: Range<usize>, out: &mut Vec<u8>) {
        for index in tokens {
            let (token, spelling) = (&window.tokens[index], window.spelling(index));
            let is_shown = !(self.masks || token.is_hidden)
                || token.word.is_syntax()
                || matches!(spelling, b"=" | b"<" | b">" | b"*" | b"$$" | b"...");
            self.push(token.word, token.comment, if is_shown { spelling } else { b"?" }, out);
        }
    }

    pub fn push(&mut self, word: Word, comment: Comment, spelling: &[u8], out: &mut Vec<u8>) {
        if word == Word::Start {
            self.owes_semicolon = self.wants_space;
            return;
        }
        self.put(comment.spelling().as_bytes(), true, out);
        let touches = match word {
            Word::Close | Word::CloseBracket | Word::OpenBracket | Word::Comma | Word::Cast => true,
            Word::Open => self.previous.is_function(),
            _ => false,
        };
        self.put(spelling, !touches, out);
        match word {
            Word::AlwaysTrue => out.extend_from_slice(b"[true]"),
            Word::AlwaysFalse => out.extend_from_slice(b"[false]"),
            Word::Open | Word::OpenBracket | Word::Cast => self.wants_space = false,
            _ => {}
        }
        self.previous = word;
    }

    fn put(&mut self, text: &[u8], spaced: bool, out: &mut Vec<u8>) {
        if text.is_empty() {
            return;
        }
        if std::mem::take(&mut self.owes_semicolon) {
            out.push(b';');
        }
        if self.wants_space && spaced {
            out.push(b' ');
        }
        out.extend_from_slice(text);
        self.wants_space = true;
    }
}
