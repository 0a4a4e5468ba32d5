//! Reads a raw value, such as a form field, into tokens for the input model.
//!
//! Nobody knows where the value will be pasted, so a quote or a comment is only a token here, and
//! what follows it is read like the rest.

mod decode;

use std::ops::Range;

use crate::lexer::starts_name;
use crate::token::{CHANNELS, Features, channel};
use crate::vocabulary::{self, Word};
use crate::window::{MAX_WINDOW, WINDOW_MARGIN};

/// How many layers of encoding are undone.
pub const MAX_LAYERS: usize = 8;
/// The channels are the word, the gap before it, its mark, whether it repeats the last operand, which
/// quotes stand open, and whether the value begins as a whole statement does.
pub const CHANNEL_SIZES: [usize; CHANNELS] =
    padded([Word::NAMES.len(), Gap::NAMES.len(), Mark::NAMES.len(), 2, 4, 2], 1);
/// Prose costs no more than this many tokens for each run of plain words.
const PLAIN_RUN: usize = 3;
/// What injections for other database servers are written with.
const OTHER_DIALECTS: &[&[u8]] = &[
    b"waitfor",
    b"delay",
    b"benchmark",
    b"exec",
    b"xor",
    b"rlike",
    b"regexp",
    b"dual",
    b"sysobjects",
    b"syscolumns",
    b"xp_cmdshell",
    b"outfile",
    b"load_file",
    b"shutdown",
    b"extractvalue",
    b"updatexml",
];

channel! {
    enum Gap { None, Space, NewLine, }
}

channel! {
    /// What the statement model's words do not tell apart.
    enum Mark {
        None, Quote, DoubleQuote, Backtick, LineComment, CommentOpen, CommentClose, Semicolon, Hash, At,
        Backslash, Dot, Dollar, Colon, Percent, Question, Exclamation, Ampersand, Brace, Minus, Less,
        Letter, Underscored, WithDigits, HexNumber, OtherDialect,
    }
}

/// A raw value has fewer channels than a statement, and travels to the scorer in the same form.
const fn padded<T: Copy>(used: [T; 6], filler: T) -> [T; CHANNELS] {
    let mut all = [filler; CHANNELS];
    all.split_at_mut(used.len()).0.copy_from_slice(&used);
    all
}

/// Visits each window and its core: those of the value as it stands, and after each decoding.
pub fn windows(value: &[u8], visit: &mut dyn FnMut(&[Features], Range<usize>)) {
    read(value, visit);
    let layers = std::iter::successors(decode::decode(value), |layer| decode::decode(layer));
    layers.take(MAX_LAYERS).for_each(|layer| read(&layer, visit));
}

#[derive(Default)]
struct Context {
    open_quotes: u8,
    is_statement: Option<bool>,
}

impl Context {
    fn features(&mut self, word: Word, gap: Gap, mark: Mark, repeats: bool) -> Features {
        use Word::*;
        self.open_quotes ^=
            u8::from(mark == Mark::Quote) | u8::from(mark == Mark::DoubleQuote) << 1;
        let is_verb = matches!(word, Select | Insert | Update | Delete | With | Create | Alter);
        let is_statement = word != Start && *self.is_statement.get_or_insert(is_verb);
        padded(
            [
                word as u8,
                gap as u8,
                mark as u8,
                repeats.into(),
                self.open_quotes,
                is_statement.into(),
            ],
            0,
        )
    }
}

fn read(mut rest: &[u8], visit: &mut dyn FnMut(&[Features], Range<usize>)) {
    let mut context = Context::default();
    let mut tokens = vec![context.features(Word::Start, Gap::None, Mark::None, false)];
    let (mut core_start, mut plain_run, mut last_operand) = (0, 0, &b""[..]);
    loop {
        let (space, text) = rest.split_at(run(rest, |byte| byte <= b' '));
        let gap = match space {
            [] => Gap::None,
            _ if space.contains(&b'\n') => Gap::NewLine,
            _ => Gap::Space,
        };
        if text.is_empty() {
            tokens.push(context.features(Word::End, gap, Mark::None, false));
            return visit(&tokens, core_start..tokens.len());
        }
        let length = run(text, |byte| starts_name(byte) || byte.is_ascii_digit());
        let (word, mark, length) = if length > 0 { name(text, length) } else { symbol(text) };
        let is_operand = word.is_name() || word == Word::Number;
        let repeats =
            is_operand && std::mem::replace(&mut last_operand, &text[..length]) == &text[..length];
        rest = &text[length..];
        plain_run = if (word, mark) == (Word::Name, Mark::None) { plain_run + 1 } else { 0 };
        if plain_run <= PLAIN_RUN {
            tokens.push(context.features(word, gap, mark, repeats));
        }
        if tokens.len() == MAX_WINDOW - 1 {
            visit(&tokens, core_start..tokens.len() - WINDOW_MARGIN);
            tokens.drain(..tokens.len() - 2 * WINDOW_MARGIN);
            core_start = WINDOW_MARGIN;
        }
    }
}

fn run(text: &[u8], wanted: impl Fn(u8) -> bool) -> usize {
    text.iter().position(|&byte| !wanted(byte)).unwrap_or(text.len())
}

fn name(text: &[u8], length: usize) -> (Word, Mark, usize) {
    let name = text[..length.min(64)].to_ascii_lowercase();
    let known = vocabulary::meanings(&name);
    let digits = run(&name, |byte| byte.is_ascii_digit());
    // Older servers read `1or` as two tokens.
    if digits == name.len()
        || (digits > 0 && vocabulary::meanings(&name[digits..]).keyword.is_some())
    {
        return (Word::Number, Mark::None, run(text, |byte| byte.is_ascii_digit()));
    }
    let function = known.function.filter(|_| text[length..].trim_ascii_start().starts_with(b"("));
    let system =
        (name.starts_with(b"pg_") || name == b"information_schema").then_some(Word::Catalog);
    let word = function.or(known.keyword).or(known.relation).or(system);
    let word = word.or(known.type_name).or_else(|| vocabulary::sensitivity(&name));
    let mark = match name.as_slice() {
        _ if word.is_some() => Mark::None,
        [_] => Mark::Letter,
        [b'0', b'x', ..] => Mark::HexNumber,
        _ if OTHER_DIALECTS.contains(&name.as_slice()) => Mark::OtherDialect,
        _ if name.contains(&b'_') => Mark::Underscored,
        _ if name.iter().any(u8::is_ascii_digit) => Mark::WithDigits,
        _ => Mark::None,
    };
    (word.unwrap_or(Word::Name), mark, length)
}

fn symbol(text: &[u8]) -> (Word, Mark, usize) {
    let is_pair = matches!(
        text.first_chunk(),
        Some(b"--" | b"/*" | b"*/" | b"||" | b"::" | b"<>" | b"!=" | b"<=" | b">=")
    );
    let symbol = &text[..1 + usize::from(is_pair)];
    let mark = match symbol {
        b"'" => Mark::Quote,
        b"\"" => Mark::DoubleQuote,
        b"`" => Mark::Backtick,
        b"--" => Mark::LineComment,
        b"/*" => Mark::CommentOpen,
        b"*/" => Mark::CommentClose,
        b";" => Mark::Semicolon,
        b"#" => Mark::Hash,
        b"@" => Mark::At,
        b"\\" => Mark::Backslash,
        b"." => Mark::Dot,
        b"$" => Mark::Dollar,
        b":" => Mark::Colon,
        b"%" => Mark::Percent,
        b"?" => Mark::Question,
        b"!" => Mark::Exclamation,
        b"&" => Mark::Ampersand,
        b"{" | b"}" => Mark::Brace,
        b"-" => Mark::Minus,
        b"<" => Mark::Less,
        _ => Mark::None,
    };
    let word = match symbol {
        b"(" => Word::Open,
        b")" => Word::Close,
        b"[" => Word::OpenBracket,
        b"]" => Word::CloseBracket,
        b"," => Word::Comma,
        b"::" => Word::Cast,
        _ => vocabulary::operator(symbol).0,
    };
    (word, mark, symbol.len())
}
