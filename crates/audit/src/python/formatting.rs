//! Python's `%` operator, `str.format` and `string.Template`.

use regex::{Captures, Regex};

use crate::pattern;
use crate::text::{Quoting, Text};

#[derive(Default)]
pub struct Arguments<'a> {
    pub unnamed: Vec<Text>,
    pub named: Vec<(&'a str, Text)>,
    /// A collection that may hold any of the others.
    pub rest: Option<Text>,
}

impl Arguments<'_> {
    pub fn all(&self) -> impl Iterator<Item = &Text> {
        self.unnamed.iter().chain(self.named.iter().map(|(_, value)| value)).chain(&self.rest)
    }

    fn get(&self, key: &str, position: usize) -> Text {
        let found = match key.parse() {
            Ok(position) => self.unnamed.get::<usize>(position),
            _ if key.is_empty() => self.unnamed.get(position),
            _ => self.named.iter().find(|(name, _)| *name == key).map(|(_, value)| value),
        };
        found.or(self.rest.as_ref()).cloned().unwrap_or_else(Text::harmless)
    }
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
            let value = arguments.get(found.name("key").map_or("", |key| key.as_str()), position);
            position += 1;
            if is_numeric(how.as_str()) { value.quoted(Quoting::Number) } else { value }
        };
        Text::joined(field.captures_iter(text).map(piece))
    })
}
