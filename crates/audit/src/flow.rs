//! The state of one function as its statements run, and what has been found in it.

use std::collections::HashSet;

use crate::place::Landing;
use crate::summary::Summary;
use crate::text::Text;
use crate::variables::Variables;
use crate::{Flaw, MAX_DEPTH, Step};

/// Some code is followed twice, and nesting could multiply that without end.
const STEPS_PER_BYTE: usize = 50;

pub struct Flow {
    pub variables: Variables,
    pub summary: Summary,
    pub findings: Vec<Flaw>,
    /// The finding that others are made from.
    pub blank: Flaw,
    /// Why some of the code was not followed.
    pub problem: Option<String>,
    /// Whether numbers that are pasted into SQL count too.
    pub strict: bool,
    /// The code will be followed again, and reported then.
    pub is_rehearsal: bool,
    depth: usize,
    steps_left: usize,
    reported_lines: HashSet<usize>,
    /// Each start of a finding's path that reaches a variable.
    reported_paths: HashSet<Vec<Step>>,
}

impl Flow {
    pub fn new(function: &str, language: &'static str, security_definer: bool, code: &str) -> Self {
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
            variables: Variables::default(),
            summary: Summary::default(),
            findings: Vec::new(),
            blank,
            problem: None,
            strict: false,
            is_rehearsal: false,
            depth: 0,
            steps_left: STEPS_PER_BYTE * (code.len() + 1000),
            reported_lines: HashSet::new(),
            reported_paths: HashSet::new(),
        }
    }

    pub fn assign(&mut self, name: &str, value: &Text, line: usize) {
        self.variables.set(name, value.through(name, line));
    }

    /// One finding for each place that runs SQL, and none for an input that has had one from the
    /// same variable.
    pub fn report(&mut self, landing: &Landing, sink: &str, line: usize, fix: &'static str) {
        let path = &landing.input.path;
        if self.is_rehearsal
            || self.reported_paths.contains(path)
            || !self.reported_lines.insert(line)
        {
            return;
        }
        self.reported_paths.extend((2..=path.len()).map(|length| path[..length].to_vec()));
        let path = path.iter().cloned().chain([Step { name: sink.into(), line }]).collect();
        self.findings.push(Flaw { line, path, fix, ..self.blank.clone() });
    }

    /// Says whether there is room to go one level down. If so, call `leave` after it.
    pub fn enter(&mut self) -> bool {
        if self.depth == MAX_DEPTH || self.steps_left == 0 {
            self.problem.get_or_insert_with(|| "it is nested too deep".into());
            return false;
        }
        (self.depth, self.steps_left) = (self.depth + 1, self.steps_left - 1);
        true
    }

    pub fn leave(&mut self) {
        self.depth -= 1;
    }
}
