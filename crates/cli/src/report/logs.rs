//! A report from a scan.

use std::collections::BTreeMap;

use sqlguard_detect::explain;

use super::{Case, Options, Report, ReportEntry, Token};
use crate::output::text;
use crate::scan::{Group, Scanner};

/// Also says whether every file could be read.
pub fn read(options: &Options) -> anyhow::Result<(Report, bool)> {
    let mut scanner = Scanner::new(&options.judging, &options.reading)?;
    let complete = options.reading.read(&options.files, &mut scanner)?;
    let (findings, groups) = (&scanner.findings, scanner.findings.by_count());
    let mut kinds = BTreeMap::<String, u64>::new();
    for group in &groups {
        *kinds.entry(group.kind.unwrap_or(group.cause).into()).or_default() += group.count;
    }
    let mut kinds: Vec<_> = kinds.into_iter().collect();
    kinds.sort_by_key(|(_, count)| std::cmp::Reverse(*count));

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
        ReportEntry {
            fingerprint: Some(group.fingerprint.clone()),
            kind: group.kind.unwrap_or(group.cause).into(),
            count: group.count,
            blocked: None,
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
        }
    };
    let names: Vec<_> = options
        .files
        .iter()
        .map(|path| path.file_name().unwrap_or_default().to_string_lossy())
        .collect();
    let report = Report {
        source: format!("Scan of {}. Times are as the log gives them.", names.join(", ")),
        judged: findings.judged,
        judged_scope: if complete { "in these files" } else { "in the files that could be read" }
            .into(),
        flagged: findings.flagged,
        blocked: None,
        fingerprints: groups.len() as u64,
        timeline: findings.hours.ranked(),
        kinds,
        roles: findings.roles.ranked(),
        clients: findings.clients.ranked(),
        findings: groups.iter().take(options.limit as usize).map(describe).collect(),
    };
    Ok((report, complete))
}
