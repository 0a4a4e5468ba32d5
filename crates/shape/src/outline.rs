//! A shape as text, with its table and column names but none of its data, and its fingerprint.

use std::fmt;
use std::ops::Range;

use sha2::{Digest, Sha256};

use crate::vocabulary::Word;
use crate::window::Window;

/// The first 128 bits of the SHA-256 of a shape's whole text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fingerprint(pub [u8; 16]);

impl Fingerprint {
    pub(crate) fn of(hasher: Sha256) -> Self {
        let digest = hasher.finalize();
        Self(std::array::from_fn(|at| digest[at]))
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
    writer: Writer,
}

impl Outline {
    /// Keeps the first `limit` bytes of the text; the fingerprint covers all of it.
    pub fn new(limit: usize) -> Self {
        Self { text: Vec::new(), limit, hasher: Sha256::new(), writer: Writer::default() }
    }

    /// For text that failed to parse. Where quotes do not balance, data lexes as names and
    /// operators, so only keywords, brackets and comparisons are shown.
    pub fn masked(limit: usize) -> Self {
        Self { writer: Writer { masks: true, ..Writer::default() }, ..Self::new(limit) }
    }

    pub fn add(&mut self, window: &Window) {
        let start = self.text.len();
        self.writer.write(window, window.core.clone(), &mut self.text);
        self.hasher.update(&self.text[start..]);
        self.text.truncate(self.limit);
    }

    pub fn finish(self) -> (Vec<u8>, Fingerprint) {
        (self.text, Fingerprint::of(self.hasher))
    }
}

/// The text of some of a window's tokens.
pub fn excerpt(window: &Window, tokens: Range<usize>) -> Vec<u8> {
    let mut text = Vec::new();
    Writer::default().write(window, tokens, &mut text);
    text
}

#[derive(Default)]
struct Writer {
    masks: bool,
    wants_space: bool,
    /// A `;` is written only once something follows it.
    owes_semicolon: bool,
    previous: Word,
}

impl Writer {
    fn write(&mut self, window: &Window, tokens: Range<usize>, out: &mut Vec<u8>) {
        for index in tokens {
            let token = &window.tokens[index];
            if token.word == Word::Start {
                self.owes_semicolon = self.wants_space;
                continue;
            }
            self.put(token.comment.spelling().as_bytes(), true, out);
            let touches = match token.word {
                Word::Close | Word::CloseBracket | Word::OpenBracket | Word::Comma | Word::Cast => {
                    true
                }
                Word::Open => self.previous.is_function(),
                _ => false,
            };
            let hidden = self.masks
                && !token.word.is_syntax()
                && !matches!(window.spelling(index), b"=" | b"<" | b">" | b"*");
            self.put(if hidden { b"?" } else { window.spelling(index) }, !touches, out);
            match token.word {
                Word::AlwaysTrue => out.extend_from_slice(b"[true]"),
                Word::AlwaysFalse => out.extend_from_slice(b"[false]"),
                Word::Open | Word::OpenBracket | Word::Cast => self.wants_space = false,
                _ => {}
            }
            self.previous = token.word;
        }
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
