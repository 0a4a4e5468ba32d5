//! `sqlguard check`: the verdict on one text.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStringExt;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::{bail, ensure};
use sqlguard_detect::{Cause, Finding, Score, Submission, Verdict, decide_alone, identify};

use crate::output::{self, is_control, text};
use crate::{Outcome, judge};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct Options {
    /// The text, as a client would send it [default: standard input]
    #[arg(allow_hyphen_values = true)]
    sql: Option<OsString>,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    judging: judge::Options,
}

pub fn run(options: Options) -> anyhow::Result<Outcome> {
    let mut sql = Vec::new();
    match options.sql.filter(|given| given != "-") {
        Some(given) => sql = given.into_vec(),
        None => drop(sqlguard_logs::unpack(std::io::stdin())?.read_to_end(&mut sql)?),
    }
    ensure!(!sql.trim_ascii().is_empty(), "the text is empty");
    let dialect = options.judging.dialect().fitting(&sql);
    let submission = Submission::from_client(&sql, dialect);
    let (score, cause) =
        match decide_alone(submission, options.judging.threshold, &mut options.judging.model()?) {
            Verdict::Pass(pass) => (pass.score, None),
            Verdict::Flag(flag) => (flag.cause.score(), Some(flag.cause)),
        };
    if let Some(Cause::Unjudged(reason)) = &cause {
        bail!("could not judge the text: {reason}");
    }
    let (score, finding) =
        (score.map_or(0.0, Score::value), cause.as_ref().and_then(Cause::finding));
    let mut out = anstream::stdout();
    if options.format == Format::Json {
        let identity = identify(&sql, dialect);
        let spans = |finding: &Finding| -> Vec<_> {
            finding.evidence.iter().map(|piece| [piece.span.start, piece.span.end]).collect()
        };
        let verdict = serde_json::json!({
            "flagged": cause.is_some(),
            "score": score,
            "kind": cause.as_ref().and_then(Cause::kind),
            "shape": text(&identity.shape),
            "fingerprint": identity.fingerprint.to_string(),
            "evidence": cause.as_ref().and_then(|cause| cause.evidence(None)).as_deref().map(text),
            "evidence_bytes": finding.map(spans),
        });
        output::json_line(&mut out, &verdict)?;
    } else if let Some(finding) = finding {
        writeln!(out, "{}", underlined(&sql, finding))?;
    } else {
        writeln!(out, "No injection found (score {score:.2}).")?;
    }
    Ok(Outcome::of(cause.is_some(), true))
}

fn underlined(sql: &[u8], finding: &Finding) -> String {
    let shown = |bytes: &[u8]| {
        let is_harmless =
            |character: char| !is_control(character) || character.is_ascii_whitespace();
        text(bytes)
            .chars()
            .map(|character| if is_harmless(character) { character } else { '\u{fffd}' })
            .collect::<String>()
    };
    let whole = shown(sql.trim_ascii_end());
    let offset = |at: usize| whole.floor_char_boundary(shown(&sql[..at]).len());
    let marks = finding.evidence.iter().map(|piece| {
        AnnotationKind::Primary.span(offset(piece.span.start)..offset(piece.span.end))
    });
    let title = format!("{} (score {:.2})", finding.kind.name(), finding.score.value());
    let report = Level::ERROR
        .with_name("injection")
        .primary_title(title)
        .element(Snippet::source(&whole).annotations(marks))
        .element(Level::NOTE.message(finding.kind.sentence()));
    Renderer::styled().render(&[report])
}
