//! What a condition shows of the names in it.

use tree_sitter::Node;

use super::{Walker, children};
use crate::pattern;
use crate::variables::Checks;

impl<'a> Walker<'a> {
    /// A name counts as checked where it is held to fixed values, a pattern or a type, or is empty.
    pub(super) fn checks(&mut self, condition: Node<'a>) -> Checks {
        if !self.flow.enter() {
            return Checks::default();
        }
        let checks = match (condition.kind(), children(condition).as_slice()) {
            ("parenthesized_expression", &[inner]) => self.checks(inner),
            ("not_operator", &[inner]) => self.checks(inner).negated(),
            ("boolean_operator", &[left, right]) => {
                let (left, right) = (self.checks(left), self.checks(right));
                if self.field_text(condition, "operator") == "and" {
                    left.and(right)
                } else {
                    left.or(right)
                }
            }
            ("comparison_operator", &[left, right]) => self.comparison(left, right),
            ("call", &[function, arguments]) => self.call_checks(function, arguments),
            ("named_expression", &[_, value]) if value.kind() == "call" => self.checks(value),
            _ => self.check_of(condition).negated(),
        };
        self.flow.leave();
        checks
    }

    fn check_of(&mut self, mut tested: Node<'a>) -> Checks {
        // What is left of a value by these says all about the SQL in it.
        while tested.kind() == "call"
            && let Some(function) = tested.child_by_field_name("function")
        {
            let only =
                tested.child_by_field_name("arguments").and_then(|list| children(list).next());
            let inner = match (self.text(function), self.field_text(function, "attribute"), only) {
                ("str", _, only) => only,
                (_, "lower" | "upper" | "strip" | "casefold", None) => {
                    function.child_by_field_name("object")
                }
                _ => None,
            };
            let Some(inner) = inner else { return Checks::default() };
            tested = inner;
        }
        match tested.kind() {
            "identifier" | "attribute" | "subscript" => {
                Checks::of(self.text(tested), self.value(tested))
            }
            _ => Checks::default(),
        }
    }

    fn comparison(&mut self, left: Node<'a>, right: Node<'a>) -> Checks {
        let operator = self.source.get(left.end_byte()..right.start_byte()).unwrap_or_default();
        let words: Vec<_> = operator.split_whitespace().filter(|word| *word != "\\").collect();
        let is_constant = |node: Node| {
            matches!(node.kind(), "integer" | "none" | "true" | "false")
                || (node.kind() == "string"
                    && children(node).all(|part| part.kind() != "interpolation"))
                || pattern!(r"^(\w+\.)*_?[A-Z][A-Z_\d]+$").is_match(self.text(node))
        };
        let checks = match words[..] {
            // The result of a pattern's match.
            ["is" | "==" | "!="] | ["is", "not"] if right.kind() == "none" => {
                self.checks(left).negated()
            }
            ["==" | "!="] if is_constant(right) => self.check_of(left),
            ["==" | "!="] if is_constant(left) => self.check_of(right),
            ["in"] | ["not", "in"] if self.is_fixed_list(right) => self.check_of(left),
            _ => Checks::default(),
        };
        checks.negated_if(words.contains(&"not") || words == ["!="])
    }

    fn is_fixed_list(&mut self, list: Node<'a>) -> bool {
        pattern!(r"^(\w+\.)?_?[A-Z][A-Z_]+\b|^(\w+\.)?\w*(?i:allowed|valid|whitelist)")
            .is_match(self.text(list))
            || (list.kind() != "call" && !self.value(list).has_input())
    }

    fn call_checks(&mut self, function: Node<'a>, list: Node<'a>) -> Checks {
        let arguments: Vec<_> =
            children(list).filter(|item| item.kind() != "keyword_argument").collect();
        let tested =
            match (self.text(function), self.field_text(function, "attribute"), &arguments[..]) {
                (
                    _,
                    "isdigit" | "isdecimal" | "isnumeric" | "isalnum" | "isalpha" | "isidentifier",
                    _,
                ) => function.child_by_field_name("object"),
                ("isinstance", _, &[tested, kind])
                    if pattern!(r"^\(?(int|float)\b").is_match(self.text(kind)) =>
                {
                    Some(tested)
                }
                ("re.match" | "re.fullmatch", _, &[_, tested, ..])
                | (_, "match" | "fullmatch", &[.., tested]) => Some(tested),
                // all(item in ALLOWED for item in items), and any(item not in ALLOWED for item in items).
                (quantifier @ ("all" | "any"), _, &[test, clause])
                    if clause.kind() == "for_in_clause" =>
                {
                    self.flow.variables.begin();
                    self.bind_loop(clause);
                    let each = self.checks(test).negated_if(quantifier == "any").if_true;
                    self.flow.variables.rewind();
                    let is_checked =
                        each.iter().any(|check| check.name == self.field_text(clause, "left"));
                    let items = clause.child_by_field_name("right").filter(|_| is_checked);
                    return items
                        .map(|items| self.check_of(items))
                        .unwrap_or_default()
                        .negated_if(quantifier == "any");
                }
                _ => None,
            };
        tested.map(|tested| self.check_of(tested)).unwrap_or_default()
    }
}
