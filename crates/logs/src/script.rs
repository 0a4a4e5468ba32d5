//! SQL scripts, pg_dump's among them.
//!
//! A text ends at a semicolon that ends its line. Statements that share a line stay together, as
//! they were if a client sent that line.

use sqlguard_shape::Dialect;
use sqlguard_shape::lexer::{LexemeKind, Lexer};

use crate::session::{Session, Source};
use crate::sink::{Extent, Position, Sink};
use crate::{Mention, Parser, line_length};

#[derive(Default)]
pub struct Script {
    /// The COPY whose data is being passed over.
    copy_data: Option<Position>,
    /// It is no longer known what is inside quotes.
    is_lost: bool,
}

impl Parser for Script {
    fn take(&mut self, text: &[u8], is_last: bool, sink: &mut Sink) -> Option<usize> {
        let line = &text[..line_length(text, is_last)?];
        if self.copy_data.is_some() {
            self.copy_data.take_if(|_| line.trim_ascii_end() == b"\\.");
            return Some(line.len());
        }
        // psql's own commands, and the lines between statements.
        if matches!(line.trim_ascii_start(), [] | [b'\\', ..] | [b'-', b'-', ..]) {
            return Some(line.len());
        }
        let (mut brackets, mut blocks, mut previous, mut mention) =
            (0_usize, 0_usize, &b""[..], Mention::Ran);
        let (mut end, mut copies, mut reads_data) = (None, false, false);
        for lexeme in Lexer::new(text, Dialect { major: 18, standard_strings: true }) {
            let is_comment =
                matches!(lexeme.kind, LexemeKind::LineComment | LexemeKind::BlockComment);
            if end.is_some_and(|end| text[end..lexeme.start].contains(&b'\n')) {
                break;
            }
            let word = &text[lexeme.start..lexeme.end];
            let is = |wanted: &[u8]| word.eq_ignore_ascii_case(wanted);
            match word {
                b"(" => brackets += 1,
                b")" => brackets = brackets.saturating_sub(1),
                _ if is(b"atomic") && previous.eq_ignore_ascii_case(b"begin") => blocks += 1,
                _ if is(b"case") && blocks > 0 => blocks += 1,
                _ if is(b"end") => blocks = blocks.saturating_sub(1),
                _ if is(b"copy") => copies = true,
                _ => reads_data |= copies && is(b"stdin") && previous.eq_ignore_ascii_case(b"from"),
            }
            if lexeme.unclosed {
                mention = Mention::Unparsed;
            }
            end = match word {
                b"\\" => Some(lexeme.start + line_length(&text[lexeme.start..], is_last)? - 1),
                b";" if brackets + blocks == 0 => Some(lexeme.end),
                _ => end.filter(|_| is_comment).map(|_| lexeme.end),
            };
            // A command such as \gset sends the statement before it.
            if word == b"\\" {
                break;
            }
            previous = word;
        }
        let end = end.or(is_last.then_some(text.len()))?;
        let length = end + line_length(&text[end..], is_last)?;
        if mention == Mention::Unparsed {
            sink.damage("a string, quoted name or comment is never closed");
        }
        self.copy_data = reads_data.then_some(sink.position);
        let (statement, source) =
            (text[..length].trim_ascii_end(), Source::Fields(Session::default()));
        let extent = if self.is_lost { Extent::Doubtful } else { Extent::Whole };
        sink.with_extent(extent, |sink| sink.statement(statement, mention, source));
        Some(length)
    }

    fn lose_place(&mut self) {
        self.is_lost = true;
    }

    fn finish(&mut self, sink: &mut Sink) {
        if let Some(position) = self.copy_data {
            sink.position = position;
            sink.damage("the data of this COPY never ends");
        }
    }
}
