//! What a comment shows without its text: where it stands, and whether it swallowed SQL.

use crate::lexer::{Lexeme, continues_name};
use crate::token::channel;
use crate::vocabulary::meanings;

/// More plain words than this are prose, even after `and`.
const SENTENCE: usize = 6;
/// SQL seldom has this many words in a row without a keyword or a sign.
const PLAIN_RUN: usize = 4;
/// Locking clauses and window frames have long runs of keywords that the vocabulary lacks.
const OTHER_KEYWORDS: [&[u8]; 5] = [b"share", b"skip", b"preceding", b"following", b"exclude"];
/// How many bytes after a quote are read to tell SQL from prose.
const LOOK_AHEAD: usize = 80;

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
        /// A `--` that ends the text beside SQL, and has no words, or a few that touch the token before.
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

/// The length of the `$$` or `$tag$` that the text begins with.
fn dollar_tag(text: &[u8]) -> Option<usize> {
    let name = text[1..].iter().take_while(|&&byte| byte != b'$' && continues_name(byte)).count();
    (text.get(name + 1) == Some(&b'$') && !text[1].is_ascii_digit()).then_some(name + 2)
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Block,
    /// A `--` comment with more text after it.
    Line,
    LastLine,
}

/// The apostrophe of "don't" is no quote, and with `prose` nor is that of "users' rows".
fn leaves_quote_open(body: &[u8], prose: bool, place: Place) -> bool {
    let is_block = place == Place::Block;
    let is_letter = |at: usize| body.get(at).is_some_and(|&byte| crate::lexer::starts_name(byte));
    let (mut single, mut double, mut dollars) = (0_usize, 0_usize, 0_usize);
    let (mut has_label, mut tag_end) = (false, 0);
    for at in memchr::memchr3_iter(b'\'', b'"', b'$', body) {
        match body[at] {
            b'"' => double += 1,
            b'$' if at >= tag_end => {
                if let Some(length) = dollar_tag(&body[at..]) {
                    (dollars, tag_end) = (dollars + 1, at + length);
                }
            }
            b'$' => {}
            _ if single % 2 == 0 && is_block && ends_in_label(&body[..at]) => has_label = true,
            _ if single % 2 == 0 && is_possessive(body, at) => {}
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
            && !matches!(body[..at].trim_ascii_end(), [.., b',' | b'(' | b'='])
            && holds_code(&body[at..])
            && !holds_code(&body[..at])
    });
    // Prose has ditto marks and inches, so a quoted name must end the text or hide SQL after it.
    let ends_name = double % 2 == 1 && (place == Place::LastLine || holds_code(body));
    let closes_any = |quote| memchr::memchr_iter(quote, body).any(|at| may_be_sql(&body[at + 1..]));
    closes
        || (single % 2 == 1 && closes_any(b'\''))
        || (ends_name && closes_any(b'"'))
        || dollars % 2 == 1
}

/// As in "0's" and "%'s".
fn is_possessive(body: &[u8], at: usize) -> bool {
    let follows_text = body[..at].last().is_some_and(|byte| !b" \t(=,".contains(byte));
    follows_text && matches!(body[at + 1..], [b's'] | [b's', b' ' | b'.' | b',' | b'\r', ..])
}

/// Whether a statement could go on like this after a value. An input writes only what comes before
/// the application's closing quote, so it cannot make the rest look like prose.
fn may_be_sql(rest: &[u8]) -> bool {
    let is_keyword = |word: &[u8]| {
        let word = word.to_ascii_lowercase();
        meanings(&word).keyword.is_some() || OTHER_KEYWORDS.contains(&word.as_slice())
    };
    let rest = &rest[..rest.len().min(LOOK_AHEAD)];
    // The application's next string or comment may hold anything.
    let ends = |pair: &[u8]| matches!(pair, [b'\'' | b'"' | b'$', _] | b"--" | b"/*" | b"*/");
    let rest = &rest[..rest.windows(2).position(ends).unwrap_or(rest.len())];
    let touching = rest.split(|&byte| !continues_name(byte)).next().unwrap_or_default();
    let mut run = 0;
    let is_prose = rest.split(|&byte| byte == b' ').any(|word| {
        let is_plain = word.iter().all(u8::is_ascii_alphabetic) && !word.is_empty();
        run = if is_plain && !is_keyword(word) { run + 1 } else { 0 };
        run == PLAIN_RUN || word.ends_with(b").") || word.contains(&b'`')
    });
    (touching.is_empty() || is_keyword(touching)) && !is_prose
}

/// Whether the text begins with a whole number, as "2nd" does not.
fn begins_with_number(body: &[u8]) -> bool {
    let length = body.iter().take_while(|&&byte| byte.is_ascii_digit() || byte == b'.').count();
    let is_word = matches!(body[length..], [b'a'..=b'z' | b'\'', b'a'..=b'z', ..]);
    matches!(body, [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..]) && !is_word
}

/// Whether the text reads like the rest of a statement.
fn holds_code(body: &[u8]) -> bool {
    let count = |wanted: u8| memchr::memchr_iter(wanted, body).count();
    if count(b')') > count(b'(') && !body.ends_with(b":)") {
        return true;
    }
    let compares = memchr::memchr3(b'=', b'<', b'>', body).is_some();
    let words = || body.split(|&byte| !continues_name(byte)).filter(|word| !word.is_empty());
    let is_sentence = || {
        let is_plain = |byte: &u8| byte.is_ascii_alphabetic() || b" ,".contains(byte);
        body.trim_ascii_end().iter().all(is_plain) && words().count() > SENTENCE
    };
    let is_capitalised = |word: &[u8]| matches!(word, [b'A'..=b'Z', b'a'..=b'z', ..]);
    let mut previous: &[u8] = b"";
    words().any(|word| {
        let among = |word: &[u8], list: &[&str]| {
            list.iter().any(|listed| word.eq_ignore_ascii_case(listed.as_bytes()))
        };
        let before = std::mem::replace(&mut previous, word);
        (among(word, &["and", "or", "where"])
            && (compares || (before.is_empty() && !is_capitalised(word) && !is_sentence())))
            || matches!(word, b"AND" | b"WHERE" | b"FROM" | b"RETURNING")
            || (among(before, &["order", "group"]) && among(word, &["by"]))
            || (among(before, &["limit", "offset"]) && matches!(word[0], b'0'..=b'9' | b'$'))
            || (among(before, &["is"]) && among(word, &["null"]))
    })
}

/// The text from its first quote on, if only filler comes before that.
fn from_first_quote(body: &[u8]) -> Option<&[u8]> {
    let first =
        body.iter().position(|byte| !byte.is_ascii_whitespace() && !b"-%".contains(byte))?;
    matches!(body[first], b'\'' | b'"' | b'$').then(|| &body[first..])
}

/// The cache key holds this class, so it may read the comment's text.
pub(crate) fn classify_block(text: &[u8], comment: Lexeme) -> Comment {
    let touches = |at: usize| text.get(at).is_some_and(|&byte| byte > b' ' && byte != b';');
    if leaves_quote_open(&text[comment.start..comment.end], true, Place::Block) {
        Comment::OpenQuote
    } else if touches(comment.start.wrapping_sub(1)) && touches(comment.end) {
        Comment::AsSpace
    } else {
        Comment::None
    }
}

/// Whether the text is a closing quote, with nothing but the rest of a line of SQL after it.
fn is_cut_line(body: &[u8]) -> bool {
    let rest = from_first_quote(body).map(|quoted| quoted[1..].trim_ascii_end());
    rest.is_some_and(|rest| {
        rest.first().is_none_or(|next| b" ),".contains(next) && holds_code(rest))
    })
}

/// `beside` says that a token stands before the comment on the same line, and `follows_quote` that
/// the token before it is a string or a quoted name.
pub(crate) fn classify_line(
    text: &[u8],
    comment: Lexeme,
    beside: bool,
    follows_quote: bool,
) -> Comment {
    let body = &text[comment.start + 2..comment.end];
    let last = text[comment.end..].iter().all(u8::is_ascii_whitespace);
    let place = if last { Place::LastLine } else { Place::Line };
    let code = holds_code(body);
    let touches = beside && !text[comment.start - 1].is_ascii_whitespace();
    let is_remark = body.iter().filter(|&&byte| byte == b' ').count() >= PLAIN_RUN;
    let may_cut =
        is_cut_line(body) || (follows_quote && (code || from_first_quote(body).is_some()));
    match () {
        // An input can begin a new line before its comment, but must still swallow the closing quote.
        _ if !beside && !last && !may_cut => Comment::None,
        _ if leaves_quote_open(body, !code, place) => Comment::OpenQuote,
        _ if !beside && !last => Comment::None,
        _ if beside && begins_with_number(body) && (touches || code) => Comment::DoubleMinus,
        _ if code && last => Comment::LastCode,
        _ if code => Comment::BesideCode,
        _ if !last => Comment::None,
        _ if (touches && !is_remark) || (beside && !body.iter().copied().any(continues_name)) => {
            Comment::Bare
        }
        _ => Comment::LastProse,
    }
}
