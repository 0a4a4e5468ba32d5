//! A shape as SQL again, with made-up data.
//!
//! A specimen has the shape and fingerprint of the text that it came from. Stored beside a
//! fingerprint, it lets any later normaliser or model read the statement anew.

use std::io::Write;
use std::iter::repeat_n;

use crate::comment::Comment;
use crate::constants::holds;
use crate::token::Form;
use crate::vocabulary::Word;
use crate::window::Window;

/// Collects the windows of one text.
pub struct Specimen {
    /// Gone once it has outgrown the limit, or would have to show a hidden token.
    text: Option<Vec<u8>>,
    limit: usize,
    code_depth: usize,
}

impl Specimen {
    pub fn new(limit: usize) -> Self {
        Self { text: Some(Vec::new()), limit, code_depth: 0 }
    }

    pub fn add(&mut self, window: &Window) {
        let Some(text) = &mut self.text else { return };
        for index in window.core.clone() {
            let token = &window.tokens[index];
            if !text.is_empty() {
                text.extend_from_slice(sample(token.comment).as_bytes());
            }
            match token.word {
                Word::CodeOpen | Word::CodeClose => {
                    self.code_depth += usize::from(token.word == Word::CodeOpen);
                    let _ = write!(text, "$code{}$", self.code_depth);
                    self.code_depth -= usize::from(token.word == Word::CodeClose);
                }
                _ => {
                    text.extend(repeat_n(b'(', token.brackets.into()));
                    text.extend(made_up(window, index).unwrap_or(window.spelling(index)));
                    text.extend(repeat_n(b')', token.brackets.into()));
                }
            }
        }
        let hides = window.tokens.iter().any(|token| token.is_hidden);
        self.text.take_if(|text| text.len() > self.limit || hides);
    }

    pub fn finish(self) -> Option<Vec<u8>> {
        self.text.map(|text| text.trim_ascii_end().to_vec())
    }
}

/// What to write before a token so that it has this comment.
fn sample(comment: Comment) -> &'static str {
    match comment {
        Comment::None => " ",
        Comment::LastProse => " -- c ",
        Comment::AsSpace => "/**/",
        // The block comment keeps this one from ending the text.
        Comment::BesideCode => " -- and c\n/* c */ ",
        Comment::Bare => " -- ",
        Comment::LastCode => " -- and c ",
        Comment::DoubleMinus => " --1 AND c\n",
        Comment::OpenQuote => " /* ' */ ",
    }
}

/// Values that give this word, each with its rank among all of them.
fn values(word: Word) -> &'static [(&'static [u8], i8)] {
    match word {
        Word::Zero => &[(b"0", 0)],
        Word::One => &[(b"1", 1)],
        Word::Number => &[(b"2", 2), (b"3", 3), (b"-1", -1)],
        Word::String => &[(b"'2'", 2), (b"'3'", 3), (b"'1'", 1), (b"'0'", 0), (b"'-1'", -1)],
        Word::EmptyString => &[(b"''", -2)],
        _ => &[],
    }
}

/// Two constants that give the comparison at `operator` its recorded result.
fn operands(window: &Window, operator: usize) -> Option<[&'static [u8]; 2]> {
    let [left, middle, right] = window.tokens.get(operator.checked_sub(1)?..)?.first_chunk()?;
    if !matches!(middle.word, Word::AlwaysTrue | Word::AlwaysFalse) {
        return None;
    }
    let mut pairs = values(left.word)
        .iter()
        .flat_map(|one| values(right.word).iter().map(move |other| (one, other)));
    let wanted = middle.word == Word::AlwaysTrue;
    let (one, other) = pairs
        .find(|(one, other)| holds(window.spelling(operator), one.1.cmp(&other.1)) == wanted)?;
    Some([one.0, other.0])
}

fn made_up(window: &Window, index: usize) -> Option<&'static [u8]> {
    if let Some([left, _]) = operands(window, index + 1) {
        return Some(left);
    }
    if let Some([_, right]) = operands(window, index.wrapping_sub(1)) {
        return Some(right);
    }
    let token = &window.tokens[index];
    Some(match token.word {
        Word::Constants if token.form == Form::Bound => b"$1",
        Word::Constants if token.form == Form::Quoted => b"'x'",
        // A setting's value that was written as a name.
        Word::String if token.form == Form::Bare => b"x",
        // The sign before it must stay an operator.
        Word::Number if window.tokens[index - 1].word == Word::Sign => b"+2",
        Word::Number | Word::Zero | Word::One | Word::Constants => b"2",
        Word::String | Word::EmptyString => b"'x'",
        Word::Parameter => b"$1",
        Word::Handle => b"handle",
        Word::Null => b"null",
        Word::True => b"true",
        Word::False => b"false",
        _ => return None,
    })
}
