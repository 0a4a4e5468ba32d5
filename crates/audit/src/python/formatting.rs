//! Python's `%` operator, `str.format` and `string.Template`.

use regex::{Captures, Regex};

use crate::pattern;
use crate::summary::Arguments;
use crate::text::Text;
use crate::variant::Quoting;

fn argument(arguments: &Arguments, key: &str, position: usize) -> Text {
    let found = match key.parse() {
        Ok(position) => arguments.unnamed.get::<usize>(position),
        _ if key.is_empty() => arguments.unnamed.get(position),
        _ => arguments.by_name(key),
    };
    let in_rest =
        || arguments.rest.as_ref().map(|rest| rest.item(&Text::known(key)).unwrap_or(rest.clone()));
    found.cloned().or_else(in_rest).unwrap_or_else(Text::harmless)
}

/// Python refuses to format a string with these.
pub fn is_numeric(specifier: &str) -> bool {
    specifier.ends_with(['d', 'i', 'f', 'e', 'g', 'x'])
}

pub fn percent(template: &Text, arguments: &Arguments) -> Text {
    fill(
        template,
        arguments,
        pattern!(r"%(?:\((?<key>\w+)\))?(?<how>[-+\d.]*[a-z])|%(?<plain>%)|[^%]+|%"),
    )
}

pub fn braces(template: &Text, arguments: &Arguments) -> Text {
    fill(
        template,
        arguments,
        pattern!(r"(?<plain>\{)\{|\{(?<key>\w*)[^{}:]*(?<how>:[^{}]*|)\}|[^{]+|\{"),
    )
}

pub fn dollars(template: &Text, arguments: &Arguments) -> Text {
    fill(template, arguments, pattern!(r"(?<plain>\$)\$|\$\{?(?<key>\w+)(?<how>\}?)|[^$]+|\$"))
}

fn fill(template: &Text, arguments: &Arguments, field: &Regex) -> Text {
    let (mut position, mut current) = (0, 0);
    template.expand(|text, variant| {
        if std::mem::replace(&mut current, variant) != variant {
            position = 0;
        }
        let piece = |found: Captures| {
            let Some(how) = found.name("how") else {
                return Text::known(found.name("plain").map_or(&found[0], |plain| plain.as_str()));
            };
            let value =
                argument(arguments, found.name("key").map_or("", |key| key.as_str()), position);
            position += 1;
            if is_numeric(how.as_str()) { value.quoted(Quoting::Number) } else { value }
        };
        Text::joined(field.captures_iter(text).map(piece))
    })
}
