//! Python calls: those that build a string, those that make it safe, and those that may run it.

use tree_sitter::Node;

use super::{Walker, formatting, line};
use crate::pattern;
use crate::place::{Landing, Place, unsafe_landings};
use crate::text::Text;
use crate::variant::{Origin, Part, Quoting};

#[derive(Clone, Copy, PartialEq)]
pub enum Sink {
    /// It takes SQL, whole or in part.
    Database,
    /// Applications wrap their driver in functions of any name.
    Unknown,
    Returned,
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
        let is_sanitiser =
            pattern!(r"(?i)quote|escape|saniti[sz]e|literal|identifier").is_match(name);
        let callee = self.callee(function);
        match name {
            // The file's own code says more than a name, but how a sanitiser works is not understood.
            _ if callee.is_some() && !is_sanitiser => {}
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
            "get" if let Some(item) = owner.item(&first) => return item,
            // A choice among fixed texts.
            "get" if owner.variants().any(|parts| matches!(parts, [Part::Known(_)])) && !owner.has_input() => {
                return Text::any([owner].into_iter().chain(arguments.unnamed.into_iter().skip(1)));
            }
            "input" | "raw_input" | "FieldStorage" | "get_argument" | "parse_qs" => {
                return Text::input(Origin::Request, self.text(node), line(node));
            }
            _ if pattern!(r"(?i)^_?un_?(quote|escape)|^literal_eval$").is_match(name) => return first.derived(),
            _ if pattern!(r"(?i)^(int|float|bool|len|round|abs|ord|sum|range|decimal|uuid\d?|time|now|utcnow|today|strftime|isoformat|timestamp|hexdigest|randint|count|qn|adapt|mogrify|placeholder|format_(table|column|schema|sequence))$").is_match(name) || is_sanitiser => {
                return Text::harmless();
            }
            _ => {}
        }
        let takes_sql = pattern!(r"^(execute(many|script|_sql|_query|_batch|_values)?|exec_driver_sql|raw|RawSQL|extra|read_sql(_query)?|fetch(row|val)|copy_expert)$").is_match(name)
            || pattern!(r"^((sa|db|sql|sqlalchemy)\.)?(text|SQL)$|^plpy\.(prepare|cursor)$").is_match(whole_name)
            || self.sql_makers.contains(whole_name);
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
            arguments
                .all()
                .for_each(|argument| _ = self.hand_on(argument, name, node, Sink::Unknown));
        }
        if let Some(callee) = callee {
            let values = callee.bind(&arguments);
            if let Some(sql) = callee.run_by(&values) {
                self.hand_on(&sql, name, node, Sink::Database);
            }
            if let Some((_, result)) = callee.results_of(&values, name, line(node)).pop() {
                return result;
            }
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
        if given.has_input() {
            given
        } else {
            Text::input(Origin::Stored, &format!("{name}()"), line(node))
        }
    }

    /// Says whether there is a fault. SQL with none may still have one with a caller's arguments in it.
    pub(super) fn hand_on(&mut self, sql: &Text, name: &str, node: Node, sink: Sink) -> bool {
        let mut has_fault = false;
        let left_to_callers = sql.only(|parts| {
            let has_input = parts.iter().any(|part| matches!(part, Part::Input(_)));
            if !has_input || (parts.len() == 1 && sink != Sink::Database) {
                return false;
            }
            let (text, landings) = unsafe_landings(parts);
            let is_statement = begins_statement(&text);
            if !is_statement && sink != Sink::Database {
                return false;
            }
            let strict = self.flow.strict;
            let mut faults = landings
                .iter()
                .filter(|landing| {
                    let is_whole_object = landing.input.is_wrapped && parts.len() == 1;
                    let is_excused = landing.input.quoting == Quoting::Number && !strict;
                    !is_whole_object && !is_excused && is_fault(landing, sink, &text, is_statement)
                })
                .peekable();
            let is_faulty = faults.peek().is_some();
            for fault in faults {
                self.flow.report(fault, name, line(node), fix(fault, self.flow.blank.language));
            }
            has_fault |= is_faulty;
            !is_faulty && sink != Sink::Returned
        });
        left_to_callers.iter().for_each(|sql| self.flow.summary.add_run(sql));
        has_fault
    }
}

fn is_fault(landing: &Landing, sink: Sink, text: &str, is_statement: bool) -> bool {
    let origin = landing.input.origin;
    match (sink, landing.place) {
        // Libraries put names together by design, so only a stranger's count.
        _ if origin == Origin::Request => true,
        (Sink::Returned, place) => place == Place::InString && landing.is_data,
        (_, Place::InString) => {
            let is_query = is_statement && pattern!(r"(?i)^\s*select\b").is_match(text);
            landing.is_data || (origin == Origin::Argument && is_query)
        }
        (_, Place::Value) => is_statement || origin == Origin::Argument,
        (_, Place::SortKey) => is_statement && origin == Origin::Argument,
        (_, Place::Name | Place::Fragment) => false,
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
    text.variants().any(|parts| begins_statement(&unsafe_landings(parts).0))
}

fn replaced(text: &Text, old: &Text, new: &Text) -> Text {
    match (old.sole_text(), new.sole_text()) {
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
