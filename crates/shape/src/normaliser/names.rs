//! Keywords and names. A qualified name is one token.

use std::hash::Hasher;
use std::ops::Range;

use fnv::FnvHasher;

use super::Normaliser;
use crate::lexer::{Lexeme, LexemeKind, continues_name, starts_name};
use crate::limits::MAX_NAME;
use crate::position::{Clause, History, Verb};
use crate::reader::Piece;
use crate::tamper::{GuardUse, names_guard_setting};
use crate::token::Form;
use crate::vocabulary::{self, Meanings, Word, meanings, sensitivity};

/// The names that this statement has used lately, by hash.
pub(super) struct SeenNames {
    tags: [u16; 256],
    any: bool,
}

impl SeenNames {
    pub fn new() -> Self {
        Self { tags: [0; 256], any: false }
    }

    pub fn forget(&mut self) {
        if self.any {
            *self = Self::new();
        }
    }

    /// Returns whether the name was there already.
    fn note(&mut self, name: &[u8]) -> bool {
        let mut hasher = FnvHasher::default();
        hasher.write(name);
        let hash = hasher.finish();
        let tag = (hash >> 16) as u16 | 1;
        self.any = true;
        std::mem::replace(&mut self.tags[usize::from((hash ^ hash >> 8) as u8)], tag) == tag
    }
}

impl Normaliser<'_, '_, '_> {
    pub(super) fn name(&mut self, mut piece: Piece) {
        let start = self.output.buffer.spellings.len();
        let is_bare = piece.lexeme.kind == LexemeKind::Name;
        let (mut last, mut known) = self.spell_part(piece.lexeme, &mut piece);
        let mut qualifier = start..start;
        while self.reader.is_next(b".") && self.output.buffer.spellings.len() - start < MAX_NAME {
            self.absorb(&mut piece);
            self.output.buffer.spellings.push(b'.');
            match self.reader.ahead.lexeme.kind {
                LexemeKind::Name | LexemeKind::QuotedName | LexemeKind::UnicodeName => {
                    let part = self.absorb(&mut piece).lexeme;
                    qualifier = last;
                    (last, known) = self.spell_part(part, &mut piece);
                }
                LexemeKind::Operator => {
                    let operator = self.absorb(&mut piece).lexeme;
                    let symbol = self.reader.code(operator);
                    return self.spell(piece, vocabulary::operator(symbol).0, symbol);
                }
                _ => break,
            }
        }

        let is_call = self.reader.is_next(b"(");
        let keyword = known.keyword.filter(|_| is_bare && qualifier.is_empty());
        if keyword.is_none() && self.expects_setting_value() {
            self.output.buffer.spellings.truncate(start);
            self.spell(piece, Word::String, b"?");
            if let Some([value]) = self.output.buffer.last(1) {
                value.form = Form::Bare;
            }
            self.setting_value_end = Some(self.output.buffer.position());
            return;
        }
        let word = match keyword {
            Some(keyword) if self.is_tested_column(keyword) => {
                self.identifier(qualifier, last, known, false)
            }
            Some(keyword) if !is_call || known.function.is_none() => keyword,
            _ => self.identifier(qualifier, last, known, is_call),
        };
        if word == Word::Handle || self.is_data_keyword(word) {
            self.output.buffer.spellings.truncate(start);
            self.output.buffer.spellings.push(b'?');
        }
        // COLLATE and OPERATOR bind tighter than a comparison.
        if keyword.is_some() && !matches!(word, Word::Collate | Word::Operator | Word::Escape) {
            self.end_operand();
        }
        match word {
            Word::Select => self.frame.item_start = None,
            Word::Language => self.note_language(),
            Word::Settings if self.previous() == Word::Update => self.updates_settings = true,
            _ => {}
        }
        self.push(piece, word);
    }

    /// Spells one part of a name as the server folds it. Returns where it lies, without quotes.
    fn spell_part(&mut self, lexeme: Lexeme, whole: &mut Piece) -> (Range<usize>, Meanings) {
        self.absorb_escape_clause(whole, lexeme.kind);
        let spellings = &mut self.output.buffer.spellings;
        let start = spellings.len();
        if lexeme.kind == LexemeKind::Name {
            spellings.extend(self.reader.code(lexeme).iter().map(u8::to_ascii_lowercase));
            drop_temporary_number(spellings, start);
            return (start..spellings.len(), meanings(&spellings[start..]));
        }
        let name = self.reader.quoted_name(lexeme);
        let known = meanings(&name);
        let needs_no_quotes = known.keyword.is_none()
            && name.first().is_some_and(|&byte| starts_name(byte))
            && name.iter().all(|&byte| continues_name(byte) && !byte.is_ascii_uppercase());
        if needs_no_quotes {
            spellings.extend_from_slice(&name);
            drop_temporary_number(spellings, start);
            return (start..spellings.len(), known);
        }
        spellings.push(b'"');
        for &byte in name.iter() {
            spellings.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == b'"')));
        }
        spellings.push(b'"');
        (start + 1..spellings.len() - 1, known)
    }

    fn identifier(
        &mut self,
        qualifier: Range<usize>,
        name: Range<usize>,
        known: Meanings,
        is_call: bool,
    ) -> Word {
        let previous = self.previous();
        let spellings = &self.output.buffer.spellings;
        let (qualifier, name) = (&spellings[qualifier], &spellings[name]);
        let is_setting = qualifier.eq_ignore_ascii_case(b"sqlguard") || names_guard_setting(name);
        if is_setting || matches!(name, b"sqlguard" | b"pg_sqlguard") {
            let changes =
                matches!(name, b"allow" | b"import_policy" | b"load_model" | b"revert_model");
            self.note_guard_use(GuardUse::of_name(&self.statement, previous, is_setting));
            return if changes { Word::GuardChange } else { Word::Guard };
        }
        // The bracket after a table's name holds its columns.
        let is_call = is_call && !matches!(previous, Word::Into | Word::Table | Word::Copy);
        let is_type = previous == Word::Cast
            || (self.frame.opener == Word::CastKeyword && previous == Word::As)
            || (previous.expects_operand()
                && matches!(self.reader.ahead.lexeme.kind, LexemeKind::String(_)));
        let is_system = name.starts_with(b"pg_");
        match known {
            _ if self.expects_handle(previous) => Word::Handle,
            _ if is_type => known.type_name.unwrap_or(Word::OtherType),
            Meanings { function: Some(word), .. } if is_call => word,
            _ if is_call && is_system => Word::SystemFunction,
            _ if is_call => Word::Function,
            _ if qualifier == b"information_schema" => Word::InformationSchema,
            Meanings { relation: Some(word), .. } => word,
            _ if is_system => Word::Catalog,
            _ => match (sensitivity(name), self.output.seen_names.note(name)) {
                (Some(Word::Secret), true) => Word::SecretAgain,
                (_, true) => Word::NameAgain,
                (word, false) => word.unwrap_or(Word::Name),
            },
        }
    }

    /// Words such as `partition`, `zone` and `operator` are not reserved, and do name columns.
    fn is_tested_column(&self, keyword: Word) -> bool {
        use Word::*;
        let (previous, ahead) = (self.previous(), self.reader.ahead.lexeme);
        let is_test = || {
            let tests: [&[u8]; 5] = [b"is", b"in", b"like", b"ilike", b"between"];
            tests.iter().any(|test| self.reader.code(ahead).eq_ignore_ascii_case(test))
        };
        matches!(keyword, Qualifier | Over | Operator | Interval | Escape | Values | Recursive)
            && matches!(previous, Where | And | Or | Having | On | When | Open)
            && (ahead.kind == LexemeKind::Operator || (ahead.kind == LexemeKind::Name && is_test()))
    }

    /// `SET app.key = "secret"` takes the name as a string.
    fn expects_setting_value(&self) -> bool {
        let buffer = &self.output.buffer;
        match buffer.word(0) {
            Word::Equal | Word::To => {
                matches!(buffer.word(2), Word::Set | Word::Scope)
                    && !buffer.word(1).is_syntax()
                    && (self.frame.scope.clause != Clause::Set
                        || matches!(buffer.word(3), Word::Loop | Word::Then | Word::Else))
            }
            Word::Comma => self.setting_value_end == Some(buffer.position() - 1),
            _ => false,
        }
    }

    /// Drivers number or randomise these names.
    fn expects_handle(&self, previous: Word) -> bool {
        let [first, second] = self.statement.opening;
        self.statement.history != History::Body
            && (self.statement.verb == Verb::Cursor
                || matches!(first, Word::Savepoint | Word::Rollback)
                || (matches!(previous, Word::Declare | Word::Prepare | Word::Execute)
                    && second == Word::Padding))
    }

    /// Drivers inline NULL and booleans where other values stand as literals.
    fn is_data_keyword(&self, word: Word) -> bool {
        matches!(word, Word::Null | Word::True | Word::False) && self.previous().is_comparison()
    }
}

/// The server numbers temporary schemas by session, and its own temporary tables by OID.
fn drop_temporary_number(spellings: &mut Vec<u8>, start: usize) {
    const PREFIX: &[u8] = b"pg_temp_";
    if let Some(number @ [_, ..]) = spellings[start..].strip_prefix(PREFIX)
        && number.iter().all(|&byte| byte.is_ascii_digit() || byte == b'_')
    {
        spellings.truncate(start + PREFIX.len());
        spellings.push(b'n');
    }
}
