//! The guard's one fixed rule: how a text acts on the guard itself.

use crate::context::{Statement, Verb};
use crate::vocabulary::Word;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum GuardUse {
    #[default]
    None,
    /// The whole text is `RESET ALL` or `DISCARD ALL`.
    LoneResetAll,
    /// The whole text is one DROP of the extension or its schema.
    LoneRemoval,
    /// The whole text is one SET, RESET or ALTER ... SET of a guard setting.
    LoneSetting,
    /// Such a DROP among other statements or inside code.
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

    pub fn is_tampering(self) -> bool {
        self >= Self::Removal
    }

    /// What naming the guard after `previous` does in this statement.
    pub(crate) fn of_name(statement: &Statement, previous: Word, is_setting: bool) -> Self {
        use Word::*;
        let sets = is_setting && matches!(previous, Set | Reset | Scope);
        match statement.opening {
            [Drop, Extension | Schema] => Self::LoneRemoval,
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
