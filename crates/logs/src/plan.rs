//! The statement in a plan that auto_explain logged, in any of its four formats.

use std::borrow::Cow;

use serde_bytes::ByteBuf;
use sqlguard_shape::Dialect;
use sqlguard_shape::lexer::Lexer;

use crate::{lines, pattern};

pub fn statement(plan: &[u8]) -> Option<Cow<'_, [u8]>> {
    let opening =
        pattern!(r#"\A\s*(\{\s*"Query Text": |Query Text: |<explain[^>]*>\s*<Query-Text>)"#)
            .find(plan)?;
    let rest = &plan[opening.end()..];
    if opening.as_bytes().ends_with(b">") {
        return Some(from_xml(&rest[..memchr::memchr(b'<', rest)?]).into());
    }
    // YAML's strings are written as JSON's. No statement begins with a double quote.
    if rest.starts_with(b"\"") {
        let text = serde_json::Deserializer::from_slice(rest).into_iter::<ByteBuf>().next()?;
        return Some(text.ok()?.into_vec().into());
    }
    from_text(rest).map(Cow::from)
}

/// The server writes these four entities and no other.
fn from_xml(text: &[u8]) -> Vec<u8> {
    let character = |found: &regex::bytes::Captures| match &found[1] {
        b"amp" => b"&",
        b"lt" => b"<",
        b"gt" => b">",
        _ => b"\r",
    };
    pattern!("&(amp|lt|gt|#x0d);").replace_all(text, character).into_owned()
}

/// Nothing marks the statement's end. It can hold a line that looks like the plan's top node, so the
/// last such line counts.
fn from_text(text: &[u8]) -> Option<&[u8]> {
    let (mut top, costs) = (text.len(), pattern!(r" \(cost=[\d.]+ rows=\d+ width=\d+\)"));
    lines(text).rev().find(|line| {
        top -= line.len();
        !line.trim_ascii_start().starts_with(b"->") && costs.is_match(line)
    })?;
    let text = &text[..top];
    let parameters = Lexer::new(text, Dialect::default())
        .find(|lexeme| text[lexeme.start..].starts_with(b"Query Parameters: $1 = "));
    let statement = text[..parameters.map_or(top, |lexeme| lexeme.start)].trim_ascii_end();
    Some(statement).filter(|statement| !statement.is_empty())
}
