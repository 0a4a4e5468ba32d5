//! Follows the statements of a PL/pgSQL function, in the tree that PostgreSQL's parser gives.

mod definition;
mod expression;

use serde_json::Value;

pub use definition::definition;

use crate::Routines;
use crate::flow::Flow;
use crate::place::{Place, unsafe_landings};
use crate::text::{Origin, Text};

/// RAISE at this level or above ends the block.
const ERROR_LEVEL: u64 = 21;

struct Walker<'a> {
    flow: &'a mut Flow,
    routines: &'a Routines,
    datums: &'a [Value],
    line: usize,
    /// What a column holds, while a query is being read.
    columns: Option<Origin>,
}

pub fn audit(definition: &str, routines: &Routines, flow: &mut Flow) -> Result<(), String> {
    let parsed = pg_query::parse_plpgsql(definition).map_err(|error| error.to_string())?;
    let function = &parsed[0]["PLpgSQL_function"];
    for (names, origin) in
        [("new old", Origin::Stored), ("tg_table_name tg_table_schema tg_relname", Origin::Catalog)]
    {
        for name in names.split(' ') {
            flow.variables.entry(name.into()).or_insert_with(|| Text::input(origin, name, 1));
        }
    }
    let mut walker =
        Walker { flow, routines, datums: items(&function["datums"]), line: 1, columns: None };
    for datum in walker.datums {
        let (_, datum) = node(datum);
        if let Some(name) =
            datum["refname"].as_str().filter(|name| !walker.flow.variables.contains_key(*name))
        {
            walker.line = datum["lineno"].as_u64().unwrap_or(1) as usize;
            let value = walker.evaluate(&datum["default_val"]);
            walker.store(datum, name, &value);
        }
    }
    walker.statement(&function["action"]);
    Ok(())
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A node is an object with one key, which names its kind.
fn node(wrapped: &Value) -> (&str, &Value) {
    wrapped
        .as_object()
        .and_then(|object| object.iter().next())
        .map_or(("", &Value::Null), |(kind, node)| (kind, node))
}

impl<'a> Walker<'a> {
    /// Says whether the code after it can be reached.
    fn block(&mut self, statements: &Value) -> bool {
        items(statements).iter().filter(|statement| !self.statement(statement)).count() == 0
    }

    fn statement(&mut self, wrapped: &Value) -> bool {
        let (kind, statement) = node(wrapped);
        self.line = statement["lineno"].as_u64().map_or(self.line, |line| line as usize);
        match kind.trim_start_matches("PLpgSQL_stmt_") {
            "block" => {
                let goes_on = self.block(&statement["body"]);
                let handlers = items(&node(&statement["exceptions"]).1["exc_list"]);
                handlers.iter().for_each(|handler| self.perhaps(&node(handler).1["action"]));
                return goes_on || !handlers.is_empty();
            }
            "if" | "case" => return self.choice(statement),
            "raise" => return statement["elog_level"].as_u64() < Some(ERROR_LEVEL),
            "return" => {
                self.evaluate(&statement["expr"]);
                return false;
            }
            "assign" | "foreach_a" => {
                let value = self.evaluate(&statement["expr"]);
                self.store_at(&statement["varno"], &value);
            }
            "assert" => self.note_checks(&statement["cond"]),
            "execsql" | "fors" | "perform" | "call" => {
                let query = ["sqlstmt", "query", "expr"].iter().find_map(|key| statement.get(key));
                let row = self.row(query.unwrap_or(&Value::Null));
                self.store_row(statement.get("target").unwrap_or(&statement["var"]), &row);
            }
            "dynexecute" | "dynfors" | "fetch" | "forc" => {
                let sql = self.evaluate(&statement["query"]);
                self.run(&sql, "EXECUTE");
                self.store_row(statement.get("target").unwrap_or(&statement["var"]), &[]);
            }
            "return_query" | "open" => {
                let sql = self.evaluate(&statement["dynquery"]);
                self.run(&sql, "EXECUTE");
                self.row(&statement["query"]);
            }
            _ => {}
        }
        self.perhaps(&statement["body"]);
        true
    }

    fn perhaps(&mut self, statements: &Value) {
        if !items(statements).is_empty() {
            let skipped = self.flow.variables.clone();
            self.block(statements);
            self.flow.merge(skipped);
        }
    }

    /// IF and CASE.
    fn choice(&mut self, statement: &Value) -> bool {
        let later =
            ["elsif_list", "case_when_list"].into_iter().flat_map(|key| items(&statement[key]));
        let mut branches: Vec<_> = later
            .map(|branch| node(branch).1)
            .map(|branch| (&branch["cond"], &branch["stmts"]))
            .collect();
        if statement.get("cond").is_some() {
            branches.insert(0, (&statement["cond"], &statement["then_body"]));
        }
        branches
            .push((&Value::Null, statement.get("else_body").unwrap_or(&statement["else_stmts"])));
        let mut ends = Vec::new();
        for (condition, body) in branches {
            let before = self.flow.variables.clone();
            self.note_checks(condition);
            let checked = self.flow.variables.clone();
            let goes_on = self.block(body);
            // A check holds after the branch only if failing it ends the function.
            let after =
                std::mem::replace(&mut self.flow.variables, if goes_on { before } else { checked });
            ends.extend(goes_on.then_some(after));
        }
        let Some(last) = ends.pop() else { return false };
        self.flow.variables = last;
        ends.into_iter().for_each(|end| self.flow.merge(end));
        true
    }

    fn datum(&self, number: &Value) -> (&'a str, &'a Value) {
        node(self.datums.get(number.as_u64().unwrap_or(0) as usize).unwrap_or(&Value::Null))
    }

    fn store_at(&mut self, number: &Value, value: &Text) {
        let (_, datum) = self.datum(number);
        let name = match datum["fieldname"].as_str() {
            Some(field) => format!(
                "{}.{field}",
                self.datum(&datum["recparentno"]).1["refname"].as_str().unwrap_or_default()
            ),
            None => datum["refname"].as_str().unwrap_or_default().into(),
        };
        self.store(datum, &name, value);
    }

    fn store(&mut self, datum: &Value, name: &str, value: &Text) {
        let type_name = node(&datum["datatype"]).1["typname"].as_str().unwrap_or_default();
        let value = if self.routines.is_harmless(type_name) { &Text::harmless() } else { value };
        self.flow.assign(name, value, self.line);
    }

    /// What the row does not tell is a stored value.
    fn store_row(&mut self, target: &Value, row: &[(String, Text)]) {
        let (kind, target) = node(target);
        let stored = |name: &Value, line| {
            Text::input(Origin::Stored, name.as_str().unwrap_or_default(), line)
        };
        let star = row.iter().find(|(name, _)| name == "*").map(|(_, value)| value.clone());
        if let Some(record) = target["refname"].as_str().filter(|_| kind == "PLpgSQL_rec") {
            self.flow.variables.insert(
                record.into(),
                star.clone().unwrap_or_else(|| stored(&target["refname"], self.line)),
            );
            for (column, value) in row {
                self.flow.assign(&format!("{record}.{column}"), value, self.line);
            }
        }
        for (at, field) in items(&target["fields"]).iter().enumerate() {
            let value = star.clone().or_else(|| Some(row.get(at)?.1.clone()));
            self.store_at(
                &field["varno"],
                &value.unwrap_or_else(|| stored(&field["name"], self.line)),
            );
        }
    }

    fn run(&mut self, sql: &Text, sink: &str) {
        for parts in sql.variants() {
            for landing in unsafe_landings(parts).1 {
                // Whoever can name a table gains by it only where the function has more rights.
                if landing.input.origin > Origin::Catalog || self.flow.blank.security_definer {
                    let fix = match landing.place {
                        Place::InString | Place::Value if sink == "EXECUTE" && landing.is_data => {
                            "Write $1 in its place, without quotes, and pass it with USING; or format it with %L."
                        }
                        Place::InString | Place::Value => {
                            "Format the whole literal with %L, without quotes around it."
                        }
                        Place::Name | Place::SortKey => "Format it with %I.",
                        Place::Fragment => {
                            "Format a name with %I and a value with %L, or choose among fixed texts with CASE."
                        }
                    };
                    self.flow.report(&landing, sink, self.line, fix);
                }
            }
        }
    }
}
