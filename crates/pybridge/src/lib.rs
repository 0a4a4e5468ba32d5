//! The Python module `sqlguard_core`: training and tests reach the Rust normaliser and detector here.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sqlguard_detect::{Device, Kind, Model, Runtime, baseline, examine, identify, score_text};
use sqlguard_shape::lexer::Lexer;
use sqlguard_shape::{
    CHANNEL_SIZES, Dialect, Outline, SHAPE_VERSION, WINDOW_MARGIN, Word, normalise,
};

type Span = (usize, usize);

fn value_error(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// The kind, start and end of each lexeme.
#[pyfunction]
#[pyo3(signature = (text, major = 15, standard_strings = true))]
fn lex(text: &[u8], major: u8, standard_strings: bool) -> Vec<(String, usize, usize)> {
    Lexer::new(text, Dialect { major, standard_strings })
        .map(|lexeme| (format!("{:?}", lexeme.kind), lexeme.start, lexeme.end))
        .collect()
}

/// Each statement's features, and for each token three 32-bit offsets: comments, start and end.
#[pyfunction]
fn encode(text: &[u8]) -> PyResult<Vec<(Vec<u8>, Vec<u8>)>> {
    let mut statements: Vec<(Vec<u8>, Vec<u8>)> = Vec::new();
    normalise(text, Dialect::default(), &mut |window| {
        for token in &window.tokens[window.core.clone()] {
            if token.word == Word::Start {
                statements.push(Default::default());
            }
            if let Some((features, spans)) = statements.last_mut() {
                features.extend(token.features());
                let offsets = [token.comment_start, token.span.start, token.span.end];
                spans.extend(offsets.map(|offset| (offset as u32).to_ne_bytes()).as_flattened());
            }
        }
    })
    .map_err(value_error)?;
    Ok(statements)
}

/// The shape as text. Equal shapes have equal fingerprints.
#[pyfunction]
fn shape(text: &[u8]) -> PyResult<Vec<u8>> {
    let mut outline = Outline::new(usize::MAX);
    normalise(text, Dialect::default(), &mut |window| outline.add(window)).map_err(value_error)?;
    Ok(outline.finish().0)
}

#[pyfunction]
fn specimen(text: &[u8]) -> Option<Vec<u8>> {
    identify(text, Dialect::default()).specimen
}

#[pyfunction]
fn stem(shape: &[u8]) -> Option<i64> {
    baseline::stem(shape)
}

#[pyfunction]
fn possible_stems(shape: &[u8]) -> Vec<i64> {
    baseline::possible_stems(shape)
}

#[pyfunction]
fn is_splice(unknown: &[u8], known: &[u8]) -> bool {
    baseline::Unknown::new(unknown).splice_into(known).is_some()
}

#[pyclass(unsendable)]
struct Detector(Model);

#[pymethods]
impl Detector {
    #[new]
    fn new(runtime: PathBuf, model: &[u8]) -> PyResult<Self> {
        let runtime = Runtime::load(&runtime).map_err(value_error)?;
        Model::open(runtime, model, Device::Cpu).map(Self).map_err(value_error)
    }

    /// The model's score alone, without the fixed rule on tampering.
    fn score(&mut self, text: &[u8]) -> PyResult<f64> {
        Ok(score_text(text, Dialect::default(), &mut self.0).map_err(value_error)?.0.value())
    }

    /// The score, the kind, and where each piece of evidence stands, as the extension gives them.
    fn examine(&mut self, text: &[u8]) -> PyResult<(f64, &'static str, Vec<Span>)> {
        let finding = match identify(text, Dialect::default()).tampering(false) {
            Some(finding) => finding,
            None => examine(text, Dialect::default(), &mut self.0).map_err(value_error)?,
        };
        let spans = finding.evidence.iter().map(|piece| (piece.span.start, piece.span.end));
        Ok((finding.score.value(), finding.kind.name(), spans.collect()))
    }
}

#[pymodule]
fn sqlguard_core(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("SHAPE_VERSION", SHAPE_VERSION)?;
    module.add("CHANNEL_SIZES", CHANNEL_SIZES.to_vec())?;
    module.add("WINDOW_MARGIN", WINDOW_MARGIN)?;
    module.add("KINDS", Kind::ALL.map(Kind::name).to_vec())?;
    module.add_function(wrap_pyfunction!(lex, module)?)?;
    module.add_function(wrap_pyfunction!(encode, module)?)?;
    module.add_function(wrap_pyfunction!(shape, module)?)?;
    module.add_function(wrap_pyfunction!(specimen, module)?)?;
    module.add_function(wrap_pyfunction!(stem, module)?)?;
    module.add_function(wrap_pyfunction!(possible_stems, module)?)?;
    module.add_function(wrap_pyfunction!(is_splice, module)?)?;
    module.add_class::<Detector>()
}
