//! Where in the statement a token stands.
//!
//! The model looks only a few tokens to each side. These features bring it what lies further
//! off, so padding cannot part an injection from its surroundings.

use crate::token::channel;
use crate::vocabulary::Word;

channel! {
    pub enum Clause {
        None, Select, From, On, Where, Group, Having, Order, Limit, Values, Set, Returning,
    }
}

channel! {
    /// What joins the current operand to those before it.
    pub(crate) enum Link { None, And, Or, When, Then, }
}

channel! {
    /// How the current query was entered.
    pub(crate) enum Block {
        Top,
        /// A later arm of a UNION or the like.
        TopArm,
        /// In FROM or WITH.
        Table,
        TableArm,
        InSelectList,
        InFilter,
        InOrder,
        InValues,
    }
}

channel! {
    pub(crate) enum Verb {
        /// Not yet known: the statement opened with WITH, EXPLAIN or the like.
        Open,
        Select, Insert, Update, Delete, Define, Copy, Do, Setting, Transaction, Cursor, Other,
    }
}

channel! {
    /// How the text began, for a statement that is not its first.
    pub(crate) enum History {
        First,
        AfterSetting,
        /// After BEGIN, DDL or maintenance.
        Script,
        /// After a query that filters no user table by a literal.
        AfterPlainQuery,
        AfterQuery,
        AfterInsert,
        AfterChange,
        /// In the body of a function or DO.
        Body,
        /// In a literal that holds a statement.
        Embedded,
    }
}

channel! {
    /// What the statement reads. It holds for the tokens before the tables too.
    pub(crate) enum Subject { None, Table, Catalog, }
}

/// A token's clause, link, block, verb, history and subject.
pub(crate) type Context = [u8; 6];

/// The state inside one pair of brackets.
#[derive(Clone, Copy, Default)]
pub(crate) struct Scope {
    pub clause: Clause,
    link: Link,
    block: Block,
    /// A query began here, so FROM opens a clause, as it does not in `substring(a FROM 2)`.
    is_query: bool,
    pub in_between: bool,
}

impl Scope {
    pub fn nested(self) -> Self {
        Self { is_query: false, in_between: false, ..self }
    }

    pub fn advance(&mut self, word: Word, previous: Word) {
        let clause = match word {
            Word::Select => {
                if matches!(self.block, Block::Top | Block::Table | Block::TableArm) {
                    self.block = self.subquery_block();
                }
                self.is_query = true;
                Clause::Select
            }
            Word::Union | Word::Except => {
                self.block = match self.block {
                    Block::Top => Block::TopArm,
                    Block::Table => Block::TableArm,
                    other => other,
                };
                Clause::None
            }
            Word::Update | Word::Delete | Word::Insert if previous != Word::For => {
                self.is_query = true;
                Clause::None
            }
            Word::With if !self.is_query && self.clause == Clause::None => {
                self.is_query = true;
                Clause::From
            }
            Word::From if self.is_query && previous != Word::Distinct => Clause::From,
            Word::Join => Clause::From,
            Word::On if self.clause == Clause::From => Clause::On,
            Word::Where => Clause::Where,
            Word::By if previous == Word::Group => Clause::Group,
            Word::By if previous == Word::Order => Clause::Order,
            Word::Having => Clause::Having,
            Word::Limit | Word::Offset => Clause::Limit,
            Word::Values => Clause::Values,
            Word::Set if self.is_query => Clause::Set,
            Word::Returning => Clause::Returning,
            _ => return self.advance_link(word),
        };
        (self.clause, self.link) = (clause, Link::None);
    }

    fn subquery_block(&self) -> Block {
        match self.clause {
            // The SELECT of an INSERT, or the one that follows WITH's tables.
            _ if self.is_query => self.block,
            Clause::None => self.block,
            Clause::From => Block::Table,
            Clause::Select | Clause::Returning => Block::InSelectList,
            Clause::On | Clause::Where | Clause::Having => Block::InFilter,
            Clause::Group | Clause::Order | Clause::Limit => Block::InOrder,
            Clause::Values | Clause::Set => Block::InValues,
        }
    }

    fn advance_link(&mut self, word: Word) {
        match word {
            Word::Between => self.in_between = true,
            Word::And if self.in_between => self.in_between = false,
            Word::And => self.link = Link::And,
            Word::Or => self.link = Link::Or,
            Word::When => self.link = Link::When,
            Word::Then | Word::Else => self.link = Link::Then,
            Word::EndKeyword => self.link = Link::None,
            _ => {}
        }
    }
}

/// The state of one statement.
#[derive(Clone, Copy, Default)]
pub(crate) struct StatementState {
    pub verb: Verb,
    pub history: History,
    /// Its first two words, or `Padding` until they are read.
    pub opening: [Word; 2],
    /// The same for the command that is being read. In PL/pgSQL one can follow BEGIN or THEN.
    pub command: [Word; 2],
    pub subject: Subject,
    expects_table: bool,
    /// An input could have been pasted into it.
    has_hole: bool,
}

impl StatementState {
    pub fn after(history: History) -> Self {
        Self { history, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.opening[0] == Word::Padding
    }

    pub fn advance(&mut self, word: Word, previous: Word, scope: &Scope, outermost: bool) {
        let is_utility = matches!(word, Word::Do | Word::Create | Word::Alter | Word::Drop);
        let follows_control =
            matches!(previous, Word::Begin | Word::Then | Word::Else | Word::Loop);
        if self.is_empty() || (self.history == History::Body && is_utility && follows_control) {
            self.command = [word, Word::Padding];
        } else if self.command[1] == Word::Padding {
            self.command[1] = word;
        }
        if self.is_empty() {
            self.opening[0] = word;
            self.verb = opening_verb(word, self.history);
        } else if self.opening[1] == Word::Padding {
            self.opening[1] = word;
        }
        if self.verb == Verb::Open && (outermost || self.opening[0] == Word::Open) {
            self.verb = query_verb(word).unwrap_or(Verb::Open);
        }
        // An input can add a subquery or a UNION arm, so the tables of those do not count.
        if self.expects_table && matches!(scope.block, Block::Top | Block::Table) {
            if word.is_catalog() {
                self.subject = Subject::Catalog;
            } else if word.is_name() || matches!(word, Word::Function | Word::User) {
                self.subject = self.subject.max(Subject::Table);
            }
        }
        self.expects_table = match word {
            Word::From => scope.clause == Clause::From,
            Word::Join | Word::Update | Word::Into => true,
            _ => false,
        };
        self.has_hole |= match scope.clause {
            Clause::None | Clause::Select => false,
            Clause::Group | Clause::Order => true,
            _ => word.is_literal(),
        };
    }

    /// The history of the next statement.
    pub fn legacy(&self) -> History {
        if !matches!(self.history, History::First | History::AfterSetting | History::Embedded) {
            return self.history;
        }
        match self.verb {
            _ if self.is_empty() => self.history,
            Verb::Setting => History::AfterSetting,
            Verb::Select if self.has_hole && self.subject == Subject::Table => History::AfterQuery,
            Verb::Select => History::AfterPlainQuery,
            Verb::Insert if self.has_hole => History::AfterInsert,
            Verb::Update | Verb::Delete if self.has_hole => History::AfterChange,
            _ => History::Script,
        }
    }

    pub fn features(&self, scope: &Scope) -> Context {
        [
            scope.clause as u8,
            scope.link as u8,
            scope.block as u8,
            self.verb as u8,
            self.history as u8,
            self.subject as u8,
        ]
    }
}

fn query_verb(word: Word) -> Option<Verb> {
    match word {
        Word::Select => Some(Verb::Select),
        Word::Insert => Some(Verb::Insert),
        Word::Update => Some(Verb::Update),
        Word::Delete => Some(Verb::Delete),
        _ => None,
    }
}

fn opening_verb(word: Word, history: History) -> Verb {
    use Word::*;
    match word {
        Select | Insert | Update | Delete | With | Open | Explain | Declare | Prepare => Verb::Open,
        Create | Alter | Drop | Truncate | Grant => Verb::Define,
        _ if history == History::Body => Verb::Open,
        Copy => Verb::Copy,
        Do => Verb::Do,
        Set | Reset | Discard => Verb::Setting,
        Begin | Commit | Rollback | Savepoint | EndKeyword => Verb::Transaction,
        Fetch | Cursor => Verb::Cursor,
        _ => Verb::Other,
    }
}
