//! What Python expressions evaluate to.

use std::collections::HashMap;

use tree_sitter::Node;

use super::{Walker, children, formatting, line};
use crate::pattern;
use crate::summary::Arguments;
use crate::text::Text;
use crate::variant::{Origin, Quoting};

impl<'a> Walker<'a> {
    pub(super) fn value(&mut self, node: Node<'a>) -> Text {
        if !self.flow.enter() {
            return Text::harmless();
        }
        let value = match node.kind() {
            "string" => self.string(node),
            "concatenated_string" => Text::joined(self.values(node)),
            "identifier" => self.name(node),
            "attribute" | "subscript" => self.member(node),
            "call" => self.call(node),
            "binary_operator" => self.operation(node, self.field_text(node, "operator")),
            "augmented_assignment" => {
                let value =
                    self.operation(node, self.field_text(node, "operator").trim_end_matches('='));
                self.assign(node, "left", value)
            }
            "assignment" => {
                let value = self.field(node, "right");
                self.note_instance(self.field_text(node, "left"), self.field_text(node, "right"));
                self.assign(node, "left", value)
            }
            "named_expression" => {
                let value = self.field(node, "value");
                self.assign(node, "name", value)
            }
            "as_pattern" => {
                let value = Text::any(children(node).take(1).map(|item| self.value(item)));
                self.assign(node, "alias", value)
            }
            "conditional_expression"
                if let &[chosen, condition, other] = children(node).as_slice() =>
            {
                self.value(condition);
                let checks = self.checks(condition);
                Text::any([(chosen, checks.if_true), (other, checks.if_false)].map(
                    |(arm, checks)| {
                        self.flow.variables.begin();
                        self.flow.variables.apply(&checks);
                        let value = self.value(arm);
                        self.flow.variables.rewind();
                        value
                    },
                ))
            }
            "list_comprehension"
            | "set_comprehension"
            | "generator_expression"
            | "dictionary_comprehension" => {
                self.flow.variables.begin();
                for clause in children(node).skip(1) {
                    self.bind_loop(clause);
                    if clause.kind() == "if_clause" {
                        children(clause).for_each(|condition| self.require(condition));
                    }
                }
                let value = self.field(node, "body");
                self.flow.variables.rewind();
                value
            }
            "dictionary" => self.dictionary(node),
            "pair" | "keyword_argument" => self.field(node, "value"),
            "yield" => {
                let value = Text::any(self.values(node));
                self.flow.summary.add_result(0, "", value);
                Text::harmless()
            }
            "comparison_operator" | "not_operator" | "unary_operator" | "lambda" => {
                self.values(node);
                Text::harmless()
            }
            _ => Text::any(self.values(node)),
        };
        self.flow.leave();
        value
    }

    fn values(&mut self, node: Node<'a>) -> Vec<Text> {
        children(node).map(|child| self.value(child)).collect()
    }

    pub(super) fn field(&mut self, node: Node<'a>, name: &str) -> Text {
        node.child_by_field_name(name).map_or_else(Text::harmless, |field| self.value(field))
    }

    fn assign(&mut self, node: Node<'a>, target: &str, value: Text) -> Text {
        node.child_by_field_name(target).into_iter().for_each(|target| self.bind(target, &value));
        value
    }

    fn dictionary(&mut self, node: Node<'a>) -> Text {
        let (mut values, mut by_key, mut is_plain) = (Vec::new(), HashMap::new(), true);
        for item in children(node) {
            let value = self.value(item);
            match self.field(item, "key").sole_text() {
                Some(key) => drop(by_key.insert(key.into(), value.clone())),
                None => is_plain = false,
            }
            values.push(value);
        }
        if is_plain { Text::any(values).with_keys(by_key) } else { Text::any(values) }
    }

    fn string(&mut self, node: Node<'a>) -> Text {
        let has_fields =
            children(node).next().is_some_and(|start| self.text(start).contains(['f', 'F']));
        // A template string keeps its values apart from its text.
        let is_template =
            children(node).next().is_some_and(|start| self.text(start).contains(['t', 'T']));
        Text::joined(children(node).filter_map(|part| match part.kind() {
            "string_content" => {
                let text =
                    self.text(part).replace("\\\n", "").replace("\\n", "\n").replace("\\t", " ");
                let text = text.replace("\\'", "'").replace("\\\"", "\"");
                Some(Text::known(&if has_fields {
                    text.replace("{{", "{").replace("}}", "}")
                } else {
                    text
                }))
            }
            "interpolation" if is_template => Some(Text::harmless()),
            "interpolation"
                if formatting::is_numeric(self.field_text(part, "format_specifier")) =>
            {
                Some(self.field(part, "expression").quoted(Quoting::Number))
            }
            "interpolation" => Some(self.field(part, "expression")),
            _ => None,
        }))
    }

    /// A name that nothing here assigns is taken for a constant, or for something imported.
    fn name(&self, node: Node) -> Text {
        match self.text(node) {
            "request" => Text::input(Origin::Request, "request", line(node)),
            name => self.flow.variables.get(name).cloned().unwrap_or_else(Text::harmless),
        }
    }

    fn member(&mut self, node: Node<'a>) -> Text {
        let name = self.text(node);
        if let Some(value) = self.flow.variables.get(name) {
            return value.clone();
        }
        let attribute = self.field_text(node, "attribute");
        let owner = self.field(node, if node.kind() == "attribute" { "object" } else { "value" });
        match attribute {
            "argv" | "request" => Text::input(Origin::Request, name, line(node)),
            "id" | "pk" if name.contains("request.user.") => owner.quoted(Quoting::Number),
            _ if pattern!(r"^__\w+__$|placeholder|^param_?(style|mark)").is_match(attribute) => {
                Text::harmless()
            }
            // Capitals mark a constant, but not on what a caller gave, as in `request.GET`.
            _ if pattern!(r"^_*[A-Z][A-Z_\d]+$").is_match(attribute)
                && owner.inputs().all(|input| input.origin < Origin::Argument) =>
            {
                Text::harmless()
            }
            // A class's own text, such as a template.
            _ if let Some(text) = self.flow.variables.get(attribute).filter(|text| {
                pattern!(r"^(self|cls)\.\w+$").is_match(name) && !text.has_input()
            }) =>
            {
                text.clone()
            }
            "" if let Some(item) = owner.item(&self.field(node, "subscript")) => item,
            "" if !owner.has_input() => owner,
            _ => owner.member(name),
        }
    }

    fn operation(&mut self, node: Node<'a>, operator: &str) -> Text {
        let left = self.field(node, "left");
        let Some(right) = node.child_by_field_name("right") else { return left };
        match operator {
            "+" => left.then(&self.value(right)),
            "%" => {
                let arguments = self.arguments(right);
                formatting::percent(&left, &arguments)
            }
            // A repeated placeholder, or arithmetic.
            _ => {
                self.value(right);
                if operator == "*" && !left.has_input() { left } else { Text::harmless() }
            }
        }
    }

    /// The items of a call, a tuple or a dictionary, or else the one value.
    pub(super) fn arguments(&mut self, node: Node<'a>) -> Arguments<'a> {
        let mut arguments = Arguments::default();
        if !matches!(node.kind(), "argument_list" | "tuple" | "dictionary") {
            arguments.unnamed.push(self.value(node));
            arguments.rest = arguments.unnamed.first().cloned();
            return arguments;
        }
        for item in children(node) {
            let value = self.value(item);
            match item.kind() {
                "keyword_argument" => arguments.named.push((self.field_text(item, "name"), value)),
                "pair" => arguments
                    .named
                    .push((self.field_text(item, "key").trim_matches(['"', '\'']), value)),
                "list_splat" | "dictionary_splat" => arguments.rest = Some(value),
                _ => arguments.unnamed.push(value),
            }
        }
        arguments
    }
}
