//! A text's statements, less those that only repeat, in bounded memory.

use std::collections::HashSet;
use std::ops::Range;

use sqlguard_shape::{Clause, Comment, Dialect, Keyer, Summary, Token, Window, Word, normalise};

use super::terms::{Term, Terms, mix};
use crate::assessment::Score;

/// Of a longer statement, this many terms are kept from each end.
const STATEMENT_END: usize = 16 * 1024;
/// Past this, only the last statement is kept of those that follow.
const MAX_TERMS: usize = 256 * 1024;

/// Where a term stands in the text.
#[derive(Clone, Default)]
pub struct Place {
    pub comments: Range<usize>,
    pub span: Range<usize>,
}

/// One statement of the text.
#[derive(Clone)]
pub struct Part {
    pub terms: Range<usize>,
    /// Equal for statements of one shape.
    pub id: u64,
    /// The text has not had this statement after the previous one before.
    pub is_new_sequel: bool,
    /// The text model's highest score for it.
    pub score: Score,
}

#[derive(Clone)]
pub struct Script {
    pub terms: Terms,
    pub places: Vec<Place>,
    pub parts: Vec<Part>,
    /// Statements were left out that are not repeats.
    pub is_abridged: bool,
    /// Some names may be data, so it must not be remembered.
    pub hides_names: bool,
    /// The highest score of the statements that were left out.
    pub other_score: Score,
    /// The keys of the known statements' points at which it has more than a value.
    pub grown_at: Vec<u64>,
}

/// Collects the windows of one text.
pub struct ScriptReader<'a> {
    script: Script,
    text: &'a [u8],
    keyer: &'a Keyer,
    /// The statement being read. It stays open after its end, for a comment that follows the `;`.
    open: Part,
    has_ended: bool,
    code_depth: usize,
    sequels: HashSet<u64>,
}

impl<'a> ScriptReader<'a> {
    pub fn new(text: &'a [u8], keyer: &'a Keyer) -> Self {
        let capacity = (text.len() / 4).min(512) + 2;
        let script = Script {
            terms: Terms::with_capacity(capacity),
            places: Vec::with_capacity(capacity),
            parts: Vec::new(),
            is_abridged: false,
            hides_names: false,
            other_score: Score::default(),
            grown_at: Vec::new(),
        };
        let open = Part { terms: 0..0, id: 0, is_new_sequel: false, score: Score::default() };
        Self { script, text, keyer, open, has_ended: false, code_depth: 0, sequels: HashSet::new() }
    }

    pub fn add(&mut self, window: &Window, score: Score) {
        for index in window.core.clone() {
            let token = &window.tokens[index];
            self.code_depth += usize::from(token.word == Word::CodeOpen);
            self.code_depth -= usize::from(token.word == Word::CodeClose);
            match token.word {
                Word::Start => {}
                Word::End if self.has_ended => self.add_last_comment(token),
                Word::End => {
                    self.push(token, b";");
                    self.has_ended = self.code_depth == 0;
                }
                _ => {
                    if self.has_ended {
                        self.close_part();
                    }
                    self.push(token, window.spelling(index));
                }
            }
        }
        self.open.score = self.open.score.max(score);
    }

    pub fn finish(mut self) -> Script {
        if self.has_ended {
            self.close_part();
        }
        self.script
    }

    fn term_of(&self, token: &Token) -> (Term, Place) {
        let place =
            Place { comments: token.comment_start..token.span.start, span: token.span.clone() };
        let term = Term {
            word: if is_column_or_table(token) { Word::Name } else { token.word },
            form: token.form,
            clause: token.clause(),
            comment: if token.comment.is_telling() { token.comment } else { Comment::None },
            follows_line_comment: !place.comments.is_empty()
                && memchr::memmem::find(&self.text[place.comments.clone()], b"--").is_some(),
            ..Term::default()
        };
        (term, place)
    }

    fn push(&mut self, token: &Token, spelling: &[u8]) {
        let (term, place) = self.term_of(token);
        self.script.hides_names |= token.is_hidden;
        let bracket =
            |word| Term { word, clause: term.clause, is_restored: true, ..Term::default() };
        let bare = || Place { comments: 0..0, span: place.span.clone() };
        (0..token.brackets).for_each(|_| self.push_term(bracket(Word::Open), b"(", bare()));
        self.push_term(term, spelling, place.clone());
        (0..token.brackets).for_each(|_| self.push_term(bracket(Word::Close), b")", bare()));
    }

    fn push_term(&mut self, term: Term, spelling: &[u8], place: Place) {
        let Script { terms, places, .. } = &mut self.script;
        terms.push(term, spelling, self.keyer);
        places.push(place);
        self.open.id = mix(self.open.id ^ marks(term), terms.hashes[terms.len() - 1]);
        let start = self.open.terms.start;
        if terms.len() - start == 3 * STATEMENT_END {
            self.remove(start + STATEMENT_END..start + 2 * STATEMENT_END);
            self.script.terms.list[start + STATEMENT_END].follows_gap = true;
        }
    }

    fn add_last_comment(&mut self, token: &Token) {
        let (comment, place) = self.term_of(token);
        let Script { terms, places, .. } = &mut self.script;
        if let Some((end, end_place)) = terms.list.last_mut().zip(places.last_mut()) {
            end.comment = end.comment.max(comment.comment);
            end.follows_line_comment |= comment.follows_line_comment;
            end_place.comments.end = place.comments.end;
            self.open.id = mix(self.open.id, marks(comment));
        }
    }

    fn remove(&mut self, range: Range<usize>) {
        self.script.terms.remove(range.clone());
        self.script.places.drain(range);
    }

    /// Keeps each new pair of neighbours, and the first and last statements.
    fn close_part(&mut self) {
        let mut part = self.open.clone();
        if let Some(previous) = self.script.parts.last() {
            let sequel = mix(previous.id, part.id);
            if self.script.terms.len() < MAX_TERMS {
                part.is_new_sequel = self.sequels.insert(sequel);
            } else {
                self.script.is_abridged |= !self.sequels.contains(&sequel);
            }
        }
        let is_spare = |previous: &mut Part| {
            !part.is_new_sequel && !previous.is_new_sequel && previous.terms.start > 0
        };
        if let Some(spare) = self.script.parts.pop_if(is_spare) {
            let kept = self.script.parts.iter_mut().rev().take(64).find(|kept| kept.id == spare.id);
            let score = kept.map_or(&mut self.script.other_score, |kept| &mut kept.score);
            *score = spare.score.max(*score);
            part.terms.start = spare.terms.start;
            self.remove(spare.terms);
        }
        let end = self.script.terms.len();
        part.terms.end = end;
        self.script.parts.push(part);
        self.open = Part { terms: end..end, id: 0, is_new_sequel: false, score: Score::default() };
        self.has_ended = false;
    }
}

/// These are keywords only in utility commands, so inside a query they are names.
fn is_column_or_table(token: &Token) -> bool {
    use Word::*;
    token.clause() != Clause::None
        && matches!(
            token.word,
            Role | Schema
                | Database
                | System
                | Language
                | Index
                | View
                | Extension
                | Trigger
                | Scope
                | Program
                | Load
                | Routine
                | Temporary
                | Superuser
        )
}

/// What sets two terms of one spelling apart.
fn marks(term: Term) -> u64 {
    let result = match term.word {
        Word::AlwaysTrue => 1,
        Word::AlwaysFalse => 2,
        _ => 0,
    };
    result | u64::from(term.follows_line_comment) << 2 | (term.comment as u64) << 3
}

impl Script {
    /// Reads a text without scoring it. Past a limit it has no summary.
    pub fn read(text: &[u8], dialect: Dialect, keyer: &Keyer) -> (Self, Option<Summary>) {
        let mut reader = ScriptReader::new(text, keyer);
        let summary = normalise(text, dialect, &mut |window| reader.add(window, Score::default()));
        (reader.finish(), summary.ok())
    }

    /// Where these terms stand in the text.
    pub fn span(&self, terms: Range<usize>) -> Range<usize> {
        let start = self.places[terms.start].span.start;
        start..self.places[terms.start..terms.end].last().map_or(start, |last| last.span.end)
    }
}
