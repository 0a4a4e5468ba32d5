//! What the SQL expressions of a PL/pgSQL function evaluate to.

use pg_query::NodeEnum;
use pg_query::protobuf::{AExpr, AExprKind, CaseExpr, Node, SubLinkType, a_const};

use super::Walker;
use super::query::{self, Row, STAR};
use super::tokens::Tokens;
use crate::text::Text;

/// PostgreSQL's modes for parsing a statement, and a PL/pgSQL expression.
const STATEMENT_MODE: i32 = 0;
const EXPRESSION_MODE: i32 = 2;
/// The parser's time grows with the square of a chain's length, so a longer one is parsed in pieces.
const LONG_CHAIN: usize = 100;

pub fn kind(node: &Node) -> Option<&NodeEnum> {
    node.node.as_ref()
}

pub fn names(list: &[Node]) -> Vec<&str> {
    let name = |node| if let Some(NodeEnum::String(name)) = kind(node) { &name.sval } else { STAR };
    list.iter().map(name).collect()
}

pub fn constant(node: &Node) -> Option<&str> {
    match kind(node)? {
        NodeEnum::AConst(value) if let Some(a_const::Val::Sval(text)) = &value.val => {
            Some(&text.sval)
        }
        _ => None,
    }
}

/// The operands of a long chain of `||` that is the whole expression.
fn chain(expression: &str) -> Option<Vec<&str>> {
    expression.match_indices("||").nth(LONG_CHAIN)?;
    let (mut tokens, mut operands) = (Tokens::new(expression, 1), Vec::new());
    loop {
        operands
            .push(tokens.until("|| case from where and or is in like = <> != < > ~ -> ->> #> #>>"));
        if !tokens.eat("||") {
            return (tokens.is_done() && operands.len() > 1).then_some(operands);
        }
    }
}

impl Walker<'_> {
    fn parse(&mut self, text: &str, mode: i32) -> Option<Node> {
        let parsed = pg_query::parse(text, mode).inspect_err(|error| {
            let why = error.to_string().replace("Invalid statement: ", "");
            self.flow.problem.get_or_insert(format!("line {}: {why}", self.line));
        });
        Some(*parsed.ok()?.protobuf.stmts.into_iter().next()?.stmt?)
    }

    /// An expression is parsed as a query without its SELECT.
    pub(super) fn parse_expression(&mut self, text: &str) -> Option<Node> {
        self.parse(text, EXPRESSION_MODE)
    }

    pub(super) fn evaluate(&mut self, expression: &str) -> Text {
        if let Some(operands) = chain(expression) {
            return Text::joined(operands.into_iter().map(|operand| self.evaluate(operand)));
        }
        let row = self.parse_expression(expression).and_then(|query| self.query(&query));
        query::whole(&row.unwrap_or_default())
    }

    pub(super) fn ask(&mut self, query: &str) -> Option<Row> {
        let statement = self.parse(query, STATEMENT_MODE)?;
        self.query(&statement)
    }

    pub(super) fn value(&mut self, node: &Node) -> Text {
        let Some(inner) = kind(node).filter(|_| self.flow.enter()) else { return Text::harmless() };
        let value = match inner {
            NodeEnum::AConst(_) => constant(node).map_or_else(Text::harmless, Text::known),
            NodeEnum::ColumnRef(column) => self.reference(&names(&column.fields)),
            NodeEnum::ParamRef(parameter) => self.reference(&[&format!("${}", parameter.number)]),
            NodeEnum::AExpr(operation) => self.operation(operation),
            NodeEnum::TypeCast(cast) => {
                let value = self.optional(&cast.arg);
                let name = cast.type_name.as_ref().and_then(|name| names(&name.names).pop());
                if name.is_some_and(|name| self.known.is_harmless(name)) {
                    Text::harmless()
                } else {
                    value
                }
            }
            NodeEnum::AIndirection(indirection) => self.optional(&indirection.arg),
            NodeEnum::CollateClause(clause) => self.optional(&clause.arg),
            NodeEnum::NamedArgExpr(argument) => self.optional(&argument.arg),
            NodeEnum::ResTarget(target) => self.optional(&target.val),
            NodeEnum::JsonFuncExpr(call) => {
                let item = call.context_item.as_ref();
                item.map_or_else(Text::harmless, |item| self.optional(&item.raw_expr).derived())
            }
            NodeEnum::CaseExpr(case) => self.case(case),
            NodeEnum::CoalesceExpr(call) => self.any_of(&call.args),
            NodeEnum::MinMaxExpr(call) => self.any_of(&call.args),
            NodeEnum::RowExpr(row) => self.any_of(&row.args),
            NodeEnum::AArrayExpr(array) => self.any_of(&array.elements),
            NodeEnum::List(list) => self.any_of(&list.items),
            NodeEnum::SelectStmt(select) => query::whole(&self.select(select)),
            NodeEnum::SubLink(link) => {
                let value = self.optional(&link.subselect);
                match link.sub_link_type() {
                    SubLinkType::ExprSublink | SubLinkType::ArraySublink => value,
                    _ => Text::harmless(),
                }
            }
            NodeEnum::FuncCall(call) => query::whole(&self.call(call)),
            // Truth values, whose operands may call something that runs SQL.
            NodeEnum::BoolExpr(_) | NodeEnum::NullTest(_) => {
                self.checks(node);
                Text::harmless()
            }
            _ => Text::harmless(),
        };
        self.flow.leave();
        value
    }

    pub(super) fn optional(&mut self, node: &Option<Box<Node>>) -> Text {
        node.as_ref().map_or_else(Text::harmless, |node| self.value(node))
    }

    fn any_of(&mut self, nodes: &[Node]) -> Text {
        Text::any(nodes.iter().map(|node| self.value(node)))
    }

    fn operation(&mut self, operation: &AExpr) -> Text {
        let (left, right) = (self.optional(&operation.lexpr), self.optional(&operation.rexpr));
        match names(&operation.name).pop().unwrap_or_default() {
            "||" => left.then(&right),
            "->>" | "#>>" | "->" | "#>" => left.derived(),
            _ if operation.kind() == AExprKind::AexprNullif => left,
            _ => Text::harmless(),
        }
    }

    fn case(&mut self, case: &CaseExpr) -> Text {
        let mut results = Vec::new();
        self.flow.variables.begin();
        for arm in &case.args {
            let Some(NodeEnum::CaseWhen(arm)) = kind(arm) else { continue };
            let checks = match (&case.arg, &arm.expr) {
                (Some(subject), Some(value)) => self.comparison(subject, value),
                (None, Some(condition)) => self.checks(condition),
                _ => continue,
            };
            results.push(self.given(&checks.if_true, |walker| walker.optional(&arm.result)));
            self.assume(&checks.if_false);
        }
        results.push(self.optional(&case.defresult));
        self.flow.variables.rewind();
        Text::any(results)
    }

    pub(super) fn reference(&self, parts: &[&str]) -> Text {
        let variable = |name: &str| self.flow.variables.get(name);
        let name = parts.join(".");
        let field = || variable(parts.first()?).map(|record| query::member(record, &name));
        // A function's or a block's name may stand before a variable's.
        let labelled = || variable(parts.last()?).cloned();
        let value = variable(&name).cloned().or_else(field).or_else(|| self.column(parts));
        value.or_else(labelled).unwrap_or_else(Text::harmless)
    }
}
