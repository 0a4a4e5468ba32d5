//! What the SQL expressions of a PL/pgSQL function evaluate to.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Walker, items, node};
use crate::text::{Origin, Quoting, Text};

const HARMLESS_FUNCTIONS: &str = "count sum avg length char_length octet_length cardinality array_length md5
    to_char to_hex to_number to_date to_timestamp extract date_part date_trunc now clock_timestamp nextval
    abs round floor ceil random pg_backend_pid txid_current gen_random_uuid to_regclass to_regtype format_type
    pg_typeof pg_get_serial_sequence generate_series";
/// These give their first argument back, as far as SQL's syntax goes.
const TRANSPARENT_FUNCTIONS: &str = "lower upper btrim ltrim rtrim unnest max min array_agg";
/// PostgreSQL's modes for parsing an expression and the three forms of assignment.
const EXPRESSION_MODES: std::ops::RangeInclusive<u64> = 2..=5;

fn among(name: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == name)
}

/// The kind and the fields of a node of the SQL parser.
fn sql_node(wrapped: &Value) -> (&str, &Value) {
    node(&wrapped["node"])
}

fn names(list: &Value) -> Vec<&str> {
    items(list).iter().map(|part| sql_node(part).1["sval"].as_str().unwrap_or("*")).collect()
}

fn constant(wrapped: &Value) -> Option<&str> {
    sql_node(wrapped).1["val"]["Sval"]["sval"].as_str()
}

/// Visits the nodes under `tree`, and goes below one only if `visit` says so.
fn descend<'v>(tree: &'v Value, visit: &mut dyn FnMut(&'v Value) -> bool) {
    let children: Vec<&Value> = match tree {
        Value::Object(fields) => fields.values().collect(),
        other => items(other).iter().collect(),
    };
    for child in children {
        if child.get("node").is_none() || visit(child) {
            descend(child, visit);
        }
    }
}

impl Walker<'_> {
    /// The parse tree of a PLpgSQL_expr. Its syntax has been checked, so only depth can fail.
    fn parse(&mut self, expression: &Value) -> Value {
        let expression = node(expression).1;
        let Some(query) = expression["query"].as_str() else { return Value::Null };
        let mode = expression["parseMode"].as_u64().filter(|mode| EXPRESSION_MODES.contains(mode));
        let parsed = pg_query::parse(query, mode.unwrap_or(0) as i32);
        self.flow.was_too_deep |= parsed.is_err();
        let statement =
            parsed.ok().and_then(|parsed| parsed.protobuf.stmts.into_iter().next()?.stmt);
        serde_json::to_value(statement).unwrap_or_default()
    }

    pub(super) fn evaluate(&mut self, expression: &Value) -> Text {
        Text::any(self.row(expression).into_iter().map(|(_, value)| value))
    }

    /// The name and value of each column that a query gives.
    pub(super) fn row(&mut self, expression: &Value) -> Vec<(String, Text)> {
        match sql_node(&self.parse(expression)) {
            ("PlassignStmt", assignment) => self.query(&assignment["val"]),
            (_, statement) => self.query(statement),
        }
    }

    fn query(&mut self, query: &Value) -> Vec<(String, Text)> {
        if query["larg"].is_object() {
            let (left, right) = (self.query(&query["larg"]), self.query(&query["rarg"]));
            return left
                .into_iter()
                .zip(right)
                .map(|((name, one), (_, other))| (name, Text::any([one, other])))
                .collect();
        }
        let outer = self.columns;
        let mut sources = Vec::new();
        for clause in ["from_clause", "with_clause"] {
            descend(&query[clause], &mut |wrapped| {
                let (kind, table) = sql_node(wrapped);
                if kind == "RangeVar" {
                    let is_catalog =
                        table["relname"].as_str().is_some_and(|name| name.starts_with("pg_"))
                            || table["schemaname"] == "information_schema";
                    sources.push(if is_catalog { Origin::Catalog } else { Origin::Stored });
                } else if kind == "FuncCall" || kind == "ColumnRef" || kind == "ParamRef" {
                    sources.extend(self.value(wrapped).inputs().map(|input| input.origin));
                    return false;
                }
                true
            });
        }
        // A catalog's names stay names when a query filters them by an argument.
        let from = if sources.contains(&Origin::Catalog) {
            Some(Origin::Catalog)
        } else {
            sources.into_iter().max()
        };
        self.columns = from.or(query.get("relation").map(|_| Origin::Stored)).or(outer);
        let returned = query["returning_clause"].get("exprs").unwrap_or(&query["target_list"]);
        let row = items(returned).iter().map(|target| {
            let target = sql_node(target).1;
            let column = names(&sql_node(&target["val"]).1["fields"]).pop();
            let name = target["name"].as_str().filter(|name| !name.is_empty()).or(column);
            (name.unwrap_or_default().to_owned(), self.value(&target["val"]))
        });
        let row = row.collect();
        self.columns = outer;
        row
    }

    fn value(&mut self, wrapped: &Value) -> Text {
        if !self.flow.enter() {
            return Text::harmless();
        }
        let (kind, fields) = sql_node(wrapped);
        let value = match kind {
            "AConst" => constant(wrapped).map_or_else(Text::harmless, Text::known),
            "ColumnRef" => self.reference(&names(&fields["fields"])),
            "ParamRef" => self.reference(&[&format!("${}", fields["number"])]),
            "AExpr" => match names(&fields["name"]).pop().unwrap_or_default() {
                "||" => self.value(&fields["lexpr"]).then(&self.value(&fields["rexpr"])),
                "->>" | "#>>" | "->" | "#>" => self.value(&fields["lexpr"]).derived(),
                _ if fields["kind"] == pg_query::protobuf::AExprKind::AexprNullif as i32 => {
                    self.value(&fields["lexpr"])
                }
                _ => Text::harmless(),
            },
            "TypeCast"
                if names(&fields["type_name"]["names"])
                    .pop()
                    .is_some_and(|name| self.routines.is_harmless(name)) =>
            {
                Text::harmless()
            }
            "TypeCast" | "AIndirection" | "CollateClause" | "NamedArgExpr" => {
                self.value(&fields["arg"])
            }
            "CaseExpr" => {
                let results = items(&fields["args"]).iter().map(|when| &sql_node(when).1["result"]);
                Text::any(results.chain([&fields["defresult"]]).map(|result| self.value(result)))
            }
            "CoalesceExpr" | "MinMaxExpr" | "RowExpr" => Text::any(self.values(&fields["args"])),
            "AArrayExpr" => Text::any(self.values(&fields["elements"])),
            "SubLink" => Text::any(
                self.query(sql_node(&fields["subselect"]).1).into_iter().map(|(_, value)| value),
            ),
            "FuncCall" => {
                self.call(names(&fields["funcname"]).pop().unwrap_or_default(), &fields["args"])
            }
            _ => Text::harmless(),
        };
        self.flow.leave();
        value
    }

    fn values(&mut self, list: &Value) -> Vec<Text> {
        items(list).iter().map(|item| self.value(item)).collect()
    }

    fn reference(&self, parts: &[&str]) -> Text {
        static NUMBER_OR_TIME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(^|_)(id|oid|count|num|no|year|month|date|at)$").expect("a valid pattern")
        });
        let (name, last) = (parts.join("."), parts.last().copied().unwrap_or_default());
        let variable = |name: &str| self.flow.variables.get(name);
        match (variable(&name), parts.first().and_then(|first| variable(first))) {
            (Some(value), _) => value.clone(),
            // Without the catalogs, a column's name is all that tells its type.
            _ if NUMBER_OR_TIME.is_match(last) => Text::harmless(),
            (_, Some(record)) => record.member(&name),
            // A function's or a block's name may stand before a variable's.
            _ => match self.columns {
                Some(origin) => Text::input(origin, &name, self.line),
                None => variable(last).cloned().unwrap_or_else(Text::harmless),
            },
        }
    }

    fn call(&mut self, function: &str, arguments: &Value) -> Text {
        let values = self.values(arguments);
        let first = values.first().cloned().unwrap_or_else(Text::harmless);
        let given = |at: usize| items(arguments).get(at).and_then(constant);
        match function {
            "quote_ident" => first.quoted(Quoting::Identifier),
            "quote_literal" | "quote_nullable" => first.quoted(Quoting::Literal),
            "format" => format(&first, values.get(1..).unwrap_or_default()),
            "concat" => Text::joined(values),
            "concat_ws" => Text::joined(values.iter().skip(1).map(|value| value.then(&first))),
            "string_agg" | "array_to_string" => first,
            "array_append" | "array_prepend" | "array_cat" => Text::any(values),
            "replace" if (given(1), given(2)) == (Some("'"), Some("''")) => {
                first.quoted(Quoting::Doubled)
            }
            "replace"
                if let (Some(old), Some(new)) =
                    (given(1).filter(|old| !old.is_empty()), values.get(2)) =>
            {
                first.replacing(old, new)
            }
            // All but a fixed set of characters are taken out.
            "regexp_replace"
                if given(1).is_some_and(|pattern| {
                    pattern.starts_with("[^") || pattern.starts_with("\\W")
                }) && given(3).is_some_and(|flags| flags.contains('g')) =>
            {
                Text::harmless()
            }
            "query_to_xml" | "dblink" | "dblink_exec" | "dblink_send_query" | "dblink_open" => {
                let is_sql =
                    |at: &usize| *at > 0 || function == "query_to_xml" || values.len() == 1;
                (0..values.len()).filter(is_sql).for_each(|at| self.run(&values[at], function));
                Text::harmless()
            }
            _ if among(function, HARMLESS_FUNCTIONS) || function.ends_with("def") => {
                Text::harmless()
            }
            _ if among(function, TRANSPARENT_FUNCTIONS) => first,
            _ => Text::any(values).derived(),
        }
    }

    /// A variable that is held against fixed values or an anchored pattern counts as checked.
    pub(super) fn note_checks(&mut self, condition: &Value) {
        descend(&self.parse(condition), &mut |wrapped| {
            let (kind, test) = sql_node(wrapped);
            if kind == "AExpr" {
                let (operator, against) =
                    (names(&test["name"]).pop().unwrap_or_default(), &test["rexpr"]);
                let is_list = match sql_node(against) {
                    ("List", list) => {
                        items(&list["items"]).iter().all(|item| constant(item).is_some())
                    }
                    ("AArrayExpr" | "ColumnRef", _) => {
                        test["kind"] != pg_query::protobuf::AExprKind::AexprOp as i32
                            && self.value(against).inputs().next().is_none()
                    }
                    _ => false,
                };
                let is_pattern = among(operator, "~ ~* !~ !~*")
                    && constant(against).is_some_and(|pattern| {
                        pattern.starts_with('^')
                            && pattern.ends_with('$')
                            && !pattern.contains(".*")
                    });
                if is_list || is_pattern {
                    let mut tested = &test["lexpr"];
                    if let ("FuncCall", call) = sql_node(tested) {
                        tested = &call["args"][0];
                    }
                    self.flow
                        .variables
                        .insert(names(&sql_node(tested).1["fields"]).join("."), Text::harmless());
                }
            }
            true
        });
    }
}

fn format(template: &Text, arguments: &[Text]) -> Text {
    static SPECIFIER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"%(?:(\d+)\$)?-?\d*([sIL%])|[^%]+").expect("a valid pattern"));
    let (mut next, mut current) = (0_usize, 0);
    template.expand(|text, variant| {
        if std::mem::replace(&mut current, variant) != variant {
            next = 0;
        }
        Text::joined(SPECIFIER.captures_iter(text).map(|found| {
            let Some(kind) = found.get(2).filter(|kind| kind.as_str() != "%") else {
                return Text::known(&found[0]);
            };
            next = found
                .get(1)
                .and_then(|position| position.as_str().parse().ok())
                .unwrap_or(next + 1);
            // VARIADIC passes them all in the last.
            let argument = arguments
                .get(next.wrapping_sub(1))
                .or(arguments.last())
                .cloned()
                .unwrap_or_else(Text::harmless);
            match kind.as_str() {
                "I" => argument.quoted(Quoting::Identifier),
                "L" => argument.quoted(Quoting::Literal),
                _ => argument,
            }
        }))
    })
}
