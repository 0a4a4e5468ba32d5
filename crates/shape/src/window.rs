//! Cuts the stream of tokens into the pieces that the model scores.
//!
//! Each statement is one window. A longer one is cut into windows that overlap by more than the
//! model looks to either side, so every token is scored as it would be in the whole, and memory
//! stays bounded.

use std::ops::Range;

use crate::survey::Surveyor;
use crate::token::{Content, Features, Token};
use crate::vocabulary::Word;

pub const MAX_WINDOW: usize = 512;
/// No model may look further than this to either side of a token.
pub const WINDOW_MARGIN: usize = 32;
/// Tokens held back beyond a window, since the latest ones may still be folded.
const SLACK: usize = 256;

pub struct Window<'a> {
    pub tokens: &'a [Token],
    /// The tokens that this window answers for; the others are context.
    pub core: Range<usize>,
    spellings: &'a [u8],
}

impl Window<'_> {
    pub fn features(&self) -> impl ExactSizeIterator<Item = Features> + '_ {
        self.tokens.iter().map(Token::features)
    }

    pub fn spelling(&self, index: usize) -> &[u8] {
        spelling_of(self.tokens, self.spellings, index)
    }
}

pub(crate) fn spelling_of<'a>(tokens: &[Token], spellings: &'a [u8], index: usize) -> &'a [u8] {
    &spellings[spelling_start(tokens, index)..tokens[index].spelling_end]
}

fn spelling_start(tokens: &[Token], index: usize) -> usize {
    index.checked_sub(1).map_or(0, |before| tokens[before].spelling_end)
}

/// The tokens not yet handed on. A position counts from the start of the text.
pub(crate) struct Buffer {
    tokens: Vec<Token>,
    /// Ends with the spelling of the token being made.
    pub spellings: Vec<u8>,
    drained: usize,
    /// The first tokens ended the previous window too.
    overlaps: bool,
}

impl Buffer {
    pub fn new() -> Self {
        Self {
            tokens: Vec::with_capacity(64),
            spellings: Vec::with_capacity(512),
            drained: 0,
            overlaps: false,
        }
    }

    pub fn position(&self) -> usize {
        self.drained + self.tokens.len()
    }

    /// The word `back` places from the end; 0 is the last.
    pub fn word(&self, back: usize) -> Word {
        let index = self.tokens.len().wrapping_sub(back + 1);
        self.tokens.get(index).map_or(Word::Padding, |token| token.word)
    }

    pub fn push(&mut self, token: Token) {
        self.tokens.push(Token { spelling_end: self.spellings.len(), ..token });
    }

    /// The tokens from `position` on, unless the model has already seen some of them.
    pub fn since(&mut self, position: usize) -> Option<&mut [Token]> {
        let is_whole = (self.first_unseen()..=self.position()).contains(&position);
        is_whole.then(|| self.unseen_since(position))
    }

    /// Those of the tokens from `position` on that the model has not seen.
    pub fn unseen_since(&mut self, position: usize) -> &mut [Token] {
        let first = position.max(self.first_unseen()) - self.drained;
        self.tokens.get_mut(first..).unwrap_or_default()
    }

    pub fn first_unseen(&self) -> usize {
        self.drained + if self.overlaps { 2 * WINDOW_MARGIN } else { 0 }
    }

    pub fn last(&mut self, count: usize) -> Option<&mut [Token]> {
        self.since(self.position().checked_sub(count)?)
    }

    pub fn spelling(&self, positions: Range<usize>) -> &[u8] {
        let start = |position: usize| spelling_start(&self.tokens, position - self.drained);
        &self.spellings[start(positions.start)..start(positions.end)]
    }

    pub fn truncate(&mut self, position: usize) {
        let index = position - self.drained;
        self.spellings.truncate(spelling_start(&self.tokens, index));
        self.tokens.truncate(index);
    }

    /// Replaces the tokens from `position` on, which `since` has vouched for, by one. It spans
    /// them all and keeps their most telling comment.
    pub fn fold(&mut self, position: usize, word: Word, spelling: &[u8]) {
        let folded = &self.tokens[position - self.drained..];
        let mut token = Token { word, content: Content::None, brackets: 0, ..folded[0].clone() };
        for other in folded {
            token.comment = token.comment.max(other.comment);
            token.form = token.form.max(other.form);
            token.span.end = other.span.end;
        }
        self.truncate(position);
        self.spellings.extend_from_slice(spelling);
        self.push(token);
    }

    /// Call before a window is handed on.
    pub fn survey(&mut self, surveyor: &mut Surveyor) {
        surveyor.survey(&mut self.tokens, &self.spellings, self.drained);
    }

    pub fn has_surplus(&self) -> bool {
        self.tokens.len() >= MAX_WINDOW + SLACK
    }

    pub fn hand_on_all(&mut self, visit: &mut dyn FnMut(&Window)) {
        while self.tokens.len() > MAX_WINDOW {
            self.hand_on_front(visit);
        }
        visit(&self.window(self.tokens.len(), self.tokens.len()));
        self.clear();
    }

    pub fn clear(&mut self) {
        self.drained = self.position();
        self.tokens.clear();
        self.spellings.clear();
        self.overlaps = false;
    }

    fn window(&self, length: usize, core_end: usize) -> Window<'_> {
        let core_start = if self.overlaps { WINDOW_MARGIN } else { 0 };
        Window {
            tokens: &self.tokens[..length],
            core: core_start..core_end,
            spellings: &self.spellings,
        }
    }

    pub fn hand_on_front(&mut self, visit: &mut dyn FnMut(&Window)) {
        visit(&self.window(MAX_WINDOW, MAX_WINDOW - WINDOW_MARGIN));
        let done = MAX_WINDOW - 2 * WINDOW_MARGIN;
        let spelt = spelling_start(&self.tokens, done);
        self.tokens.drain(..done);
        self.spellings.drain(..spelt);
        self.tokens.iter_mut().for_each(|token| token.spelling_end -= spelt);
        self.drained += done;
        self.overlaps = true;
    }
}
