//! The columns that a query gives.

use pg_query::NodeEnum;
use pg_query::protobuf::{
    Alias, Node, RangeFunction, RangeVar, ReturningClause, SelectStmt, SetOperation, WithClause,
};

use super::Walker;
use super::expression::{kind, names};
use crate::pattern;
use crate::text::Text;
use crate::variant::Origin;

/// The name of a column that stands for all those that are not known.
pub const STAR: &str = "*";

pub type Row = Vec<(String, Text)>;

#[derive(Clone)]
pub struct Relation {
    name: String,
    row: Row,
}

pub fn whole(row: &[(String, Text)]) -> Text {
    Text::any(row.iter().map(|(_, value)| value.clone()))
}

/// Without the catalogs, a column's name is all that tells its type.
pub fn member(of: &Text, name: &str) -> Text {
    match pattern!(r"(^|[_.])(id|oid|count|num|no|year|month|date|at)$").is_match(name) {
        true => Text::harmless(),
        false => of.member(name),
    }
}

fn find<'r>(row: &'r Row, column: &str) -> Option<&'r Text> {
    row.iter().find(|(name, _)| name == column).map(|(_, value)| value)
}

/// `target` names a stored value that has no name of its own.
pub fn column_at(row: &Row, column: usize, target: &str) -> Text {
    match row.iter().position(|(name, _)| name == STAR).filter(|&star| star <= column) {
        Some(star) => whole(&row[star..]).member(target),
        None => row.get(column).map_or_else(Text::harmless, |(_, value)| value.clone()),
    }
}

/// What a single variable holds of a row, other than by the names of its columns.
pub fn unnamed(row: &Row, target: &str) -> Text {
    let star = find(row, STAR).map(|star| star.member(target));
    let named = row.iter().filter(|(name, _)| name != STAR).map(|(_, value)| value.clone());
    Text::any(named.chain(star))
}

fn renamed(mut row: Row, columns: &[Node]) -> Row {
    let columns = names(columns);
    let values =
        columns.iter().enumerate().map(|(at, name)| (name.to_string(), column_at(&row, at, name)));
    let mut renamed: Row = values.collect();
    let star = row.iter().position(|(name, _)| name == STAR).unwrap_or(row.len());
    renamed.extend(row.drain(columns.len().min(star)..));
    renamed
}

fn relation(name: &str, alias: Option<&Alias>, row: Row) -> Relation {
    match alias {
        Some(alias) => {
            Relation { name: alias.aliasname.clone(), row: renamed(row, &alias.colnames) }
        }
        None => Relation { name: name.into(), row },
    }
}

fn returned(clause: &Option<ReturningClause>) -> &[Node] {
    clause.as_ref().map_or(&[], |clause| &clause.exprs)
}

/// The parts of a statement that reads rows, changed or not.
#[derive(Default)]
struct Clauses<'n> {
    with: Option<&'n WithClause>,
    changed: Option<&'n RangeVar>,
    from: &'n [Node],
    condition: Option<&'n Node>,
    /// Evaluated only for the calls in them.
    assigned: &'n [Node],
    targets: &'n [Node],
}

impl Walker<'_> {
    /// Nothing, for a statement such as EXPLAIN.
    pub(super) fn query(&mut self, statement: &Node) -> Option<Row> {
        let clauses = match kind(statement)? {
            NodeEnum::SelectStmt(select) => return Some(self.select(select)),
            NodeEnum::CallStmt(call) => return Some(self.call(call.funccall.as_ref()?)),
            NodeEnum::InsertStmt(insert) => Clauses {
                with: insert.with_clause.as_ref(),
                changed: insert.relation.as_ref(),
                assigned: insert.select_stmt.as_deref().map_or(&[], std::slice::from_ref),
                targets: returned(&insert.returning_clause),
                ..Clauses::default()
            },
            NodeEnum::UpdateStmt(update) => Clauses {
                with: update.with_clause.as_ref(),
                changed: update.relation.as_ref(),
                from: &update.from_clause,
                condition: update.where_clause.as_deref(),
                assigned: &update.target_list,
                targets: returned(&update.returning_clause),
            },
            NodeEnum::DeleteStmt(delete) => Clauses {
                with: delete.with_clause.as_ref(),
                changed: delete.relation.as_ref(),
                from: &delete.using_clause,
                condition: delete.where_clause.as_deref(),
                targets: returned(&delete.returning_clause),
                ..Clauses::default()
            },
            NodeEnum::CreateTableAsStmt(create) => return self.query(create.query.as_ref()?),
            _ => return None,
        };
        Some(self.read(clauses))
    }

    pub(super) fn select(&mut self, select: &SelectStmt) -> Row {
        if !self.flow.enter() {
            return Row::new();
        }
        let outer = self.add_common_tables(select.with_clause.as_ref());
        let row = if let (Some(left), Some(right)) = (&select.larg, &select.rarg) {
            let (left, right) = (self.select(left), self.select(right));
            let columns = left.into_iter().enumerate().map(|(at, (name, one))| {
                let other = column_at(&right, at, &name);
                let value = match select.op() {
                    SetOperation::SetopExcept => one,
                    SetOperation::SetopIntersect if one.has_input() => other,
                    SetOperation::SetopIntersect => one,
                    _ => Text::any([one, other]),
                };
                (name, value)
            });
            columns.collect()
        } else if !select.values_lists.is_empty() {
            self.values_row(&select.values_lists)
        } else {
            self.read(Clauses {
                from: &select.from_clause,
                condition: select.where_clause.as_deref(),
                targets: &select.target_list,
                ..Clauses::default()
            })
        };
        self.common_tables.truncate(outer);
        self.flow.leave();
        row
    }

    fn values_row(&mut self, lists: &[Node]) -> Row {
        let mut columns = Vec::<Vec<Text>>::new();
        for list in lists {
            let Some(NodeEnum::List(list)) = kind(list) else { continue };
            columns.resize(columns.len().max(list.items.len()), Vec::new());
            columns
                .iter_mut()
                .zip(&list.items)
                .for_each(|(column, item)| column.push(self.value(item)));
        }
        (1..)
            .zip(columns)
            .map(|(number, values)| (format!("column{number}"), Text::any(values)))
            .collect()
    }

    /// Gives how many there were before.
    fn add_common_tables(&mut self, with: Option<&WithClause>) -> usize {
        let outer = self.common_tables.len();
        for table in with.iter().flat_map(|with| &with.ctes) {
            let Some(NodeEnum::CommonTableExpr(table)) = kind(table) else { continue };
            let (name, before) = (table.ctename.clone(), self.common_tables.len());
            // A recursive one reads only what it has itself brought in.
            if with.is_some_and(|with| with.recursive) {
                self.common_tables.push(Relation { name: name.clone(), row: Row::new() });
            }
            let row =
                table.ctequery.as_ref().and_then(|query| self.query(query)).unwrap_or_default();
            self.common_tables.truncate(before);
            self.common_tables.push(Relation { name, row: renamed(row, &table.aliascolnames) });
        }
        outer
    }

    fn read(&mut self, clauses: Clauses) -> Row {
        let outer = self.add_common_tables(clauses.with);
        self.scopes.push(clauses.changed.map(|table| self.table(table)).into_iter().collect());
        clauses.from.iter().for_each(|item| self.add_relations(item));
        let checks = clauses.condition.map(|condition| self.checks(condition)).unwrap_or_default();
        let row = self.given(&checks.if_true, |walker| {
            clauses.assigned.iter().for_each(|node| drop(walker.value(node)));
            clauses.targets.iter().flat_map(|target| walker.target(target)).collect()
        });
        self.scopes.pop();
        self.common_tables.truncate(outer);
        row
    }

    fn target(&mut self, target: &Node) -> Row {
        let Some(NodeEnum::ResTarget(target)) = kind(target) else { return Row::new() };
        let Some(value) = &target.val else { return Row::new() };
        let mut named = &**value;
        while let Some(NodeEnum::TypeCast(cast)) = kind(named)
            && let Some(inner) = &cast.arg
        {
            named = inner;
        }
        let parts = match kind(named) {
            Some(NodeEnum::ColumnRef(column)) => names(&column.fields),
            Some(NodeEnum::FuncCall(call)) => names(&call.funcname),
            _ => Vec::new(),
        };
        if let [qualifier @ .., STAR] = &parts[..] {
            let relations = self.scopes.last().into_iter().flatten();
            let row: Row = relations
                .filter(|one| qualifier.last().is_none_or(|name| *name == one.name))
                .flat_map(|one| one.row.clone())
                .collect();
            if !row.is_empty() {
                return row;
            }
        }
        let name =
            if target.name.is_empty() { parts.last().unwrap_or(&"") } else { target.name.as_str() };
        vec![(name.into(), self.value(value))]
    }

    fn table(&self, table: &RangeVar) -> Relation {
        let name = &table.relname;
        let common =
            self.common_tables.iter().rfind(|one| one.name == *name && table.schemaname.is_empty());
        let is_catalog = name.starts_with("pg_") || table.schemaname == "information_schema";
        let origin = if is_catalog { Origin::Catalog } else { Origin::Stored };
        let stored = || vec![(STAR.into(), Text::input(origin, name, self.line))];
        relation(name, table.alias.as_ref(), common.map_or_else(stored, |one| one.row.clone()))
    }

    fn function_relation(&mut self, range: &RangeFunction) -> Relation {
        let (mut name, mut row) = ("", Row::new());
        for function in &range.functions {
            let Some(NodeEnum::List(list)) = kind(function) else { continue };
            match list.items.first().map(|first| (first, kind(first))) {
                Some((_, Some(NodeEnum::FuncCall(call)))) => {
                    name = names(&call.funcname).pop().unwrap_or_default();
                    row.extend(self.call(call));
                }
                Some((other, _)) => row.push((String::new(), self.value(other))),
                None => {}
            }
        }
        // A result with no name takes the alias. It may also be a row with columns of any name.
        let own = range.alias.as_ref().map_or(name, |alias| &alias.aliasname);
        let others =
            (name != "unnest" && row.iter().any(|(name, _)| name.is_empty())).then(|| whole(&row));
        row.iter_mut().filter(|(name, _)| name.is_empty()).for_each(|(name, _)| *name = own.into());
        if range.ordinality && others.is_none() {
            row.push(("ordinality".into(), Text::harmless()));
        }
        let is_unnest = name == "unnest";
        row.extend(others.or(is_unnest.then(|| whole(&row))).map(|value| (STAR.into(), value)));
        relation(name, range.alias.as_ref(), row)
    }

    fn add_relations(&mut self, item: &Node) {
        let added = match kind(item) {
            Some(NodeEnum::JoinExpr(join)) if self.flow.enter() => {
                join.larg.iter().chain(&join.rarg).for_each(|side| self.add_relations(side));
                return self.flow.leave();
            }
            Some(NodeEnum::RangeVar(table)) => self.table(table),
            Some(NodeEnum::RangeFunction(range)) => self.function_relation(range),
            Some(NodeEnum::RangeSubselect(range)) => {
                let row = range.subquery.as_ref().and_then(|query| self.query(query));
                relation("", range.alias.as_ref(), row.unwrap_or_default())
            }
            // Such as JSON_TABLE.
            _ => relation(
                "",
                None,
                vec![(STAR.into(), Text::input(Origin::Stored, "FROM", self.line))],
            ),
        };
        self.scopes.last_mut().into_iter().for_each(|scope| scope.push(added.clone()));
    }

    /// The value of a column of the queries around the expression in hand.
    pub(super) fn column(&self, parts: &[&str]) -> Option<Text> {
        let (column, qualifier) = parts.split_last()?;
        self.scopes.iter().rev().find_map(|scope| {
            let relations =
                scope.iter().filter(|one| qualifier.last().is_none_or(|name| *name == one.name));
            let named = relations.clone().find_map(|one| find(&one.row, column)).cloned();
            let as_row = || scope.iter().find(|one| one.name == *column).map(|one| whole(&one.row));
            let stars: Vec<_> = relations.filter_map(|one| find(&one.row, STAR)).cloned().collect();
            // A catalog's names stay names when a query joins them to an argument.
            let is_catalog =
                |star: &&Text| star.inputs().any(|input| input.origin == Origin::Catalog);
            let unknown = || match stars.iter().find(is_catalog) {
                Some(catalog) => Some(catalog.clone()),
                None => (!stars.is_empty()).then(|| Text::any(stars.clone())),
            };
            named.or_else(|| unknown().map(|star| member(&star, &parts.join(".")))).or_else(as_row)
        })
    }
}
