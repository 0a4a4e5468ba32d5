//! What a piece of a statement reads and does, however deep in it that stands.

use crate::constants::Figure;
use crate::token::{Form, Token, channel};
use crate::vocabulary::Word;

channel! {
    /// What a piece depends on, outside its subqueries. The latest in this list counts.
    pub(crate) enum Source {
        None,
        Constant,
        /// A function of the application or of an extension, which may read tables.
        Call,
        Clock,
        /// The server's version, user, database or settings.
        Server,
        Parameter,
        Column,
    }
}

channel! {
    /// The most telling query in a piece.
    pub(crate) enum Query {
        None,
        Tableless,
        /// It compares one column with another, as joins and correlated subqueries do.
        Tied,
        Filtered,
        Unfiltered,
        Catalog,
    }
}

channel! {
    /// The most telling operation in a piece.
    pub(crate) enum Device {
        None, Concatenation, Case, Conversion, Pattern, Length, Substring, Character, Load, Sleep,
        ServerAccess,
    }
}

impl Device {
    pub fn of(word: Word) -> Self {
        use Word::*;
        match word {
            Concatenate | Concat | Gather => Self::Concatenation,
            Case => Self::Case,
            NumericType | Convert => Self::Conversion,
            Like | Match => Self::Pattern,
            Length | Position => Self::Length,
            Substring => Self::Substring,
            Character | CharacterCode => Self::Character,
            Series | Repeat => Self::Load,
            Sleep => Self::Sleep,
            SetConfig | File | Signal | RunQuery | DumpXml | Remote | GuardChange => {
                Self::ServerAccess
            }
            _ => Self::None,
        }
    }
}

impl Source {
    pub fn of(word: Word) -> Self {
        use Word::*;
        match word {
            Function | SystemFunction => Self::Call,
            Now | Volatile => Self::Clock,
            Version | Identity | Setting | WhoAmI | User => Self::Server,
            Parameter => Self::Parameter,
            // Each group of rows has its own.
            Count | Extreme => Self::Column,
            _ => Self::Constant,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Facts {
    pub source: Source,
    /// What `source` would be without the columns.
    pub other_source: Source,
    pub query: Query,
    pub device: Device,
    /// The most made-up literal in a comparison of constants.
    pub figure: Figure,
    /// How many columns one comparison names.
    pub columns: u8,
    pub marks: u32,
}

impl Facts {
    /// A place where an application could have pasted an input.
    pub const VALUE: u32 = 1;
    pub const FROM: u32 = 1 << 1;
    pub const FILTER: u32 = 1 << 2;
    pub const TIE: u32 = 1 << 3;
    pub const CATALOG: u32 = 1 << 4;
    /// A table that the text has named before, and one that it has not.
    pub const OLD_TABLE: u32 = 1 << 5;
    pub const NEW_TABLE: u32 = 1 << 6;
    /// The select list has a column that the statement has not named before.
    pub const NEW_OUTPUT: u32 = 1 << 7;
    /// It tests for equality, membership or a pattern.
    pub const MATCHES: u32 = 1 << 8;
    pub const ORDERS: u32 = 1 << 9;
    /// The term that is being read compares two values.
    pub const COMPARES: u32 = 1 << 10;
    /// The model must see it whole: it writes, names a secret or a catalog, or is not understood.
    pub const SHOWN: u32 = 1 << 11;
    /// These say what a constant is made of.
    pub const NUMBER: u32 = 1 << 12;
    pub const TEXT: u32 = 1 << 13;
    pub const COMPARED: u32 = 1 << 14;
    pub const QUERIED: u32 = 1 << 15;
    /// It divides, converts to a number, or may give two rows where one is wanted.
    pub const MAY_FAIL: u32 = 1 << 16;
    /// It makes many rows or a long text, and it makes one small value of such.
    pub const REPEATS: u32 = 1 << 17;
    pub const REDUCES: u32 = 1 << 18;

    pub const TABLE: u32 = Self::OLD_TABLE | Self::NEW_TABLE;
    const INGREDIENTS: u32 = Self::NUMBER
        | Self::TEXT
        | Self::COMPARED
        | Self::QUERIED
        | Self::MAY_FAIL
        | Self::REPEATS
        | Self::REDUCES;

    /// What a token says wherever it stands.
    pub fn of_token(token: &Token) -> Self {
        use Word::*;
        let marks = match token.word {
            Number | Zero | One => Self::NUMBER,
            Constants if token.form == Form::Bare => Self::NUMBER,
            String | EmptyString | Constants => Self::TEXT,
            Equal | NotEqual | AlwaysTrue | AlwaysFalse | In | Like | Match => {
                Self::MATCHES | Self::COMPARES
            }
            Is => Self::MATCHES,
            Ordering => Self::ORDERS | Self::COMPARES,
            Divide | NumericType | Convert => Self::MAY_FAIL,
            Series | Repeat | Recursive => Self::REPEATS,
            Count | Extreme | Length | Digest => Self::REDUCES,
            Insert | Update | Delete | Into | LargeObject | CodeOpen => Self::SHOWN,
            Secret | SecretAgain | Sensitive => Self::SHOWN,
            word if word.is_catalog() => Self::SHOWN,
            _ => 0,
        };
        let mut facts = Self { device: Device::of(token.word), marks, ..Self::default() };
        let is_bound = token.form == Form::Bound;
        facts.set_source(if is_bound { Source::Parameter } else { Source::of(token.word) });
        facts
    }

    pub fn has(self, marks: u32) -> bool {
        self.marks & marks != 0
    }

    pub fn set_source(&mut self, source: Source) {
        self.source = source;
        if source != Source::Column {
            self.other_source = source;
        }
    }

    pub fn add(&mut self, other: Self) {
        self.source = self.source.max(other.source);
        self.other_source = self.other_source.max(other.other_source);
        self.query = self.query.max(other.query);
        self.device = self.device.max(other.device);
        self.figure = self.figure.more_made_up(other.figure);
        self.columns = self.columns.saturating_add(other.columns);
        self.marks |= other.marks;
    }

    pub fn end_comparison(&mut self) {
        if self.has(Self::COMPARES) {
            self.marks = (self.marks & !Self::COMPARES) | Self::COMPARED;
        }
    }

    /// Whether it has the same value for every row, whatever the tables hold.
    pub fn is_fixed(self) -> bool {
        self.source < Source::Parameter && self.query <= Query::Tableless
    }

    /// Whether the text alone gives its value, and computing that does nothing else.
    pub fn is_constant(self) -> bool {
        self.source <= Source::Constant
            && self.query <= Query::Tableless
            && self.device < Device::Sleep
            && !self.has(Self::TABLE | Self::CATALOG | Self::SHOWN)
    }

    /// The facts of a constant, as they count outside it.
    pub fn of_constant(self) -> Self {
        let queried = if self.query == Query::Tableless { Self::QUERIED } else { 0 };
        let marks = queried | (self.marks & (Self::VALUE | Self::INGREDIENTS));
        let mut facts = Self { figure: self.figure, marks, ..Self::default() };
        facts.set_source(Source::Constant);
        facts
    }

    /// The facts of a whole query on stored tables, as they count outside it.
    pub fn of_query(self, has_tables: bool) -> Self {
        let query = match () {
            _ if self.has(Self::CATALOG) => Query::Catalog,
            // It only wraps another query, or a condition.
            _ if !has_tables && self.query > Query::Tableless => self.query,
            _ if self.has(Self::TIE) => Query::Tied,
            _ if !self.has(Self::TABLE) => Query::Tableless,
            _ if self.has(Self::FILTER) => Query::Filtered,
            _ => Query::Unfiltered,
        };
        let mut facts = self.outside(query);
        if has_tables && self.source == Source::Column {
            facts.set_source(Source::Constant);
            facts.columns = 0;
        }
        facts
    }

    pub fn of_tableless_query(self, owns_columns: bool) -> Self {
        let mut facts = self.outside(Query::Tableless);
        if owns_columns {
            facts.set_source(self.other_source.max(Source::Constant));
            facts.columns = 0;
        }
        facts
    }

    fn outside(self, query: Query) -> Self {
        let inner = Self::FROM | Self::FILTER | Self::TIE | Self::CATALOG;
        Self { query: query.max(self.query), marks: self.marks & !inner, ..self }
    }
}
