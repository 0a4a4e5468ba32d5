//! Python calls: those that build a string, those that make it safe, and those that may run it.

use tree_sitter::Node;

use super::{Walker, formatting, line};
use crate::pattern;
use crate::place::{Landing, Place, unsafe_landings};
use crate::text::{Origin, Part, Quoting, Text};

#[derive(Clone, Copy, PartialEq)]
pub enum Sink {
    /// It takes SQL, whole or in part.
    Database,
    /// Applications wrap their driver in functions of any name.
    Unknown,
    Returned,
}

fn sole_text(text: &Text) -> Option<&str> {
    match text.variants() {
        [parts] if let [Part::Known(only)] = &parts[..] => Some(only),
        _ => None,
    }
}

impl<'a> Walker<'a> {
    pub(super) fn call(&mut self, node: Node<'a>) -> Text {
        let (Some(function), Some(list)) =
            (node.child_by_field_name("function"), node.child_by_field_name("arguments"))
        else {
            return Text::harmless();
        };
        let is_method = function.kind() == "attribute";
        let (whole_name, owner) = (self.text(function), self.field(function, "object"));
        let name = if is_method { self.field_text(function, "attribute") } else { whole_name };
        let arguments = self.arguments(list);
        let first = arguments.unnamed.first().cloned().unwrap_or_else(Text::harmless);
        match name {
            "format" | "format_map" if is_method => return formatting::braces(&owner, &arguments),
            "substitute" | "safe_substitute" => return formatting::dollars(&owner, &arguments),
            "join" if is_method => return first.then(&owner).then(&first),
            "strip" | "lstrip" | "rstrip" | "lower" | "upper" | "encode" | "decode" | "copy" if is_method => return owner,
            "str" | "Template" | "unicode" | "dedent" | "list" | "tuple" | "sorted" => return first,
            "replace" if let [old, new, ..] = &arguments.unnamed[..] => return replaced(&owner, old, new),
            "append" | "extend" | "add" | "insert" if is_method && !is_statement(&first) => {
                let item = Text::any(arguments.all().cloned());
                self.add_item(self.field_text(function, "object"), &item, line(node));
                return Text::harmless();
            }
            // A choice among fixed texts.
            "get" if owner.variants().iter().any(|parts| matches!(parts[..], [Part::Known(_)])) && owner.inputs().next().is_none() => {
                return Text::any([owner].into_iter().chain(arguments.unnamed.into_iter().skip(1)));
            }
            "input" | "raw_input" | "FieldStorage" | "get_argument" | "parse_qs" => {
                return Text::input(Origin::Request, self.text(node), line(node));
            }
            _ if pattern!(r"(?i)^_?un_?(quote|escape)|^literal_eval$").is_match(name) => return first.derived(),
            _ if pattern!(r"(?i)^(int|float|bool|len|round|abs|ord|sum|range|decimal|uuid\d?|time|now|utcnow|today|strftime|isoformat|timestamp|hexdigest|randint|count|qn|adapt|mogrify|placeholder|format_(table|column|schema|sequence))$|quote|escape|saniti[sz]e|literal|identifier").is_match(name) => {
                return Text::harmless();
            }
            _ => {}
        }
        let takes_sql = pattern!(r"^(execute(many|script|_sql|_query|_batch|_values)?|exec_driver_sql|raw|RawSQL|extra|read_sql(_query)?|fetch(row|val)|copy_expert)$").is_match(name)
            || pattern!(r"^((sa|db|sql|sqlalchemy)\.)?(text|SQL)$|^plpy\.(prepare|cursor)$").is_match(whole_name);
        let only_shows = pattern!(r"(?i)^(print|debug|info|warn|warning|error|exception|critical|log|write|notice|echo|_)$|error$|exception$|^assert|log(ger)?\.").is_match(name);
        if takes_sql {
            let named = arguments
                .named
                .iter()
                .filter(|(key, _)| pattern!("sql|query|statement|where|select").is_match(key));
            for sql in [&first].into_iter().chain(named.map(|(_, value)| value)) {
                self.hand_on(sql, name, node, Sink::Database);
            }
        } else if !only_shows {
            arguments.all().for_each(|argument| self.hand_on(argument, name, node, Sink::Unknown));
        }
        // What a database returns does not depend on how the question was put.
        let given = if takes_sql {
            Text::harmless()
        } else if pattern!(r"^(get(list|value|first|_json|_data)?|pop|json|form|body|read(lines?)?|loads?|split(lines)?|b64decode)$").is_match(name)
        {
            Text::any(arguments.all().cloned().chain([owner])).derived()
        } else {
            Text::any(arguments.all().cloned().chain([owner])).wrapped()
        };
        if given.inputs().next().is_some() {
            given
        } else {
            Text::input(Origin::Stored, &format!("{name}()"), line(node))
        }
    }

    pub(super) fn hand_on(&mut self, sql: &Text, name: &str, node: Node, sink: Sink) {
        for parts in sql.variants().iter().filter(|parts| parts.len() > 1 || sink == Sink::Database)
        {
            let (text, landings) = unsafe_landings(parts);
            let is_statement = begins_statement(&text);
            for landing in landings {
                let origin = landing.input.origin;
                let is_fault = match (sink, landing.place) {
                    _ if landing.input.is_wrapped && parts.len() == 1 => false,
                    _ if !is_statement && sink != Sink::Database => false,
                    _ if landing.input.quoting == Quoting::Number && !self.flow.strict => false,
                    // Libraries put names together by design, so only a stranger's count.
                    _ if origin == Origin::Request => true,
                    (Sink::Returned, place) => place == Place::InString && landing.is_data,
                    (_, Place::InString) => {
                        landing.is_data
                            || (is_statement
                                && origin == Origin::Argument
                                && pattern!(r"(?i)^\s*select\b").is_match(&text))
                    }
                    (_, Place::Value) => is_statement,
                    (_, Place::SortKey) => is_statement && origin == Origin::Argument,
                    (_, Place::Name | Place::Fragment) => false,
                };
                if is_fault {
                    self.flow.report(
                        &landing,
                        name,
                        line(node),
                        fix(&landing, self.flow.blank.language),
                    );
                }
            }
        }
    }
}

fn begins_statement(text: &str) -> bool {
    pattern!(
        r"(?isx)^[\s(]*(--[^\n]*\s+)*
        ( select\s.*\bfrom\s | select\s+[\w.]+\( | (insert|replace)\s+(or\s+\w+\s+|ignore\s+)?into\s | update\s+\S+(\s+\w+){0,2}\s+set\s
        | delete\s+from\s | with\s+(recursive\s+)?\w+\s*(\([^)]*\))?\s+as\s*\( | call\s+[\w.]+\(
        | (create|drop|alter)\s+(table|user|role|database|schema)\s )"
    )
    .is_match(text)
}

fn is_statement(text: &Text) -> bool {
    text.variants().iter().any(|parts| begins_statement(&unsafe_landings(parts).0))
}

fn replaced(text: &Text, old: &Text, new: &Text) -> Text {
    match (sole_text(old), sole_text(new)) {
        (Some("'"), Some("''" | "")) => text.quoted(Quoting::Doubled),
        (Some("\""), Some("\"\"")) => text.quoted(Quoting::Identifier),
        (Some(old), _) if !old.is_empty() => text.replacing(old, new),
        _ => text.clone(),
    }
}

fn fix(landing: &Landing, language: &str) -> &'static str {
    match (landing.place, language == "PL/Python") {
        (Place::InString | Place::Value, true) => {
            "Pass it as an argument of plpy.prepare(), or use plpy.quote_literal()."
        }
        (Place::InString | Place::Value, false) => {
            "Write the driver's placeholder in its place, without quotes, and pass it as a parameter."
        }
        (Place::Name | Place::SortKey, true) => "Quote it with plpy.quote_ident().",
        (Place::Name | Place::SortKey, false) => {
            "Choose it from a fixed list, or quote it, as psycopg's sql.Identifier does."
        }
        (Place::Fragment, _) => "Choose among fixed texts, and pass values as parameters.",
    }
}
