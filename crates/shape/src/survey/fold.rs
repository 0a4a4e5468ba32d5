//! Finds the expressions that the server can compute from the text alone.
//!
//! The model sees each as one literal, so `5` and `(SELECT abs(-5))::int` look alike to it, and no
//! spelling of a value can hide what stands around it. The shape keeps every token.

use std::ops::Range;

use super::facts::Facts;
use super::{Device, Notes, Query, Source, Truth, Walk};
use crate::constants::Figure;
use crate::vocabulary::Word::{self, *};

/// No made-up value is longer than this, with its quotes and escapes.
const MAX_MADE_UP: usize = 32;

/// How a model sees a computed constant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum View {
    /// As one literal.
    #[default]
    Folded,
    /// Token by token.
    Unfolded,
}

pub(super) struct Fold {
    tokens: Range<usize>,
    facts: Facts,
}

impl Fold {
    fn notes(&self, others: Notes) -> Notes {
        let has = |mark| self.facts.has(mark);
        let word = match () {
            _ if has(Facts::REPEATS) && has(Facts::REDUCES) => Series,
            _ if has(Facts::NUMBER) => Number,
            _ if has(Facts::TEXT) => String,
            _ => Null,
        };
        let is_tested = has(Facts::COMPARED);
        Notes {
            stands_as: Some(word),
            source: Source::Constant,
            query: if has(Facts::QUERIED) { Query::Tableless } else { Query::None },
            // A probe raises an error if its test holds.
            device: if is_tested && has(Facts::MAY_FAIL) {
                Device::Conversion
            } else {
                Device::None
            },
            truth: if is_tested { Truth::Fixed } else { Truth::None },
            figure: self.facts.figure,
            sequel: others.sequel,
            ..Notes::default()
        }
    }
}

impl Walk<'_, '_> {
    /// Whether brackets that follow `previous` hold a value, and not a table, a row or a UNION's arm.
    pub(super) fn opens_value(&self, at: usize, previous: Word) -> bool {
        match previous {
            _ if self.expects_table(at) || self.level.lists_names => false,
            Open => !self.level.holds_table,
            Comma => !self.level.lists_rows,
            All => self.word(at.wrapping_sub(2)).is_operator(),
            In | Any | Case | From | For | Escape | Qualifier | Returning => true,
            _ => previous.expects_operand(),
        }
    }

    /// Returns what counts outside it. `facts` must be those of a constant.
    pub(super) fn fold(&mut self, tokens: Range<usize>, facts: Facts) -> Facts {
        let facts = facts.of_constant();
        let kept = self.folds.partition_point(|fold| fold.tokens.start < tokens.start);
        self.folds.truncate(kept);
        self.folds.push(Fold { tokens, facts });
        facts
    }

    /// Adds `tokens` to the constant that ends just before them, if one does.
    pub(super) fn extend_constant(&mut self, tokens: Range<usize>, more: Facts) -> bool {
        let before = self.folds.partition_point(|fold| fold.tokens.start < tokens.start);
        let last = tokens.start.wrapping_sub(1);
        let (start, mut facts) = match self.folds[..before].last() {
            Some(fold) if fold.tokens.end == tokens.start => (fold.tokens.start, fold.facts),
            _ if self.word(tokens.start) == Cast && is_plain_constant(self.word(last)) => {
                (last, Facts::of_token(&self.tokens[last]))
            }
            _ => return false,
        };
        facts.add(more);
        let facts = self.fold(start..tokens.end, facts);
        self.level.term.add(facts);
        true
    }

    /// Whether the token belongs to a cast or to the choice of a field.
    pub(super) fn is_suffix(&self, at: usize, word: Word, previous: Word) -> bool {
        let is_dot = |at: usize| self.word(at) == OtherPunctuation && self.spelling(at) == b".";
        word == Cast
            || previous == Cast
            || (word == Qualifier && previous.is_type())
            || is_dot(at)
            || (is_dot(at.wrapping_sub(1)) && self.is_row_field(at))
    }

    /// The most made-up literal after `start` that no earlier call has read.
    pub(super) fn figure_after(&mut self, start: usize) -> Figure {
        let first = self.literals.partition_point(|&at| at <= start);
        let reader = &self.surveyor.reader;
        let figures = self.literals.drain(first..).map(|at| {
            let span = self.tokens[at].span.clone();
            reader.note_read(span.clone());
            let value = (span.len() <= MAX_MADE_UP).then(|| reader.first_value(span)).flatten();
            value.map_or(Figure::None, |value| Figure::made_up(&value))
        });
        // One odd number may be an application's ID. A probe has one on each side.
        let mut numbers = 0;
        let figures = figures.filter(|&figure| {
            numbers += usize::from(figure == Figure::Thousands);
            figure != Figure::Thousands || numbers > 1
        });
        figures.fold(Figure::None, Figure::more_made_up)
    }

    pub(super) fn note_folds(&mut self) {
        for fold in &self.folds {
            let Some([first, rest @ ..]) = self.tokens.get_mut(fold.tokens.clone()) else {
                continue;
            };
            first.notes = fold.notes(first.notes);
            for token in rest {
                token.notes.is_folded_away = true;
                first.notes.comment_within = first.notes.comment_within.max(token.comment);
            }
        }
    }
}

fn is_plain_constant(word: Word) -> bool {
    word.is_literal() || matches!(word, Null | True | False)
}
