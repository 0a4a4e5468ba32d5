//! Where every parser puts what it has read.

use std::borrow::Cow;

use sqlguard_shape::Dialect;
use sqlguard_shape::lexer::{LexemeKind, Lexer};

use crate::repeats::Repeats;
use crate::session::Source;
use crate::{Entry, Event, Mention, Place, pattern};

/// Where a record begins, and when syslog or the like received it.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub place: Place,
    time: Option<[u8; 19]>,
}

impl Position {
    /// A time with no year, as in a traditional syslog file, is left out.
    pub fn at_time(self, text: &[u8]) -> Self {
        let found = pattern!(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d").find(text);
        Self { time: found.and_then(|time| time.as_bytes().try_into().ok()).or(self.time), ..self }
    }
}

/// How much of the record in hand is there.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    Whole,
    /// Some may be missing, as when the file ends without a newline.
    Doubtful,
    /// Some is missing, and that is reported.
    Cut,
}

pub struct Sink<'a> {
    pub position: Position,
    pub repeats: &'a mut Repeats,
    /// How many logs are wrapped around the record in hand.
    pub depth: usize,
    extent: Extent,
    visit: &'a mut dyn FnMut(u64, Event),
}

impl<'a> Sink<'a> {
    pub fn new(repeats: &'a mut Repeats, visit: &'a mut dyn FnMut(u64, Event)) -> Self {
        let position = Position::default();
        Self { position, repeats, depth: 0, extent: Extent::Whole, visit }
    }

    pub fn with_extent(&mut self, extent: Extent, read: impl FnOnce(&mut Self)) {
        let outer = self.extent;
        self.extent = extent.max(outer);
        read(self);
        self.extent = outer;
    }

    pub fn statement(&mut self, text: &[u8], mention: Mention, source: Source) {
        let is_doubtful = self.extent != Extent::Whole && mention != Mention::Unparsed;
        let text =
            if is_doubtful && self.extent == Extent::Cut { closed(text) } else { text.into() };
        let entry = Entry {
            statement: &text,
            mention: if is_doubtful { Mention::Partial } else { mention },
            source,
            receipt_time: self.position.time.as_ref().map_or(b"", |time| time),
        };
        (self.visit)(self.position.place.line, Event::Statement(entry));
    }

    pub fn damage(&mut self, why: &'static str) {
        if self.extent != Extent::Cut {
            (self.visit)(self.position.place.line, Event::Damaged(why));
        }
    }
}

/// A string or comment that the cut left open would look like a probe.
fn closed(text: &[u8]) -> Cow<'_, [u8]> {
    let Some(open) = Lexer::new(text, Dialect::default()).last().filter(|last| last.unclosed)
    else {
        return text.into();
    };
    let stand_in: &[u8] = match open.kind {
        LexemeKind::String(_) => b"''",
        LexemeKind::BlockComment => b"",
        _ => b"x",
    };
    [&text[..open.start], stand_in].concat().into()
}
