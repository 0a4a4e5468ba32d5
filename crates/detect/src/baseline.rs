//! Tells whether an unknown shape is a known one with SQL spliced in where a literal stood.
//!
//! It works on shapes as text, in which `?` is a literal and `...` a list of them. A bind
//! parameter, `$?`, is no hole: nothing can be pasted there.

use std::hash::Hasher;
use std::ops::Range;

use fnv::FnvHasher;
use sqlguard_shape::Dialect;
use sqlguard_shape::lexer::{Kind, Lexer};

/// Migrations are full of near twins, and take no input.
const SCRIPT_VERBS: &[&str] = &["create", "alter", "drop", "comment", "do"];
/// Words after which an input is the whole of a value.
const VALUE_LEADS: &[&str] = &["=", "<>", "<", ">", "<=", ">=", "like", "ilike", "limit", "offset"];
const KEYWORDS: &[&str] = &[
    "and",
    "or",
    "not",
    "in",
    "is",
    "null",
    "true",
    "false",
    "between",
    "like",
    "ilike",
    "escape",
    "any",
    "all",
    "array",
    "case",
    "when",
    "then",
    "else",
    "end",
    "cast",
    "interval",
    "distinct",
    "exists",
    "select",
    "as",
    "from",
    "where",
    "having",
    "order",
    "group",
    "by",
    "asc",
    "desc",
    "nulls",
    "first",
    "last",
    "limit",
    "offset",
    "for",
    "update",
    "returning",
    "at",
    "time",
    "zone",
    "with",
    "without",
    "precision",
];

/// The hash of a shape up to its first hole. Baselines are indexed by it.
pub fn stem(shape: &[u8]) -> Option<i64> {
    let first = words(shape).into_iter().find(Word::is_hole)?;
    Some(hash(&shape[..first.span.start]))
}

/// The stems of all the shapes that `unknown` could have been made from, longest first.
pub fn possible_stems(unknown: &[u8]) -> Vec<i64> {
    let mut stems = Vec::new();
    let (mut hasher, mut hashed) = (FnvHasher::default(), 0);
    for word in words(unknown) {
        hasher.write(&unknown[hashed..word.span.start]);
        hashed = word.span.start;
        stems.push(hasher.finish() as i64);
        if word.is_hole() {
            break;
        }
    }
    stems.reverse();
    stems
}

fn hash(bytes: &[u8]) -> i64 {
    let mut hasher = FnvHasher::default();
    hasher.write(bytes);
    hasher.finish() as i64
}

#[derive(Clone)]
struct Word<'a> {
    text: &'a [u8],
    span: Range<usize>,
}

impl Word<'_> {
    fn is_hole(&self) -> bool {
        matches!(self.text, b"?" | b"...")
    }

    fn is_among(&self, list: &[&str]) -> bool {
        list.iter().any(|listed| listed.as_bytes() == self.text)
    }

    fn is_comment(&self) -> bool {
        self.text.starts_with(b"/*")
    }

    fn qualifier(&self) -> Option<&[u8]> {
        let dot = self.text.iter().rposition(|&byte| byte == b'.').filter(|_| !self.is_hole())?;
        Some(&self.text[..dot])
    }
}

/// Splits a shape at its spaces and brackets. The results of comparisons are left out, since a
/// splice beside one changes it.
fn words(shape: &[u8]) -> Vec<Word<'_>> {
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
                    .filter(|name| name.kind == Kind::QuotedName)
                    .map_or(1, |name| name.end);
            }
        }
        words.push(Word { text: &shape[at..end], span: at..end });
        at = end;
    }
    words
}

/// An unknown shape, ready to be compared with many known ones.
pub struct Unknown<'a>(Vec<Word<'a>>);

impl<'a> Unknown<'a> {
    pub fn new(shape: &'a [u8]) -> Self {
        Self(words(shape))
    }

    /// Where in this shape the SQL stands that was spliced into `known`, if any was.
    pub fn splice_into(&self, known: &[u8]) -> Option<Range<usize>> {
        let (unknown, known) = (&self.0[..], &words(known)[..]);
        let same = |(one, other): &(&Word, &Word)| one.text == other.text;
        let prefix = unknown.iter().zip(known).take_while(same).count();
        let suffix = unknown.iter().rev().zip(known.iter().rev()).take_while(same).count();
        // Every query would be a splice into `SELECT 1`.
        let holes = (2..known.len().min(prefix + 1)).rev().filter(|&at| known[at].is_hole());
        for hole in holes {
            let tail = known.len() - hole - 1;
            let splice = if tail <= suffix && hole + tail < unknown.len() {
                Some(&unknown[hole..unknown.len() - tail])
                    .filter(|splice| is_foreign(splice, known, hole))
            } else {
                let cut = (prefix.max(hole)..unknown.len()).find(|&at| unknown[at].is_comment());
                cut.filter(|_| !known.iter().any(Word::is_comment)).map(|cut| &unknown[hole..=cut])
            };
            if let Some([first, .., last] | [first @ last]) = splice {
                return Some(first.span.start..last.span.end);
            }
        }
        None
    }
}

/// Whether an input is the likelier author of the splice. An application also grows its statements:
/// it spells a value another way, sorts, pages, and narrows by columns written in its own style.
fn is_foreign(splice: &[Word], known: &[Word], hole: usize) -> bool {
    let holds = |words: &[Word], list: &[&str]| words.iter().any(|word| word.is_among(list));
    // An input cannot bring a bind value with it.
    if holds(splice, &["$?"]) && !holds(known, &["$?"]) {
        return false;
    }
    if splice.iter().any(Word::is_comment) {
        return true;
    }
    let Some((first, added)) = splice.split_first() else { return false };
    let in_list = known[hole].text == b"..." && hole > 1 && known[hole - 2].text == b"in";
    let stands_as_value = first.is_hole() || in_list || known[hole - 1].is_among(VALUE_LEADS);
    if holds(splice, &[";", "union", "except", "intersect"]) {
        return stands_as_value;
    }
    if !stands_as_value || known[0].is_among(SCRIPT_VERBS) {
        return false;
    }
    if widens(splice) {
        return true;
    }

    let is_own = |name: &Word| {
        name.qualifier()
            .is_some_and(|table| known.iter().any(|other| other.qualifier() == Some(table)))
    };
    let has_foreign_name = names(splice).any(|name| !is_own(name));
    match added.iter().find(|word| word.text != b")").map(|word| word.text) {
        _ if holds(splice, &["select"]) => has_foreign_name && !names(splice).any(is_own),
        _ if !first.is_hole() => {
            known[hole - 1].text == b"=" && has_foreign_name && splice.len() == 1
        }
        Some(b"and" | b"||" | b"+" | b"-" | b"*" | b"/") => has_foreign_name,
        Some(b",") => holds(added, &["="]) && has_foreign_name,
        _ => false,
    }
}

/// Whether an OR stands outside the splice's own brackets, where it can undo the filter.
fn widens(splice: &[Word]) -> bool {
    let (mut depth, mut lowest) = (0, 0);
    splice.iter().any(|word| {
        depth += i32::from(word.text == b"(") - i32::from(word.text == b")");
        lowest = depth.min(lowest);
        word.text == b"or" && depth == lowest
    })
}

/// The tables and columns in a splice, as against its keywords, functions and types.
fn names<'a>(splice: &'a [Word]) -> impl Iterator<Item = &'a Word<'a>> {
    splice.iter().enumerate().filter_map(|(at, word)| {
        let is_call = splice
            .get(at + 1)
            .is_some_and(|next| next.text == b"(" && next.span.start == word.span.end);
        let is_type = at > 0 && splice[at - 1].is_among(&[":", "as"]);
        let is_word =
            word.text[0].is_ascii_alphabetic() || matches!(word.text[0], b'_' | b'"' | 0x80..);
        (is_word && !is_call && !is_type && !word.is_among(KEYWORDS)).then_some(word)
    })
}
