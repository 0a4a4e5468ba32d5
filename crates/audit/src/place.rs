//! Where in a piece of SQL each input lands.

use sqlguard_shape::Dialect;
use sqlguard_shape::lexer::{LexemeKind, Lexer, Quoting as StringKind};

use crate::variant::{Input, Part, Quoting};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// Between single quotes.
    InString,
    Value,
    /// A table, a column or the like.
    Name,
    SortKey,
    /// Anywhere else, or the whole statement.
    Fragment,
}

pub struct Landing<'a> {
    pub input: &'a Input,
    pub place: Place,
    /// It is compared with something, or is a row's value.
    pub is_data: bool,
}

const COMPARISONS: &str =
    "= <> != < > <= >= like ilike between limit offset is ~ @> + - || against in password";
/// A string after one of these is a JSON key or path, or a pattern.
const BEFORE_KEY: &str = "-> ->> #> #>> #- ? ?| ?& @? @@ <@ && ~* !~ !~*";
const BEFORE_NAME: &str =
    "from join into update table . index view schema database role user sequence column
    on exists truncate select set where and or to function trigger constraint analyze vacuum";

/// The text with a plain name for each part that is not known, and the inputs that its quoting does
/// not make safe where they stand.
pub fn unsafe_landings(parts: &[Part]) -> (String, Vec<Landing<'_>>) {
    let (mut sql, mut inputs) = (String::new(), Vec::new());
    for part in parts {
        if let Part::Input(input) = part {
            inputs.push((sql.len(), &**input));
        }
        sql += if let Part::Known(text) = part { text } else { "x" };
    }
    let lowered = sql.to_ascii_lowercase();
    let among = |word: &str, list: &str| list.split_ascii_whitespace().any(|listed| listed == word);
    let mut inputs = inputs.into_iter().peekable();
    // For each open bracket, whether it holds values.
    let (mut lists, mut landings) = (vec![false], Vec::new());
    let (mut previous, mut in_values, mut sorts, mut in_between) = ("", false, false, false);
    for lexeme in Lexer::new(lowered.as_bytes(), Dialect::default()) {
        let word = lowered.get(lexeme.start..lexeme.end).unwrap_or_default();
        let in_list = lists.last() == Some(&true) && among(previous, "( , [");
        let is_data = among(previous, COMPARISONS)
            || (matches!(lexeme.kind, LexemeKind::String(_)) && among(previous, BEFORE_KEY))
            || in_list
            || previous == "values"
            || (in_between && previous == "and");
        while let Some((_, input)) = inputs.next_if(|(at, _)| *at < lexeme.end) {
            let place = match lexeme.kind {
                LexemeKind::String(StringKind::Dollar) if input.quoting != Quoting::None => {
                    continue;
                }
                LexemeKind::String(_) => Place::InString,
                _ if is_data => Place::Value,
                _ if sorts => Place::SortKey,
                LexemeKind::QuotedName => Place::Name,
                _ if among(previous, BEFORE_NAME) || lowered[lexeme.end..].starts_with('.') => {
                    Place::Name
                }
                _ => Place::Fragment,
            };
            let is_safe = match input.quoting {
                Quoting::None | Quoting::Number => false,
                Quoting::Doubled => place == Place::InString,
                Quoting::Identifier | Quoting::Literal => place != Place::InString,
            };
            if !is_safe {
                landings.push(Landing { input, place, is_data });
            }
        }
        match word {
            "(" | "[" => lists.push(in_values || is_data || among(previous, "in any array")),
            ")" | "]" if lists.len() > 1 => drop(lists.pop()),
            "values" => in_values = true,
            "by" => sorts = previous == "order",
            _ if among(word, "select where on returning limit offset ;") => {
                (in_values, sorts) = (false, false);
                lists.last_mut().into_iter().for_each(|holds_values| *holds_values = false);
            }
            _ => {}
        }
        in_between = word == "between" || (in_between && previous != "and");
        previous = word;
    }
    (sql, landings)
}
