//! Sums up what a condition or a pair of brackets holds, on the token that opens it.
//!
//! However an input is spelt or padded, its first token then says what is to come.

use super::Normaliser;
use crate::position::Clause;
use crate::token::Content;
use crate::vocabulary::Word;

/// Query builders write constant conditions of up to this many tokens.
const SHORT: usize = 7;

/// How many words of each sort have been read.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub variables: usize,
    tables: usize,
    catalogs: usize,
    secrets: usize,
}

impl Tally {
    fn count(&mut self, word: Word, clause: Clause) {
        use Word::*;
        self.variables += usize::from(word.is_variable());
        self.tables += usize::from(word.is_name() && clause == Clause::From);
        self.catalogs +=
            usize::from(word.is_catalog() || matches!(word, Version | Identity | WhoAmI));
        self.secrets += usize::from(matches!(word, Secret | SecretAgain | Credentials));
    }
}

/// Where a condition or a pair of brackets began.
#[derive(Clone, Copy, Default)]
pub(super) struct Opening {
    pub position: usize,
    tally: Tally,
}

/// The conditions being read in one pair of brackets.
#[derive(Clone, Copy, Default)]
pub(super) struct Conditions {
    joined: Option<Opening>,
    when: Option<Opening>,
    /// Conditions inside a CASE belong to it.
    open_cases: usize,
}

impl Normaliser<'_, '_, '_> {
    /// For the token that is added next.
    pub(super) fn opening(&self) -> Opening {
        Opening { position: self.output.buffer.position(), tally: self.tally }
    }

    /// Call before `word` is added.
    pub(super) fn follow_condition(&mut self, word: Word, previous: Word) {
        use Word::*;
        let conditions = &mut self.frame.conditions;
        match word {
            Case if previous != EndKeyword => conditions.open_cases += 1,
            EndKeyword => conditions.open_cases = conditions.open_cases.saturating_sub(1),
            When => self.frame.conditions.when = Some(self.opening()),
            Then if conditions.open_cases > 0 => {
                if let Some(when) = conditions.when.take() {
                    self.sum_up(when);
                }
            }
            And | Or if conditions.open_cases > 0 || self.frame.scope.in_between => {}
            And | Or => {
                self.end_condition();
                self.frame.conditions.joined = Some(self.opening());
            }
            Then | Where | Group | Having | Order | Limit | Offset | Fetch | Union | Except
            | Join | JoinKind | Returning => self.end_condition(),
            // These name a type, an alias or a collation.
            _ if matches!(previous, As | Collate) => {}
            _ => self.tally.count(word, self.frame.scope.clause),
        }
    }

    pub(super) fn end_condition(&mut self) {
        if let Some(joined) = self.frame.conditions.joined.take() {
            self.sum_up(joined);
        }
    }

    /// Call before a window is handed on, since its tokens cannot be changed after that.
    pub(super) fn sum_up_so_far(&mut self) {
        let first_unseen = self.output.buffer.first_unseen();
        for depth in (0..=self.outer_frames.len()).rev() {
            let frame = *self.outer_frames.get(depth).unwrap_or(&self.frame);
            let brackets = (depth > 0).then_some(frame.opening);
            let openings = [brackets, frame.conditions.joined, frame.conditions.when];
            for opening in openings.into_iter().flatten() {
                self.sum_up(opening);
            }
            if frame.opening.position < first_unseen {
                break;
            }
        }
    }

    pub(super) fn sum_up(&mut self, opening: Opening) -> Content {
        let (now, then) = (self.tally, opening.tally);
        let is_constant = now.variables <= then.variables;
        let content = match () {
            _ if now.secrets > then.secrets => Content::Secret,
            _ if now.catalogs > then.catalogs => Content::Catalog,
            _ if now.tables > then.tables => Content::Table,
            _ if !is_constant => Content::Column,
            _ if self.output.buffer.position() > opening.position + 1 + SHORT => {
                Content::LongConstant
            }
            _ => Content::Constant,
        };
        if let Some([first, _, ..]) = self.output.buffer.since(opening.position) {
            first.content = content;
            first.word = match first.word {
                Word::And | Word::AndConstant if is_constant => Word::AndConstant,
                Word::Or | Word::OrConstant if is_constant => Word::OrConstant,
                Word::AndConstant => Word::And,
                Word::OrConstant => Word::Or,
                other => other,
            };
        }
        content
    }
}
