//! Turns text into tokens: drops what is data and keeps what is evidence.

mod code;
mod conditions;
mod names;
mod repeats;

use std::ops::ControlFlow;

use crate::comment::Comment;
use crate::constants::{self, Figure, Literal};
use crate::data_read::DataRead;
use crate::key::Keyer;
use crate::lexer::{Dialect, LexemeKind, Quoting};
use crate::limits::{Excess, MAX_BRACKET_DEPTH};
use crate::position::{Clause, History, Scope, StatementState};
use crate::reader::{Piece, Placement, Reader};
use crate::survey::{Notes, Sequel, Surveyor, View};
use crate::tamper::{GuardUse, names_guard_setting};
use crate::token::{Content, Form, Token};
use crate::vocabulary::{self, Word};
use crate::window::{Buffer, Window};

/// What holds for the text as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// Where the tokens depend on content that [`crate::Keyer::text`] leaves out.
    pub data_read: DataRead,
    /// The part of that on which the shape and `guard_use` depend.
    pub data_in_shape: DataRead,
    /// The text ended inside a string, a quoted name or a comment.
    pub unclosed: bool,
    pub guard_use: GuardUse,
}

/// Hands `visit` the windows of `text` in order, in time linear in the text.
pub fn normalise(
    text: &[u8],
    dialect: Dialect,
    visit: &mut dyn FnMut(&Window),
) -> Result<Summary, Excess> {
    read(text, dialect, View::default(), None, visit, &mut |_| {})
}

/// The same, in a model's own view. With a keyer it leaves out most of the statements that would give
/// the windows of an earlier one, after the same neighbour. What is left has the text's scores, but
/// not its fingerprint.
pub fn normalise_for_model(
    text: &[u8],
    dialect: Dialect,
    view: View,
    keyer: Option<&Keyer>,
    visit: &mut dyn FnMut(&Window),
) -> Result<Summary, Excess> {
    read(text, dialect, view, keyer, visit, &mut |_| {})
}

/// Hands `visit` each body of a DO or a function that [`normalise`] reads as code, at any depth.
pub fn bodies(text: &[u8], dialect: Dialect, visit: &mut dyn FnMut(&[u8])) {
    // Past a limit there are no more of them.
    let _ = read(text, dialect, View::default(), None, &mut |_| {}, visit);
}

fn read(
    text: &[u8],
    dialect: Dialect,
    view: View,
    keyer: Option<&Keyer>,
    visit: &mut dyn FnMut(&Window),
    visit_body: &mut dyn FnMut(&[u8]),
) -> Result<Summary, Excess> {
    let reader = Reader::new(text, dialect, Placement::At(0));
    let mut output = Output {
        buffer: Buffer::new(),
        surveyor: Surveyor::new(reader.clone(), view),
        visit,
        visit_body,
        seen_names: names::SeenNames::new(),
        statements: 0,
        guard_use: GuardUse::None,
    };
    let mut normaliser = Normaliser::new(reader, &mut output, History::First, 0);
    normaliser.mark(Word::Start, 0, b"");
    let end = match keyer {
        Some(keyer) => normaliser.read_distinct(text, keyer)?,
        None => normaliser.read_all()?,
    };
    normaliser.end_statement(end);
    let (data_in_shape, unclosed) = (normaliser.reader.data_read.get(), normaliser.reader.unclosed);
    let data_read =
        output.surveyor.reader.data_read.get().spans().fold(data_in_shape, DataRead::with);
    let guard_use =
        if output.statements > 1 { output.guard_use.in_passing() } else { output.guard_use };
    Ok(Summary { data_read, data_in_shape, unclosed, guard_use })
}

/// What the readers of a text and of the code in its literals share.
struct Output<'v> {
    buffer: Buffer,
    surveyor: Surveyor<'v>,
    visit: &'v mut dyn FnMut(&Window),
    visit_body: &'v mut dyn FnMut(&[u8]),
    seen_names: names::SeenNames,
    statements: usize,
    guard_use: GuardUse,
}

/// One pair of brackets, or the statement outside them.
#[derive(Clone, Copy, Default)]
struct Frame {
    scope: Scope,
    conditions: conditions::Conditions,
    /// The word before the opening bracket.
    opener: Word,
    opening: conditions::Opening,
    /// Where the current item began, in a list whose length is data.
    item_start: Option<usize>,
}

struct Normaliser<'t, 'o, 'v> {
    reader: Reader<'t>,
    output: &'o mut Output<'v>,
    statement: StatementState,
    statement_start: usize,
    frame: Frame,
    outer_frames: Vec<Frame>,
    last_literals: [Option<Literal>; 2],
    /// Whether this statement's body is in SQL or PL/pgSQL, once that is known.
    body_is_sql: Option<bool>,
    language_before_body: Option<bool>,
    updates_settings: bool,
    /// Where the last value of a SET ended.
    setting_value_end: Option<usize>,
    /// What lexes as a name here may be data.
    hides_names: bool,
    /// See [`Sequel::InRoutine`].
    in_routine: bool,
    code_depth: usize,
    tally: conditions::Tally,
}

impl<'t, 'o, 'v> Normaliser<'t, 'o, 'v> {
    fn new(
        reader: Reader<'t>,
        output: &'o mut Output<'v>,
        history: History,
        code_depth: usize,
    ) -> Self {
        Self {
            reader,
            statement_start: output.buffer.position(),
            output,
            statement: StatementState::after(history),
            frame: Frame::default(),
            outer_frames: Vec::new(),
            last_literals: [None; 2],
            body_is_sql: None,
            language_before_body: None,
            updates_settings: false,
            setting_value_end: None,
            hides_names: false,
            in_routine: false,
            code_depth,
            tally: conditions::Tally::default(),
        }
    }

    /// Returns the end of the text, with the comments before it.
    fn read_all(&mut self) -> Result<Piece, Excess> {
        loop {
            if let ControlFlow::Break(end) = self.read_statement()? {
                return Ok(end);
            }
        }
    }

    /// Breaks with the end of the text, or continues with the offset of the `;` that it has read.
    fn read_statement(&mut self) -> Result<ControlFlow<Piece, usize>, Excess> {
        loop {
            let piece = self.reader.take();
            match piece.lexeme.kind {
                _ if piece.is_end() => {
                    self.end_item();
                    return self.reader.excess.get().map_or(Ok(ControlFlow::Break(piece)), Err);
                }
                LexemeKind::Name | LexemeKind::QuotedName | LexemeKind::UnicodeName => {
                    self.name(piece)
                }
                LexemeKind::String(_) => self.string(piece)?,
                LexemeKind::Number => self.literal(piece, Word::Number),
                LexemeKind::Parameter => self.spell(piece, Word::Parameter, b"$?"),
                LexemeKind::Operator => self.operator(piece),
                _ if self.reader.code(piece.lexeme) == b";" => {
                    self.end_item();
                    self.end_statement(piece);
                    self.mark(Word::Start, piece.lexeme.end, b";");
                    return Ok(ControlFlow::Continue(piece.lexeme.start));
                }
                _ => self.punctuation(piece)?,
            }
            if self.output.buffer.has_surplus() {
                self.sum_up_so_far();
                self.output.buffer.survey(&mut self.output.surveyor);
                self.output.buffer.hand_on_surplus(self.output.visit);
            }
        }
    }

    fn previous(&self) -> Word {
        self.output.buffer.word(0)
    }

    /// Adds a token whose spelling is already in the buffer.
    fn push(&mut self, piece: Piece, word: Word) {
        let previous = self.previous();
        self.follow_condition(word, previous);
        self.frame.scope.advance(word, previous);
        let subject = self.statement.subject;
        self.statement.advance(word, previous, &self.frame.scope, self.outer_frames.is_empty());
        if self.statement.subject != subject {
            for token in self.output.buffer.unseen_since(self.statement_start) {
                token.set_subject(self.statement.subject);
            }
        }
        self.push_as_is(piece, word);
    }

    fn push_as_is(&mut self, piece: Piece, word: Word) {
        let sequel = if self.in_routine { Sequel::InRoutine } else { Sequel::First };
        self.output.buffer.push(Token {
            word,
            comment: piece.comment,
            form: Form::of(word),
            brackets: 0,
            is_hidden: self.hides_names,
            span: self.reader.place(piece.lexeme.start..piece.lexeme.end),
            comment_start: self.reader.place(piece.comment_start..piece.lexeme.end).start,
            context: self.statement.features(&self.frame.scope),
            content: Content::None,
            notes: Notes { sequel, ..Notes::default() },
            figure: Figure::None,
            spelling_end: 0,
        });
    }

    fn spell(&mut self, piece: Piece, word: Word, spelling: &[u8]) {
        self.output.buffer.spellings.extend_from_slice(spelling);
        self.push(piece, word);
    }

    /// Adds a token that stands for no text.
    fn mark(&mut self, word: Word, at: usize, spelling: &[u8]) {
        let mut piece = Piece { comment: Comment::None, comment_start: at, ..self.reader.ahead };
        (piece.lexeme.start, piece.lexeme.end) = (at, at);
        self.output.buffer.spellings.extend_from_slice(spelling);
        self.push_as_is(piece, word);
    }

    /// Takes the next lexeme as part of the same token as `piece`.
    fn absorb(&mut self, piece: &mut Piece) -> Piece {
        let next = self.reader.take();
        piece.comment = piece.comment.max(next.comment);
        piece.lexeme.end = next.lexeme.end;
        next
    }

    /// Takes `UESCAPE 'c'` as part of the string or name before it.
    fn absorb_escape_clause(&mut self, piece: &mut Piece, quoted: LexemeKind) {
        if matches!(quoted, LexemeKind::UnicodeName | LexemeKind::String(Quoting::Unicode))
            && self.reader.is_next(b"uescape")
        {
            self.absorb(piece);
            if matches!(self.reader.ahead.lexeme.kind, LexemeKind::String(_)) {
                self.absorb(piece);
            }
        }
    }

    fn literal(&mut self, mut piece: Piece, word: Word) {
        let lexeme = piece.lexeme;
        self.note_literal(Literal { lexeme, negative: false });
        self.absorb_escape_clause(&mut piece, lexeme.kind);
        let is_item = self.frame.item_start == Some(self.output.buffer.position());
        self.spell(piece, word, b"?");
        if is_item {
            self.reader.skip_constants(false);
        }
    }

    fn note_literal(&mut self, literal: Literal) {
        self.last_literals = [self.last_literals[1], Some(literal)];
    }

    fn string(&mut self, piece: Piece) -> Result<(), Excess> {
        let may_name_setting = self.updates_settings
            || (self.frame.opener == Word::SetConfig && self.previous() == Word::Open);
        if may_name_setting && names_guard_setting(&self.reader.data(piece.lexeme).bytes) {
            self.note_guard_use(GuardUse::Setting);
            self.spell(piece, Word::Guard, b"'sqlguard.?'");
        } else if !self.look_into(piece)? {
            self.literal(piece, Word::String);
        }
        Ok(())
    }

    fn operator(&mut self, mut piece: Piece) {
        let symbol = self.reader.code(piece.lexeme);
        let (word, spelling) = vocabulary::operator(symbol);
        if word == Word::Sign
            && self.reader.ahead.lexeme.kind == LexemeKind::Number
            && self.previous().expects_operand()
        {
            let lexeme = self.absorb(&mut piece).lexeme;
            self.note_literal(Literal { lexeme, negative: symbol == b"-" });
            return self.spell(piece, Word::Number, b"?");
        }
        self.spell(piece, word, spelling);
    }

    fn punctuation(&mut self, piece: Piece) -> Result<(), Excess> {
        match self.reader.code(piece.lexeme) {
            b"(" => self.open(piece, Word::Open, b"(")?,
            b"[" => self.open(piece, Word::OpenBracket, b"[")?,
            b")" => self.close(piece, Word::Close, b")"),
            b"]" => self.close(piece, Word::CloseBracket, b"]"),
            b"," => {
                self.end_item();
                self.spell(piece, Word::Comma, b",");
                let position = self.output.buffer.position();
                self.frame.item_start = self.frame.item_start.map(|_| position);
            }
            b"::" => self.spell(piece, Word::Cast, b"::"),
            other => self.spell(piece, Word::OtherPunctuation, other),
        }
        Ok(())
    }

    fn open(&mut self, piece: Piece, word: Word, spelling: &[u8]) -> Result<(), Excess> {
        if self.outer_frames.len() == MAX_BRACKET_DEPTH {
            return Err(Excess::Brackets);
        }
        let opener = self.previous();
        let in_list = self.frame.item_start.is_some() || self.frame.scope.clause == Clause::Values;
        let is_list = matches!(opener, Word::In | Word::Values | Word::Array)
            || (in_list && matches!(opener, Word::Comma | Word::Open | Word::OpenBracket));
        let opening = self.opening();
        self.spell(piece, word, spelling);
        self.outer_frames.push(self.frame);
        let item_start = is_list.then_some(opening.position + 1);
        self.frame = Frame {
            scope: self.frame.scope.nested(),
            opener,
            opening,
            item_start,
            ..Frame::default()
        };
        Ok(())
    }

    fn close(&mut self, piece: Piece, word: Word, spelling: &[u8]) {
        self.end_item();
        let closed = self.frame;
        let content =
            if self.outer_frames.is_empty() { Content::None } else { self.sum_up(closed.opening) };
        self.frame = self.outer_frames.pop().unwrap_or(closed);
        self.spell(piece, word, spelling);
        if let Some([last]) = self.output.buffer.last(1) {
            last.content = content;
        }
        if closed.item_start.is_some() && self.frame.item_start.is_none() {
            constants::drop_repeat(&mut self.output.buffer, closed.opening.position);
            if [3, 2, 1].map(|back| self.output.buffer.word(back))
                == [Word::Values, Word::Open, Word::Constants]
            {
                self.reader.skip_constants(true);
            }
        } else if word == Word::Close {
            constants::unwrap_brackets(&mut self.output.buffer);
        }
    }

    fn end_item(&mut self) {
        self.end_operand();
        self.end_condition();
        if let Some(start) = self.frame.item_start {
            constants::fold_item(&mut self.output.buffer, start);
        }
    }

    /// No operator follows the last token.
    fn end_operand(&mut self) {
        if self.output.buffer.word(1).is_comparison() && self.frame.scope.clause != Clause::Set {
            let buffer = &mut self.output.buffer;
            constants::decide_comparison(buffer, self.last_literals, &self.reader);
            // A column compared with itself reads nothing.
            if !buffer.word(1).is_comparison() && buffer.word(0).is_name() {
                self.tally.variables = self.tally.variables.saturating_sub(2);
            }
        }
    }

    fn end_statement(&mut self, end: Piece) {
        if self.previous() == Word::All {
            self.note_guard_use(GuardUse::of_all(&self.statement, self.output.buffer.word(1)));
        }
        self.output.statements += usize::from(!self.statement.is_empty());
        if self.previous() == Word::Start && end.comment == Comment::None {
            self.output.buffer.clear();
        } else {
            self.push_as_is(end, Word::End);
            self.output.buffer.survey(&mut self.output.surveyor);
            self.output.buffer.hand_on_all(self.output.visit);
        }
        self.statement = StatementState::after(self.statement.legacy());
        self.statement_start = self.output.buffer.position();
        self.frame = Frame::default();
        self.outer_frames.clear();
        self.body_is_sql = None;
        self.language_before_body = None;
        self.updates_settings = false;
        self.output.seen_names.forget();
    }

    fn note_guard_use(&mut self, guard_use: GuardUse) {
        let guard_use = if self.code_depth > 0 { guard_use.in_passing() } else { guard_use };
        self.output.guard_use = self.output.guard_use.max(guard_use);
    }
}
