//! Rewrites a definition, line for line, into one that libpg_query 18 can compile. It has no catalogs
//! in which to find a type's schema, and it cannot write out a trigger function's tree.

use regex::Captures;

use crate::pattern;

/// `rest` begins at the body's opening quote. `result` is the name of the type returned.
pub fn definition(head: &str, rest: &str, result: Option<&str>, body: &str) -> String {
    let stand_in = match result {
        Some("trigger") => "record",
        Some("event_trigger") => "void",
        _ => {
            let head =
                pattern!(r#"(?:\b[^\W\d]\w*|"[^"]+")\.([\w"]+[^%.\w"])"#).replace_all(head, "$1");
            return format!("{head}{}", without_schemas(rest));
        }
    };
    let body = without_schemas(body).replace('\'', "''");
    format!(
        "CREATE FUNCTION f(new record, old record) RETURNS {stand_in} LANGUAGE plpgsql AS '{body}'"
    )
}

fn without_schemas(body: &str) -> String {
    let variable = pattern!(
        r#"(?im)((?:^|;|declare)\s*\w+\s+(?:constant\s+)?)(?:\w+|"[^"]+")\.([\w"]+\s*(?:[;:=\[(]|\s(?:default|not)\b))"#
    );
    let declarations = pattern!(r"(?is)\bdeclare\b.*?\bbegin\b");
    // Twice, since a match takes the semicolon that the next would begin with.
    let strip = |found: &Captures| {
        variable.replace_all(&variable.replace_all(&found[0], "$1$2"), "$1$2").into_owned()
    };
    declarations.replace_all(body, strip).into_owned()
}
