//! Marks an AND or OR whose operand reads no column and no parameter, however it is spelt.

use super::Normaliser;
use crate::vocabulary::Word;

/// The operand of the last AND or OR in one pair of brackets.
#[derive(Clone, Copy, Default)]
pub(super) struct Operand {
    /// The position of the AND or OR, and how many variables had been read by then.
    opened: Option<(usize, usize)>,
    /// Conditions inside a CASE belong to it.
    open_cases: usize,
}

impl Normaliser<'_, '_, '_> {
    /// Call before `word` is added.
    pub(super) fn follow_condition(&mut self, word: Word, previous: Word) {
        use Word::*;
        let operand = &mut self.frame.operand;
        match word {
            Case if previous != EndKeyword => operand.open_cases += 1,
            EndKeyword => operand.open_cases = operand.open_cases.saturating_sub(1),
            And | Or | Then if operand.open_cases > 0 || self.frame.scope.in_between => {}
            And | Or => {
                self.end_condition();
                self.frame.operand.opened = Some((self.output.buffer.position(), self.variables));
            }
            Then | Where | Group | Having | Order | Limit | Offset | Fetch | Union | Except
            | Join | JoinKind | Returning => self.end_condition(),
            // These name a type, an alias or a collation.
            _ if matches!(previous, As | Collate) => {}
            _ => self.variables += usize::from(word.is_variable()),
        }
    }

    pub(super) fn end_condition(&mut self) {
        if let Some((position, variables)) = self.frame.operand.opened.take()
            && variables == self.variables
            && let Some([joiner, _, ..]) = self.output.buffer.since(position)
        {
            joiner.word =
                if joiner.word == Word::And { Word::AndConstant } else { Word::OrConstant };
        }
    }
}
