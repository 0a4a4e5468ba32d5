//! Follows the statements of Python code, in the tree that tree-sitter gives.

mod calls;
mod conditions;
mod expression;
mod formatting;
mod functions;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use functions::Function;
use tree_sitter::{Node, Parser, Tree};

use crate::flow::Flow;
use crate::summary::Summary;
use crate::text::Text;
use crate::variables::Branch;
use crate::variant::Origin;
use crate::{Audit, pattern};

struct Walker<'a> {
    source: &'a str,
    flow: &'a mut Flow,
    inner_functions: Vec<Function<'a>>,
    /// Of the functions that have been followed, by class and name.
    summaries: HashMap<(&'a str, &'a str), Rc<Summary>>,
    /// The class whose method is being followed.
    class: &'a str,
    /// The class whose body is being read.
    defining: &'a str,
    /// Each class of the file, with its first base.
    bases: HashMap<&'a str, &'a str>,
    /// The class of each name that is known to hold an instance.
    instances: HashMap<&'a str, &'a str>,
    /// The names under which SQLAlchemy's `text` and its like were imported.
    sql_makers: HashSet<&'a str>,
}

/// Code with none of these words is not worth following.
fn may_hold_sql(code: &str) -> bool {
    pattern!(
        r"(?i-u)select\s|insert\s|update\s|delete\s|where\s|execute|sql|\btext\(|\.raw\(|\.extra\("
    )
    .is_match(code)
}

/// Parsing is most of the work, and prose says "update" and "where" too. A finding needs a call that
/// takes SQL, or a string that begins as a statement does.
fn may_run_sql(code: &str) -> bool {
    let sink =
        pattern!(r"(?i-u)execute|sql|\btext\(|\braw\(|extra\(|fetch(row|val)|copy_expert|plpy");
    let statement = pattern!(
        r#"(?ix) (["'}]|%s) ([\s(\\]|\\[nrt]|--.*)*
        (select|insert|replace|update|delete|with|call|create|drop|alter) [\s\\"'{%]"#
    );
    may_hold_sql(code) && (sink.is_match(code) || statement.is_match(code))
}

fn parse(source: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_python::LANGUAGE.into()).ok()?;
    parser.parse(source, None)
}

/// With `strict`, numbers that are pasted into SQL count too.
pub fn audit_python(source: &[u8], strict: bool) -> Audit {
    // Python takes a carriage return on its own for a line's end, and tree-sitter does not.
    let source = String::from_utf8_lossy(source).replace("\r\n", "\n").replace('\r', "\n");
    let mut audit = Audit::default();
    if may_run_sql(&source) {
        let mut flow = Flow::new("<module>", "Python", false, &source);
        flow.strict = strict;
        let problem = audit_body(&source, &mut flow).err().or(flow.problem);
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
        let values = flow.summary.parameters.iter().filter_map(|name| flow.variables.get(name));
        flow.variables.set("args", Text::any(values.cloned()).member("args"));
        flow.variables.set("TD", Text::input(Origin::Request, "TD", 1));
    }
    let mut walker = Walker {
        source,
        flow,
        inner_functions: Vec::new(),
        summaries: HashMap::new(),
        class: "",
        defining: "",
        bases: HashMap::new(),
        instances: HashMap::new(),
        sql_makers: HashSet::new(),
    };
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

    /// Says whether the code after it can be reached.
    fn statement(&mut self, node: Node<'a>) -> bool {
        if !self.flow.enter() {
            return true;
        }
        let mut goes_on = true;
        match node.kind() {
            "function_definition" | "decorated_definition" | "class_definition" => {
                self.define(node)
            }
            "module" | "block" | "with_statement" | "else_clause" | "except_clause"
            | "finally_clause" | "ERROR" => {
                for child in children(node) {
                    goes_on &= self.statement(child);
                }
            }
            "if_statement" => goes_on = self.choice(node),
            "try_statement" => self.attempt(node),
            "for_statement" | "while_statement" | "match_statement" | "case_clause" => {
                self.flow.variables.begin();
                self.bind_loop(node);
                for child in
                    children(node).filter(|child| node.child_by_field_name("right") != Some(*child))
                {
                    self.statement(child);
                }
                self.flow.variables.end_optional();
            }
            "assert_statement" => {
                children(node).take(1).for_each(|condition| self.require(condition))
            }
            "raise_statement" | "continue_statement" => goes_on = false,
            "return_statement" => {
                let value = self.value(node);
                // A fault is reported once, so callers get no more than that the text holds input.
                let is_faulty = self.hand_on(&value, "return", node, calls::Sink::Returned);
                self.flow.summary.add_result(
                    0,
                    "",
                    if is_faulty { value.wrapped() } else { value },
                );
                goes_on = false;
            }
            "import_from_statement" => self.note_imports(node),
            "import_statement" => {}
            "expression_statement" => {
                self.value(node);
                goes_on = !pattern!(r"^(\w+\.)*(abort|_?exit|quit|fail|_?raise\w*)\(")
                    .is_match(self.text(node));
            }
            _ => drop(self.value(node)),
        }
        self.flow.leave();
        goes_on
    }

    fn define(&mut self, outer: Node<'a>) {
        let node = outer.child_by_field_name("definition").unwrap_or(outer);
        if node.kind() != "class_definition" {
            let decorators =
                self.source.get(outer.start_byte()..node.start_byte()).unwrap_or_default();
            return self.inner_functions.push(Function { node, class: self.defining, decorators });
        }
        let base = node.child_by_field_name("superclasses").and_then(|list| children(list).next());
        let name = self.field_text(node, "name");
        self.bases.insert(name, base.map_or("", |base| self.text(base)));
        let around = std::mem::replace(&mut self.defining, name);
        node.child_by_field_name("body").into_iter().for_each(|body| _ = self.statement(body));
        self.defining = around;
    }

    fn note_imports(&mut self, node: Node<'a>) {
        if self.field_text(node, "module_name").starts_with("sqlalchemy") {
            for import in children(node) {
                if self.field_text(import, "name") == "text" {
                    self.sql_makers.insert(self.field_text(import, "alias"));
                }
            }
        }
    }

    /// Goes on as the code does where the condition is true.
    fn require(&mut self, condition: Node<'a>) {
        self.value(condition);
        let checks = self.checks(condition);
        self.flow.variables.apply(&checks.if_true);
    }

    /// A handler may begin before any of the block has run, so a failed `int()` converts nothing.
    fn attempt(&mut self, node: Node<'a>) {
        let (handlers, others): (Vec<_>, Vec<_>) =
            children(node).partition(|part| part.kind() == "except_clause");
        let (last, tried): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|part| part.kind() == "finally_clause");
        self.flow.variables.begin();
        tried.into_iter().for_each(|part| _ = self.statement(part));
        let tried = [self.flow.variables.rewind(), Branch::default()];
        let mut ends = Vec::new();
        for handler in handlers {
            self.flow.variables.begin();
            self.flow.variables.join(&tried);
            let goes_on = self.statement(handler);
            let end = self.flow.variables.rewind();
            ends.extend(goes_on.then_some(end));
        }
        let [succeeded, _] = tried;
        ends.insert(0, succeeded);
        self.flow.variables.join(&ends);
        last.into_iter().for_each(|part| _ = self.statement(part));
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
        self.flow.variables.begin();
        for branch in [node].into_iter().chain(later) {
            let checks = branch.child_by_field_name("condition").map(|condition| {
                self.value(condition);
                self.checks(condition)
            });
            let checks = checks.unwrap_or_default();
            self.flow.variables.begin();
            self.flow.variables.apply(&checks.if_true);
            let goes_on =
                self.statement(branch.child_by_field_name("consequence").unwrap_or(branch));
            let end = self.flow.variables.rewind_arm();
            ends.extend(goes_on.then_some(end));
            self.flow.variables.apply(&checks.if_false);
        }
        let untaken = self.flow.variables.rewind();
        ends.extend((!has_else).then_some(untaken));
        self.flow.variables.join(&ends);
        !ends.is_empty()
    }
}
