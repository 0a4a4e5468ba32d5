//! The report as one page. maud escapes every value, and the page may run and load nothing.

use std::time::SystemTime;

use indicatif::HumanCount;
use maud::{DOCTYPE, Html, html};

use super::content::{Change, Counts, Finding, Point, Report, Source, Tally};
use super::timeline;
use crate::output::{counted, inert};

const TOP: usize = 10;
const MARKER: &str = "<<input>>";

pub fn render(report: &Report, limit: usize) -> String {
    let is_loose =
        |finding: &&Finding| !report.points.iter().any(|point| report.is_variant(finding, point));
    let loose: Vec<_> = report.findings.iter().filter(is_loose).collect();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "SQL-injection report" }
                style { (Html::from_already_escaped_const(include_str!("page.css"))) }
            }
            body {
                h1 { "SQL-injection report" }
                p.quiet {
                    (listed(report.sources.iter().map(|source| &source.name))) ". " (inert(&report.scope))
                    " Written " (humantime::format_rfc3339_seconds(SystemTime::now())) "."
                }
                (figures(report))
                @if !report.reached.is_empty() {
                    p.warning {
                        "Flagged statements ran on " (listed(report.reached.iter().take(TOP).map(|table| &table.relation)))
                        @if report.reached.len() > TOP { " and more" } "."
                    }
                }
                @for source in &report.sources {
                    @if let Some(problem) = &source.problem { p.warning { (inert(&source.name)) ": " (inert(problem)) "." } }
                }
                h2 { "Injectable queries" }
                @if report.tally.count == 0 && report.points.is_empty() {
                    p { "Nothing was flagged." }
                } @else if report.points.is_empty() {
                    p { "No flagged statement was traced to an open place in a known statement." }
                }
                @for point in &report.points { (describe_point(report, point)) }
                @if report.scanned.is_none() { (what_got_through(report)) }
                @if !loose.is_empty() {
                    h2 { "Other flagged statements" }
                    details open[report.points.is_empty()] {
                        summary { (counted(loose.len() as u64, "fingerprint")) " at no open injection point" }
                        @for finding in loose { (describe(finding)) }
                    }
                }
                @if report.fingerprints > report.findings.len() as u64 {
                    p.quiet { (report.findings.len()) " of " (HumanCount(report.fingerprints)) " fingerprints are described. --limit shows more." }
                }
                @if report.scanned.is_none() {
                    h2 { "Coverage" }
                    @for source in &report.sources { (coverage(source)) }
                    (changes(&report.changes, limit))
                }
                // A scan counts by the hour.
                (timeline::render(&report.timeline, if report.scanned.is_some() { 3600 } else { 1 }))
                div.columns {
                    (ranking("Kinds", &report.kinds))
                    (ranking("Roles", &report.roles))
                    (ranking("Clients", &report.clients))
                    @if report.servers.len() > 1 { (ranking("Servers", &report.servers)) }
                }
            }
        }
    };
    page.into_string()
}

fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().map(|name| inert(name)).collect::<Vec<_>>().join(", ")
}

fn shown(text: &Option<String>) -> String {
    inert(text.as_deref().unwrap_or_default())
}

fn figures(report: &Report) -> Html {
    let figure = |count: u64, name: &str, note: String| {
        html! { div { b { (HumanCount(count)) } " " (name) br; span.quiet { (note) } } }
    };
    let Tally { count, blocked, ran, failed, rows } = report.tally;
    let broken = match count.saturating_sub(blocked + ran) {
        broken if broken > 0 && report.scanned.is_none() => {
            format!("; {} were broken SQL", HumanCount(broken))
        }
        _ => String::new(),
    };
    let sealed = report.points.iter().filter(|point| point.is_sealed).count();
    html! {
        div.columns.figures {
            (figure(report.points.len() as u64, "injectable", format!("{sealed} sealed")))
            (figure(count, "flagged", format!("with {}{broken}", counted(report.fingerprints, "fingerprint"))))
            @if let Some(scanned) = report.scanned {
                (figure(scanned, "judged", "a log does not tell what ran".into()))
            } @else {
                (figure(ran, "ran", format!("{} failed; {} in all", HumanCount(failed), counted(rows, "row"))))
                (figure(blocked, "blocked", "before anything ran".into()))
            }
        }
    }
}

fn fate(tally: Tally) -> Html {
    html! {
        (HumanCount(tally.count)) " flagged"
        @if tally.blocked > 0 { ", " (HumanCount(tally.blocked)) " blocked" }
        @if tally.ran > 0 {
            ", " strong.alarm { (HumanCount(tally.ran)) " ran" }
            " (" (HumanCount(tally.failed)) " failed, " (counted(tally.rows, "row")) ")"
        }
    }
}

/// With `part` marked, if it is there.
fn marked(statement: &str, part: &str) -> Html {
    html! {
        pre {
            @match statement.rsplit_once(part).filter(|_| !part.is_empty()) {
                Some((before, after)) => { (before) mark { (part) } (after) }
                None => (statement),
            }
        }
    }
}

fn describe_point(report: &Report, point: &Point) -> Html {
    let variants: Vec<_> =
        report.findings.iter().filter(|finding| report.is_variant(finding, point)).collect();
    let tag = |(key, value): (&String, &serde_json::Value)| {
        format!("{key} = {}", value.as_str().unwrap_or_default())
    };
    let code: Vec<_> = point.functions.iter().cloned().chain(point.tags.iter().map(tag)).collect();
    html! {
        article.point {
            (marked(&inert(&point.statement), MARKER))
            dl {
                dt { "Attempts" }
                dd {
                    (fate(point.tally)) @if point.is_sealed { "; sealed" }
                    @if point.has_come_back { "; " strong.alarm { "hit again after it was marked as fixed" } }
                }
                @if !point.relations.is_empty() { dt { "Tables reached" } dd { (listed(&point.relations)) } }
                @if !code.is_empty() { dt { "Code" } dd { (listed(&code)) } }
                @if point.fix.is_some() { dt { "Fix" } dd { (shown(&point.fix)) } }
                @if !point.role.is_empty() {
                    dt { "Role" } dd { (inert(&point.role)) @if !point.database.is_empty() { " in " (inert(&point.database)) } }
                }
                @if point.first_seen.is_some() { dt { "Seen" } dd { (shown(&point.first_seen)) " to " (shown(&point.last_seen)) } }
                dt { "Point" } dd { code { (inert(&point.point)) } }
            }
            @if !variants.is_empty() {
                details {
                    summary { (variants.len()) " of " (counted(point.shapes, "variant")) }
                    @for finding in variants { (describe(finding)) }
                }
            }
        }
    }
}

fn what_got_through(report: &Report) -> Html {
    html! {
        h2 { "What got through" }
        @if report.tally.ran == 0 {
            p { "No flagged statement ran." }
        } @else {
            p.quiet {
                "Flagged statements ran on these tables. The rows are all that those statements returned or changed. "
                "One that failed or returned nothing can still give data away, by its error or its timing."
            }
            table {
                tr { th { "Table" } th { "Database" } th.number { "Ran" } th.number { "Failed" } th.number { "Rows" } }
                @for table in &report.reached {
                    tr {
                        td { (inert(&table.relation)) } td { (inert(&table.database)) }
                        @for count in [table.tally.ran, table.tally.failed, table.tally.rows] { td.number { (HumanCount(count)) } }
                    }
                }
            }
        }
    }
}

fn coverage(source: &Source) -> Html {
    html! {
        details open[source.coverage.len() <= TOP] {
            summary { (inert(&source.name)) ": " (counted(source.coverage.len() as u64, "login role")) }
            table {
                tr { th { "Role" } th { "Mode" } th { "Mode set for" } th { "Baseline" } th { "Threshold" } th { "Notes" } }
                @for role in &source.coverage {
                    tr {
                        td { (inert(&role.login_role)) } td.alarm[role.mode == "off"] { (inert(&role.mode)) }
                        td { (inert(&role.mode_source)) } td { (inert(&role.baseline)) } td { (role.threshold) }
                        td {
                            @if !role.ignored_settings.is_empty() { "Not inherited: " (listed(&role.ignored_settings)) ". " }
                            @if !role.unguarded_in.is_empty() { "Unguarded in " (listed(&role.unguarded_in)) "." }
                        }
                    }
                }
            }
        }
    }
}

fn changes(changes: &[Change], limit: usize) -> Html {
    html! {
        h2 { "Changes" }
        @if changes.is_empty() { p { "Nothing was changed." } } @else {
            details open[changes.len() <= TOP] {
                summary {
                    @if changes.len() > limit { "The latest " (limit) ". --limit shows more." } @else { (counted(changes.len() as u64, "change")) }
                }
                table.changes {
                    tr { th { "When" } th { "Who" } th { "What" } th { "Before" } th { "After" } }
                    @for change in changes.iter().take(limit) {
                        tr {
                            td { (change.changed_at) }
                            td { (shown(&change.changed_by)) " " span.quiet { "in " (inert(&change.database)) } }
                            td {
                                (inert(&change.subject)) ": " (inert(&change.action)) " " (shown(&change.target))
                                @if change.count > 1 { " (" (HumanCount(change.count)) ")" }
                            }
                            td { code { (shown(&change.before)) } } td { code { (shown(&change.after)) } }
                        }
                    }
                }
            }
        }
    }
}

fn ranking(title: &str, counts: &Counts) -> Html {
    html! {
        section {
            h2 { (title) }
            @if counts.is_empty() { p.quiet { "None is named." } }
            table {
                @for (name, count) in counts.iter().take(TOP) { tr { td { (inert(name)) } td.number { (HumanCount(*count)) } } }
            }
        }
    }
}

fn describe(finding: &Finding) -> Html {
    let (statement, evidence) = (shown(&finding.statement), shown(&finding.evidence));
    html! {
        article {
            h3 {
                (inert(&finding.kind)) " "
                span.quiet {
                    (fate(finding.tally))
                    @if let Some(score) = finding.score { (format!(", score {score:.2}")) }
                }
            }
            (marked(&statement, &evidence))
            p { (shown(&finding.summary)) }
            dl {
                @if !statement.contains(&evidence) { dt { "Evidence" } dd { code { (evidence) } } }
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
                @if !finding.relations.is_empty() { dt { "Tables" } dd { (listed(&finding.relations)) } }
                @if !finding.roles.is_empty() { dt { "Roles" } dd { (inert(&finding.roles)) } }
                @if finding.first_seen.is_some() { dt { "Seen" } dd { (shown(&finding.first_seen)) " to " (shown(&finding.last_seen)) } }
                @if finding.fingerprint.is_some() { dt { "Fingerprint" } dd { code { (shown(&finding.fingerprint)) } } }
            }
        }
    }
}
