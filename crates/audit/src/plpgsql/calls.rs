//! Calls in SQL: to the server's functions, and to those of the same file.

use pg_query::NodeEnum;
use pg_query::protobuf::{FuncCall, Node};

use super::Walker;
use super::expression::{constant, kind, names};
use super::query::Row;
use crate::pattern;
use crate::summary::{Arguments, Summary};
use crate::text::Text;
use crate::variant::{Origin, Part, Quoting};

const HARMLESS_FUNCTIONS: &str = "count sum avg length char_length octet_length cardinality array_length md5
    to_char to_hex to_number to_date to_timestamp extract date_part date_trunc now clock_timestamp nextval
    abs round floor ceil random pg_backend_pid txid_current gen_random_uuid to_regclass to_regtype format_type
    pg_typeof pg_get_serial_sequence generate_series generate_subscripts array_upper array_lower
    array_position position strpos row_number hashtext to_regrole to_regnamespace to_regproc to_regprocedure";
/// These give their first argument back, as far as SQL's syntax goes.
const TRANSPARENT_FUNCTIONS: &str =
    "lower upper btrim ltrim rtrim unnest max min array_agg array_remove";

fn among(name: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == name)
}

/// An argument of the caller, handed on as it came.
fn is_handed_on(value: &Text) -> bool {
    value.variants().all(|parts| match parts {
        [Part::Input(input)] => input.origin == Origin::Request && input.quoting == Quoting::None,
        _ => !parts.iter().any(|part| matches!(part, Part::Input(_))),
    })
}

impl Walker<'_> {
    pub(super) fn call(&mut self, call: &FuncCall) -> Row {
        let qualified = names(&call.funcname);
        let name = qualified.last().copied().unwrap_or_default();
        let mut arguments = Arguments::default();
        for argument in &call.args {
            let value = self.value(argument);
            match kind(argument) {
                Some(NodeEnum::NamedArgExpr(named)) => arguments.named.push((&named.name, value)),
                _ => arguments.unnamed.push(value),
            }
        }
        let values: Vec<_> = arguments.all().cloned().collect();
        if name == "unnest" {
            return values.into_iter().map(|value| (String::new(), value)).collect();
        }
        if let Some(value) = self.built_in(name, &values, &call.args) {
            return vec![(String::new(), value)];
        }
        let mut results = Summary::default();
        for callee in self.known.callees(&qualified, values.len()) {
            for (column, (name, value)) in
                self.call_own(callee, name, &arguments).into_iter().enumerate()
            {
                results.add_result(column, &name, value);
            }
        }
        match results.results.is_empty() {
            true => vec![(String::new(), Text::any(values).derived())],
            false => results.results,
        }
    }

    fn call_own(&mut self, callee: &Summary, name: &str, arguments: &Arguments) -> Row {
        let values = callee.bind(arguments);
        if let Some(sql) = callee.run_by(&values) {
            self.flow.summary.add_run(&sql);
        }
        // The callee's own finding covers an argument that anybody could give it directly.
        let is_covered = |value: &Text| is_handed_on(value) && !self.flow.blank.security_definer;
        let own: Vec<_> = values
            .iter()
            .map(|value| if is_covered(value) { Text::harmless() } else { value.clone() })
            .collect();
        if let Some(sql) = callee.run_by(&own) {
            self.report(&sql, name);
        }
        callee.results_of(&values, name, self.line)
    }

    fn built_in(&mut self, function: &str, values: &[Text], nodes: &[Node]) -> Option<Text> {
        let first = values.first().cloned().unwrap_or_else(Text::harmless);
        let rest = values.get(1..).unwrap_or_default();
        let given = |at: usize| nodes.get(at).and_then(constant);
        Some(match function {
            "quote_ident" => first.quoted(Quoting::Identifier),
            "quote_literal" | "quote_nullable" => first.quoted(Quoting::Literal),
            "format" => format(&first, rest),
            "concat" => Text::joined(values.to_vec()),
            "concat_ws" => Text::joined(rest.iter().map(|value| value.then(&first))),
            "string_agg" | "array_to_string" => match rest.first() {
                Some(separator) if separator.has_input() => first.then(separator).then(&first),
                _ => first,
            },
            "array_append" | "array_prepend" | "array_cat" => Text::any(values.to_vec()),
            "replace" if (given(1), given(2)) == (Some("'"), Some("''")) => {
                first.quoted(Quoting::Doubled)
            }
            "replace"
                if let (Some(old), Some(new)) =
                    (given(1).filter(|old| !old.is_empty()), values.get(2)) =>
            {
                first.replacing(old, new)
            }
            "encode" if given(1) == Some("hex") => Text::harmless(),
            // All but a fixed set of characters are taken out.
            "regexp_replace"
                if given(1).is_some_and(|pattern| {
                    pattern.starts_with("[^") || pattern.starts_with("\\W")
                }) && given(3).is_some_and(|flags| flags.contains('g')) =>
            {
                Text::harmless()
            }
            "query_to_xml" | "dblink" | "dblink_exec" | "dblink_send_query" | "dblink_open" => {
                // dblink's first argument names the connection.
                let sql = if function == "query_to_xml" || rest.is_empty() { values } else { rest };
                sql.iter().for_each(|sql| self.run(sql, function));
                Text::harmless()
            }
            _ if among(function, HARMLESS_FUNCTIONS) => Text::harmless(),
            _ if function.starts_with("pg_get_") && function.ends_with("def") => Text::harmless(),
            _ if among(function, TRANSPARENT_FUNCTIONS) => first,
            _ => return None,
        })
    }
}

fn format(template: &Text, arguments: &[Text]) -> Text {
    let specifier = pattern!(r"%(?:(\d+)\$)?-?\d*([sIL%])|[^%]+");
    let (mut next, mut current) = (0_usize, 0);
    template.expand(|text, variant| {
        if std::mem::replace(&mut current, variant) != variant {
            next = 0;
        }
        Text::joined(specifier.captures_iter(text).map(|found| {
            let Some(kind) = found.get(2).filter(|kind| kind.as_str() != "%") else {
                return Text::known(&found[0]);
            };
            next = found
                .get(1)
                .and_then(|position| position.as_str().parse().ok())
                .unwrap_or(next.saturating_add(1));
            // VARIADIC passes them all in the last.
            let argument = arguments.get(next.wrapping_sub(1)).or(arguments.last());
            let argument = argument.cloned().unwrap_or_else(Text::harmless);
            match kind.as_str() {
                "I" => argument.quoted(Quoting::Identifier),
                "L" => argument.quoted(Quoting::Literal),
                _ => argument,
            }
        }))
    })
}
