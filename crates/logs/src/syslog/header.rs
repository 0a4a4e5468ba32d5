//! What syslog, journalctl and Heroku put before a message.

use crate::pattern;

const PRIORITY: &str = r"\A(?:(?:\d+ )?<\d+>)?";
const TIME: &str = concat!(
    r"(?<time>[A-Z][a-z]{2} +\d\d? (?:\d{4} )?\d\d:\d\d:\d\d(?:\.\d+)?",
    r"|\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)?",
    r"|[A-Z][a-z]{2} \d{4}-\d\d-\d\d \d\d:\d\d:\d\d \S+)",
);

#[derive(Default)]
pub struct Header<'a> {
    pub time: &'a [u8],
    pub host: &'a [u8],
    pub program: &'a [u8],
    pub process: &'a [u8],
}

/// The header and the message.
pub fn split(line: &[u8]) -> Option<(Header<'_>, &[u8])> {
    let traditional = pattern!(
        PRIORITY,
        TIME,
        r" (?:(?<host>[^\s\[]*[^\s\[:]) )?(?:\w+\.\w+ )?(?<program>[^\s\[:]+)",
        r"(?:\[(?<process>[\w.-]+)\]:?|:)(?: |\z)",
    );
    // Heroku's drains leave out the structured data.
    let rfc_5424 = pattern!(
        PRIORITY,
        "1 ",
        TIME,
        r" (?<host>\S+) (?<program>\S+) (?<process>\S+) \S+ (?:- |(?:\[\S+ [^\]]*=[^\]]*\])+ )?",
    );
    // Any other template is known by the numbers that PostgreSQL puts first.
    let other = pattern!(
        r"\A(?<time>\S[^\[]*? )??(?<host>\S+ )?(?<program>postgres[\w.-]*)\[(?<process>\d+)\]: (?<rest>\[\d+-\d+\])",
    );
    let found = [traditional, rfc_5424, other].iter().find_map(|form| form.captures(line))?;
    let part = |name| found.name(name).map_or(&b""[..], |part| part.as_bytes());
    let mut header = Header {
        time: part("time"),
        host: part("host"),
        program: part("program"),
        process: part("process"),
    };
    let mut message = &line[found[0].len() - part("rest").len()..];
    // Heroku writes app[postgres.411], and then the database's name.
    if header.process.first().is_some_and(u8::is_ascii_alphabetic) {
        header.program = header.process.split(|&byte| byte == b'.').next().unwrap_or_default();
        if let Some(name) = pattern!(r"\A\[[A-Za-z][\w-]*\] ").find(message) {
            (header.host, message) = (name.as_bytes(), &message[name.end()..]);
        }
    }
    Some((header, message))
}
