//! The guard's one fixed rule: how a text acts on the guard itself.

use crate::position::{StatementState, Verb};
use crate::vocabulary::Word;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum GuardUse {
    #[default]
    None,
    /// The whole text is `RESET ALL` or `DISCARD ALL`.
    LoneResetAll,
    /// The whole text is one command that takes away the extension, its schema, or all of a role's or
    /// database's settings.
    LoneRemoval,
    /// The whole text is one SET, RESET or ALTER ... SET of a guard setting.
    LoneSetting,
    /// Such a command among other statements or inside code.
    Removal,
    /// Any other change to a guard setting.
    Setting,
}

impl GuardUse {
    /// What it amounts to when the statement is not all that the client sent.
    pub fn in_passing(self) -> Self {
        match self {
            Self::LoneResetAll => Self::None,
            Self::LoneRemoval => Self::Removal,
            Self::LoneSetting => Self::Setting,
            other => other,
        }
    }

    /// Dynamic SQL is never all that the client sent.
    pub fn of_text(self, is_dynamic: bool) -> Self {
        if is_dynamic { self.in_passing() } else { self }
    }

    /// What a statement that ends in `ALL` does to the settings.
    pub(crate) fn of_all(statement: &StatementState, before_all: Word) -> Self {
        use Word::*;
        match (statement.command, before_all) {
            ([Reset | Discard, All], _) => Self::LoneResetAll,
            ([Alter, Role | User | Database], Reset) => Self::LoneRemoval,
            _ => Self::None,
        }
    }

    /// What naming the guard after `previous` does in this statement.
    pub(crate) fn of_name(statement: &StatementState, previous: Word, is_setting: bool) -> Self {
        use Word::*;
        let sets = is_setting && matches!(previous, Set | Reset | Scope);
        match statement.command {
            [Drop, Extension | Schema] | [Alter, Schema] => Self::LoneRemoval,
            [Set | Reset, _] | [Alter, Role | User | Database | System] if sets => {
                Self::LoneSetting
            }
            _ if sets && statement.verb != Verb::Update => Self::Setting,
            _ => Self::None,
        }
    }
}

pub(crate) fn names_guard_setting(name: &[u8]) -> bool {
    name.get(..9).is_some_and(|prefix| prefix.eq_ignore_ascii_case(b"sqlguard."))
}
