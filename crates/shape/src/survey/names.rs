//! Tells tables and columns from the other words that lex as names, and finds what defines them.
//!
//! A query that reads no stored table is a constant if it defines every name that it uses, as
//! `(SELECT n FROM (VALUES (1)) t(n))` does.

use super::facts::Facts;
use super::{Source, Walk};
use crate::position::Clause;
use crate::vocabulary::Word::{self, *};
use crate::vocabulary::is_built_in;
use crate::window::spelling_of;

/// Built-in functions give their columns these names.
const UNDECLARED: [&[u8]; 3] = [b"key", b"value", b"ordinality"];
const FRAME_WORDS: [&[u8]; 5] = [b"rows", b"range", b"groups", b"unbounded", b"current"];

/// Indexes of tokens, in the order of the text.
#[derive(Default)]
pub(super) struct Names {
    /// The columns that no query has been found to define.
    pub unbound: Vec<usize>,
    /// Aliases, and what else a query could mean by a name.
    pub defined: Vec<usize>,
    /// The tables of each WITH that stands in open brackets.
    pub local_tables: Vec<usize>,
}

fn ends_operand(word: Word) -> bool {
    word.is_name()
        || word.is_value()
        || word.is_type()
        || matches!(word, Close | CloseBracket | Null | True | False | EndKeyword)
}

/// Forgets the tokens after `start`.
pub(super) fn forget_after(indexes: &mut Vec<usize>, start: usize) {
    indexes.truncate(indexes.partition_point(|&at| at <= start));
}

impl Walk<'_, '_> {
    /// Adds to `facts` what the token names in this place, if anything.
    pub(super) fn name(&mut self, at: usize, facts: &mut Facts) {
        let (word, previous) = (self.word(at), self.word(at.wrapping_sub(1)));
        let is_computed =
            matches!(word, Function | SystemFunction) && is_built_in(self.spelling(at));
        if is_computed || (word == Function && self.names_columns(at)) {
            facts.set_source(Source::Constant);
            facts.marks = 0;
        }
        if self.names_columns(at) || (self.level.lists_names && word.may_be_name()) {
            self.define(at, previous);
        } else if self.expects_table(at) {
            self.table(at, is_computed, facts);
        } else if word.may_be_name() && self.is_column(at, previous) {
            self.column(at, facts);
            facts.columns = u8::from(previous != OtherPunctuation);
            facts.marks |= match self.tokens[at].clause() {
                Clause::From => Facts::TIE,
                Clause::Select if !matches!(word, NameAgain | SecretAgain) => Facts::NEW_OUTPUT,
                _ => 0,
            };
        } else if word == Star && self.spelling(at) != b"*" {
            self.column(at, facts);
        } else if word.may_be_name() {
            self.names.defined.push(at);
        }
    }

    pub(super) fn expects_table(&self, at: usize) -> bool {
        let clause = self.tokens[at].clause();
        match self.word(at.wrapping_sub(1)) {
            _ if self.level.lists_names => false,
            From => clause == Clause::From && self.level.is_query,
            Comma => matches!(clause, Clause::From | Clause::On) && self.level.is_query,
            Open => self.level.is_table && clause == Clause::From,
            Join | Update | Into | Table | Truncate | Copy => true,
            _ => false,
        }
    }

    /// A label such as `case` or `distinct` before FROM must not hide the table after it.
    pub(super) fn is_stray_from(&self, at: usize) -> bool {
        match [2, 1].map(|back| self.word(at.wrapping_sub(back))) {
            [before, Distinct] => !matches!(before, Is | Not),
            _ => !self.level.is_query && !self.level.is_call,
        }
    }

    /// Whether the name is that of a subquery or of a WITH's table, before a list of its columns.
    pub(super) fn names_columns(&self, at: usize) -> bool {
        let previous = self.word(at.wrapping_sub(1));
        let is_alias = self.tokens[at].clause() == Clause::From
            && !self.level.is_in_value
            && (previous == As || ends_operand(previous));
        self.word(at).is_function() && (is_alias || self.is_in_with())
    }

    fn is_in_with(&self) -> bool {
        self.level.lists_names && self.level.has_local_tables
    }

    fn define(&mut self, at: usize, previous: Word) {
        self.names.defined.push(at);
        let is_head = |at: usize| matches!(self.word(at + 1), As | Open);
        if self.is_in_with() && matches!(previous, With | Recursive | Comma) && is_head(at) {
            let second = self.level.opened_at + 2;
            if self.word(second) == Recursive && !is_head(second) {
                self.names.local_tables.push(at);
            } else {
                self.level.coming_table = Some(at);
            }
        }
    }

    pub(super) fn end_local_table(&mut self) {
        self.names.local_tables.extend(self.level.coming_table.take());
    }

    fn column(&mut self, at: usize, facts: &mut Facts) {
        facts.set_source(Source::Column);
        self.names.unbound.push(at);
    }

    fn table(&mut self, at: usize, is_computed: bool, facts: &mut Facts) {
        let (word, name) = (self.word(at), spelling_of(self.tokens, self.spellings, at));
        let is_local = |&table: &usize| self.spelling(table) == name;
        if word.is_catalog() && !is_computed {
            facts.marks |= Facts::CATALOG;
        } else if is_computed || (word.is_function() && word != Function) {
            // It reads no table, as `unnest(ARRAY[1])` shows, and it names its own column.
            self.names.defined.push(at);
        } else if matches!(word, Values | Table | JoinKind | CastKeyword)
            || self.word(at + 1) == From
        {
            // The table is still to come, as after `ROWS FROM`.
        } else if word != Function && self.names.local_tables.iter().any(is_local) {
            self.column(at, facts);
        } else if word.may_be_name() || matches!(word, Function | User) {
            let is_old = self.surveyor.note_table(name, self.position + at);
            facts.marks |= if is_old { Facts::OLD_TABLE } else { Facts::NEW_TABLE };
        } else {
            facts.marks |= Facts::SHOWN;
        }
    }

    /// As in `(ROW(1, 2)).f1`. Any other name there may be a function, as in `(5).pg_sleep`.
    pub(super) fn is_row_field(&self, at: usize) -> bool {
        matches!(self.spelling(at), [b'f', b'1'..=b'9'])
    }

    /// Whether the open query defines all the names that it uses.
    pub(super) fn binds_its_names(&mut self, has_tables: bool) -> bool {
        let start = self.level.opened_at;
        while let Some(&used) = self.names.unbound.last().filter(|&&used| used > start) {
            let name = self.spelling(used).split(|&byte| byte == b'.').next().unwrap_or_default();
            let is_numbered = matches!(name.strip_prefix(b"column"), Some([b'1'..=b'9']));
            let mut defined = self.names.defined.iter().rev().take_while(|&&at| at > start);
            let is_bound = is_numbered
                || UNDECLARED.contains(&name)
                || defined.any(|&at| self.spelling(at) == name);
            if !has_tables || !is_bound {
                return false;
            }
            self.names.unbound.pop();
        }
        true
    }

    /// Not an alias, a word such as PLACING, or one side of a column's comparison with itself.
    fn is_column(&self, at: usize, previous: Word) -> bool {
        let is_decided = |word| matches!(word, AlwaysTrue | AlwaysFalse);
        let is_field = self.level.is_call
            && previous == Open
            && self.spelling(at.saturating_sub(2)) == b"extract";
        let is_alias = self.level.lists_names
            || (self.tokens[at].clause() == Clause::From && !self.level.is_in_value);
        !(ends_operand(previous)
            || is_field
            || is_alias
            || matches!(previous, As | Collate | Direction | Over)
            || is_decided(previous)
            || is_decided(self.word(at + 1))
            || self.is_grammar(at, previous))
    }

    /// Whether a word that the vocabulary takes for a name belongs to an expression's syntax.
    fn is_grammar(&self, at: usize, previous: Word) -> bool {
        let callee = if self.level.is_call { self.spelling(self.level.opened_at - 1) } else { b"" };
        let is_window = self.word(self.level.opened_at.wrapping_sub(1)) == Over;
        matches!(previous, Is | Fetch)
            || (is_window && FRAME_WORDS.contains(&self.spelling(at)))
            // A type before its literal, as in `substring('ab' FROM int '2')`.
            || matches!(self.word(at + 1), String | EmptyString)
            || (previous == To && self.word(at.wrapping_sub(2)) != Like)
            || (previous == Not && self.word(at.wrapping_sub(2)) == Is)
            || (previous == With && (self.word(at + 1) == Qualifier || self.spelling(at) == b"ties"))
            || (self.word(at + 1) == With && self.word(at + 3) == Qualifier)
            || (previous == OtherPunctuation && self.is_row_field(at))
            || matches!(self.spelling(at + 1), b"=>" | b":=" | b"without" | b"sets")
            || matches!(
                self.spelling(at),
                b"both" | b"leading" | b"trailing" | b"variadic" | b"collation"
            )
            || (matches!(callee, b"normalize" | b"xmlroot") && previous == Comma)
            || (matches!(callee, b"xmlparse" | b"xmlelement" | b"xmlpi" | b"xmlserialize")
                && previous == Open)
    }
}
