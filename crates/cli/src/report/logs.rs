//! A report from a scan.

use std::time::UNIX_EPOCH;

use sqlguard_detect::explain;

use super::Options;
use super::content::{Case, Finding, Moment, Point, Report, Source, Tally, Token};
use crate::output::text;
use crate::scan::{Group, Scanner};

fn flagged(count: u64) -> Tally {
    Tally { count, ..Tally::default() }
}

/// Also says whether every file could be read.
pub fn read(options: &Options) -> anyhow::Result<(Report, bool)> {
    let mut scanner = Scanner::new(&options.judging, &options.reading)?;
    let complete = options.reading.read(&options.files, &mut scanner)?;
    let (findings, groups) = (&scanner.findings, scanner.findings.by_count());
    let describe = |group: &&Group| {
        let explain = |specimen| {
            explain(specimen, options.judging.dialect(), &[], &mut scanner.judge.model).ok()
        };
        let (parts, cases) = group
            .specimen
            .as_deref()
            .and_then(explain)
            .map(|why| (why.parts, why.cases))
            .unwrap_or_default();
        Finding {
            point: group.point.clone(),
            fingerprint: Some(group.fingerprint.clone()),
            kind: group.kind.unwrap_or(group.cause).into(),
            tally: flagged(group.count),
            score: group.score,
            first_seen: group.first_seen.clone(),
            last_seen: group.last_seen.clone(),
            roles: group.roles.to_string(),
            statement: Some(group.statement.clone()),
            evidence: Some(group.evidence.clone()),
            summary: Some(group.summary.into()),
            tokens: parts
                .iter()
                .map(|(part, share)| Token { token: text(part), contribution: Some(*share) })
                .collect(),
            similar_cases: cases
                .iter()
                .map(|(case, similarity)| Case {
                    statement: text(&case.shape),
                    is_injection: case.is_injection,
                    similarity: *similarity,
                })
                .collect(),
            ..Finding::default()
        }
    };
    let names: Vec<_> = options
        .files
        .iter()
        .map(|path| path.file_name().unwrap_or_default().to_string_lossy())
        .collect();
    let points = findings.points().into_iter().map(|point| Point {
        point: point.point.clone(),
        role: point.roles.to_string(),
        statement: point.statement.clone(),
        is_sealed: point.is_sealed,
        first_seen: point.first_seen.clone(),
        last_seen: point.last_seen.clone(),
        shapes: point.shapes,
        tally: flagged(point.attempts),
        ..Point::default()
    });
    let moment = |(hour, count): (String, u64)| {
        let time = humantime::parse_rfc3339_weak(&format!("{hour}:00:00")).ok()?;
        Some(Moment { at: time.duration_since(UNIX_EPOCH).ok()?.as_secs() as i64, count, ran: 0 })
    };
    let unread = if complete { "" } else { " Some of the input could not be read." };
    let report = Report {
        sources: vec![Source {
            name: format!("Scan of {}", names.join(", ")),
            ..Source::default()
        }],
        scope: format!("Times are as the log gives them.{unread}"),
        scanned: Some(findings.judged),
        tally: flagged(findings.flagged),
        fingerprints: groups.len() as u64,
        points: points.collect(),
        timeline: findings.hours.ranked().into_iter().filter_map(moment).collect(),
        kinds: groups
            .iter()
            .map(|group| (group.kind.unwrap_or(group.cause).into(), group.count))
            .collect(),
        roles: findings.roles.ranked(),
        clients: findings.clients.ranked(),
        findings: groups.iter().take(options.limit as usize).map(describe).collect(),
        ..Report::default()
    };
    Ok((report, complete))
}
