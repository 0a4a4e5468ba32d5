//! Joins the parts of one message into the text that the stderr log would hold.
//!
//! The server begins a part at each newline, and before a word that would take a part over 900 bytes.
//! Nothing says which of the two it was.

use std::borrow::Cow;

use regex::bytes::Captures;

use crate::session::steady_bytes;
use crate::{pattern, stderr};

/// 900, less what a character of several bytes can take off.
const FULL_PART: usize = 897;

/// rsyslog writes a control character as `#` and its octal code. SQL can hold the same text, as in a
/// colour, so only those are undone that the server takes for white space.
pub fn unescaped(text: &[u8]) -> Cow<'_, [u8]> {
    pattern!("#01([1345])").replace_all(text, |found: &Captures| [found[1][0] - b'0' + 8])
}

/// Whether `line` is a later line, such as DETAIL, of the message that begins with `head`.
fn is_later_line(head: &[u8], line: &[u8]) -> bool {
    let (Some((own, ..)), Some((prefix, label, _))) =
        (stderr::split_line(head), stderr::split_line(line))
    else {
        return false;
    };
    !label.begins_message() && steady_bytes(own).eq(steady_bytes(prefix))
}

/// For a message that the server did not split, in which rsyslog wrote each newline as `#012`.
pub fn with_newlines(message: &[u8]) -> Vec<u8> {
    let mut pieces = pattern!("#012").split(message);
    let head = pieces.next().unwrap_or_default();
    // The prefix is short, and is searched again for each piece.
    let start = &head[..head.len().min(stderr::MAX_PREFIX)];
    let mut text = head.to_vec();
    for piece in pieces {
        let is_line = matches!(piece, [] | [b'\t' | b' ', ..]) || is_later_line(start, piece);
        text.extend_from_slice(if is_line { b"\n" } else { b"#012" });
        text.extend_from_slice(piece);
    }
    text
}

/// What stood between `previous` and `part`.
pub fn separator(head: &[u8], previous: &[u8], part: &[u8]) -> &'static [u8] {
    let word = part.iter().skip(1).take_while(|byte| !byte.is_ascii_whitespace()).count() + 1;
    let is_spaced = part.first().is_some_and(u8::is_ascii_whitespace);
    // A part that holds no white space is cut in the middle of a word.
    let may_be_cut = previous.len() + word >= FULL_PART
        && (is_spaced || !previous.iter().skip(1).any(u8::is_ascii_whitespace));
    let is_labelled = stderr::split_line(part).is_some_and(|(_, label, _)| !label.begins_message());
    match part {
        [] | [b'\t', ..] => b"\n",
        _ if may_be_cut && is_spaced && is_later_line(head, part) => b"\n",
        // journalctl turns a tab into spaces.
        _ if may_be_cut && !part.starts_with(b"        ") => b"",
        _ if is_spaced || is_labelled => b"\n",
        _ => b"",
    }
}
