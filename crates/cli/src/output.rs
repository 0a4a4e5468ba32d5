//! Writes for terminals, programs and spreadsheets. Statement text is hostile, and stays text in each.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

pub const ALARM: Style = AnsiColor::Red.on_default().bold();
pub const STRONG: Style = Style::new().bold();

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Whether a terminal would obey it, or it would turn the text around.
pub fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// On one line, with control characters spelt out.
pub fn inert(text: &str) -> String {
    let spell = |character: char| match is_control(character) {
        true => character.escape_default().to_string(),
        false => character.into(),
    };
    text.chars().map(spell).collect()
}

/// A spreadsheet would run a cell that begins as a formula does.
pub fn cell(text: &str) -> String {
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("{guard}{}", inert(text))
}

/// Writes to standard error. If that is closed there is nobody to tell, and the status still counts.
pub fn say(message: impl Display) {
    let lines: Vec<_> = message.to_string().trim_end().split('\n').map(inert).collect();
    let _ = writeln!(io::stderr(), "{}", lines.join("\n"));
}

pub fn warn(message: impl Display) {
    say(format_args!("sqlguard: {message}"));
}

/// As in "1 shape" and "2 shapes".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// How much of the input was passed over.
#[derive(Default)]
pub struct Unread {
    /// Those that could not be opened, or not be read to their end.
    pub files: u64,
    pub parts: u64,
}

impl Unread {
    pub fn is_nothing(&self) -> bool {
        self.files + self.parts == 0
    }

    /// What a summary adds, after a space. `part` names what `parts` counts.
    pub fn sentence(&self, part: &str) -> String {
        let amounts: Vec<_> = [(self.files, "file"), (self.parts, part)]
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, noun)| counted(*count, noun))
            .collect();
        if amounts.is_empty() {
            String::new()
        } else {
            format!(" Unread: {}.", amounts.join(" and "))
        }
    }
}

pub fn json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    let spell = |character: char| match is_control(character) {
        true => format!("\\u{:04x}", character as u32),
        false => character.into(),
    };
    writeln!(out, "{}", serde_json::to_string(value)?.chars().map(spell).collect::<String>())
}

/// Drawn only on a terminal.
pub fn progress(total: u64, counts: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{{wide_bar}} {counts} {{eta}}"));
    ProgressBar::new(total).with_style(style.expect("a valid template"))
}
