//! Lexemes for the normaliser: one ahead, each with the comments before it.
//!
//! The cache key leaves out the content of literals and of block comments. Every look at that
//! content goes through this reader, which notes where, so that the cache can compare that too.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;

use crate::comment::{Comment, classify_block, classify_line};
use crate::data_read::DataRead;
use crate::lexer::{Dialect, Lexeme, LexemeKind, Lexer};
use crate::limits::{Excess, MAX_NAME};
use crate::literal::{self, Value};

pub(crate) const NULL: &[u8] = b"null";

#[derive(Clone, Copy)]
pub(crate) struct Piece {
    /// An empty lexeme at the end of the text.
    pub lexeme: Lexeme,
    pub comment: Comment,
    pub comment_start: usize,
}

impl Piece {
    pub fn is_end(&self) -> bool {
        self.lexeme.start == self.lexeme.end
    }
}

/// Where the text being read lies in the outermost text.
#[derive(Clone)]
pub(crate) enum Placement {
    At(usize),
    /// Somewhere in this literal, whose escapes were decoded.
    Within(Range<usize>),
}

#[derive(Clone)]
pub(crate) struct Reader<'a> {
    text: &'a [u8],
    pub dialect: Dialect,
    placement: Placement,
    lexer: Lexer<'a>,
    pub ahead: Piece,
    pub data_read: Cell<DataRead>,
    pub unclosed: bool,
    pub excess: Cell<Option<Excess>>,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a [u8], dialect: Dialect, placement: Placement) -> Self {
        let mut reader = Self {
            text,
            dialect,
            placement,
            lexer: Lexer::new(text, dialect),
            ahead: Piece { lexeme: empty_lexeme(0), comment: Comment::None, comment_start: 0 },
            data_read: Cell::default(),
            unclosed: false,
            excess: Cell::new(None),
        };
        reader.take();
        reader
    }

    /// Goes on with what follows this `;`.
    pub fn resume_after(&mut self, semicolon: usize) {
        self.lexer = Lexer::starting_at(self.text, semicolon + 1, self.dialect);
        self.ahead.lexeme = Lexeme { start: semicolon, ..empty_lexeme(semicolon + 1) };
        self.take();
    }

    #[inline]
    pub fn take(&mut self) -> Piece {
        let taken = self.ahead;
        let lexeme = self.next_lexeme();
        self.ahead = Piece { lexeme, comment: Comment::None, comment_start: lexeme.start };
        if matches!(lexeme.kind, LexemeKind::LineComment | LexemeKind::BlockComment)
            || lexeme.hides_comment
        {
            self.pass_comments(taken.lexeme);
        }
        taken
    }

    fn next_lexeme(&mut self) -> Lexeme {
        let lexeme = self.lexer.next().unwrap_or(empty_lexeme(self.text.len()));
        self.unclosed |= lexeme.unclosed;
        if lexeme.end - lexeme.start > MAX_NAME
            && matches!(
                lexeme.kind,
                LexemeKind::Name
                    | LexemeKind::QuotedName
                    | LexemeKind::UnicodeName
                    | LexemeKind::Operator
            )
        {
            self.excess.set(Some(Excess::Name));
            return empty_lexeme(self.text.len());
        }
        lexeme
    }

    #[cold]
    fn pass_comments(&mut self, code: Lexeme) {
        use LexemeKind::{QuotedName, String};
        let (code_end, follows_quote) = (code.end, matches!(code.kind, String(_) | QuotedName));
        let mut beside = true;
        let mut previous_end = code_end;
        loop {
            let lexeme = self.ahead.lexeme;
            beside &=
                memchr::memchr2(b'\n', b'\r', &self.text[previous_end..lexeme.start]).is_none();
            let comment = match lexeme.kind {
                // Comments before the first token have nothing to cut off.
                LexemeKind::LineComment | LexemeKind::BlockComment if code_end == 0 => {
                    Comment::None
                }
                LexemeKind::BlockComment => classify_block(self.text, lexeme),
                LexemeKind::LineComment => classify_line(self.text, lexeme, beside, follows_quote),
                _ => break,
            };
            self.ahead.comment = self.ahead.comment.max(comment);
            previous_end = lexeme.end;
            self.ahead.lexeme = self.next_lexeme();
        }
        if self.ahead.lexeme.hides_comment {
            self.ahead.comment = self.ahead.comment.max(self.hidden_comment(self.ahead.lexeme));
        }
    }

    /// The most telling comment between the parts of a continued string.
    fn hidden_comment(&self, string: Lexeme) -> Comment {
        self.note_read(string.start..string.end);
        let LexemeKind::String(quoting) = string.kind else { return Comment::None };
        let mut worst = Comment::None;
        let mut at =
            string.start + memchr::memchr(b'\'', &self.text[string.start..]).unwrap_or(0) + 1;
        while let Some(end) = self.lexer.string_part_end(at, quoting)
            && let Some((next, _)) = self.lexer.continuation(end)
        {
            for comment in Lexer::starting_at(&self.text[..next - 1], end, self.dialect) {
                worst = worst.max(classify_line(self.text, comment, true, true));
            }
            at = next;
        }
        worst
    }

    /// Passes over `, (1, 'a')` for as long as such rows follow, or with `rows` unset over `, 1`.
    /// The normaliser would fold them away too; this makes bulk loads cheap.
    pub fn skip_constants(&mut self, rows: bool) {
        while self.is_next(b",") && self.ahead.comment == Comment::None {
            let mut lexer = self.lexer.clone();
            if rows && lexer.take_mark(b'(').is_none() {
                return;
            }
            loop {
                let is_constant = lexer.next().is_some_and(|value| match value.kind {
                    LexemeKind::Number | LexemeKind::Parameter => true,
                    LexemeKind::String(_) => !value.hides_comment && !value.unclosed,
                    _ => self.code(value).eq_ignore_ascii_case(NULL),
                });
                if !is_constant {
                    return;
                } else if !rows || lexer.take_mark(b')').is_some() {
                    break;
                } else if lexer.take_mark(b',').is_none() {
                    return;
                }
            }
            // The last one is read in the usual way, with whatever follows it.
            let Some(comma) = lexer.take_mark(b',') else { return };
            self.ahead =
                Piece { lexeme: comma, comment: Comment::None, comment_start: comma.start };
            self.lexer = lexer;
        }
    }

    /// The text of a name, operator or punctuation mark; nothing for a literal.
    pub fn code(&self, lexeme: Lexeme) -> &'a [u8] {
        match lexeme.kind {
            LexemeKind::String(_) | LexemeKind::Number => b"",
            _ => &self.text[lexeme.start..lexeme.end],
        }
    }

    pub fn is_next(&self, code: &[u8]) -> bool {
        self.code(self.ahead.lexeme).eq_ignore_ascii_case(code)
    }

    pub fn note_read(&self, span: Range<usize>) {
        self.data_read.set(self.data_read.get().with(span));
    }

    /// The value of a string or the digits of a number.
    pub fn data(&self, lexeme: Lexeme) -> Value<'a> {
        self.decode(lexeme, self.unicode_escape(lexeme))
    }

    fn decode(&self, lexeme: Lexeme, escape: u8) -> Value<'a> {
        self.note_read(lexeme.start..lexeme.end);
        literal::string_value(self.text, lexeme, escape, self.dialect).unwrap_or_else(|_| {
            self.excess.set(Some(Excess::Memory));
            Value::default()
        })
    }

    /// The first literal in a stretch of the text, without its sign.
    pub fn first_value(&self, span: Range<usize>) -> Option<Cow<'a, [u8]>> {
        self.note_read(span.clone());
        let mut lexemes = Lexer::starting_at(self.text.get(..span.end)?, span.start, self.dialect);
        lexemes.find_map(|lexeme| match lexeme.kind {
            LexemeKind::Number | LexemeKind::String(_) => Some(self.data(lexeme).bytes),
            _ => self.code(lexeme).eq_ignore_ascii_case(NULL).then_some(NULL.into()),
        })
    }

    pub fn comments(&self, span: Range<usize>) -> &'a [u8] {
        self.note_read(span.clone());
        self.text.get(span).unwrap_or_default()
    }

    /// Whether a line ends between two tokens. Rows that were dropped as repeats may lie there.
    pub fn breaks_line(&self, gap: Range<usize>) -> bool {
        let between = self.text.get(gap.clone()).unwrap_or_default();
        if !between.trim_ascii().is_empty() {
            self.note_read(gap);
        }
        between.contains(&b'\n')
    }

    pub fn quoted_name(&self, lexeme: Lexeme) -> Cow<'a, [u8]> {
        let is_unicode = lexeme.kind == LexemeKind::UnicodeName;
        literal::quoted_name(
            self.text,
            lexeme,
            if is_unicode { self.unicode_escape(lexeme) } else { 0 },
        )
    }

    /// The character that a following UESCAPE names.
    fn unicode_escape(&self, lexeme: Lexeme) -> u8 {
        let mut following =
            Lexer::starting_at(self.text, lexeme.end, self.dialect).filter(|next| {
                !matches!(next.kind, LexemeKind::LineComment | LexemeKind::BlockComment)
            });
        if self.text[lexeme.start] | 0x20 == b'u'
            && following.next().is_some_and(|next| self.code(next).eq_ignore_ascii_case(b"uescape"))
            && let Some(string) = following.next()
        {
            let value = self.decode(string, b'\\');
            return value.bytes.first().copied().filter(u8::is_ascii).unwrap_or(b'\\');
        }
        b'\\'
    }

    pub fn place(&self, span: Range<usize>) -> Range<usize> {
        match &self.placement {
            Placement::At(offset) => offset + span.start..offset + span.end,
            Placement::Within(literal) => literal.clone(),
        }
    }

    pub fn placement_of(&self, lexeme: Lexeme, value: &Value) -> Placement {
        match (&self.placement, value.offset) {
            (Placement::At(outer), Some(inner)) => Placement::At(outer + inner),
            _ => Placement::Within(self.place(lexeme.start..lexeme.end)),
        }
    }
}

fn empty_lexeme(at: usize) -> Lexeme {
    Lexeme {
        kind: LexemeKind::Punctuation,
        start: at,
        end: at,
        unclosed: false,
        hides_comment: false,
    }
}
