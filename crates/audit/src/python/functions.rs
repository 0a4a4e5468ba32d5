//! The functions of a module: their order, their parameters, and which of them a call means.

use std::rc::Rc;

use tree_sitter::Node;

use super::{Walker, children, line, may_hold_sql};
use crate::pattern;
use crate::summary::{Outline, Summary, callees_first};
use crate::text::Text;
use crate::variant::{Origin, Quoting};

/// A class can name itself as its base.
const MAX_BASES: usize = 10;

/// A function that waits until the names around it have their values.
#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub node: Node<'a>,
    /// Empty if it is no method.
    pub class: &'a str,
    pub decorators: &'a str,
}

impl<'a> Walker<'a> {
    /// The body of a module or a function. It may call the functions that it defines, which read its
    /// variables, so with any of those it is followed before them and again after.
    pub(super) fn scope(&mut self, body: Node<'a>) {
        let defines = pattern!(r"(?-u)\bdef\s").is_match(self.text(body));
        if defines {
            self.flow.is_rehearsal = true;
            let summary = std::mem::take(&mut self.flow.summary);
            self.flow.variables.begin();
            self.statement(body);
            self.flow.is_rehearsal = false;
            self.follow_inner_functions();
            self.flow.variables.rewind();
            self.flow.summary = summary;
        }
        self.statement(body);
        self.inner_functions.clear();
    }

    fn follow_inner_functions(&mut self) {
        let functions = std::mem::take(&mut self.inner_functions);
        let outline = |function: &Function| {
            let text = self.field_text(function.node, "body");
            let calls = pattern!(r"(?-u)\w+\(")
                .find_iter(text)
                .map(|call| call.as_str().trim_end_matches('('));
            Outline {
                name: self.field_text(function.node, "name"),
                calls: calls.collect(),
                may_hold_sql: may_hold_sql(text),
            }
        };
        let order = callees_first(&functions.iter().map(outline).collect::<Vec<_>>());
        let name = self.flow.blank.function.clone();
        for position in order {
            if self.flow.enter() {
                self.flow.variables.enter_function();
                self.function(functions[position]);
                self.flow.variables.leave_function();
                self.flow.leave();
            }
        }
        self.flow.blank.function = name;
    }

    fn function(&mut self, Function { node, class, decorators }: Function<'a>) {
        let name = self.field_text(node, "name");
        if self.flow.blank.language == "Python" {
            self.flow.blank.function = name.into();
        }
        // In a function inside a method, self is still the method's.
        let around = self.class;
        if !class.is_empty() {
            self.class = class;
        }
        self.flow.summary = Summary::new(node.id());
        let is_view =
            pattern!(r"\.(route|get|post|put|patch|delete|expose)\(|api_view").is_match(decorators);
        let mut origin = if is_view { Origin::Request } else { Origin::Argument };
        for parameter in node.child_by_field_name("parameters").into_iter().flat_map(children) {
            let Some(name) = pattern!(r"\w+").find(self.text(parameter)).map(|name| name.as_str())
            else {
                continue;
            };
            // A Django view's arguments after `request` come from its URL.
            if name == "request" {
                origin = Origin::Request;
            }
            let type_name = self.field_text(parameter, "type");
            let is_number = pattern!(r"^(Optional\[)?(int|float|bool|Decimal|(uuid\.)?UUID|(datetime\.)?date(time)?)\]?( \| None)?$")
                .is_match(type_name);
            let mut value = Text::input(origin, name, line(parameter));
            if is_number || decorators.contains(&format!("<int:{name}>")) {
                value = value.quoted(Quoting::Number);
            }
            if self.text(parameter).starts_with('*') && !self.text(parameter).starts_with("**") {
                self.flow.summary.variadic = Some(self.flow.summary.parameters.len());
            }
            value = match name {
                "self" | "cls" => Text::input(Origin::Stored, name, line(parameter)),
                _ => self.flow.summary.add_parameter(name, &value),
            };
            self.flow.variables.set(name, value);
            self.note_instance(name, type_name);
        }
        node.child_by_field_name("body").into_iter().for_each(|body| self.scope(body));
        self.class = around;
        self.summaries.insert((class, name), Rc::new(std::mem::take(&mut self.flow.summary)));
    }

    /// `made_by` is a type, or the call that gave the value.
    pub(super) fn note_instance(&mut self, name: &'a str, made_by: &'a str) {
        let class = made_by.split('(').next().unwrap_or_default();
        if self.bases.contains_key(class) {
            self.instances.insert(name, class);
        }
    }

    /// The function of this file that is called, if that is clear.
    pub(super) fn callee(&self, function: Node<'a>) -> Option<Rc<Summary>> {
        if function.kind() != "attribute" {
            return self.summaries.get(&("", self.text(function))).cloned();
        }
        let (owner, name) =
            (self.field_text(function, "object"), self.field_text(function, "attribute"));
        let class = match owner {
            "self" | "cls" => self.class,
            _ => self.instances.get(owner).copied().or(owner.split('(').next())?,
        };
        let lineage = std::iter::successors(Some(class), |class| self.bases.get(class).copied());
        let mut lineage = lineage.take_while(|class| !class.is_empty()).take(MAX_BASES);
        lineage.find_map(|class| self.summaries.get(&(class, name)).cloned())
    }
}
