//! The report as one page. maud escapes every value, and the page may run and load nothing.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use indicatif::HumanCount;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Counts, Report, ReportEntry};
use crate::output::inert;

const TOP: usize = 10;
const MAX_BARS: u64 = 96;
const HOUR: u64 = 3600;

pub fn render(report: &Report) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "SQL-injection report" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { "SQL-injection report" }
                p.quiet { (inert(&report.source)) " Written " (humantime::format_rfc3339_seconds(SystemTime::now())) "." }
                div.figures {
                    (figure(Some(report.judged), "judged", &report.judged_scope))
                    (figure(Some(report.flagged), "flagged", &format!("with {} fingerprints", HumanCount(report.fingerprints))))
                    (figure(report.blocked, "blocked", if report.blocked.is_some() { "of those flagged" } else { "block mode would reject all that are flagged" }))
                }
                (timeline(&report.timeline))
                div.rankings {
                    (ranking("Kinds", &report.kinds))
                    (ranking("Roles", &report.roles))
                    (ranking("Clients", &report.clients))
                }
                h2 { "Fingerprints" }
                @if report.flagged == 0 {
                    p { "Nothing was flagged." }
                } @else if report.fingerprints > report.findings.len() as u64 {
                    p.quiet { "The " (report.findings.len()) " most frequent. --limit shows more." }
                }
                @for finding in &report.findings { (describe(finding)) }
            }
        }
    };
    page.into_string()
}

fn figure(count: Option<u64>, name: &str, scope: &str) -> Markup {
    html! {
        div {
            b { @if let Some(count) = count { (HumanCount(count)) } @else { "–" } }
            " " (name) br; span.quiet { (scope) }
        }
    }
}

fn timeline(hours: &Counts) -> Markup {
    let hour_of = |label: &str| {
        let time = humantime::parse_rfc3339_weak(&format!("{label}:00:00")).ok()?;
        Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs() / HOUR)
    };
    let label = |hour: u64| {
        let time = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(hour * HOUR));
        time.to_string()[..16].replace('T', " ")
    };
    let counts: Vec<(u64, u64)> =
        hours.iter().filter_map(|(label, count)| Some((hour_of(label)?, *count))).collect();
    let Some(last) = counts.iter().map(|(hour, _)| *hour).max() else { return html! {} };
    // A day at least, so that one hour is a bar and not a wall.
    let first = counts.iter().map(|(hour, _)| *hour).fold(last.saturating_sub(23), u64::min);
    let step = (last - first + 1).div_ceil(MAX_BARS);
    let mut bars = vec![0; ((last - first) / step + 1) as usize];
    counts.iter().for_each(|(hour, count)| bars[((hour - first) / step) as usize] += count);
    let most = bars.iter().copied().fold(1, u64::max);
    html! {
        h2 { "Timeline" }
        div.bars role="img" aria-label="Flagged statements over time" {
            @for (at, count) in (0..).zip(&bars) {
                div style={ "height:" ((count * 100).div_ceil(most)) "%" } title={ (label(first + at * step)) ": " (count) } {}
            }
        }
        div.axis.quiet {
            span { (label(first)) }
            span { "Each bar is " (step) " h; the tallest is " (HumanCount(most)) }
            span { (label(last)) }
        }
    }
}

fn ranking(title: &str, counts: &Counts) -> Markup {
    html! {
        section {
            h2 { (title) }
            @if counts.is_empty() { p.quiet { "None is named." } }
            table {
                @for (name, count) in counts.iter().take(TOP) { tr { td { (inert(name)) } td { (HumanCount(*count)) } } }
            }
        }
    }
}

fn describe(finding: &ReportEntry) -> Markup {
    let shown = |text: &Option<String>| inert(text.as_deref().unwrap_or_default());
    let (statement, evidence) = (shown(&finding.statement), shown(&finding.evidence));
    let around = statement.rsplit_once(&evidence).filter(|_| !evidence.is_empty());
    html! {
        article {
            h3 {
                (inert(&finding.kind)) " "
                span.quiet {
                    (HumanCount(finding.count)) " flagged"
                    @if let Some(blocked) = finding.blocked { ", " (HumanCount(blocked)) " blocked" }
                    @if let Some(score) = finding.score { (format!(", score {score:.2}")) }
                }
            }
            pre {
                @if let Some((before, after)) = around { (before) mark { (evidence) } (after) } @else { (statement) }
            }
            p { (shown(&finding.summary)) }
            dl {
                @if around.is_none() && !evidence.is_empty() { dt { "Evidence" } dd { code { (evidence) } } }
                @if finding.tokens.iter().any(|token| token.contribution.is_some()) {
                    dt { "Adds to the score" }
                    dd {
                        @for token in &finding.tokens {
                            span.token { code { (inert(&token.token)) } (format!(" {:+.2}", token.contribution.unwrap_or_default())) } " "
                        }
                    }
                }
                @if !finding.similar_cases.is_empty() {
                    dt { "Similar cases" }
                    dd {
                        @for case in &finding.similar_cases {
                            div {
                                code { (inert(&case.statement)) } " "
                                span.quiet { (if case.is_injection { "injection" } else { "harmless" }) (format!(", {:.0}% alike", case.similarity * 100.0)) }
                            }
                        }
                    }
                }
                @if !finding.roles.is_empty() { dt { "Roles" } dd { (inert(&finding.roles)) } }
                @if finding.first_seen.is_some() { dt { "Seen" } dd { (shown(&finding.first_seen)) " to " (shown(&finding.last_seen)) } }
                @if finding.fingerprint.is_some() { dt { "Fingerprint" } dd { code { (shown(&finding.fingerprint)) } } }
            }
        }
    }
}
