//! The words of a shape as text, in which `?` is a literal and `...` a list of them.

use std::ops::Range;

use sqlguard_shape::Dialect;
use sqlguard_shape::lexer::{LexemeKind, Lexer};

const KEYWORDS: &str =
    "and or not in is null true false between like ilike escape any all array case
    when then else end cast interval distinct exists select as from where having order group by asc
    desc nulls first last limit offset for update returning at time zone with without precision
    current_date current_time current_timestamp localtime localtimestamp default";

#[derive(Clone)]
pub struct Word<'a> {
    pub text: &'a [u8],
    pub span: Range<usize>,
    /// It is a comparison that never holds.
    pub is_false: bool,
}

impl Word<'_> {
    pub fn is_hole(&self) -> bool {
        matches!(self.text, b"?" | b"...")
    }

    pub fn is_among(&self, list: &str) -> bool {
        list.split_ascii_whitespace().any(|listed| listed.as_bytes() == self.text)
    }

    pub fn is_comment(&self) -> bool {
        self.text.starts_with(b"/*")
    }

    pub fn qualifier(&self) -> Option<&[u8]> {
        let dot = self.text.iter().rposition(|&byte| byte == b'.').filter(|_| !self.is_hole())?;
        Some(&self.text[..dot])
    }
}

/// Splits a shape at its spaces and brackets. The results of comparisons are left out, since a
/// splice beside one changes it.
pub fn words(shape: &[u8]) -> Vec<Word<'_>> {
    let mut words: Vec<Word> = Vec::new();
    let mut at = 0;
    while at < shape.len() {
        let rest = &shape[at..];
        if let Some(skipped) =
            [" ", "[true]", "[false]"].iter().find(|text| rest.starts_with(text.as_bytes()))
        {
            at += skipped.len();
            continue;
        }
        let mut end = at + 1;
        if rest.starts_with(b"operator(?)") {
            end = at + "operator(?)".len();
        } else if !b"()[],;:".contains(&rest[0]) {
            end = at;
            while end < shape.len() && !b" ()[],;:".contains(&shape[end]) {
                let quoted = (shape[end] == b'"')
                    .then(|| Lexer::new(&shape[end..], Dialect::default()).next());
                end += quoted
                    .flatten()
                    .filter(|name| name.kind == LexemeKind::QuotedName)
                    .map_or(1, |name| name.end);
            }
        }
        words.push(Word {
            text: &shape[at..end],
            span: at..end,
            is_false: shape[end..].starts_with(b"[false]"),
        });
        at = end;
    }
    words
}

/// Where the tables and columns stand, as against keywords, functions and types.
pub fn names<'a>(run: &'a [Word]) -> impl Iterator<Item = usize> + 'a {
    run.iter().enumerate().filter_map(|(at, word)| {
        let is_call = run
            .get(at + 1)
            .is_some_and(|next| next.text == b"(" && next.span.start == word.span.end);
        let is_type = at > 0 && run[at - 1].is_among(": as");
        let is_word =
            word.text[0].is_ascii_alphabetic() || matches!(word.text[0], b'_' | b'"' | 0x80..);
        (is_word && !is_call && !is_type && !word.is_among(KEYWORDS)).then_some(at)
    })
}
