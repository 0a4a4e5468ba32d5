//! One token of a shape, and the features of it that the model sees.

use std::ops::Range;

use crate::comment::Comment;
use crate::constants::Figure;
use crate::position::{Block, Clause, Context, History, Link, Subject, Verb};
use crate::survey::{Device, Notes, Query, Relation, Sequel, Source, Truth};
use crate::vocabulary::Word;

/// Declares one channel of the model's input. Model files depend on the order of its values.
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
            #[allow(dead_code)]
            pub const ALL: &[Self] = &[Self::$first, $(Self::$value,)*];
            pub(crate) const NAMES: &[&str] = &[stringify!($first), $(stringify!($value),)*];
        }
    };
}
pub(crate) use channel;

channel! {
    /// The most telling thing in a pair of brackets, or in the condition after AND, OR or WHEN.
    pub(crate) enum Content { None, Constant, LongConstant, Column, Table, Catalog, Secret, }
}

pub const CHANNELS: usize = 16;

/// A token's value in each channel. All zero is padding.
pub type Features = [u8; CHANNELS];

/// What a model file calls each channel. A released channel keeps its name and its values for good.
pub const CHANNEL_TITLES: [&str; CHANNELS] = [
    "word", "comment", "clause", "link", "block", "verb", "history", "subject", "content",
    "source", "query", "device", "truth", "relation", "sequel", "figure",
];

/// The names of each channel's values.
pub const CHANNEL_NAMES: [&[&str]; CHANNELS] = [
    Word::NAMES,
    Comment::NAMES,
    Clause::NAMES,
    Link::NAMES,
    Block::NAMES,
    Verb::NAMES,
    History::NAMES,
    Subject::NAMES,
    Content::NAMES,
    Source::NAMES,
    Query::NAMES,
    Device::NAMES,
    Truth::NAMES,
    Relation::NAMES,
    Sequel::NAMES,
    Figure::NAMES,
];

/// How many values each channel has.
pub const CHANNEL_SIZES: [usize; CHANNELS] = {
    let (mut sizes, mut channel) = ([0; CHANNELS], 0);
    while channel < CHANNELS {
        sizes[channel] = CHANNEL_NAMES[channel].len();
        channel += 1;
    }
    sizes
};

/// How a value was written. A list has the latest of its items' forms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// The token is no value.
    #[default]
    None,
    /// A bind parameter.
    Bound,
    Quoted,
    /// A number, NULL or a boolean.
    Bare,
}

impl Form {
    pub(crate) fn of(word: Word) -> Self {
        match word {
            Word::Parameter => Self::Bound,
            Word::String => Self::Quoted,
            Word::Number | Word::Null | Word::True | Word::False => Self::Bare,
            _ => Self::None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Token {
    pub word: Word,
    pub comment: Comment,
    pub form: Form,
    /// The pairs of brackets around a literal, which the shape leaves out.
    pub brackets: u8,
    /// It stands in code whose quotes do not balance, so it may be data and is never shown.
    pub is_hidden: bool,
    /// Where it stands in the text. Inside a literal with escapes, that is the whole literal.
    pub span: Range<usize>,
    /// Where the comments before it begin; `span.start` if there are none.
    pub comment_start: usize,
    pub(crate) context: Context,
    pub(crate) content: Content,
    pub(crate) notes: Notes,
    pub(crate) figure: Figure,
    /// Where its spelling ends in the window's spellings; it begins where the last one ended.
    pub(crate) spelling_end: usize,
}

impl Token {
    pub(crate) fn set_subject(&mut self, subject: Subject) {
        let [.., last] = &mut self.context;
        *last = subject as u8;
    }

    pub fn clause(&self) -> Clause {
        Clause::ALL[usize::from(self.context[0])]
    }

    pub(crate) fn verb(&self) -> Verb {
        Verb::ALL[usize::from(self.context[3])]
    }

    /// Whether the model sees it. Of a computed constant it sees only the first token.
    pub fn is_seen(&self) -> bool {
        !self.notes.is_folded_away
    }

    /// The normaliser counts every name for a column or a table. The survey knows which are neither.
    fn seen_as(&self) -> (Word, Content) {
        let is_fixed = self.notes.is_fixed();
        let word = match self.word {
            Word::And if is_fixed => Word::AndConstant,
            Word::Or if is_fixed => Word::OrConstant,
            other => other,
        };
        let content = match self.content {
            Content::Column | Content::Table if is_fixed => Content::LongConstant,
            Content::Catalog if is_fixed && self.notes.source == Source::Constant => {
                Content::LongConstant
            }
            Content::Table if self.notes.query <= Query::Tableless => Content::Column,
            other => other,
        };
        self.notes.stands_as.map_or((word, content), |constant| (constant, Content::None))
    }

    pub fn features(&self) -> Features {
        let [clause, link, block, verb, history, subject] = self.context;
        let (word, content) = self.seen_as();
        let Notes { source, query, device, truth, relation, sequel, .. } = self.notes;
        [
            word as u8,
            self.comment.max(self.notes.comment_within) as u8,
            clause,
            link,
            block,
            verb,
            history,
            subject,
            content as u8,
            source as u8,
            query as u8,
            device as u8,
            truth as u8,
            relation as u8,
            sequel as u8,
            self.figure.max(self.notes.figure) as u8,
        ]
    }
}
