//! FlaggedShapes as SARIF 2.1.0, for code-scanning services.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::Located;

const RULE: &str = "unquoted-input";
const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'_').remove(b'-');

fn location(file: &str, line: usize, message: &str) -> Value {
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(file.trim_start_matches("./"), IN_PATH));
    json!({
        "physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}},
        "message": {"text": plain(message)},
    })
}

/// In a message, square brackets would make a link and braces a placeholder.
fn plain(text: &str) -> String {
    text.replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}")
}

fn result(Located { file, finding }: &Located) -> Value {
    let steps: Vec<_> = finding
        .path
        .iter()
        .map(|step| json!({"location": location(file, step.line, &step.name)}))
        .collect();
    let message = format!("Input reaches SQL unquoted: {}. {}", finding.path_text(), finding.fix);
    json!({
        "ruleId": RULE,
        "level": if finding.security_definer { "error" } else { "warning" },
        "message": {"text": plain(&message)},
        "locations": [location(file, finding.line, &finding.function)],
        "codeFlows": [{"threadFlows": [{"locations": steps}]}],
    })
}

pub fn log(found: &[Located]) -> Value {
    let rule = json!({
        "id": RULE,
        "shortDescription": {"text": "Input reaches SQL unquoted"},
        "properties": {"tags": ["security", "external/cwe/cwe-089"]},
    });
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "sqlguard", "version": env!("CARGO_PKG_VERSION"), "rules": [rule]}},
            "results": found.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}
