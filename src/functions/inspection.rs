//! Functions that judge or explain a text without running it.

use pgrx::prelude::*;
use sqlguard_detect::{Case, Finding, Identity, MAX_SHAPE, Score, Unjudged, identify, score_text};

use crate::judge::is_flagged;
use crate::scorer::Client;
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

fn find(statement: &[u8]) -> (Identity, Finding) {
    let identity = identify(statement, server::dialect());
    let examine = || {
        or_fail(sqlguard_detect::examine(statement, server::dialect(), &mut Client::for_function()))
    };
    let finding = identity.tampering(false).unwrap_or_else(examine);
    (identity, finding)
}

#[pg_extern]
fn score(statement: &[u8]) -> f64 {
    let (score, summary) =
        or_fail(score_text(statement, server::dialect(), &mut Client::for_function()));
    if summary.guard_use.is_tampering() { Score::CERTAIN } else { score }.value()
}

#[pg_extern]
fn score_input(value: &[u8]) -> f64 {
    or_fail(sqlguard_detect::score_input(value, &mut Client::for_function())).value()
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
    let (identity, finding) = find(statement);
    let flagged = is_flagged(finding.score);
    TableIterator::once((
        flagged,
        finding.score.value(),
        flagged.then_some(finding.kind.name()),
        clip(&identity.shape, MAX_SHAPE),
        identity.fingerprint.to_string(),
        flagged.then(|| finding.quote(|piece| &piece.excerpt)),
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
    let (_, finding) = find(statement);
    let flagged = is_flagged(finding.score);
    let marked = alerts.into_iter().zip(verdicts).zip(specimens.iter().flatten());
    let cases: Vec<Case> =
        marked.map(|((alert, verdict), text)| Case::new(Some(alert), verdict, text)).collect();
    let explanation = or_fail(sqlguard_detect::explain(
        statement,
        server::dialect(),
        &cases,
        &mut Client::for_function(),
    ));

    let sentence =
        if flagged { finding.kind.sentence() } else { "The model finds no injection in it." };
    let kind = flagged.then_some(finding.kind.name());
    let mut rows =
        vec![("verdict", sentence.into(), finding.score.value(), kind, Some(flagged), None)];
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
