//! What a condition shows of the variables in it.

use pg_query::NodeEnum;
use pg_query::protobuf::{AExpr, AExprKind, BoolExprType, Node, NullTestType};

use super::Walker;
use super::expression::{constant, kind, names};
use crate::text::Text;
use crate::variables::{Check, Checks};

/// What is left of a value by these says all about the SQL in it.
const FOLDING_FUNCTIONS: [&str; 5] = ["lower", "upper", "btrim", "ltrim", "rtrim"];

/// The variable that is tested, in whatever case.
fn subject(mut node: &Node) -> Option<String> {
    loop {
        node = match kind(node)? {
            NodeEnum::ColumnRef(column) => return Some(names(&column.fields).join(".")),
            NodeEnum::ParamRef(parameter) => return Some(format!("${}", parameter.number)),
            NodeEnum::TypeCast(cast) if cast.type_name.as_ref()?.typmods.is_empty() => {
                cast.arg.as_ref()?
            }
            NodeEnum::CoalesceExpr(call) => call.args.first()?,
            NodeEnum::FuncCall(call)
                if FOLDING_FUNCTIONS.contains(&names(&call.funcname).pop()?) =>
            {
                match &call.args[..] {
                    [only] => only,
                    _ => return None,
                }
            }
            _ => return None,
        };
    }
}

fn is_anchored(pattern: &str) -> bool {
    pattern.starts_with('^')
        && pattern.ends_with('$')
        && !pattern.contains(".*")
        && !pattern.contains(".+")
}

impl Walker<'_> {
    pub(super) fn test(&mut self, condition: &str) -> Checks {
        let Some(query) = self.parse_expression(condition) else { return Checks::default() };
        if let Some(NodeEnum::SelectStmt(select)) = kind(&query)
            && let ([only], []) = (&select.target_list[..], &select.from_clause[..])
            && let Some(NodeEnum::ResTarget(target)) = kind(only)
            && let Some(value) = &target.val
        {
            return self.checks(value);
        }
        self.query(&query);
        Checks::default()
    }

    /// Does some work as if these checks had been passed.
    pub(super) fn given<R>(&mut self, checks: &[Check], work: impl FnOnce(&mut Self) -> R) -> R {
        self.flow.variables.begin();
        self.assume(checks);
        let result = work(self);
        self.flow.variables.rewind();
        result
    }

    /// For the length of one expression, in which a checked name may be a column's.
    pub(super) fn assume(&mut self, checks: &[Check]) {
        checks.iter().for_each(|check| self.flow.variables.set(&check.name, Text::harmless()));
    }

    pub(super) fn checks(&mut self, condition: &Node) -> Checks {
        if !self.flow.enter() {
            return Checks::default();
        }
        let checks = match kind(condition) {
            Some(NodeEnum::BoolExpr(logic)) => {
                let operands = logic.args.iter().map(|operand| self.checks(operand));
                match logic.boolop() {
                    BoolExprType::AndExpr => operands.reduce(Checks::and),
                    BoolExprType::OrExpr => operands.reduce(Checks::or),
                    _ => operands.last().map(Checks::negated),
                }
            }
            Some(NodeEnum::NullTest(test)) => test.arg.as_ref().map(|tested| {
                self.check_of(tested).negated_if(test.nulltesttype() == NullTestType::IsNotNull)
            }),
            Some(NodeEnum::AExpr(operation)) => self.operator_checks(operation),
            _ => {
                self.value(condition);
                None
            }
        };
        self.flow.leave();
        checks.unwrap_or_default()
    }

    fn operator_checks(&mut self, operation: &AExpr) -> Option<Checks> {
        use AExprKind::{
            AexprDistinct, AexprIn, AexprNotDistinct, AexprOp, AexprOpAll, AexprOpAny,
        };
        let (left, right) = (operation.lexpr.as_ref()?, operation.rexpr.as_ref()?);
        // In 'a' = x the variable comes second. In 'a' = ANY(x) it is not held to anything.
        let is_reversed = operation.kind() == AexprOp && constant(left).is_some();
        let (tested, against) = if is_reversed { (right, left) } else { (left, right) };
        Some(match (operation.kind(), names(&operation.name).pop()?) {
            (AexprOp | AexprIn | AexprOpAny | AexprNotDistinct, "=") => {
                self.comparison(tested, against)
            }
            (AexprOp, "<@") => self.comparison(left, right),
            (AexprOp | AexprIn | AexprOpAll, "<>") | (AexprDistinct, _) => {
                self.comparison(tested, against).negated()
            }
            (AexprOp, operator @ ("~" | "~*" | "!~" | "!~*"))
                if constant(right).is_some_and(is_anchored) =>
            {
                self.check_of(left).negated_if(operator.starts_with('!'))
            }
            _ => {
                self.value(left);
                self.value(right);
                return None;
            }
        })
    }

    /// For a test of whether the first equals the second, or is among its items.
    pub(super) fn comparison(&mut self, tested: &Node, against: &Node) -> Checks {
        let checks = self.check_of(tested);
        // A function that the audit does not know may give anything.
        let is_call = matches!(kind(against), Some(NodeEnum::FuncCall(_)));
        let values = self.value(against);
        let is_fixed = !values.has_input() && (!is_call || values.sole_text().is_some());
        if is_fixed { checks } else { Checks::default() }
    }

    fn check_of(&mut self, tested: &Node) -> Checks {
        self.value(tested);
        let Some(name) = subject(tested) else { return Checks::default() };
        let value = self.variable(&name);
        // It may be a record's field, or a table's column.
        if self.flow.variables.get(name.split('.').next().unwrap_or_default()).is_some() {
            self.note_field(&name);
        }
        Checks::of(&name, value)
    }
}
