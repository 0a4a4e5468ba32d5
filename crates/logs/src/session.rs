//! Who sent a statement, and when.

use std::hash::{BuildHasher, Hash, Hasher};
use std::time::{Duration, UNIX_EPOCH};

use regex::bytes::Regex;

/// What the log does not say is empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Session<'a> {
    pub time: &'a [u8],
    pub role: &'a [u8],
    pub database: &'a [u8],
    pub client: &'a [u8],
}

impl Session<'_> {
    /// As `2026-01-31 23:59:59`: in the log's own zone, or in UTC where it counts seconds.
    pub fn time(&self) -> Option<String> {
        let time = std::str::from_utf8(self.time).ok()?;
        let Ok(seconds) = time.parse::<f64>() else {
            return time.get(..19).map(|time| time.replace('T', " "));
        };
        let moment = UNIX_EPOCH + Duration::from_secs(u64::from(seconds as u32));
        Some(humantime::format_rfc3339_seconds(moment).to_string()[..19].replace('T', " "))
    }
}

pub fn without_port(client: &[u8]) -> &[u8] {
    &client[..memchr::memrchr(b':', client).unwrap_or(client.len())]
}

/// What stays the same in the prefixes of one session: not its times, counters or command tags.
pub fn steady_bytes(prefix: &[u8]) -> impl Iterator<Item = u8> {
    let mut is_in_name = false;
    prefix.iter().copied().filter(move |&byte| {
        is_in_name = byte.is_ascii_lowercase()
            || !byte.is_ascii()
            || (is_in_name && (byte.is_ascii_digit() || byte == b'_'));
        is_in_name
    })
}

/// A prefix is picked apart only when somebody asks.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Prefix(&'a [u8]),
    Fields(Session<'a>),
}

impl<'a> Source<'a> {
    /// The same for the messages of one session, and cheaper than reading the prefix.
    pub fn hash_sender(self, hasher: &mut impl Hasher) {
        match self {
            Self::Prefix(prefix) => steady_bytes(prefix).for_each(|byte| hasher.write_u8(byte)),
            Self::Fields(session) => {
                hasher.write(session.role);
                hasher.write(session.database);
            }
        }
    }

    /// Leaves out a prefix's times and counters: the words that are all digits.
    pub fn sender(self) -> u64 {
        let mut hasher = foldhash::fast::FixedState::default().build_hasher();
        match self {
            Self::Prefix(prefix) => {
                let words = prefix.split(|byte| {
                    byte.is_ascii() && !byte.is_ascii_alphanumeric() && *byte != b'_'
                });
                words
                    .filter(|word| !word.iter().all(u8::is_ascii_digit))
                    .for_each(|word| word.hash(&mut hasher));
            }
            Self::Fields(session) => (session.role, session.database).hash(&mut hasher),
        }
        hasher.finish()
    }

    pub fn read(self, prefix: &Prefix) -> Session<'a> {
        let text = match self {
            Self::Prefix(text) => text,
            Self::Fields(session) => return session,
        };
        let mut fields = [&b""[..]; 4];
        for found in prefix.0.iter().filter_map(|pattern| pattern.captures(text)) {
            let parts = ["time", "role", "database", "client"].map(|name| found.name(name));
            // After user=ann@example.com, that is not a role and a database.
            if parts[1].is_some() && !fields[1].is_empty() {
                continue;
            }
            for (field, part) in fields.iter_mut().zip(parts).filter(|(field, _)| field.is_empty())
            {
                *field = part.map_or(b"", |part| part.as_bytes());
            }
        }
        let [time, role, database, client] = fields;
        Session { time, role, database, client }
    }
}

/// How to read a stderr log's `log_line_prefix`. The first pattern that finds a field counts.
pub struct Prefix(Vec<Regex>);

const TIME: &str = r"(?<time>\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|\b\d{10}\.\d{3})";

impl Default for Prefix {
    /// Knows the prefixes of Debian, pgBadger, Amazon RDS and their like.
    fn default() -> Self {
        let patterns = [
            TIME,
            r#"\b(?:user|usr|u)="?(?<role>\[unknown\]|[^,\s"\]]+)"#,
            r#"\b(?:db|database|dbname|d)="?(?<database>\[unknown\]|[^,\s"\]]+)"#,
            r"(?<role>[^\s:,=\[\]]+)@(?<database>[^\s:@,/\[\](]+)",
            r"(?<client>\[local\]|\b\d+\.\d+\.\d+\.\d+\b)",
            r"\b(?:client|host|remote|h)=(?<client>[^,\s(]+)",
        ];
        Self(
            patterns
                .map(|pattern| Regex::new(&format!("(?-u){pattern}")).expect("a valid pattern"))
                .into(),
        )
    }
}

impl Prefix {
    /// From the setting's own value.
    pub fn new(setting: &str) -> Result<Self, regex::Error> {
        let escape = Regex::new(r"%(-?\d*)(.)|[^%]+")?;
        let (mut pattern, mut seen) = (String::new(), Vec::new());
        for found in escape.captures_iter(setting.as_bytes()) {
            let field = match found.get(2).map(|letter| letter.as_bytes()) {
                None => &regex::escape(&String::from_utf8_lossy(&found[0])),
                Some(b"%") => "%",
                Some(b"q") => "",
                Some(b"t" | b"m" | b"n") => &format!(r"{TIME}(?:\.\d+)?(?: [\w+-]+)?"),
                Some(b"u") => "(?<role>.*?)",
                Some(b"d") => "(?<database>.*?)",
                Some(b"h" | b"r") => r"(?<client>.*?)(?:\(\d+\))?",
                Some(_) => ".*?",
            };
            // A role can hold an @, as in ann@example.com@shop.
            let field = &if pattern.ends_with('@') {
                field.replacen(".*?", "[^@]*?", 1)
            } else {
                field.into()
            };
            let name = field.strip_prefix("(?<").map(|named| named[..4].to_owned());
            let field = if name.is_some() && seen.contains(&name) { ".*?" } else { field };
            let padding =
                if found.get(1).is_some_and(|width| !width.is_empty()) { " *" } else { "" };
            pattern += &format!("{padding}{field}{padding}");
            seen.push(name);
        }
        Ok(Self(vec![Regex::new(&format!(r"(?-u)\A{pattern}\z"))?]))
    }
}
