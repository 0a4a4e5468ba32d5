//! Follows the statements of Python code, in the tree that tree-sitter gives.

mod calls;
mod expression;
mod formatting;

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::{Node, Parser, Tree};

use crate::flow::{Flow, Variables};
use crate::text::{Origin, Quoting, Text};
use crate::{Audit, pattern};

/// Code with none of these words is not worth following.
static MAY_HOLD_SQL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i-u)select\s|insert\s|update\s|delete\s|where\s|execute|sql|\btext\(|\.raw\(|\.extra\(",
    )
    .expect("a valid pattern")
});

struct Walker<'a> {
    source: &'a str,
    flow: &'a mut Flow,
    /// Functions wait until the names around them have their values.
    inner_functions: Vec<Node<'a>>,
}

fn parse(source: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_python::LANGUAGE.into()).ok()?;
    parser.parse(source, None)
}

/// With `strict`, numbers that are pasted into SQL count too.
pub fn audit_python(source: &[u8], strict: bool) -> Audit {
    let (source, mut audit) = (String::from_utf8_lossy(source), Audit::default());
    if MAY_HOLD_SQL.is_match(&source) {
        let mut flow = Flow::new("<module>", "Python", false);
        flow.strict = strict;
        let problem = audit_body(&source, &mut flow)
            .err()
            .or(flow.was_too_deep.then(|| "it is nested too deep".into()));
        audit.skipped.extend(problem.map(|why| (1, why)));
        audit.findings = flow.findings;
        audit.findings.sort_by_key(|finding| finding.line);
    }
    audit
}

/// A module, or the body of a PL/Python function. What does parse is audited in any case.
pub fn audit_body(source: &str, flow: &mut Flow) -> Result<(), String> {
    let tree = parse(source).ok_or("the parser gave up")?;
    if flow.blank.language == "PL/Python" {
        let arguments = Text::any(flow.variables.values().cloned()).member("args");
        flow.variables.extend([
            ("args".into(), arguments),
            ("TD".into(), Text::input(Origin::Request, "TD", 1)),
        ]);
    }
    let mut walker = Walker { source, flow, inner_functions: Vec::new() };
    walker.scope(tree.root_node());
    let broken = children(tree.root_node()).find(Node::has_error);
    broken
        .map_or(Ok(()), |node| Err(format!("the statement on line {} does not parse", line(node))))
}

fn children(node: Node<'_>) -> std::vec::IntoIter<Node<'_>> {
    let children = node
        .named_children(&mut node.walk())
        .filter(|child| child.kind() != "comment")
        .collect::<Vec<_>>();
    children.into_iter()
}

fn line(node: Node) -> usize {
    node.start_position().row + 1
}

impl<'a> Walker<'a> {
    fn text(&self, node: Node) -> &'a str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }

    fn field_text(&self, node: Node, name: &str) -> &'a str {
        node.child_by_field_name(name).map_or("", |field| self.text(field))
    }

    fn scope(&mut self, body: Node<'a>) {
        self.statement(body);
        let outer = std::mem::take(&mut self.flow.variables);
        for function in std::mem::take(&mut self.inner_functions) {
            if MAY_HOLD_SQL.is_match(self.text(function)) && self.flow.enter() {
                self.function(function, &outer);
                self.flow.leave();
            }
        }
    }

    fn function(&mut self, function: Node<'a>, outer: &Variables) {
        // Only the outer names that it uses are copied, so a long module costs no more for each function.
        let words = pattern!(r"(?-u)\w+").find_iter(self.text(function));
        self.flow.variables = words
            .filter_map(|word| outer.get_key_value(word.as_str()))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        if self.flow.blank.language == "Python" {
            self.flow.blank.function = self.field_text(function, "name").into();
        }
        let decorated = function.parent().filter(|parent| parent.kind() == "decorated_definition");
        let decorators =
            decorated.map_or("", |parent| &self.source[parent.start_byte()..function.start_byte()]);
        let mut origin = match pattern!(r"\.(route|get|post|put|patch|delete|expose)\(|api_view")
            .is_match(decorators)
        {
            true => Origin::Request,
            false => Origin::Argument,
        };
        for parameter in function.child_by_field_name("parameters").into_iter().flat_map(children) {
            let name = pattern!(r"\w+").find(self.text(parameter)).map_or("", |name| name.as_str());
            // A Django view's arguments after `request` come from its URL.
            if name == "request" {
                origin = Origin::Request;
            }
            let is_number = pattern!(r"^(Optional\[)?(int|float|bool|Decimal|(uuid\.)?UUID|(datetime\.)?date(time)?)\]?( \| None)?$")
                .is_match(self.field_text(parameter, "type"));
            let value = match name {
                _ if is_number || decorators.contains(&format!("<int:{name}>")) => {
                    Text::input(origin, name, line(parameter)).quoted(Quoting::Number)
                }
                "self" | "cls" => Text::input(Origin::Stored, name, line(parameter)),
                _ => Text::input(origin, name, line(parameter)),
            };
            self.flow.variables.insert(name.into(), value);
        }
        function.child_by_field_name("body").into_iter().for_each(|body| self.scope(body));
    }

    /// Says whether the code after it can be reached.
    fn statement(&mut self, node: Node<'a>) -> bool {
        if !self.flow.enter() {
            return true;
        }
        let mut goes_on = true;
        match node.kind() {
            "function_definition" => self.inner_functions.push(node),
            "module"
            | "block"
            | "decorated_definition"
            | "class_definition"
            | "with_statement"
            | "else_clause"
            | "except_clause"
            | "finally_clause"
            | "ERROR" => {
                for child in children(node) {
                    goes_on &= self.statement(child);
                }
            }
            "if_statement" => goes_on = self.choice(node),
            "try_statement" => self.attempt(node),
            "for_statement" | "while_statement" | "match_statement" | "case_clause" => {
                let skipped = self.flow.variables.clone();
                self.bind_loop(node);
                for child in
                    children(node).filter(|child| node.child_by_field_name("right") != Some(*child))
                {
                    self.statement(child);
                }
                self.flow.merge(skipped);
            }
            "assert_statement" => self.note_checks(node),
            "raise_statement" | "continue_statement" => goes_on = false,
            "return_statement" => {
                let value = self.value(node);
                self.hand_on(&value, "return", node, calls::Sink::Returned);
                goes_on = false;
            }
            "import_statement" | "import_from_statement" | "decorator" => {}
            _ => drop(self.value(node)),
        }
        self.flow.leave();
        goes_on
    }

    /// A handler may begin before any of the block has run, so a failed `int()` converts nothing.
    fn attempt(&mut self, node: Node<'a>) {
        let before = self.flow.variables.clone();
        let mut handled = Vec::new();
        for part in children(node) {
            if part.kind() == "except_clause" {
                let succeeded = self.flow.variables.clone();
                self.flow.merge(before.clone());
                let goes_on = self.statement(part);
                let after = std::mem::replace(&mut self.flow.variables, succeeded);
                handled.extend(goes_on.then_some(after));
            } else {
                self.statement(part);
            }
        }
        handled.into_iter().for_each(|end| self.flow.merge(end));
    }

    fn bind_loop(&mut self, node: Node<'a>) {
        if let (Some(target), Some(items)) =
            (node.child_by_field_name("left"), node.child_by_field_name("right"))
        {
            let value = self.value(items);
            self.bind(target, &value);
        }
    }

    fn bind(&mut self, target: Node<'a>, value: &Text) {
        match target.kind() {
            "identifier" | "attribute" => self.flow.assign(self.text(target), value, line(target)),
            "subscript" => self.add_item(self.field_text(target, "value"), value, line(target)),
            _ if self.flow.enter() => {
                children(target).for_each(|part| self.bind(part, value));
                self.flow.leave();
            }
            _ => {}
        }
    }

    fn add_item(&mut self, collection: &str, item: &Text, line: usize) {
        let earlier = self.flow.variables.get(collection).cloned();
        self.flow.assign(collection, &Text::any(earlier.into_iter().chain([item.clone()])), line);
    }

    fn choice(&mut self, node: Node<'a>) -> bool {
        let later: Vec<Node> =
            node.children_by_field_name("alternative", &mut node.walk()).collect();
        let has_else = later.last().is_some_and(|last| last.kind() == "else_clause");
        let mut ends = Vec::new();
        for branch in [node].into_iter().chain(later) {
            if let Some(condition) = branch.child_by_field_name("condition") {
                self.value(condition);
                self.note_checks(condition);
            }
            let before = self.flow.variables.clone();
            let goes_on =
                self.statement(branch.child_by_field_name("consequence").unwrap_or(branch));
            let after = std::mem::replace(&mut self.flow.variables, before);
            ends.extend(goes_on.then_some(after));
        }
        if has_else {
            let Some(last) = ends.pop() else { return false };
            self.flow.variables = last;
        }
        ends.into_iter().for_each(|end| self.flow.merge(end));
        true
    }

    /// A name that is held against fixed values, a pattern or a type counts as checked.
    fn note_checks(&mut self, condition: Node<'a>) {
        let tests = pattern!(
            r#"(?x) ([\w.]+?)(?:\.(?:lower|upper)\(\))? \s+(?:not\s+)?in\s+ (?:[(\[{]\s*["']|(?:\w+\.)?_?[A-Z][A-Z_]+\b|\w*(?:allowed|valid|whitelist))
            | ([\w.]+)\.is(?:digit|decimal|numeric|alnum|alpha|identifier)\(
            | isinstance\(([\w.]+),\s*\(?(?:int|float)\b
            | \.(?:full)?match\((?:.*,\s*)?([\w.]+)\)"#
        );
        for found in tests.captures_iter(self.text(condition)) {
            let name = found.iter().skip(1).flatten().next().map_or("", |name| name.as_str());
            self.flow.variables.insert(name.into(), Text::harmless());
        }
    }
}
