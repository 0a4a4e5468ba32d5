//! One token of a shape, and the features of it that the model sees.

use std::ops::Range;

use crate::comment::Comment;
use crate::context::{Block, Clause, History, Link, Subject, Verb};
use crate::vocabulary::Word;

/// Declares one channel of the model's input. The order of its values is part of the shape version.
macro_rules! channel {
    ($(#[$doc:meta])* $vis:vis enum $name:ident {
        $(#[$first_doc:meta])* $first:ident, $($(#[$value_doc:meta])* $value:ident,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        #[repr(u8)]
        $vis enum $name {
            $(#[$first_doc])* #[default] $first, $($(#[$value_doc])* $value,)*
        }

        impl $name {
            pub(crate) const COUNT: usize = [Self::$first, $(Self::$value,)*].len();
        }
    };
}
pub(crate) use channel;

pub const CHANNELS: usize = 8;

/// A token's word, comment, clause, link, block, verb, history and subject. All zero is padding.
pub type Features = [u8; CHANNELS];

/// How many values each channel has.
pub const CHANNEL_SIZES: [usize; CHANNELS] = [
    Word::COUNT,
    Comment::COUNT,
    Clause::COUNT,
    Link::COUNT,
    Block::COUNT,
    Verb::COUNT,
    History::COUNT,
    Subject::COUNT,
];

#[derive(Clone, Debug)]
pub struct Token {
    pub word: Word,
    pub comment: Comment,
    /// Where it stands in the text. Inside a literal with escapes, that is the whole literal.
    pub span: Range<usize>,
    /// Where the comments before it begin; `span.start` if there are none.
    pub comment_start: usize,
    pub(crate) context: [u8; CHANNELS - 2],
    /// Where its spelling ends in the window's spellings; it begins where the last one ended.
    pub(crate) spelling_end: usize,
}

impl Token {
    pub(crate) fn set_subject(&mut self, subject: Subject) {
        let [.., last] = &mut self.context;
        *last = subject as u8;
    }

    pub fn features(&self) -> Features {
        let [clause, link, block, verb, history, subject] = self.context;
        [self.word as u8, self.comment as u8, clause, link, block, verb, history, subject]
    }
}
