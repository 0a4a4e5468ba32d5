//! The values of strings, numbers and quoted names.
//!
//! Only ASCII escapes are decoded: SQL syntax is ASCII, and any other character could be invalid
//! in the database's encoding. The rest become `_`.

use std::borrow::Cow;
use std::collections::TryReserveError;

use memchr::memchr;

use crate::lexer::{Dialect, Lexeme, LexemeKind, Lexer, Quoting};

/// A string's value, with its offset in the text if it stands there unchanged.
#[derive(Default)]
pub(crate) struct Value<'a> {
    pub bytes: Cow<'a, [u8]>,
    pub offset: Option<usize>,
}

/// A string can be of any length, and an allocation that failed in the usual way would end the server.
pub(crate) fn string_value(
    text: &[u8],
    lexeme: Lexeme,
    escape: u8,
    dialect: Dialect,
) -> Result<Value<'_>, TryReserveError> {
    let source = &text[lexeme.start..lexeme.end];
    let verbatim = |start: usize, end: usize| {
        Ok(Value { bytes: Cow::Borrowed(&text[start..end]), offset: Some(start) })
    };
    let LexemeKind::String(quoting) = lexeme.kind else {
        return verbatim(lexeme.start, lexeme.end);
    };
    if quoting == Quoting::Dollar {
        let tag = memchr(b'$', &source[1..]).map_or(0, |at| at + 2);
        return verbatim(lexeme.start + tag, lexeme.end - if lexeme.unclosed { 0 } else { tag });
    }

    let lexer = Lexer::new(&text[..lexeme.end], dialect);
    let first = lexeme.start + memchr(b'\'', source).map_or(0, |at| at + 1);
    let mut bytes = Vec::new();
    let mut next_part = Some(first);
    while let Some(start) = next_part {
        let end = lexer.string_part_end(start, quoting);
        let part = &text[start..end.map_or(lexeme.end, |end| end - 1)];
        next_part = end.and_then(|end| lexer.continuation(end)).map(|(start, _)| start);
        let is_whole = start == first && next_part.is_none() && quoting != Quoting::Unicode;
        if is_whole && memchr::memchr2(b'\'', b'\\', part).is_none() {
            return verbatim(start, start + part.len());
        }
        bytes.try_reserve_exact(source.len() - bytes.len())?;
        unescape(part, b'\'', (quoting == Quoting::Escaped).then_some(dialect), &mut bytes);
    }
    if quoting == Quoting::Unicode {
        decode_unicode(&mut bytes, escape);
    }
    Ok(Value { bytes: Cow::Owned(bytes), offset: None })
}

pub(crate) fn quoted_name(text: &[u8], lexeme: Lexeme, escape: u8) -> Cow<'_, [u8]> {
    let prefix = if lexeme.kind == LexemeKind::UnicodeName { 3 } else { 1 };
    let inner = &text[lexeme.start + prefix..lexeme.end - usize::from(!lexeme.unclosed)];
    if lexeme.kind == LexemeKind::QuotedName && !inner.contains(&b'"') {
        return Cow::Borrowed(inner);
    }
    let mut name = Vec::new();
    unescape(inner, b'"', None, &mut name);
    if lexeme.kind == LexemeKind::UnicodeName {
        decode_unicode(&mut name, escape);
    }
    Cow::Owned(name)
}

/// From PostgreSQL 16 on, a number may have underscores, or another base.
pub(crate) fn number(digits: &[u8]) -> Option<f64> {
    const LONGEST: usize = 1024;
    let text = std::str::from_utf8(digits).ok()?.trim();
    text.parse().ok().or_else(|| {
        let text = (text.len() <= LONGEST).then(|| text.replace('_', "").to_ascii_lowercase())?;
        let radix = match text.get(..2) {
            Some("0x") => 16,
            Some("0o") => 8,
            Some("0b") => 2,
            _ => return text.parse().ok(),
        };
        u128::from_str_radix(&text[2..], radix).ok().map(|value| value as f64)
    })
}

/// Reads up to `most` digits from the front of `rest` as one character.
fn take_code(rest: &mut &[u8], radix: u32, most: usize) -> u8 {
    let mut code = 0_u32;
    for _ in 0..most {
        let Some(digit) = rest.first().and_then(|&byte| char::from(byte).to_digit(radix)) else {
            break;
        };
        code = code * radix + digit;
        *rest = &rest[1..];
    }
    // The server keeps only the low byte of an octal escape.
    let code = if radix == 8 { code & 0xff } else { code };
    if (1..0x80).contains(&code) { code as u8 } else { b'_' }
}

/// `backslashes` gives the rules for backslash escapes, where they apply.
fn unescape(mut rest: &[u8], quote: u8, backslashes: Option<Dialect>, out: &mut Vec<u8>) {
    while let Some(&byte) = rest.split_off_first() {
        if byte == quote {
            rest.split_off_first();
        }
        if byte != b'\\' || backslashes.is_none() {
            out.push(byte);
        } else if matches!(rest, [b'0'..=b'7', ..]) {
            out.push(take_code(&mut rest, 8, 3));
        } else if let Some(&escaped) = rest.split_off_first() {
            out.push(match escaped {
                b'x' if rest.first().is_some_and(u8::is_ascii_hexdigit) => {
                    take_code(&mut rest, 16, 2)
                }
                b'u' => take_code(&mut rest, 16, 4),
                b'U' => take_code(&mut rest, 16, 8),
                b'b' => 0x08,
                b'f' => 0x0c,
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                b'v' if backslashes.is_some_and(Dialect::knows_vertical_tab) => 0x0b,
                other => other,
            });
        }
    }
}

fn decode_unicode(text: &mut Vec<u8>, escape: u8) {
    let (mut read, mut written) = (0, 0);
    while let Some((&byte, mut rest)) = text[read..].split_first() {
        let decoded = match rest {
            _ if byte != escape => byte,
            [next, ..] if *next == escape => {
                rest = &rest[1..];
                escape
            }
            [b'+', ..] => {
                rest = &rest[1..];
                take_code(&mut rest, 16, 6)
            }
            _ => take_code(&mut rest, 16, 4),
        };
        read = text.len() - rest.len();
        text[written] = decoded;
        written += 1;
    }
    text.truncate(written);
}
