//! Cuts the stream of tokens into the pieces that the model scores.
//!
//! Each statement is one window. A longer one is cut into windows that overlap by more than the
//! model looks to either side, so every token is scored as it would be in the whole, and memory
//! stays bounded.

use std::ops::Range;

use crate::survey::Surveyor;
use crate::token::{Content, Features, Token};
use crate::vocabulary::Word;

/// This and the margin count the tokens that the model sees.
pub const MAX_WINDOW: usize = 512;
/// No model may look further than this to either side of a token.
pub const WINDOW_MARGIN: usize = 32;
/// A margin's length with the tokens that the model does not see.
const MAX_MARGIN: usize = 192;
/// Tokens held back beyond a window, since the latest ones may still be folded.
const SLACK: usize = 2048;

pub struct Window<'a> {
    pub tokens: &'a [Token],
    /// The tokens that this window answers for; the others are context.
    pub core: Range<usize>,
    spellings: &'a [u8],
    first_spelling: usize,
}

impl Window<'_> {
    /// Those of the tokens that the model sees.
    pub fn features(&self) -> impl Iterator<Item = Features> + '_ {
        self.tokens.iter().filter(|token| token.is_seen()).map(Token::features)
    }

    /// The core, as a range of the features.
    pub fn core_features(&self) -> Range<usize> {
        let start = seen_among(self.tokens, 0..self.core.start).count();
        start..start + seen_among(self.tokens, self.core.clone()).count()
    }

    /// The tokens that a range of the features stands for.
    pub fn tokens_of(&self, features: Range<usize>) -> Range<usize> {
        let all = self.tokens.len();
        let token = |index| seen_among(self.tokens, 0..all).nth(index).unwrap_or(all);
        token(features.start)..token(features.end)
    }

    pub fn spelling(&self, index: usize) -> &[u8] {
        let start = spelling_start(self.tokens, index).max(self.first_spelling);
        &self.spellings[start..self.tokens[index].spelling_end]
    }
}

fn seen_among(tokens: &[Token], range: Range<usize>) -> impl DoubleEndedIterator<Item = usize> {
    range.filter(|&at| tokens[at].is_seen())
}

pub(crate) fn spelling_of<'a>(tokens: &[Token], spellings: &'a [u8], index: usize) -> &'a [u8] {
    &spellings[spelling_start(tokens, index)..tokens[index].spelling_end]
}

fn spelling_start(tokens: &[Token], index: usize) -> usize {
    index.checked_sub(1).map_or(0, |before| tokens[before].spelling_end)
}

/// The first tokens of a window, which ended the previous one too.
#[derive(Clone, Copy, Default)]
struct Overlap {
    length: usize,
    core_start: usize,
}

/// The tokens not yet handed on. A position counts from the start of the text.
pub(crate) struct Buffer {
    tokens: Vec<Token>,
    /// Ends with the spelling of the token being made.
    pub spellings: Vec<u8>,
    drained: usize,
    overlap: Overlap,
}

impl Buffer {
    pub fn new() -> Self {
        Self {
            tokens: Vec::with_capacity(64),
            spellings: Vec::with_capacity(512),
            drained: 0,
            overlap: Overlap::default(),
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
        self.drained + self.overlap.length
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
        self.tokens.len() >= 2 * SLACK
    }

    pub fn clear(&mut self) {
        self.drained = self.position();
        self.tokens.clear();
        self.spellings.clear();
        self.overlap = Overlap::default();
    }

    pub fn hand_on_all(&mut self, visit: &mut dyn FnMut(&Window)) {
        let end = self.tokens.len();
        let start = self.hand_on_full_windows(end, visit);
        visit(&self.window(start..end, end));
        self.clear();
    }

    pub fn hand_on_surplus(&mut self, visit: &mut dyn FnMut(&Window)) {
        let limit = self.tokens.len() - SLACK;
        let done = match self.hand_on_full_windows(limit, visit) {
            // Nearly all of them are in constants.
            0 => self.hand_on(0..limit, visit),
            done => done,
        };
        let spelt = spelling_start(&self.tokens, done);
        self.tokens.drain(..done);
        self.spellings.drain(..spelt);
        self.tokens.iter_mut().for_each(|token| token.spelling_end -= spelt);
        self.drained += done;
    }

    /// Those that end before `limit`. Returns where the next window begins.
    fn hand_on_full_windows(&mut self, limit: usize, visit: &mut dyn FnMut(&Window)) -> usize {
        let mut start = 0;
        while limit - start > MAX_WINDOW {
            let Some(end) = seen_among(&self.tokens, start..limit).nth(MAX_WINDOW) else { break };
            start = self.hand_on(start..end, visit);
        }
        start
    }

    /// Returns where the next window begins.
    fn hand_on(&mut self, tokens: Range<usize>, visit: &mut dyn FnMut(&Window)) -> usize {
        let margin_before = |end: usize| {
            let longest = end - MAX_MARGIN..end;
            seen_among(&self.tokens, longest.clone())
                .nth_back(WINDOW_MARGIN - 1)
                .unwrap_or(longest.start)
        };
        let core_end = margin_before(tokens.end);
        let next = margin_before(core_end);
        visit(&self.window(tokens.clone(), core_end));
        self.overlap = Overlap { length: tokens.end - next, core_start: core_end - next };
        next
    }

    fn window(&self, tokens: Range<usize>, core_end: usize) -> Window<'_> {
        Window {
            core: self.overlap.core_start..core_end - tokens.start,
            first_spelling: spelling_start(&self.tokens, tokens.start),
            tokens: &self.tokens[tokens],
            spellings: &self.spellings,
        }
    }
}
