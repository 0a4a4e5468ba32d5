//! The Python module `sqlguard_core`: training and tests reach the Rust normaliser and detector here.

mod context;

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sqlguard_detect::{
    Cause, Device, Model, Runtime, Score, Submission, Technique, Verdict, decide_alone, identify,
    score_input, score_text,
};
use sqlguard_shape::lexer::Lexer;
use sqlguard_shape::{
    CHANNEL_NAMES, CHANNEL_SIZES, CHANNEL_TITLES, Dialect, Outline, WINDOW_MARGIN, Word, input,
    normalise,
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
            let Some((features, spans)) = statements.last_mut() else { continue };
            if !token.is_seen() {
                // The constant that it belongs to ends here.
                spans.truncate(spans.len() - size_of::<u32>());
                spans.extend((token.span.end as u32).to_ne_bytes());
            } else {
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

/// The features of each window of a raw value, after each layer of decoding.
#[pyfunction]
fn encode_input(value: &[u8]) -> Vec<Vec<u8>> {
    let mut windows = Vec::new();
    input::windows(value, &mut |features, _| windows.push(features.as_flattened().to_vec()));
    windows
}

#[pyclass(unsendable)]
struct Detector(Model);

#[pymethods]
impl Detector {
    #[new]
    fn new(runtime: PathBuf, model: &[u8], for_inputs: bool) -> PyResult<Self> {
        let runtime = Runtime::load(&runtime).map_err(value_error)?;
        let opened = if for_inputs {
            Model::open_for_inputs(runtime, model)
        } else {
            Model::open(runtime, model, Device::Cpu)
        };
        opened.map(Self).map_err(value_error)
    }

    fn score_input(&mut self, value: &[u8]) -> PyResult<f64> {
        Ok(score_input(value, &mut self.0).map_err(value_error)?.value())
    }

    /// The model's score alone, without the fixed rule on tampering.
    fn score(&mut self, text: &[u8]) -> PyResult<f64> {
        Ok(score_text(text, Dialect::default(), &mut self.0).map_err(value_error)?.0.value())
    }

    /// The score, the kind, and where each piece of evidence stands, as the extension gives them.
    fn examine(&mut self, text: &[u8]) -> PyResult<(f64, &'static str, Vec<Span>)> {
        // At a threshold of 0 every text comes with its finding, but for a command that sets the guard.
        let flag =
            match decide_alone(Submission::from_client(text, Dialect::default()), 0.0, &mut self.0)
            {
                Verdict::Flag(flag) => flag,
                Verdict::Pass(_) => return Ok((Score::default().value(), "", Vec::new())),
            };
        let finding = match &flag.cause {
            Cause::Unjudged(reason) => return Err(value_error(reason)),
            cause => cause.finding().cloned().unwrap_or_default(),
        };
        let spans = finding.evidence.iter().map(|piece| (piece.span.start, piece.span.end));
        Ok((finding.score.value(), finding.kind.name(), spans.collect()))
    }
}

#[pymodule]
fn sqlguard_core(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("CHANNEL_TITLES", CHANNEL_TITLES.to_vec())?;
    module.add("CHANNEL_SIZES", CHANNEL_SIZES.to_vec())?;
    module.add("CHANNEL_NAMES", CHANNEL_NAMES.to_vec())?;
    module.add("INPUT_CHANNEL_SIZES", input::CHANNEL_SIZES.to_vec())?;
    module.add("WINDOW_MARGIN", WINDOW_MARGIN)?;
    module.add("KINDS", Technique::ALL.map(Technique::name).to_vec())?;
    module.add_function(wrap_pyfunction!(lex, module)?)?;
    module.add_function(wrap_pyfunction!(encode, module)?)?;
    module.add_function(wrap_pyfunction!(shape, module)?)?;
    module.add_function(wrap_pyfunction!(specimen, module)?)?;
    module.add_function(wrap_pyfunction!(encode_input, module)?)?;
    module.add("EDIT_FEATURES", sqlguard_detect::context::EditFeatures::NAMES.to_vec())?;
    module.add_class::<context::Guard>()?;
    module.add_class::<Detector>()
}
