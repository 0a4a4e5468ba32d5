//! Functions that judge or explain a text without running it.

use pgrx::prelude::*;
use sqlguard_detect::{
    Case, Cause, MAX_SHAPE, Score, Submission, Unjudged, Verdict, decide_alone, identify,
};

use crate::guard::scorer_client::ScorerClient;
use crate::server::settings::THRESHOLD;
use crate::server::{self, clip};

fn or_fail<T>(result: Result<T, Unjudged>) -> T {
    result.unwrap_or_else(|reason| {
        let code = match reason {
            Unjudged::Excess(_) => PgSqlErrorCode::ERRCODE_STATEMENT_TOO_COMPLEX,
            Unjudged::Unavailable(_) => PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
        };
        super::fail(code, format!("could not judge the text: {reason}"))
    })
}

/// The score of the text alone, and why it is flagged if it is.
fn weigh(statement: &[u8], threshold: f64) -> (f64, Option<Cause>) {
    let submission = Submission::from_client(statement, server::dialect());
    let (score, cause) =
        match decide_alone(submission, threshold, &mut ScorerClient::for_function()) {
            Verdict::Pass(pass) => (pass.score, None),
            Verdict::Flag(flag) => match flag.cause {
                Cause::Unjudged(reason) => or_fail(Err(reason)),
                cause => (cause.score(), Some(cause)),
            },
        };
    (score.map_or(0.0, Score::value), cause)
}

#[pg_extern]
fn score(statement: &[u8]) -> f64 {
    // Nothing reaches this threshold, so no time goes into reasons.
    weigh(statement, f64::INFINITY).0
}

#[pg_extern]
fn score_input(value: &[u8]) -> f64 {
    or_fail(sqlguard_detect::score_input(value, &mut ScorerClient::for_function())).value()
}

#[pg_extern]
#[allow(clippy::type_complexity)]
fn inspect(
    statement: &[u8],
) -> TableIterator<
    'static,
    (
        name!(flagged, bool),
        name!(score, f64),
        name!(kind, Option<&'static str>),
        name!(shape, Vec<u8>),
        name!(fingerprint, String),
        name!(evidence, Option<Vec<u8>>),
    ),
> {
    let (score, cause) = weigh(statement, THRESHOLD.get());
    let identity = identify(statement, server::dialect());
    TableIterator::once((
        cause.is_some(),
        score,
        cause.as_ref().and_then(Cause::kind),
        clip(&identity.shape, MAX_SHAPE),
        identity.fingerprint.to_string(),
        cause.and_then(|cause| cause.evidence(None)),
    ))
}

/// One row for the verdict, then one for each part of the evidence and each similar case.
/// `sqlguard.explain` puts them together.
#[pg_extern]
#[allow(clippy::type_complexity)]
fn explanation_rows<'a>(
    statement: &[u8],
    alerts: Vec<i64>,
    verdicts: Vec<bool>,
    specimens: Array<'a, &'a [u8]>,
) -> TableIterator<
    'static,
    (
        name!(item, &'static str),
        name!(content, Vec<u8>),
        name!(weight, f64),
        name!(kind, Option<&'static str>),
        name!(is_injection, Option<bool>),
        name!(alert_id, Option<i64>),
    ),
> {
    let (score, cause) = weigh(statement, THRESHOLD.get());
    let flagged = cause.is_some();
    let marked = alerts.into_iter().zip(verdicts).zip(specimens.iter().flatten());
    let cases: Vec<Case> =
        marked.map(|((alert, verdict), text)| Case::new(Some(alert), verdict, text)).collect();
    let explanation = or_fail(sqlguard_detect::explain(
        statement,
        server::dialect(),
        &cases,
        &mut ScorerClient::for_function(),
    ));

    let sentence = cause.as_ref().map_or("The model finds no injection in it.", Cause::sentence);
    let kind = cause.as_ref().and_then(Cause::kind);
    let mut rows = vec![("verdict", sentence.into(), score, kind, Some(flagged), None)];
    if flagged {
        rows.extend(
            explanation
                .parts
                .into_iter()
                .map(|(part, weight)| ("part", part, weight, None, None, None)),
        );
    }
    rows.extend(explanation.cases.into_iter().map(|(case, similarity)| {
        (
            "case",
            clip(&case.shape, MAX_SHAPE),
            similarity,
            None,
            Some(case.is_injection),
            case.alert,
        )
    }));
    TableIterator::new(rows)
}
