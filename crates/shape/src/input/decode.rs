//! Takes one layer of encoding off a raw value.

use std::borrow::Cow;

/// Undoes URL, HTML, hex and Unicode encoding once each. Nothing if there was none.
pub fn decode(value: &[u8]) -> Option<Vec<u8>> {
    if let Some(bytes) = whole_hex(value) {
        return Some(bytes);
    }
    let mut decoded = escapes(value);
    if value.contains(&b'&') {
        let unescaped = htmlize::unescape_bytes_in(&decoded[..], htmlize::Context::Attribute);
        if let Cow::Owned(bytes) = unescaped {
            decoded = bytes;
        }
    }
    (decoded != value).then_some(decoded)
}

/// The number that `count` hex digits at the front of `text` spell.
fn hex(text: &[u8], count: usize) -> Option<u32> {
    let mut digits = text.get(..count)?.iter().map(|&byte| char::from(byte).to_digit(16));
    digits.try_fold(0, |sum, digit| Some(sum << 4 | digit?))
}

/// A value that is nothing but text in hex, perhaps after `0x` or `\x`.
fn whole_hex(value: &[u8]) -> Option<Vec<u8>> {
    let digits = match value {
        [b'0' | b'\\', b'x' | b'X', digits @ ..] => digits,
        digits => digits,
    };
    let printable = |pair: &[u8]| {
        Some(hex(pair, 2)? as u8)
            .filter(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
    };
    // Without a letter or a prefix it is likelier a card or telephone number.
    let is_hex = digits.len() < value.len() || digits.iter().any(u8::is_ascii_alphabetic);
    digits
        .chunks(2)
        .map(printable)
        .collect::<Option<Vec<u8>>>()
        .filter(|bytes| is_hex && bytes.len() > 2)
}

fn escapes(value: &[u8]) -> Vec<u8> {
    // A form writes a space as a plus sign, and leaves none as it is.
    let is_form = !value.contains(&b' ');
    let (mut decoded, mut rest) = (Vec::with_capacity(value.len()), value);
    while let [first, after @ ..] = rest {
        let escape = match rest {
            [b'%' | b'\\', b'u' | b'U', digits @ ..] => hex(digits, 4).map(|code| (ascii(code), 6)),
            [b'%', digits @ ..] => hex(digits, 2).map(|code| (code as u8, 3)),
            [b'\\', b'x', digits @ ..] => hex(digits, 2).map(|code| (code as u8, 4)),
            [b'+', ..] if is_form => Some((b' ', 1)),
            // Full-width forms and overlong sequences, in UTF-8.
            &[0xef, high @ (0xbc | 0xbd), low @ 0x80..=0xbf, ..] => {
                Some((ascii(0xf000 | u32::from(high & 0x3f) << 6 | u32::from(low & 0x3f)), 3))
            }
            &[high @ (0xc0 | 0xc1), low @ 0x80..=0xbf, ..] => {
                Some(((high & 1) << 6 | low & 0x3f, 2))
            }
            _ => None,
        };
        decoded.push(escape.map_or(*first, |(byte, _)| byte));
        rest = escape.map_or(after, |(_, length)| &rest[length..]);
    }
    decoded
}

/// The ASCII character that a code point is or stands for. Any other is a letter to SQL.
fn ascii(code: u32) -> u8 {
    match code {
        0..0x80 => code as u8,
        0xff01..=0xff5e => (code - 0xfee0) as u8,
        _ => b'x',
    }
}
