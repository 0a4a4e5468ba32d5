//! A function's variables as its statements run, and what has been found in it.

use std::collections::HashMap;

use crate::place::Landing;
use crate::text::Text;
use crate::{Flaw, MAX_DEPTH, Step};

pub type Variables = HashMap<String, Text>;

pub struct Flow {
    pub variables: Variables,
    pub findings: Vec<Flaw>,
    /// The finding that others are made from.
    pub blank: Flaw,
    depth: usize,
    pub was_too_deep: bool,
    /// Whether numbers that are pasted into SQL count too.
    pub strict: bool,
}

impl Flow {
    pub fn new(function: &str, language: &'static str, security_definer: bool) -> Self {
        let blank = Flaw {
            function: function.into(),
            language,
            security_definer,
            line: 0,
            path: Vec::new(),
            fix: "",
            body_offset: 0,
        };
        Self {
            variables: Variables::new(),
            findings: Vec::new(),
            blank,
            depth: 0,
            was_too_deep: false,
            strict: false,
        }
    }

    pub fn assign(&mut self, name: &str, value: &Text, line: usize) {
        self.variables.insert(name.into(), value.through(name, line));
    }

    /// Joins what another path through the code left in the variables.
    pub fn merge(&mut self, other: Variables) {
        for (name, value) in other {
            let own = self.variables.entry(name).or_insert_with(|| value.clone());
            if !own.is_same(&value) {
                *own = Text::any([own.clone(), value]);
            }
        }
    }

    /// One finding for each place that runs SQL, and none for an input that has had one from the
    /// same variable.
    pub fn report(&mut self, landing: &Landing, sink: &str, line: usize, fix: &'static str) {
        let path = &landing.input.path;
        let is_known =
            |found: &Flaw| found.line == line || (path.len() > 1 && found.path.starts_with(path));
        if !self.findings.iter().any(is_known) {
            let path = path.iter().cloned().chain([Step { name: sink.into(), line }]).collect();
            self.findings.push(Flaw { line, path, fix, ..self.blank.clone() });
        }
    }

    /// Says whether there is room to go one level down. If so, call `leave` after it.
    pub fn enter(&mut self) -> bool {
        self.was_too_deep |= self.depth == MAX_DEPTH;
        let has_room = self.depth < MAX_DEPTH;
        self.depth += usize::from(has_room);
        has_room
    }

    pub fn leave(&mut self) {
        self.depth -= 1;
    }
}
