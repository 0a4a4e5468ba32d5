//! Finds the ways in which inputs could have turned a known statement into a new one.
//!
//! An input leaves all that stands before and after it as it was, unless it hides some of that in
//! a comment or a string. A statement that differs in any other way is the application's work.

use std::ops::Range;

use sqlguard_shape::lexer::{LexemeKind, Lexer};
use sqlguard_shape::{Comment, Form, Word};

use super::points::{Filling, Point, points};
use super::script::Script;
use super::terms::Terms;
use crate::finding::Submission;

/// How far back from the change a cut is looked for, in points.
const CUT_REACH: usize = 4;
/// More places than this changed at once are no work of inputs.
const MAX_CHANGES: usize = 4;

/// A known statement that an input may have been pasted into.
pub struct Host {
    pub id: u64,
    pub terms: Terms,
    pub points: Vec<Point>,
}

impl Host {
    pub fn new(id: u64, terms: Terms) -> Self {
        Self { id, points: points(&terms.list), terms }
    }

    fn names_among(&self, terms: Range<usize>) -> usize {
        let is_name = |word: Word| word.is_name() || word.is_function() || word.is_catalog();
        self.terms.list[terms].iter().filter(|term| is_name(term.word)).count()
    }
}

/// One point of a host, and what stands there now.
#[derive(Clone)]
pub struct Edit {
    pub point: Point,
    /// The script's terms at the point.
    pub input: Range<usize>,
    /// Those of them that the host did not have there.
    pub added: Range<usize>,
    /// What was added at other points.
    pub added_elsewhere: Vec<Range<usize>>,
    /// How many points changed.
    pub changes: usize,
    /// How many of the host's names stand outside those points.
    pub kept_names: usize,
    /// The host's terms after the point that are now in a comment or a string.
    pub cut: Range<usize>,
}

/// The text that is being judged.
pub struct Suspect<'a> {
    pub script: &'a Script,
    pub text: &'a [u8],
    /// The number and offset of each parameter, if the text cannot run unless all are bound.
    pub bound: Vec<(u32, usize)>,
    /// Takes the last comment for the tail of any host, whatever its words.
    pub presumes_cut: bool,
}

impl<'a> Suspect<'a> {
    pub fn new(script: &'a Script, submission: Submission<'a>) -> Self {
        let Submission { text, dialect, is_dynamic } = submission;
        let list = &script.terms.list;
        // PREPARE and CREATE FUNCTION declare parameters, and USING may offer more than a text takes.
        let binds = !is_dynamic
            && script.parts.len() == 1
            && !matches!(list[0].word, Word::Prepare | Word::Create | Word::Explain)
            && memchr::memchr(b'$', text).is_some();
        let parameters = Lexer::new(if binds { text } else { b"" }, dialect)
            .filter(|lexeme| lexeme.kind == LexemeKind::Parameter)
            .filter_map(|lexeme| {
                let digits = str::from_utf8(&text[lexeme.start + 1..lexeme.end]).ok()?;
                Some((digits.parse().ok()?, lexeme.start))
            });
        let mut bound: Vec<(u32, usize)> = parameters.take(1 << 20).collect();
        bound.sort_unstable();
        Self { script, text, bound, presumes_cut: false }
    }

    /// Whether these terms alone hold some parameter. The client must bind a value to it, which no
    /// input can make it do.
    fn alone_hold_parameter(&self, terms: Range<usize>) -> bool {
        let span = self.script.span(terms);
        let mut uses = self.bound.chunk_by(|one, other| one.0 == other.0);
        uses.any(|uses| uses.iter().all(|(_, offset)| span.contains(offset)))
    }

    pub fn has_comment(&self, terms: Range<usize>) -> bool {
        let list = &self.script.terms.list[terms];
        list.iter().any(|term| term.follows_line_comment || term.comment.is_telling())
    }

    pub fn ends_in_commented_sql(&self) -> bool {
        self.script.terms.list.last().is_some_and(|end| end.comment >= Comment::LastCode)
    }

    /// Whether the comments among `terms`, or their strings, hold the host's terms `cut`.
    fn swallows(&self, terms: Range<usize>, host: &Host, cut: Range<usize>) -> bool {
        // A string can swallow only as far as a later string's opening quote.
        let strings_count =
            host.terms.list[cut.clone()].iter().any(|term| term.form == Form::Quoted);
        let mut hidden: Vec<Range<usize>> = Vec::new();
        for at in terms.clone() {
            let (term, place) = (self.script.terms.list[at], &self.script.places[at]);
            hidden.push(place.comments.clone());
            // A list is one term, with any comments inside it.
            let has_comment_inside = || {
                let holds = |mark| memchr::memmem::find(&self.text[place.span.clone()], mark);
                holds(b"--").or_else(|| holds(b"/*")).is_some()
            };
            let is_list = term.word == Word::Constants;
            if (strings_count && (term.form == Form::Quoted || is_list))
                || (is_list && has_comment_inside())
            {
                hidden.push(place.span.clone());
            }
        }
        hidden.retain(|range| !range.is_empty());
        hidden.dedup();
        let words: Vec<&[u8]> = words_of(&host.terms, cut).collect();
        let holds = |words: &[&[u8]]| {
            hidden.iter().any(|range| holds_in_order(&self.text[range.clone()], words))
        };
        match words.len() {
            0 => self.has_comment(terms),
            count => holds(&words[..count.min(3)]) || holds(&words[count.saturating_sub(3)..]),
        }
    }
}

/// The keywords among some terms, and the last part of each name.
pub fn words_of(terms: &Terms, range: Range<usize>) -> impl Iterator<Item = &[u8]> {
    range.filter_map(|at| {
        let mut parts = terms.spelling(at).rsplit(|byte| b".\"".contains(byte));
        parts.find(|part| part.first().is_some_and(u8::is_ascii_alphabetic))
    })
}

pub fn holds_in_order(mut text: &[u8], words: &[&[u8]]) -> bool {
    words.iter().all(|word| {
        let mut starts =
            memchr::memchr2_iter(word[0].to_ascii_lowercase(), word[0].to_ascii_uppercase(), text);
        // An input may write up to the start of the first word, but not after any.
        let found = starts.find(|&at| {
            text[at..].get(..word.len()).is_some_and(|here| here.eq_ignore_ascii_case(word))
                && !text
                    .get(at + word.len())
                    .is_some_and(|&next| next.is_ascii_alphabetic() || next == b'_')
        });
        found.inspect(|at| text = &text[at + word.len()..]).is_some()
    })
}

pub fn common_start(one: &[u64], other: &[u64]) -> usize {
    one.iter().zip(other).take_while(|(one, other)| one == other).count()
}

pub fn common_end(one: &[u64], other: &[u64]) -> usize {
    one.iter().rev().zip(other.iter().rev()).take_while(|(one, other)| one == other).count()
}

/// The edits that would make the script's terms `range` out of `host`.
pub fn align(suspect: &Suspect, range: Range<usize>, host: &Host) -> Vec<Edit> {
    let (known, new) = (&host.terms.hashes, &suspect.script.terms.hashes[range.clone()]);
    let alignment = Alignment {
        suspect,
        host,
        same_until: common_start(known, new),
        same_from: known.len() - common_end(known, new),
        names: host.names_among(0..known.len()),
        range,
    };
    let mut edits = alignment.at_one_point();
    if edits.is_empty() {
        edits = alignment.with_a_cut();
    }
    if edits.is_empty() {
        return alignment.at_several_points();
    }
    // Several points can explain one change. The likeliest stands for them all.
    edits.retain(|edit| alignment.could_be_input(edit));
    let rank = |edit: &Edit| (edit.point.filling, std::cmp::Reverse(edit.input.start));
    edits.into_iter().min_by_key(rank).into_iter().collect()
}

struct Alignment<'a> {
    suspect: &'a Suspect<'a>,
    host: &'a Host,
    range: Range<usize>,
    /// The host's terms before this one begin the new statement, and those from the next end it.
    same_until: usize,
    same_from: usize,
    /// How many names the host has.
    names: usize,
}

impl Alignment<'_> {
    /// Where the host's term `at` stands in the script, if all from there on is the same.
    fn counted_from_end(&self, at: usize) -> Option<usize> {
        self.range.end.checked_sub(self.host.terms.len() - at)
    }

    fn edit(&self, point: &Point, input: Range<usize>, cut: Range<usize>) -> Edit {
        let old = &self.host.terms.hashes[point.terms.clone()];
        let new = &self.suspect.script.terms.hashes[input.clone()];
        let front = common_start(old, new);
        let back = common_end(&old[front..], &new[front..]);
        let added = input.start + front..input.end - back;
        Edit {
            point: point.clone(),
            input,
            added,
            added_elsewhere: Vec::new(),
            changes: 1,
            kept_names: self.names - self.host.names_among(point.terms.clone()),
            cut,
        }
    }

    fn could_be_input(&self, edit: &Edit) -> bool {
        self.uses_up_quote(edit) && !self.brings_parameter(edit)
    }

    /// The application closes a quoted value with a quote of its own. An input that has left the
    /// string must end in another, or in a comment.
    fn uses_up_quote(&self, edit: &Edit) -> bool {
        let (script, point) = (self.suspect.script, &edit.point);
        let is_quoted = point.filling <= Filling::List
            && self.host.terms.list[point.terms.end - 1].form == Form::Quoted
            && script.terms.list[edit.input.start].form == Form::Quoted;
        let ends_in_quote = || {
            // A list takes in the casts of its values, so one may follow the host's quote.
            let is_in_cast = |&at: &usize| {
                let word = script.terms.list[at].word;
                point.filling == Filling::List && (word == Word::Cast || word.is_type())
            };
            let last = edit.input.clone().rfind(|at| !is_in_cast(at)).unwrap_or(edit.input.start);
            let (term, place) = (script.terms.list[last], &script.places[last]);
            // A list is one term, and only the text tells how its last value was written.
            let last_byte = self.suspect.text[place.span.clone()].last();
            !term.is_restored
                && (term.form == Form::Quoted
                    || term.word == Word::CodeClose
                    || matches!(last_byte, Some(b'\'' | b'$')))
        };
        !is_quoted
            || !edit.cut.is_empty()
            || self.suspect.has_comment(edit.input.start..self.range.end)
            || ends_in_quote()
    }

    /// A parameter proves nothing if the input could have taken it from the host's own text.
    fn brings_parameter(&self, edit: &Edit) -> bool {
        let replaced = &self.host.terms.list[edit.point.terms.clone()];
        let kept = edit.input.len() - edit.added.len();
        !self.suspect.bound.is_empty()
            && edit.cut.is_empty()
            && (kept == replaced.len() || replaced.iter().all(|term| term.form != Form::Bound))
            && !self.suspect.has_comment(edit.input.start..self.range.end)
            && self.suspect.alone_hold_parameter(edit.added.clone())
    }

    fn at_one_point(&self) -> Vec<Edit> {
        let terms = &self.suspect.script.terms.list;
        let fit = |point: &Point| {
            let start = self.range.start + point.terms.start;
            let end = self.counted_from_end(point.terms.end).filter(|&end| end > start)?;
            let edit = self.edit(point, start..end, 0..0);
            let is_or =
                end == start + 1 && matches!(terms[start].word, Word::Or | Word::OrConstant);
            (!edit.added.is_empty() && (point.filling != Filling::Connector || is_or))
                .then_some(edit)
        };
        let covering = self.host.points.iter().filter(|point| {
            point.terms.start <= self.same_until && point.terms.end >= self.same_from
        });
        covering.filter_map(fit).collect()
    }

    /// The last points that the two statements share, the latest first.
    fn last_shared_points(&self) -> impl Iterator<Item = &Point> {
        let shared = self.host.points.partition_point(|point| point.terms.start <= self.same_until);
        self.host.points[..shared].iter().rev().filter(|point| point.filling != Filling::Connector)
    }

    fn with_a_cut(&self) -> Vec<Edit> {
        let fit = |point: &Point| {
            let start = self.range.start + point.terms.start;
            let end = self.counted_from_end(self.same_from)?.max(start);
            // A comment can also take the rest of a line out of a list of columns or keys.
            let cuts_own_list = self.same_from <= point.terms.end
                && self.suspect.script.terms.list.get(end)?.follows_line_comment;
            let cut = if cuts_own_list { self.same_until } else { point.terms.end }..self.same_from;
            let is_presumed = self.suspect.presumes_cut
                && point.filling <= Filling::Table
                && self.range.end == self.suspect.script.terms.len();
            (start < self.range.end
                && !cut.is_empty()
                && (is_presumed
                    || self.suspect.swallows(start..self.range.end, self.host, cut.clone())))
            .then(|| self.edit(point, start..end, cut))
        };
        let edits = self.last_shared_points().take(CUT_REACH).filter_map(fit);
        // A string that merely holds the host's words is data.
        edits
            .filter(|edit| {
                let places = &self.suspect.script.places[edit.input.start..self.range.end];
                !edit.added.is_empty()
                    || self.suspect.has_comment(edit.input.start..self.range.end)
                    || places.iter().any(|place| !place.comments.is_empty())
            })
            .collect()
    }

    /// Looks for the fixed text between the host's points, each stretch as early as it can stand.
    fn at_several_points(&self) -> Vec<Edit> {
        let is_likely = |point: &&Point| {
            point.filling <= Filling::End
                && (point.filling != Filling::List || point.terms.len() == 1)
        };
        let Some(first) = self.last_shared_points().find(is_likely) else { return Vec::new() };
        let later = self.host.points.iter().filter(is_likely);
        let (known, new) = (&self.host.terms.hashes, &self.suspect.script.terms.hashes);
        let (mut point, mut start) = (first, self.range.start + first.terms.start);
        let mut edits = Vec::new();
        for next in later {
            if point.terms.end >= self.same_from {
                break;
            }
            if next.terms.start <= point.terms.end {
                continue;
            }
            let fixed = &known[point.terms.end..next.terms.start];
            let rest = new.get(start..self.range.end).unwrap_or_default();
            let Some(found) =
                memchr::memmem::find(bytemuck::cast_slice(rest), bytemuck::cast_slice(fixed))
            else {
                return Vec::new();
            };
            let end = start + found / size_of::<u64>();
            edits.push(self.edit(point, start..end, 0..0));
            (point, start) = (next, end + fixed.len());
        }
        let end = self.counted_from_end(point.terms.end).filter(|&end| end >= start);
        let Some(end) = end.filter(|_| point.terms.end >= self.same_from) else {
            return Vec::new();
        };
        edits.push(self.edit(point, start..end, 0..0));
        edits.retain(|edit| !edit.added.is_empty());
        let changes = edits.len();
        let replaced: usize = edits.iter().map(|edit| self.names - edit.kept_names).sum();
        // With its table and all its other names gone, any statement would fit the host.
        if changes > MAX_CHANGES || (changes > 1 && replaced == self.names) {
            return Vec::new();
        }
        edits.retain(|edit| self.could_be_input(edit));
        let all: Vec<Range<usize>> = edits.iter().map(|edit| edit.added.clone()).collect();
        for edit in &mut edits {
            (edit.changes, edit.kept_names) = (changes, self.names - replaced);
            edit.added_elsewhere =
                all.iter().filter(|&added| *added != edit.added).cloned().collect();
        }
        edits
    }
}
