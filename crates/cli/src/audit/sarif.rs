//! Findings as SARIF 2.1.0, with the fields that GitHub's code scanning requires.

use std::collections::HashMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::Located;

const RULE: &str = "unquoted-input";
const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'_').remove(b'-');

const DESCRIPTION: &str = "A value that a stranger can choose is pasted into the text of a SQL statement. It can then change what the statement does.";
const HELP: &str = "Pass a value as a parameter: with USING in PL/pgSQL, and with the driver's placeholder in Python. Quote a name with format('%I') or psycopg's sql.Identifier, or choose it from a fixed list.";
/// GitHub takes 7.0 to 8.9 for high.
const SECURITY_SEVERITY: &str = "8.8";

fn location(file: &str, line: usize, message: &str) -> Value {
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(file.trim_start_matches("./"), IN_PATH));
    // The whole line: a region ends before its last column.
    let region = json!({"startLine": line, "startColumn": 1, "endLine": line + 1, "endColumn": 1});
    json!({
        "physicalLocation": {"artifactLocation": {"uri": uri}, "region": region},
        "message": {"text": plain(message)},
    })
}

/// In a message, square brackets would make a link and braces a placeholder.
fn plain(text: &str) -> String {
    text.replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}")
}

/// `identity` stays the same when lines are added above the finding.
fn result(Located { file, finding }: &Located, identity: &str) -> Value {
    let steps: Vec<_> = finding
        .path
        .iter()
        .map(|step| json!({"location": location(file, step.line, &step.name)}))
        .collect();
    let message = format!("Input reaches SQL unquoted: {}. {}", finding.path_text(), finding.fix);
    json!({
        "ruleId": RULE,
        "ruleIndex": 0,
        "partialFingerprints": {"primaryLocationLineHash": identity},
        "level": if finding.security_definer { "error" } else { "warning" },
        "message": {"text": plain(&message)},
        "locations": [location(file, finding.line, &finding.function)],
        "codeFlows": [{"threadFlows": [{"locations": steps}]}],
    })
}

fn results(found: &[Located]) -> Vec<Value> {
    let mut counts = HashMap::<_, u32>::new();
    let results = found.iter().map(|located| {
        let hash = crc32fast::hash(
            format!("{} {}", located.finding.function, located.finding.path_text()).as_bytes(),
        );
        let count = counts.entry((&located.file, hash)).or_default();
        *count += 1;
        result(located, &format!("{hash:08x}:{count}"))
    });
    results.collect()
}

/// `problems` says what could not be read.
pub fn log(found: &[Located], problems: &[String]) -> Value {
    let rule = json!({
        "id": RULE,
        "name": "UnquotedInput",
        "shortDescription": {"text": "Input reaches SQL unquoted"},
        "fullDescription": {"text": DESCRIPTION},
        "help": {"text": HELP},
        "defaultConfiguration": {"level": "warning"},
        "properties": {
            "tags": ["security", "external/cwe/cwe-089"],
            "precision": "high",
            "security-severity": SECURITY_SEVERITY,
        },
    });
    let notifications: Vec<_> = problems
        .iter()
        .map(|problem| json!({"level": "error", "message": {"text": plain(problem)}}))
        .collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "sqlguard", "version": env!("CARGO_PKG_VERSION"), "rules": [rule]}},
            "invocations": [{"executionSuccessful": problems.is_empty(), "toolExecutionNotifications": notifications}],
            "results": results(found),
        }],
    })
}
