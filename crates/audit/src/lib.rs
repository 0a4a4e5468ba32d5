//! Finds input that reaches SQL unquoted, in PL/pgSQL and in Python.
//!
//! [`text`] models the strings that a function builds, [`place`] tells where in the SQL an input
//! lands, and [`summary`] carries both to the function's callers in the same file.

mod definition;
mod flow;
mod place;
mod plpgsql;
mod python;
mod routine;
mod summary;
mod text;
mod variables;
mod variant;

use serde::Serialize;

pub use python::audit_python;
pub use routine::Routines;

macro_rules! pattern {
    ($pattern:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("a valid pattern"));
        &*PATTERN
    }};
}
use pattern;

/// Deeper expressions and blocks are reported as not audited.
const MAX_DEPTH: usize = 2000;
/// What a thread needs to reach that depth.
pub const STACK_BYTES: usize = 256 << 20;

#[derive(Clone, Debug, Serialize)]
pub struct Flaw {
    pub function: String,
    pub language: &'static str,
    pub security_definer: bool,
    /// Where the SQL is run or handed on.
    pub line: usize,
    /// From the input, through each variable, to that place.
    pub path: Vec<Step>,
    pub fix: &'static str,
    /// Lines before the body of a stored function.
    #[serde(skip)]
    pub body_offset: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Step {
    pub name: String,
    pub line: usize,
}

#[derive(Debug, Default)]
pub struct Audit {
    pub findings: Vec<Flaw>,
    /// The line of each part that could not be audited, and why.
    pub skipped: Vec<(usize, String)>,
}

impl Flaw {
    pub fn path_text(&self) -> String {
        self.path.iter().map(|step| step.name.as_str()).collect::<Vec<_>>().join(" -> ")
    }
}
