//! Tells a text's code from its data in one vectorised pass, without making tokens.
//!
//! A *datum* is a string, a run of digits, a list of numbers, a block comment, or a `--` comment
//! before all code. Vector compares
//! find where one may begin, and the lexer says where it ends. Where the two could disagree, the
//! rest of the text counts as code, which can only cost a cache miss.
//!
//! All of it is inlined into its caller, which is compiled once for each width of vector.

use std::ops::{ControlFlow, Range};

use fearless_simd::{prelude::*, u8x64};

use crate::comment::classify_block;
use crate::lexer::{Dialect, LexemeKind, Lexer, Quoting, continues_name};

pub(crate) const BLOCK: usize = 64;

/// What is known of a string, a comment or a list without its content.
pub(crate) type Class = [u8; 4];

const LEADING_COMMENT: u8 = 8;
const BLOCK_COMMENT: u8 = 16;
const LIST: u8 = 0xfe;

/// Receives the parts of a text in order.
pub(crate) trait Listener {
    /// Up to a block of code, with the runs of digits in it.
    fn code<S: Simd>(&mut self, code: &Code<S>) -> ControlFlow<()>;

    fn datum(&mut self, span: Range<usize>, class: Class) -> ControlFlow<()>;

    /// The rest of the text, which counts as it stands.
    fn verbatim(&mut self, bytes: &[u8]);
}

/// The masks have one bit for each byte.
pub(crate) struct Code<S: Simd> {
    pub start: usize,
    pub length: usize,
    /// Those past `length` mean nothing.
    pub bytes: u8x64<S>,
    /// Digits that are part of no name.
    pub digits: u64,
    /// The first of each run of them.
    pub first_digits: u64,
}

/// A text that can be read a block at a time, with zeros past its end.
struct Padded<'a, S> {
    simd: S,
    text: &'a [u8],
    tail: [u8; 2 * BLOCK + 1],
    tail_start: usize,
}

impl<'a, S: Simd> Padded<'a, S> {
    #[inline(always)]
    fn new(simd: S, text: &'a [u8]) -> Self {
        let (mut tail, tail_start) = ([0; _], text.len().saturating_sub(BLOCK));
        match text.last_chunk::<BLOCK>() {
            Some(last) => tail[..BLOCK].copy_from_slice(last),
            None => tail[..text.len()].copy_from_slice(text),
        }
        Self { simd, text, tail, tail_start }
    }

    /// `at` is no further than the end of the text.
    #[inline(always)]
    fn block(&self, at: usize) -> u8x64<S> {
        let bytes = match self.text.get(at..at + BLOCK) {
            Some(bytes) => bytes,
            None => &self.tail[at - self.tail_start..][..BLOCK],
        };
        u8x64::from_slice(self.simd, bytes)
    }

    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    /// Reads `12, 3, 45` from `at`, where a digit stands. Returns the end of the last number, and how
    /// many commas came before it.
    #[inline(always)]
    fn number_list(&self, mut at: usize) -> (usize, u32) {
        // A comma needs the two bytes after it, and a space the one before.
        const STEP: u32 = BLOCK as u32 - 3;
        let mut count = 0;
        loop {
            let bytes = self.block(at);
            let (digits, spaces) = (within(bytes, b'0', b'9'), is(bytes, b' '));
            let commas = is(bytes, b',') & (digits >> 1 | (spaces >> 1 & digits >> 2));
            let length = (digits | commas | (spaces & !(digits << 1))).trailing_ones();
            count += (commas & !(u64::MAX << length.min(STEP))).count_ones();
            if length <= STEP {
                return (at + length as usize, count);
            }
            // A fixed step lets the next load start before this one is judged.
            at += STEP as usize;
        }
    }

    /// The end of the string at `at`, if it is as short and plain as most are.
    #[inline(always)]
    fn plain_string_end(&self, at: usize) -> Option<usize> {
        let before = self.byte(at.wrapping_sub(1));
        if self.byte(at) != b'\'' || continues_name(before) || before == b'&' {
            return None;
        }
        let quotes = is(self.block(at + 1), b'\'');
        let end = at + 2 + quotes.trailing_zeros() as usize;
        // A string goes on after a second quote, and may after a comment or the end of the line.
        let next = self.byte(end + usize::from(self.byte(end) == b' '));
        (quotes != 0 && !matches!(next, b'\'' | b'-' | 1..=b' ')).then_some(end)
    }
}

#[inline(always)]
fn is<S: Simd>(bytes: u8x64<S>, wanted: u8) -> u64 {
    bytes.simd_eq(wanted).to_bitmask()
}

#[inline(always)]
fn within<S: Simd>(bytes: u8x64<S>, low: u8, high: u8) -> u64 {
    (bytes - low).simd_le(high - low).to_bitmask()
}

/// What the last byte of the previous block was part of, as 0 or 1.
#[derive(Default)]
struct Carry {
    digits: u64,
    quoted_name: u64,
}

/// The code from `start` to the end of the block, or to where a string, a comment or a list may begin.
#[inline(always)]
fn read_code<S: Simd>(
    text: &Padded<S>,
    start: usize,
    follows_name: bool,
    carry: &mut Carry,
) -> Code<S> {
    let (bytes, next) = (text.block(start), text.block(start + 1));
    let (next_is_digit, dollars) = ((next - b'0').simd_le(9), bytes.simd_eq(b'$'));
    let stops = bytes.simd_eq(b'\'')
        | (dollars & !next_is_digit)
        | (bytes.simd_eq(b'(') & next_is_digit)
        | (bytes.simd_eq(b'-') & next.simd_eq(b'-'))
        | (bytes.simd_eq(b'/') & next.simd_eq(b'*'));
    let mut quoted = is(bytes, b'"') ^ carry.quoted_name;
    if quoted != 0 {
        [1, 2, 4, 8, 16, 32].into_iter().for_each(|shift| quoted ^= quoted << shift);
    }
    // A zero byte ends the text, or else is one that must not be taken for the start of a mark.
    let length = ((stops.to_bitmask() & !quoted) | is(bytes, 0)).trailing_zeros() as usize;
    let all_digits = within(bytes, b'0', b'9');
    let mut digits = all_digits & !quoted & !u64::MAX.unbounded_shl(length as u32);
    let mut first_digits = 0;
    if digits != 0 {
        let others = bytes.simd_eq(b'_') | dollars | bytes.simd_ge(0x80);
        let names = all_digits | within(bytes | 0x20, b'a', b'z') | others.to_bitmask();
        first_digits = digits & !(names << 1 | u64::from(follows_name));
        // Adding a bit at the start of a run clears the run.
        digits &= !digits.wrapping_add(first_digits | (carry.digits & digits));
    }
    *carry = Carry { digits: digits >> 63, quoted_name: quoted >> 63 };
    Code { start, length, bytes, digits, first_digits }
}

#[inline(always)]
pub(crate) fn skim<S: Simd>(
    simd: S,
    text: &[u8],
    dialect: Dialect,
    listener: &mut impl Listener,
) -> ControlFlow<()> {
    let padded = Padded::new(simd, text);
    let (mut at, mut carry, mut follows_name) = (0, Carry::default(), false);
    let mut comments_end = Some(0);
    while at < text.len() {
        let code = read_code(&padded, at, follows_name, &mut carry);
        listener.code(&code)?;
        // A fixed step lets the next load start before this block is judged.
        if code.length == BLOCK {
            at += BLOCK;
            follows_name = continues_name(text[at - 1]);
            continue;
        }
        at += code.length;
        if at == text.len() {
            break;
        }
        // Comments before all code have nothing to cut off.
        let is_leading =
            comments_end.take().is_some_and(|end| text[end..at].trim_ascii_start().is_empty());
        (carry, follows_name) = (Carry::default(), false);
        if text[at] == b'(' {
            let (end, commas) = padded.number_list(at + 1);
            let [a, b, c, d] = commas.to_le_bytes();
            if d != 0 {
                break;
            }
            listener.datum(at..end, [LIST, a, b, c])?;
            // The last digit is read again, since a fraction or an exponent may follow it.
            at = end - 1;
        } else if let Some(end) = padded.plain_string_end(at).filter(|_| dialect.standard_strings) {
            at = pass_plain_strings(&padded, at..end, listener)?;
        } else if text[at] == b'-' && !is_leading {
            at = pass_line_comment(&padded, at, listener)?;
        } else if let Some((span, class)) = lex(text, at, dialect) {
            comments_end = (is_leading && matches!(text[at], b'-' | b'/')).then_some(span.end);
            at = span.end;
            listener.datum(span, class)?;
        } else {
            break;
        }
    }
    if at < text.len() {
        listener.verbatim(&text[at..]);
    }
    ControlFlow::Continue(())
}

/// Passes a plain string, and any that follow it as in `'a', 'b'`. Returns the end of the last.
#[inline(always)]
fn pass_plain_strings<S: Simd>(
    text: &Padded<S>,
    mut string: Range<usize>,
    listener: &mut impl Listener,
) -> ControlFlow<(), usize> {
    loop {
        let start = string.end;
        listener.datum(string, [Quoting::Plain as u8, 0, 0, 0])?;
        let length = match text.text[start..] {
            [b',', b'\'', ..] => 1,
            [b',', b' ', b'\'', ..] => 2,
            _ => return ControlFlow::Continue(start),
        };
        let Some(end) = text.plain_string_end(start + length) else {
            return ControlFlow::Continue(start);
        };
        listener.code(&Code {
            start,
            length,
            bytes: text.block(start),
            digits: 0,
            first_digits: 0,
        })?;
        string = start + length..end;
    }
}

/// The words of such a comment say whether it cut SQL off, so it counts as code, digits and all.
#[inline(always)]
fn pass_line_comment<S: Simd>(
    text: &Padded<S>,
    mut start: usize,
    listener: &mut impl Listener,
) -> ControlFlow<(), usize> {
    loop {
        let bytes = text.block(start);
        let ends = bytes.simd_eq(b'\n') | bytes.simd_eq(b'\r') | bytes.simd_eq(0);
        let length = ends.to_bitmask().trailing_zeros() as usize;
        listener.code(&Code { start, length, bytes, digits: 0, first_digits: 0 })?;
        start += length;
        if length < BLOCK {
            return ControlFlow::Continue(start);
        }
    }
}

/// The string or comment that holds the stop at `at`.
#[inline(never)]
fn lex(text: &[u8], at: usize, dialect: Dialect) -> Option<(Range<usize>, Class)> {
    let lexeme = Lexer::starting_at(text, lexeme_start(text, at)?, dialect).next()?;
    let span = lexeme.start..lexeme.end;
    let (kind, detail) = match lexeme.kind {
        LexemeKind::String(quoting) => (quoting as u8, lexeme.hides_comment),
        LexemeKind::LineComment => (LEADING_COMMENT, false),
        // Context looks for `--` among all the comments before a token.
        LexemeKind::BlockComment => (
            BLOCK_COMMENT + classify_block(text, lexeme) as u8,
            memchr::memchr_iter(b'-', &text[span.clone()])
                .any(|dash| text.get(at + dash + 1) == Some(&b'-')),
        ),
        _ => return None,
    };
    Some((span, [kind, detail.into(), lexeme.unclosed.into(), 0]))
}

/// Where the lexeme that holds the stop at `at` begins, if the bytes just before make that plain.
fn lexeme_start(text: &[u8], at: usize) -> Option<usize> {
    let starts_token = |at: usize| at == 0 || !continues_name(text[at - 1]);
    let start = match (&text[..at], text[at]) {
        (_, b'-' | b'/') => return Some(at),
        ([.., b'u' | b'U', b'&'], b'\'') => at - 2,
        ([.., b'e' | b'E' | b'b' | b'B' | b'x' | b'X'], b'\'') => at - 1,
        (_, b'\'') => return Some(at),
        (_, b'$') => at,
        _ => return None,
    };
    // After a dot, a letter may belong to a number.
    (starts_token(start) && !text[..start].ends_with(b".")).then_some(start)
}
