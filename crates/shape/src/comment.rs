//! What a comment shows without its text: where it stands, and whether it swallowed SQL.

use crate::lexer::{Lexeme, continues_name};
use crate::token::channel;

channel! {
    /// The comment before a token. Of several, the latest in this list counts.
    ///
    /// A comment that shows nothing counts as none, so that adding some cannot lower a score.
    pub enum Comment {
        None,
        /// Prose in a `--` comment that ends the text.
        LastProse,
        /// A block comment that touches the tokens on both sides.
        AsSpace,
        /// SQL commented out beside other SQL, with more lines after it.
        BesideCode,
        /// A `--` that ends the text beside SQL, and has no words or touches the token before it.
        Bare,
        /// SQL in a `--` comment that ends the text.
        LastCode,
        /// Two minus signs between an operand and a digit: an inlined negative number.
        DoubleMinus,
        /// A quote that has lost its partner.
        OpenQuote,
    }
}

impl Comment {
    /// Whether it could have cut SQL off. Only these are part of a fingerprint.
    pub fn is_telling(self) -> bool {
        self >= Self::BesideCode
    }

    pub(crate) fn spelling(self) -> &'static str {
        match self {
            Self::BesideCode => "/*sql*/",
            Self::Bare => "/*bare*/",
            Self::LastCode => "/*cut*/",
            Self::DoubleMinus => "/*minus*/",
            Self::OpenQuote => "/*quote*/",
            _ => "",
        }
    }
}

/// Whether the text ends in a backtick and a label, as a line of a Ruby backtrace does before its `'`.
fn ends_in_label(text: &[u8]) -> bool {
    let mut before = text.iter().rev().take(80);
    before.find(|&&byte| !continues_name(byte) && !b" ?!<>():".contains(&byte)) == Some(&b'`')
}

/// The apostrophe of "don't" is no quote, and with `prose` nor is that of "users' rows".
fn leaves_quote_open(body: &[u8], prose: bool, is_block: bool) -> bool {
    let is_letter = |at: usize| body.get(at).is_some_and(|&byte| crate::lexer::starts_name(byte));
    let (mut single, mut double, mut dollars) = (0_usize, 0_usize, 0_usize);
    let mut has_label = false;
    for at in memchr::memchr3_iter(b'\'', b'"', b'$', body) {
        match body[at] {
            b'"' => double += 1,
            b'$' => dollars += usize::from(!body.get(at + 1).is_some_and(u8::is_ascii_digit)),
            _ if single % 2 == 0 && is_block && ends_in_label(&body[..at]) => has_label = true,
            _ if single % 2 == 0 && at > 0 && is_letter(at - 1) => {
                let plural = prose && body[at - 1..].starts_with(b"s' ") && is_letter(at + 2);
                single += usize::from(!plural && !is_letter(at + 1));
            }
            _ => single += 1,
        }
    }
    // A first quote with more SQL after it closes a string that began outside.
    let first = memchr::memchr(b'\'', body).filter(|_| single > 0 || has_label);
    let closes = first.is_some_and(|at| {
        matches!(body.get(at + 1), Some(b' ' | b')' | b','))
            && holds_code(&body[at..])
            && !holds_code(&body[..at])
    });
    closes || single % 2 == 1 || double % 2 == 1 || dollars % 4 == 2
}

/// Whether the text reads like the rest of a statement.
fn holds_code(body: &[u8]) -> bool {
    let count = |wanted: u8| memchr::memchr_iter(wanted, body).count();
    if count(b')') > count(b'(') && !body.ends_with(b":)") {
        return true;
    }
    let compares = memchr::memchr3(b'=', b'<', b'>', body).is_some();
    let mut previous: &[u8] = b"";
    let mut words = body.split(|&byte| !continues_name(byte)).filter(|word| !word.is_empty());
    words.any(|word| {
        let among = |word: &[u8], list: &[&str]| {
            list.iter().any(|listed| word.eq_ignore_ascii_case(listed.as_bytes()))
        };
        let before = std::mem::replace(&mut previous, word);
        (among(word, &["and", "or", "where"]) && (compares || before.is_empty()))
            || matches!(word, b"AND" | b"WHERE" | b"FROM" | b"RETURNING")
            || (among(before, &["order", "group"]) && among(word, &["by"]))
            || (among(before, &["limit", "offset"]) && matches!(word[0], b'0'..=b'9' | b'$'))
            || (among(before, &["is"]) && among(word, &["null"]))
    })
}

fn begins_with_quote(body: &[u8]) -> bool {
    let first = body.iter().find(|byte| !byte.is_ascii_whitespace() && !b"-%".contains(byte));
    matches!(first, Some(b'\'' | b'"' | b'$'))
}

/// The cache key holds this class, so it may read the comment's text.
pub(crate) fn classify_block(text: &[u8], comment: Lexeme) -> Comment {
    let touches = |at: usize| text.get(at).is_some_and(|&byte| byte > b' ' && byte != b';');
    if leaves_quote_open(&text[comment.start..comment.end], true, true) {
        Comment::OpenQuote
    } else if touches(comment.start.wrapping_sub(1)) && touches(comment.end) {
        Comment::AsSpace
    } else {
        Comment::None
    }
}

/// `beside` says that a token stands before the comment on the same line.
pub(crate) fn classify_line(text: &[u8], comment: Lexeme, beside: bool) -> Comment {
    let body = &text[comment.start + 2..comment.end];
    let last = text[comment.end..].iter().all(u8::is_ascii_whitespace);
    let code = holds_code(body);
    let touches = beside && !text[comment.start - 1].is_ascii_whitespace();
    let is_number = matches!(body, [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..]);
    match () {
        // An input can begin a new line before its comment, but must still swallow the closing quote.
        _ if !beside && !last && !code && !begins_with_quote(body) => Comment::None,
        _ if leaves_quote_open(body, !code, false) => Comment::OpenQuote,
        _ if !beside && !last => Comment::None,
        _ if beside && is_number && (touches || code) => Comment::DoubleMinus,
        _ if code && last => Comment::LastCode,
        _ if code => Comment::BesideCode,
        _ if !last => Comment::None,
        _ if touches || (beside && !body.iter().copied().any(continues_name)) => Comment::Bare,
        _ => Comment::LastProse,
    }
}
