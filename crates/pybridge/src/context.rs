//! The policy for one role, with a memory of its own.

use std::path::PathBuf;

use pyo3::prelude::*;
use sqlguard_detect::context::{Forest, Readings, Script, broken_point};
use sqlguard_detect::{
    BaselineMode, CachedModel, Device, Lesson, Model, Owner, Policy, PrivateStore, Proof, Role,
    Runtime, Score, Submission, Verdict, decide,
};
use sqlguard_shape::{Dialect, Keyer};

use crate::value_error;

const DIALECT: Dialect = Dialect { major: 18, standard_strings: true };

/// An edit's features, its score, where its input stands in the text, and its host's shape.
type Edit = (Vec<u8>, f64, (usize, usize), Vec<u8>);

#[pyclass(unsendable)]
pub struct Guard {
    model: CachedModel,
    forest: Forest,
    keyer: Keyer,
    store: PrivateStore,
    #[pyo3(get, set)]
    threshold: f64,
    /// Whether it judges as `compare` does, and not as `auto`.
    #[pyo3(get, set)]
    compares: bool,
    /// In seconds.
    #[pyo3(get, set)]
    now: i64,
}

macro_rules! role {
    ($guard:ident) => {
        Role {
            store: &$guard.store,
            owner: Owner { database: 1, role: 1 },
            keyer: &$guard.keyer,
            forest: &$guard.forest,
            now: $guard.now * 1_000_000,
        }
    };
}

#[pymethods]
impl Guard {
    #[new]
    fn new(runtime: PathBuf, model: &[u8], forest: &[u8]) -> PyResult<Self> {
        let runtime = Runtime::load(&runtime).map_err(value_error)?;
        Ok(Self {
            model: CachedModel::new(Model::open(runtime, model, Device::Cpu).map_err(value_error)?),
            forest: Forest::read(forest).map_err(value_error)?,
            keyer: Keyer::new(1),
            store: PrivateStore::new(PrivateStore::DEFAULT_BYTES),
            threshold: 0.5,
            compares: false,
            now: 0,
        })
    }

    fn forget(&mut self) {
        self.store = PrivateStore::new(PrivateStore::DEFAULT_BYTES);
    }

    /// Why the text is flagged, or nothing. With `runs`, it then counts as sent.
    fn judge(&mut self, text: &[u8], runs: bool) -> Option<&'static str> {
        let (role, policy) = (
            role!(self),
            Policy {
                threshold: self.threshold,
                baseline: if self.compares { BaselineMode::Compare } else { BaselineMode::Auto },
            },
        );
        match decide(Submission::from_client(text, DIALECT), policy, Some(&role), &mut self.model) {
            Verdict::Pass(pass) => {
                pass.lesson.filter(|_| runs).map(|lesson| role.learn(&lesson, text, DIALECT));
                None
            }
            Verdict::Flag(flag) => {
                runs.then(|| flag.strike(&role));
                let is_sealed = flag.cause.splice().is_some_and(|splice| splice.is_sealed);
                Some(if is_sealed { "seal" } else { flag.cause.name() })
            }
        }
    }

    /// What the server does when the text has a syntax error.
    fn note_broken(&self, text: &[u8]) {
        let role = role!(self);
        broken_point(text, DIALECT, &role).inspect(|point| role.seal(point, Proof::BrokenQuote));
    }

    /// Each way of reading the text as a known statement with input in it. With `learns`, it then
    /// counts as sent, whatever the models would say.
    fn edits(&self, text: &[u8], learns: bool) -> Vec<Edit> {
        let (role, mut script) = (role!(self), Script::read(text, DIALECT, &self.keyer).0);
        let readings = Readings::of(&script, Submission::from_client(text, DIALECT), &role, false);
        let edits = readings.iter().map(|reading| {
            let (score, span): (Score, _) =
                (self.forest.score(&reading.features), reading.input_span(&script));
            (
                reading.features.values().to_vec(),
                score.value(),
                (span.start, span.end),
                reading.host_shape(),
            )
        });
        let edits = edits.collect();
        if learns && !script.parts.is_empty() {
            readings.iter().for_each(|reading| reading.mark_added(&mut script));
            role.learn(&Lesson::new(script, false), text, DIALECT);
        }
        edits
    }
}
