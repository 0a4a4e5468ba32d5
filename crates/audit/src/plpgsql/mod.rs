//! Follows the statements of a PL/pgSQL function.

mod calls;
mod conditions;
mod expression;
mod query;
mod syntax;
pub mod tokens;

use std::collections::{HashMap, HashSet};

use query::{Relation, Row, STAR};
use syntax::{Action, Body, Declaration, Rows, Statement};

use crate::flow::Flow;
use crate::place::{Place, unsafe_landings};
use crate::routine::Known;
use crate::text::Text;
use crate::variables::Branch;
use crate::variant::Origin;

/// Whether the code after a statement is reached.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Ends,
    /// It goes on elsewhere in the function.
    Jumps,
    GoesOn,
}

struct Walker<'a> {
    flow: &'a mut Flow,
    known: &'a Known,
    /// The names of the OUT parameters.
    outputs: &'a [String],
    line: usize,
    /// The variables whose type can hold no SQL.
    harmless: HashSet<String>,
    /// For each record, its fields that have values of their own.
    fields: HashMap<String, HashSet<String>>,
    cursors: HashMap<String, Rows<'a>>,
    /// What was changed on the way to each EXIT and CONTINUE that has not yet arrived.
    jumps: Vec<Branch>,
    is_in_loop: bool,
    /// What the queries around the expression in hand read from, outermost first.
    scopes: Vec<Vec<Relation>>,
    common_tables: Vec<Relation>,
}

pub struct Function<'a> {
    pub body: &'a str,
    pub first_line: usize,
    /// Its language is SQL.
    pub is_sql: bool,
    pub outputs: &'a [String],
    pub harmless: HashSet<String>,
}

pub fn audit(function: Function, known: &Known, flow: &mut Flow) -> Result<(), String> {
    let Function { body, first_line: line, is_sql, outputs, harmless } = function;
    let block = if is_sql { syntax::parse_sql(body, line) } else { syntax::parse(body, line)? };
    for (names, origin) in
        [("new old", Origin::Stored), ("tg_table_name tg_table_schema tg_relname", Origin::Catalog)]
    {
        names
            .split(' ')
            .for_each(|name| flow.variables.introduce(name, Text::input(origin, name, line)));
    }
    let mut walker = Walker {
        flow,
        known,
        outputs,
        line,
        harmless,
        fields: HashMap::new(),
        cursors: HashMap::new(),
        jumps: Vec::new(),
        is_in_loop: false,
        scopes: Vec::new(),
        common_tables: Vec::new(),
    };
    if walker.statement(&block) != Reach::Ends {
        walker.give_back(None);
    }
    Ok(())
}

impl<'a> Walker<'a> {
    fn body(&mut self, body: &Body<'a>) -> Reach {
        body.iter()
            .map(|statement| self.statement(statement))
            .fold(Reach::GoesOn, |reach, next| if reach == Reach::GoesOn { next } else { reach })
    }

    fn statement(&mut self, statement: &Statement<'a>) -> Reach {
        self.line = statement.line;
        match &statement.action {
            Action::Block { declarations, body, handlers } => {
                return self.block(declarations, body, handlers);
            }
            Action::Choice { arms, otherwise } => return self.choice(arms, otherwise),
            Action::Loop(body) => self.repeat(body),
            Action::Jump => return Reach::Jumps,
            Action::Store { rows, targets } => {
                let row = self.rows(rows);
                self.store_row(targets, row.as_ref(), matches!(rows, Rows::Expression(_)));
            }
            Action::StoreElement { value, target } => {
                let values = [self.variable(target), self.evaluate(value)];
                self.store(target, &Text::any(values));
            }
            Action::Open { cursor, rows } => {
                self.rows(rows);
                match rows {
                    Rows::Query(_) => self.cursors.insert(cursor.clone(), rows.clone()),
                    _ => self.cursors.remove(cursor),
                };
            }
            Action::Return { rows, is_final } => {
                self.give_back(rows.as_ref());
                return if *is_final { Reach::Ends } else { Reach::GoesOn };
            }
            Action::Raise => return Reach::Ends,
            Action::Nothing => {}
        }
        Reach::GoesOn
    }

    fn block(
        &mut self,
        declarations: &[Declaration<'a>],
        body: &Body<'a>,
        handlers: &[Body<'a>],
    ) -> Reach {
        let hidden: Vec<_> =
            declarations.iter().map(|declaration| self.declare(declaration)).collect();
        let jumps = self.jumps.len();
        let mut reach = Reach::Ends;
        if handlers.is_empty() {
            reach = self.body(body);
        } else {
            let mut ends = Vec::new();
            self.flow.variables.begin();
            let own = self.body(body);
            let tried = [self.flow.variables.rewind(), Branch::default()];
            for handler in handlers {
                // It may begin before or after the block's statements have run.
                self.flow.variables.begin();
                self.flow.variables.join(&tried);
                let handled = self.body(handler);
                let end = self.flow.variables.rewind();
                reach = reach.max(self.arrive(handled, end, &mut ends));
            }
            let [end, _] = tried;
            reach = reach.max(self.arrive(own, end, &mut ends));
            self.flow.variables.join(&ends);
        }
        // Outside a loop, EXIT leaves a block.
        if !self.is_in_loop && (reach == Reach::Jumps || self.jumps.len() > jumps) {
            self.land(jumps);
            reach = Reach::GoesOn;
        }
        for (name, value, was_harmless) in hidden.into_iter().flatten().rev() {
            self.flow.variables.set(&name, value);
            self.set_harmless(&name, was_harmless);
        }
        reach
    }

    fn set_harmless(&mut self, name: &str, is_harmless: bool) {
        if is_harmless {
            self.harmless.insert(name.into())
        } else {
            self.harmless.remove(name)
        };
    }

    /// Gives what is needed to bring back an outer variable that this one hides.
    fn declare(&mut self, declaration: &Declaration<'a>) -> Option<(String, Text, bool)> {
        let Declaration { line, name, type_name, value } = declaration;
        self.line = *line;
        let outer = self.flow.variables.get(name).cloned();
        let hidden = outer.map(|outer| (name.clone(), outer, self.harmless.contains(name)));
        let value = match value {
            Some(Rows::Expression(value)) => self.evaluate(value),
            Some(query) => {
                self.cursors.insert(name.clone(), query.clone());
                Text::harmless()
            }
            None => Text::harmless(),
        };
        let is_harmless = match type_name.split_once('%') {
            Some((model, _)) => self.harmless.contains(&model.trim().to_ascii_lowercase()),
            None => self.known.is_harmless(type_name),
        };
        self.set_harmless(name, is_harmless);
        self.store(name, &value);
        hidden
    }

    /// Sends what a path changed to where the path goes on.
    fn arrive(&mut self, reach: Reach, end: Branch, ends: &mut Vec<Branch>) -> Reach {
        match reach {
            Reach::GoesOn => ends.push(end),
            Reach::Jumps => self.jumps.push(end),
            Reach::Ends => {}
        }
        reach
    }

    /// Goes on from here, or from any of the jumps after the first `earlier`.
    fn land(&mut self, earlier: usize) {
        let mut ends = self.jumps.split_off(earlier);
        ends.push(Branch::default());
        self.flow.variables.join(&ends);
    }

    fn choice(&mut self, arms: &[(usize, String, Body<'a>)], otherwise: &Body<'a>) -> Reach {
        let (mut ends, mut reach) = (Vec::new(), Reach::Ends);
        let arms = arms.iter().map(|(line, condition, body)| (Some((*line, condition)), body));
        self.flow.variables.begin();
        for (condition, body) in arms.chain([(None, otherwise)]) {
            let checks = condition.map(|(line, condition)| {
                self.line = line;
                self.test(condition)
            });
            let checks = checks.unwrap_or_default();
            self.flow.variables.begin();
            self.flow.variables.apply(&checks.if_true);
            let own = self.body(body);
            let end = self.flow.variables.rewind_arm();
            reach = reach.max(self.arrive(own, end, &mut ends));
            self.flow.variables.apply(&checks.if_false);
        }
        self.flow.variables.rewind();
        self.flow.variables.join(&ends);
        reach
    }

    /// A second round shows what one round leaves for the next. Inner loops get theirs from it too.
    fn repeat(&mut self, body: &Body<'a>) {
        let is_inner = std::mem::replace(&mut self.is_in_loop, true);
        for _ in 0..if is_inner { 1 } else { 2 } {
            let jumps = self.jumps.len();
            self.flow.variables.begin();
            self.body(body);
            self.land(jumps);
            self.flow.variables.end_optional();
        }
        self.is_in_loop = is_inner;
    }

    /// Nothing, if the rows are not known.
    fn rows(&mut self, rows: &Rows<'a>) -> Option<Row> {
        match rows {
            Rows::Expression(text) => Some(vec![(String::new(), self.evaluate(text))]),
            Rows::Query(text) => self.ask(text),
            Rows::Execute(text) => {
                let sql = self.evaluate(text);
                self.run(&sql, "EXECUTE");
                // The server keeps this setting as a list of names that it has checked.
                let is_path =
                    sql.sole_text().is_some_and(|sql| sql.eq_ignore_ascii_case("SHOW search_path"));
                is_path.then(|| vec![(String::new(), Text::harmless())])
            }
            Rows::Cursor(name) => self.rows(&self.cursors.get(name)?.clone()),
            Rows::Numbers => Some(vec![(String::new(), Text::harmless())]),
        }
    }

    fn give_back(&mut self, rows: Option<&Rows<'a>>) {
        let row = match rows {
            Some(rows) => self.rows(rows),
            None => {
                Some(self.outputs.iter().map(|name| (name.clone(), self.variable(name))).collect())
            }
        };
        let row = row.unwrap_or_else(|| {
            vec![(STAR.into(), Text::input(Origin::Stored, "EXECUTE", self.line))]
        });
        for column in 0..self.outputs.len().max(1) {
            let (name, value) = match self.outputs.get(column) {
                Some(name) if self.harmless.contains(name) => (name.as_str(), Text::harmless()),
                Some(name) => (name.as_str(), query::column_at(&row, column, name)),
                None => ("", query::whole(&row)),
            };
            self.flow.summary.add_result(column, name, value);
        }
    }

    fn variable(&self, name: &str) -> Text {
        self.reference(&name.split('.').collect::<Vec<_>>())
    }

    /// Remembers that a record's field has, or is about to get, a value of its own.
    fn note_field(&mut self, name: &str) {
        if let Some((record, _)) = name.split_once('.') {
            self.flow.variables.introduce(name, self.variable(name));
            self.fields.entry(record.into()).or_default().insert(name.into());
        }
    }

    fn store(&mut self, name: &str, value: &Text) {
        // A block's label may stand before a variable's name.
        let name = match name.split_once('.') {
            Some((label, rest)) if self.flow.variables.get(label).is_none() => rest,
            _ => name,
        };
        self.note_field(name);
        let value = if self.harmless.contains(name) { &Text::harmless() } else { value };
        self.flow.assign(name, value, self.line);
        for field in self.fields.get(name).into_iter().flatten() {
            self.flow.variables.set(field, query::member(value, field));
        }
    }

    /// What the row does not tell is a stored value.
    fn store_row(&mut self, targets: &[String], row: Option<&Row>, is_one_value: bool) {
        for (column, target) in targets.iter().enumerate() {
            let value = match row {
                None => Text::input(Origin::Stored, target, self.line),
                Some(row) if is_one_value => query::whole(row),
                // It may be a record, whose other fields are those that a star stands for.
                Some(row) if targets.len() == 1 => query::unnamed(row, target),
                Some(row) => query::column_at(row, column, target),
            };
            self.store(target, &value);
        }
        if let ([record], Some(row)) = (targets, row) {
            for (column, value) in row.iter().filter(|(column, _)| !matches!(&**column, "" | STAR))
            {
                let field = format!("{record}.{column}");
                self.fields.entry(record.clone()).or_default().insert(field.clone());
                self.flow.assign(&field, value, self.line);
            }
        }
    }

    fn run(&mut self, sql: &Text, sink: &str) {
        self.flow.summary.add_run(sql);
        self.report(sql, sink);
    }

    fn report(&mut self, sql: &Text, sink: &str) {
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
