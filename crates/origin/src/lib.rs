//! Reads what a client says of where a statement came from. An attacker may have written any of it.

use std::collections::BTreeMap;

use memchr::memmem;
use percent_encoding::{CONTROLS, percent_decode, percent_encode};

/// No more than this is read from each end of a text.
const MAX_COMMENT: usize = 4096;
pub const MAX_TAGS: usize = 16;
pub const MAX_VALUE: usize = 200;

pub type Tags = BTreeMap<String, String>;

/// The tags in the comment that ends or begins a text, as sqlcommenter writes them: `key='value'`,
/// with commas between. `wanted` lists keys, with commas between. Values are printable ASCII.
///
/// No lexer is used, since an injection often puts the application's comment inside its own.
pub fn tags(text: &[u8], wanted: &[u8]) -> Tags {
    let is_wanted = |key: &[u8]| {
        !key.is_empty() && wanted.split(|&byte| byte == b',').any(|one| one.trim_ascii() == key)
    };
    // An input cannot reach the start of the text, so a comment there is believed first.
    let comments = [first_comment(text), last_comment(text)].into_iter().flatten();
    let mut found = Tags::new();
    for pair in comments.flat_map(|comment| comment.split(|&byte| byte == b',')) {
        if let Some((key, value)) = key_and_value(pair)
            && is_wanted(key)
            && found.len() < MAX_TAGS
        {
            found.entry(printable(key)).or_insert_with(|| printable(value));
        }
    }
    found
}

fn first_comment(text: &[u8]) -> Option<&[u8]> {
    let rest = text[..text.len().min(MAX_COMMENT)].trim_ascii_start().strip_prefix(b"/*")?;
    Some(&rest[..memmem::find(rest, b"*/")?])
}

fn last_comment(text: &[u8]) -> Option<&[u8]> {
    let end = text[text.len().saturating_sub(MAX_COMMENT)..].trim_ascii_end();
    let rest = end.strip_suffix(b";").unwrap_or(end).trim_ascii_end().strip_suffix(b"*/")?;
    Some(&rest[memmem::rfind(rest, b"/*")? + 2..])
}

fn key_and_value(pair: &[u8]) -> Option<(&[u8], &[u8])> {
    let (key, value) = pair.split_at(memchr::memchr(b'=', pair)?);
    Some((key.trim_ascii(), value[1..].trim_ascii().strip_prefix(b"'")?.strip_suffix(b"'")?))
}

/// Undoes the URL encoding of printable ASCII, and applies it to all else. Every database can hold that.
fn printable(encoded: &[u8]) -> String {
    let decoded: Vec<u8> = percent_decode(encoded).take(MAX_VALUE).collect();
    let mut text = percent_encode(&decoded, CONTROLS).to_string().replace("\\'", "'");
    text.truncate(MAX_VALUE);
    text
}

/// PgBouncer's `application_name_add_host` adds ` - ADDRESS:PORT` or ` - unix(PID@HOST):PORT`. The
/// port and the pid differ for each connection of one client, so this leaves them out.
pub fn without_client_port(name: &[u8]) -> &[u8] {
    let Some(start) = memmem::rfind(name, b" - ").map(|at| at + 3) else { return name };
    let added = &name[start..];
    let is_address = |host: &[u8]| {
        let host = str::from_utf8(host).unwrap_or_default().trim_matches(['[', ']']);
        host.parse::<std::net::IpAddr>().is_ok()
    };
    match memchr::memrchr(b':', added) {
        _ if added.starts_with(b"unix(") => &name[..start + b"unix".len()],
        Some(colon)
            if is_address(&added[..colon]) && added[colon + 1..].iter().all(u8::is_ascii_digit) =>
        {
            &name[..start + colon]
        }
        _ => name,
    }
}
