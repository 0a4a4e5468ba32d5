//! Notes, on the token that opens a condition, a pair of brackets, an arm of a UNION or a
//! statement, what that piece holds and how it relates to the text before it.
//!
//! One pass over a statement's finished tokens makes the notes. They depend on no table's or
//! column's spelling, and no wrapping moves them out of the model's reach.

mod facts;
mod fold;
mod names;
mod relation;
mod truth;

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

pub(crate) use self::facts::{Device, Query, Source};
pub use self::fold::View;
pub(crate) use self::relation::{Relation, Sequel};
pub(crate) use self::truth::Truth;
use self::{facts::Facts, fold::Fold, names::Names, relation::Predecessors};
use crate::comment::Comment;
use crate::constants::Figure;
use crate::position::Clause;
use crate::reader::{NULL, Reader};
use crate::token::Token;
use crate::vocabulary::Word;
use crate::window::spelling_of;

const TABLES_KEPT: usize = 16;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Notes {
    pub source: Source,
    pub query: Query,
    pub device: Device,
    pub truth: Truth,
    pub relation: Relation,
    pub sequel: Sequel,
    pub figure: Figure,
    /// The token begins a computed constant, which the model sees as this word alone.
    pub stands_as: Option<Word>,
    pub comment_within: Comment,
    /// The token is a later part of such a constant.
    pub is_folded_away: bool,
}

impl Notes {
    fn describe(&mut self, facts: Facts) {
        (self.source, self.query, self.device) = (facts.source, facts.query, facts.device);
        self.figure = facts.figure;
    }

    /// Whether the token opens or closes a piece that is the same for every row.
    pub fn is_fixed(&self) -> bool {
        (Source::Constant..Source::Parameter).contains(&self.source)
            && self.query <= Query::Tableless
    }
}

/// A pair of brackets, a CASE, or the statement outside them. Each `_at` is an opening token's index.
#[derive(Clone, Copy, Default)]
struct Level {
    opened_at: usize,
    is_query: bool,
    is_call: bool,
    /// It stands in a value, such as a function's argument, with no query between.
    is_in_value: bool,
    callee: Facts,
    /// Where the value begins that these brackets end, unless they hold a row, a table or a list.
    value_at: Option<usize>,
    holds_table: bool,
    /// They stand in a table's place, as in `FROM (a JOIN b USING (c))`.
    is_table: bool,
    /// A name here is being defined, as in `t(a, b)` or after WITH.
    lists_names: bool,
    lists_rows: bool,
    has_local_tables: bool,
    /// The WITH's table that is being defined. In its own query the name means a stored table.
    coming_table: Option<usize>,
    in_between: bool,
    /// The finished arms, and the one that is being read.
    whole: Facts,
    arm: Facts,
    arm_at: Option<usize>,
    /// A group is a run of terms that AND and OR join.
    group_at: usize,
    group_has_value: bool,
    group_truth: Truth,
    branch_truth: Truth,
    term: Facts,
    term_at: usize,
    /// The length and the truth of the brackets that have just been closed.
    last_group: (usize, Truth),
}

/// What lasts from one statement of a text to the next.
pub(crate) struct Surveyor<'t> {
    pub reader: Reader<'t>,
    view: View,
    outer_levels: Vec<Level>,
    /// The latest tables by hash, each with its position in the text.
    tables: [(u64, usize); TABLES_KEPT],
    table_count: usize,
    predecessors: Predecessors,
    sequel: Sequel,
}

impl<'t> Surveyor<'t> {
    pub fn new(reader: Reader<'t>, view: View) -> Self {
        Self {
            reader,
            view,
            outer_levels: Vec::new(),
            tables: [(0, usize::MAX); TABLES_KEPT],
            table_count: 0,
            predecessors: Predecessors::default(),
            sequel: Sequel::First,
        }
    }

    /// `tokens` are a statement, or a stretch of a long one that begins at `position`.
    pub fn survey(&mut self, tokens: &mut [Token], spellings: &[u8], position: usize) {
        let mut level = Level { is_query: true, ..Level::default() };
        match &*tokens {
            [start, first, ..] if start.word == Word::Start => {
                let is_below = self.reader.breaks_line(start.span.end..first.comment_start);
                self.sequel = self.predecessors.sequel(is_below);
                level.arm_at = Some(0);
            }
            // Nothing is known of what came before.
            _ => {
                level.group_has_value = true;
                level.term.set_source(Source::Column);
            }
        }
        let mut walk = Walk {
            surveyor: self,
            tokens,
            spellings,
            position,
            level,
            callee: Facts::default(),
            names: Names::default(),
            literals: Vec::new(),
            folds: Vec::new(),
        };
        (0..walk.tokens.len()).for_each(|at| walk.step(at));
        walk.finish();
        if tokens.last().is_some_and(|last| last.word == Word::End) {
            self.predecessors.add(tokens);
        }
    }

    /// All that the notes on later statements can depend on.
    pub fn state(&self) -> [u64; TABLES_KEPT + 2] {
        std::array::from_fn(|at| match self.tables.get(at) {
            Some(&(hash, _)) => hash,
            None if at == TABLES_KEPT => (self.table_count % TABLES_KEPT) as u64,
            None => self.predecessors.sequel(false) as u64,
        })
    }

    /// Returns whether the text has named the table before.
    fn note_table(&mut self, name: &[u8], position: usize) -> bool {
        let hash = FxBuildHasher.hash_one(name);
        let is_old = self.tables.iter().any(|&(known, at)| known == hash && at < position);
        if !is_old {
            self.tables[self.table_count % TABLES_KEPT] = (hash, position);
            self.table_count += 1;
        }
        is_old
    }
}

struct Walk<'a, 't> {
    surveyor: &'a mut Surveyor<'t>,
    tokens: &'a mut [Token],
    spellings: &'a [u8],
    position: usize,
    level: Level,
    /// The function whose bracket comes next.
    callee: Facts,
    names: Names,
    /// The values whose figures are still unread.
    literals: Vec<usize>,
    folds: Vec<Fold>,
}

impl Walk<'_, '_> {
    fn word(&self, at: usize) -> Word {
        self.tokens.get(at).map_or(Word::Padding, |token| token.word)
    }

    fn spelling(&self, at: usize) -> &[u8] {
        if at < self.tokens.len() { spelling_of(self.tokens, self.spellings, at) } else { b"" }
    }

    fn step(&mut self, at: usize) {
        use Word::*;
        let (word, previous) = (self.word(at), self.word(at.wrapping_sub(1)));
        let sequel = match self.tokens[at].notes.sequel {
            Sequel::InRoutine => Sequel::InRoutine,
            _ => self.surveyor.sequel,
        };
        self.tokens[at].notes = Notes { sequel, ..Notes::default() };
        if matches!(word, Select | Values | Table | Insert | Update | Delete) {
            self.end_local_table();
            self.level.lists_names = false;
            self.level.lists_rows = word == Values;
        } else if word == Comma {
            self.end_local_table();
        } else if word == From && self.is_stray_from(at) {
            self.level.arm.marks |= Facts::SHOWN;
        }
        match word {
            Start => {}
            With if previous == Open && self.word(at + 1) != Equal => {
                (self.level.is_query, self.level.is_in_value) = (true, false);
                (self.level.lists_names, self.level.has_local_tables) = (true, true);
            }
            Open | OpenBracket | CodeOpen => self.open(at, previous),
            Case if previous != EndKeyword => self.open(at, previous),
            Close | CloseBracket | CodeClose => self.close(at),
            EndKeyword if self.word(self.level.opened_at) == Case => self.close(at),
            Between => {
                self.level.in_between = true;
                self.level.term.marks |= Facts::MATCHES | Facts::COMPARES;
            }
            And | AndConstant if self.level.in_between => self.level.in_between = false,
            And | AndConstant => self.end_term(at),
            Or | OrConstant => self.end_branch(at),
            Union | Except => {
                self.end_arm(at);
                self.level.arm_at = Some(at);
                self.level.whole.marks |= Facts::MAY_FAIL;
            }
            From if previous == Distinct => {}
            For | JoinKind if self.level.is_query => _ = self.end_group(at),
            Select | From | Where | Having | On | Join | Comma | When | Then | Else | Group
            | Order | Limit | Offset | Fetch | Returning | Set | Loop | End => {
                self.end_group(at);
                self.level.is_query |= word == Select;
                self.level.is_in_value &= word != Select;
                self.level.arm.marks |= match word {
                    From if self.level.is_query => Facts::FROM,
                    Where | Having => Facts::FILTER,
                    _ => 0,
                };
            }
            _ => self.operand(at, word, previous),
        }
        if self.tokens[at].comment == Comment::LastCode && at > 0 {
            let (before, token) = (&self.tokens[at - 1], &self.tokens[at]);
            self.tokens[at].notes.relation =
                Relation::of_last_comment(before, token, &self.surveyor.reader);
        }
    }

    fn operand(&mut self, at: usize, word: Word, previous: Word) {
        use Word::*;
        let mut facts = Facts::of_token(&self.tokens[at]);
        if self.is_suffix(at, word, previous) && self.extend_constant(at..at + 1, facts) {
            return;
        }
        if word.is_value() {
            facts.marks |= if self.is_empty_list(at) { 0 } else { Facts::VALUE };
            self.literals.push(at);
        } else if matches!(word, True | False | Null) {
            facts.marks = if previous.is_comparison() { Facts::VALUE } else { 0 };
        } else if word.is_type() && previous != Cast && self.word(at + 1) == String {
            facts.marks |= if word == NumericType { Facts::NUMBER } else { Facts::TEXT };
            facts = self.fold(at..at + 2, facts);
        } else if word == Match && previous.expects_operand() {
            // Before a number, `~` inverts its bits.
            facts = Facts::default();
        } else {
            self.name(at, &mut facts);
        }
        if word.is_function() && self.word(at + 1) == Open {
            self.callee = facts;
        } else {
            self.level.term.add(facts);
        }
    }

    /// `NOT IN (NULL)` is what query builders write for an empty list, and no input's place.
    fn is_empty_list(&self, at: usize) -> bool {
        let row = usize::from(self.word(at.wrapping_sub(2)) == Word::Open);
        let before = [3, 2, 1].map(|back| self.word(at.wrapping_sub(back + row)));
        before == [Word::Not, Word::In, Word::Open]
            && self.word(at + row + 2) == Word::OrConstant
            && self.surveyor.reader.first_value(self.tokens[at].span.clone()) == Some(NULL.into())
    }

    fn open(&mut self, at: usize, previous: Word) {
        use Word::*;
        let lists_names = previous.is_function() && self.names_columns(at - 1);
        let is_call = previous.is_function() && !lists_names;
        let value_at = match self.word(at) {
            Case => Some(at),
            CodeOpen => None,
            _ if matches!(previous, Array | Exists | CastKeyword) => Some(at - 1),
            _ if is_call => {
                let before = self.word(at.wrapping_sub(2));
                let is_table = before == JoinKind || self.expects_table(at - 1);
                (!is_table && self.word(at + 1) != Close).then_some(at - 1)
            }
            _ => self.opens_value(at, previous).then_some(at),
        };
        let is_row = previous == Values || (previous == Comma && self.level.lists_rows);
        let inner = Level {
            opened_at: at,
            group_at: at,
            term_at: at,
            value_at,
            holds_table: value_at.is_none() && !is_call && !is_row && !previous.is_type(),
            is_table: self.expects_table(at),
            is_call,
            is_in_value: is_call || value_at.is_some() || self.level.is_in_value,
            lists_names,
            callee: std::mem::take(&mut self.callee),
            term: Facts { source: Source::None, ..Facts::of_token(&self.tokens[at]) },
            ..Level::default()
        };
        self.surveyor.outer_levels.push(std::mem::replace(&mut self.level, inner));
    }

    fn close(&mut self, at: usize) {
        use Word::*;
        let is_one_group = self.level.group_at == self.level.opened_at && !self.level.is_query;
        let is_joined = self.level.term_at != self.level.opened_at;
        let truth = self.end_arm(at);
        let Some(outer) = self.surveyor.outer_levels.pop() else {
            // The bracket was opened before these tokens.
            self.level.group_has_value = true;
            self.level.term.set_source(Source::Column);
            return;
        };
        let closed = std::mem::replace(&mut self.level, outer);
        let Level { opened_at, whole: mut facts, .. } = closed;
        names::forget_after(&mut self.names.local_tables, opened_at);
        facts.source = facts.source.max(Source::Constant);
        if is_joined {
            facts.columns = facts.columns.min(1);
        }
        self.tokens[opened_at].notes.describe(facts);
        self.tokens[at].notes.describe(facts);
        self.level.last_group = (if is_one_group { at + 1 - opened_at } else { 0 }, truth);

        facts.add(closed.callee);
        let (opener, before) = (self.word(opened_at), self.word(opened_at.wrapping_sub(1)));
        // The model tells what query builders write from a probe by the very operands.
        let is_plain = closed.value_at == Some(opened_at) && opener == Open && !closed.is_query;
        let is_condition = is_plain
            && (facts.has(Facts::MATCHES | Facts::ORDERS)
                || (is_joined && is_one_group)
                || (before == In && at == opened_at + 2));
        if facts.is_constant() && !is_condition {
            let is_suffix = opener == OpenBracket || before.is_type();
            if let Some(start) = closed.value_at {
                facts = self.fold(start..at + 1, facts);
            } else if is_suffix && self.extend_constant(opened_at..at + 1, facts) {
                return;
            }
        }
        self.level.term.add(facts);
    }

    /// The token at `end` opens the next term.
    fn end_term(&mut self, end: usize) {
        use Word::*;
        let start = std::mem::replace(&mut self.level.term_at, end);
        let mut facts = std::mem::take(&mut self.level.term);
        if facts.has(Facts::COMPARES) && facts.is_fixed() {
            facts.figure = facts.figure.more_made_up(self.figure_after(start));
        }
        facts.end_comparison();
        let level = &mut self.level;
        let last_group = std::mem::take(&mut level.last_group);
        let Some([opener, term @ ..]) = self.tokens.get(start..end) else { return };
        let word = opener.word;
        if facts.columns > 1 && matches!(opener.clause(), Clause::Where | Clause::On) {
            facts.marks |= Facts::TIE;
        }
        level.arm.add(facts);
        let is_or = matches!(word, Or | OrConstant);
        let is_joined = is_or || matches!(word, And | AndConstant);
        let is_condition = is_joined || matches!(word, Where | Having | On | When);
        if !is_condition && word != Open {
            level.group_has_value |= facts.has(Facts::VALUE) && !facts.is_fixed();
            return;
        }
        let truth = Truth::of_term(term, facts, last_group);
        level.branch_truth = level.branch_truth.and(truth);
        let earlier = &self.tokens[level.group_at..start];
        let relation = match () {
            _ if !is_joined || truth == Truth::Varies => Relation::None,
            _ if !level.group_has_value => Relation::NoValueBefore,
            _ if !is_or || truth == Truth::False => Relation::None,
            _ if !relation::echoes(earlier, term, &self.surveyor.reader) => Relation::None,
            _ if self.tokens[level.group_at].word == Open => Relation::EchoInBrackets,
            _ => Relation::Echo,
        };
        level.group_has_value |= facts.has(Facts::VALUE) && !facts.is_fixed();
        if is_condition {
            let notes = &mut self.tokens[start].notes;
            notes.describe(facts);
            (notes.truth, notes.relation) = (truth, relation);
        }
    }

    fn end_branch(&mut self, end: usize) {
        self.end_term(end);
        let level = &mut self.level;
        level.group_truth = level.group_truth.or(std::mem::take(&mut level.branch_truth));
    }

    fn end_group(&mut self, end: usize) -> Truth {
        self.end_branch(end);
        (self.level.group_at, self.level.group_has_value) = (end, false);
        std::mem::take(&mut self.level.group_truth)
    }

    fn end_arm(&mut self, end: usize) -> Truth {
        let truth = self.end_group(end);
        let arm = std::mem::take(&mut self.level.arm);
        let has_tables = arm.has(Facts::FROM) || self.level.has_local_tables;
        let facts = if !self.level.is_query {
            arm
        } else if arm.has(Facts::TABLE | Facts::CATALOG)
            || (has_tables && arm.query > Query::Tableless)
        {
            if has_tables {
                names::forget_after(&mut self.names.unbound, self.level.opened_at);
            }
            arm.of_query(has_tables)
        } else {
            arm.of_tableless_query(self.binds_its_names(has_tables))
        };
        let level = &mut self.level;
        level.whole.add(facts);
        if let Some(at) = level.arm_at.take() {
            let is_arm = self.tokens[at].word != Word::Start;
            let is_below = at > 0 && {
                let space = self.tokens[at - 1].span.end..self.tokens[at].comment_start;
                self.surveyor.reader.breaks_line(space)
            };
            let notes = &mut self.tokens[at].notes;
            notes.describe(facts);
            notes.relation = Relation::of_query(facts, is_arm, is_below);
        }
        truth
    }

    /// Describes what is still open by what has been read of it.
    fn finish(&mut self) {
        let end = self.tokens.len();
        self.end_arm(end);
        while let Some(outer) = self.surveyor.outer_levels.pop() {
            let inner = std::mem::replace(&mut self.level, outer);
            self.tokens[inner.opened_at].notes.describe(inner.whole);
            self.level.term.add(inner.whole);
            self.level.term.add(inner.callee);
            self.end_arm(end);
        }
        if self.surveyor.view == View::Folded {
            self.note_folds();
        }
    }
}
