//! Folds the constants at the end of the buffer: lists to one token, repeated rows to one row,
//! and a comparison of constants to its result.

use std::cmp::Ordering;

use crate::lexer::{Lexeme, LexemeKind};
use crate::literal::number;
use crate::reader::Reader;
use crate::token::{Token, channel};
use crate::vocabulary::{self, Word};
use crate::window::Buffer;

pub(crate) const LIST_SPELLING: &[u8] = b"...";

channel! {
    /// The sort of a literal that is compared with another. A dashboard fills in words and round
    /// numbers, and a probe makes its values up.
    pub(crate) enum Figure {
        None,
        Digit,
        /// A whole number from 10 to 999, and one from 1,000 to 9,999.
        Hundreds,
        Thousands,
        OtherNumber,
        /// A string of digits, or of one letter at most.
        Letter,
        /// Letters in mixed case.
        Jumble,
        Text,
    }
}

impl Figure {
    /// The figure of a value such as probes use, or none. People choose years and round numbers.
    pub fn made_up(value: &[u8]) -> Self {
        match (number(value), Constant::String(value.into()).figure()) {
            (Some(1900.0..=2100.0), _) => Self::None,
            (Some(number @ 1000.0..10_000.0), _)
                if [60.0, 100.0, 1024.0].iter().all(|unit| number % unit != 0.0) =>
            {
                Self::Thousands
            }
            (None, figure @ (Self::Letter | Self::Jumble)) if !value.is_empty() => figure,
            _ => Self::None,
        }
    }

    /// Of two results of `made_up`.
    pub fn more_made_up(self, other: Self) -> Self {
        if [self, other].contains(&Self::Thousands) { Self::Thousands } else { self.max(other) }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Literal {
    pub lexeme: Lexeme,
    pub negative: bool,
}

/// A literal, a parameter or the like, perhaps with its type before or after it.
fn is_constant(item: &[Token]) -> bool {
    use Word::*;
    let is_value =
        |word| matches!(word, Number | String | Parameter | Null | True | False | Default);
    let in_type = |word: Word| {
        word.is_type() || word.is_name() || matches!(word, Cast | OpenBracket | CloseBracket)
    };
    match item {
        [only] => is_value(only.word) || only.word == Constants,
        [kind, value] => (kind.word.is_type() || kind.word == Interval) && value.word == String,
        [value, cast, name @ ..] if is_value(value.word) && cast.word == Cast => {
            name.iter().all(|token| in_type(token.word) || token.word == Interval)
        }
        _ => false,
    }
}

/// Ends the list item that began at `start`.
pub(crate) fn fold_item(buffer: &mut Buffer, start: usize) {
    if buffer.since(start).is_some_and(|item| is_constant(item)) {
        let follows_constants = buffer.since(start.wrapping_sub(2)).is_some_and(|tokens| {
            tokens[0].word == Word::Constants && tokens[1].word == Word::Comma
        });
        let start = if follows_constants { start - 2 } else { start };
        buffer.fold(start, Word::Constants, LIST_SPELLING);
    } else {
        drop_repeat(buffer, start);
    }
}

/// Drops the tokens from `start` on, with the comma before them, if they repeat those before that.
pub(crate) fn drop_repeat(buffer: &mut Buffer, start: usize) {
    let end = buffer.position();
    let length = end.saturating_sub(start);
    let Some(first) = start.checked_sub(length + 1).filter(|_| length > 0) else { return };
    let Some(tokens) = buffer.since(first.wrapping_sub(1)) else { return };
    let (before, earlier, later) = (&tokens[0], &tokens[1..=length], &tokens[length + 1..]);
    let alike = |(one, other): (&Token, &Token)| {
        one.word == other.word || (one.word.is_name() && other.word.is_name())
    };
    if matches!(before.word, Word::Comma | Word::Open | Word::OpenBracket | Word::Values)
        && later[0].word == Word::Comma
        && earlier.iter().zip(&later[1..]).all(alike)
        && later.iter().all(|token| !token.comment.is_telling())
        && buffer.spelling(first..start - 1) == buffer.spelling(start..end)
    {
        buffer.truncate(start - 1);
    }
}

/// Takes away brackets that say nothing: `(1)` and `OPERATOR(pg_catalog.=)`.
pub(crate) fn unwrap_brackets(buffer: &mut Buffer) {
    let (before, inner) = (buffer.word(3), buffer.word(1));
    if buffer.word(2) != Word::Open || buffer.last(4).is_none() {
        return;
    }
    let end = buffer.position();
    if inner.is_literal() && before.expects_operand() {
        let brackets = buffer.last(2).map_or(0, |tokens| tokens[0].brackets).saturating_add(1);
        buffer.fold(end - 3, inner, b"?");
        if let Some([literal]) = buffer.last(1) {
            literal.brackets = brackets;
        }
    } else if inner.is_operator() && before == Word::Operator {
        let spelling = buffer.spelling(end - 2..end - 1).to_vec();
        let symbol = spelling.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
        let (word, spelling) = vocabulary::operator(symbol);
        buffer.fold(end - 4, word, spelling);
    }
}

/// Marks the comparison that the buffer ends with, if the text alone decides it. `literals` are
/// the last two read.
pub(crate) fn decide_comparison(
    buffer: &mut Buffer,
    literals: [Option<Literal>; 2],
    reader: &Reader,
) {
    let [before, left, right] = [3, 2, 0].map(|back| buffer.word(back));
    if before.is_operator() || before == Word::Cast || buffer.last(3).is_none() {
        return;
    }
    let end = buffer.position();
    let (order, words, figures) = match literals {
        [Some(one), Some(other)] if left.is_literal() && right.is_literal() => {
            let (one, other) = (Constant::read(one, reader), Constant::read(other, reader));
            (one.compare(&other), [one.word(), other.word()], [one.figure(), other.figure()])
        }
        _ if left.is_name() && right.is_name() => {
            let same = buffer.spelling(end - 3..end - 2) == buffer.spelling(end - 1..end);
            (same.then_some(Ordering::Equal), [left, right], [Figure::None; 2])
        }
        _ => return,
    };
    let Some(order) = order else { return };
    let holds = holds(buffer.spelling(end - 2..end - 1), order);
    if let Some([left, operator, right]) = buffer.last(3) {
        [left.word, right.word] = words;
        [left.figure, right.figure] = figures;
        operator.word = if holds { Word::AlwaysTrue } else { Word::AlwaysFalse };
    }
}

pub(crate) fn holds(comparison: &[u8], order: Ordering) -> bool {
    match comparison {
        b"=" => order.is_eq(),
        b"<" => order.is_lt(),
        b">" => order.is_gt(),
        b"<=" => order.is_le(),
        b">=" => order.is_ge(),
        _ => order.is_ne(),
    }
}

enum Constant<'a> {
    Number(Option<f64>),
    String(std::borrow::Cow<'a, [u8]>),
}

impl<'a> Constant<'a> {
    fn read(literal: Literal, reader: &Reader<'a>) -> Self {
        let bytes = reader.data(literal.lexeme).bytes;
        if literal.lexeme.kind != LexemeKind::Number {
            return Self::String(bytes);
        }
        Self::Number(number(&bytes).map(|value| if literal.negative { -value } else { value }))
    }

    fn as_number(&self) -> Option<f64> {
        match self {
            Self::Number(value) => *value,
            Self::String(bytes) => number(bytes),
        }
    }

    fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::String(one), Self::String(other)) => Some(one.cmp(other)),
            _ => self.as_number()?.partial_cmp(&other.as_number()?),
        }
    }

    fn figure(&self) -> Figure {
        match self {
            Self::Number(Some(value)) if value.fract() == 0.0 => match value {
                0.0..10.0 => Figure::Digit,
                10.0..1000.0 => Figure::Hundreds,
                1000.0..10_000.0 => Figure::Thousands,
                _ => Figure::OtherNumber,
            },
            Self::Number(_) => Figure::OtherNumber,
            Self::String(bytes) => {
                let has = |case: fn(&u8) -> bool| bytes.iter().skip(1).any(case);
                let all = |sort: fn(&u8) -> bool| bytes.iter().all(sort);
                match () {
                    _ if all(u8::is_ascii_digit) => Figure::Letter,
                    _ if !all(u8::is_ascii_alphabetic) => Figure::Text,
                    _ if bytes.len() == 1 => Figure::Letter,
                    _ if has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase) => {
                        Figure::Jumble
                    }
                    _ => Figure::Text,
                }
            }
        }
    }

    fn word(&self) -> Word {
        match self {
            Self::Number(Some(0.0)) => Word::Zero,
            Self::Number(Some(1.0)) => Word::One,
            Self::Number(_) => Word::Number,
            Self::String(bytes) if bytes.is_empty() => Word::EmptyString,
            Self::String(_) => Word::String,
        }
    }
}
