//! The messages that hold a statement, whatever the log's format.

use crate::repeats::Step;
use crate::session::Source;
use crate::sink::Sink;
use crate::{Mention, csvlog, pattern, plan};

/// pgaudit's fields are the type, two ids, class, command, object type, object name and statement.
const AUDITED_STATEMENT: usize = 7;
const NOT_ENGLISH: &str = "the message is not in English; set lc_messages to C";

/// What a line of a message is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    Log,
    Error,
    /// Any other severity. pgaudit and auto_explain can be set to use them.
    Notice,
    Statement,
    /// Any other line after a message's first.
    Detail,
}

const LABELS: &[(&[u8], Label)] = &[
    (b"LOG", Label::Log),
    (b"DETAIL", Label::Detail),
    (b"STATEMENT", Label::Statement),
    (b"ERROR", Label::Error),
    (b"CONTEXT", Label::Detail),
    (b"HINT", Label::Detail),
    (b"LOCATION", Label::Detail),
    (b"WARNING", Label::Notice),
    (b"FATAL", Label::Error),
    (b"PANIC", Label::Error),
    (b"NOTICE", Label::Notice),
    (b"INFO", Label::Notice),
    (b"DEBUG", Label::Notice),
    (b"QUERY", Label::Detail),
    (b"BACKTRACE", Label::Detail),
];

impl Label {
    /// The label with which the text ends, and what stands before it.
    pub fn ending(text: &[u8]) -> Option<(&[u8], Self)> {
        LABELS.iter().find_map(|&(word, label)| Some((text.strip_suffix(word)?, label)))
    }

    pub fn begins_message(self) -> bool {
        !matches!(self, Self::Statement | Self::Detail)
    }
}

/// What the last message says of a STATEMENT line that follows it.
#[derive(Clone, Copy, Default)]
enum Subject {
    #[default]
    Unknown,
    /// The message held the statement itself.
    Quoted,
    Running,
    Failed(Mention),
}

#[derive(Default)]
pub struct Messages {
    subject: Subject,
}

impl Messages {
    pub fn read(&mut self, label: Label, text: &[u8], source: Source, sink: &mut Sink) {
        match label {
            Label::Log | Label::Notice => {
                // Verbose logs put the SQLSTATE first.
                let text = text.strip_prefix(b"00000: ").unwrap_or(text);
                self.subject = match label {
                    _ if read_statement(text, source, sink) => Subject::Quoted,
                    Label::Log if is_translated(text) => {
                        sink.damage(NOT_ENGLISH);
                        Subject::Unknown
                    }
                    Label::Log => Subject::Running,
                    _ => Subject::Unknown,
                };
            }
            Label::Error => self.subject = Subject::Failed(failure(text)),
            Label::Statement => match std::mem::take(&mut self.subject) {
                Subject::Quoted => {}
                Subject::Running => mention(text, Step::Remark, source, sink),
                Subject::Failed(mention) => sink.statement(text, mention, source),
                // Nothing shows that it parsed.
                Subject::Unknown => sink.statement(text, Mention::Unparsed, source),
            },
            Label::Detail => {}
        }
    }

    /// For the formats that hold a message and its statement in one record.
    pub fn read_record(
        &mut self,
        severity: &[u8],
        message: &[u8],
        statement: &[u8],
        source: Source,
        sink: &mut Sink,
    ) {
        match Label::ending(severity) {
            Some((b"", label)) => self.read(label, message, source, sink),
            _ => sink.damage(NOT_ENGLISH),
        }
        if !statement.is_empty() {
            self.read(Label::Statement, statement, source, sink);
        }
    }
}

pub fn audited(statement: &[u8], source: Source, sink: &mut Sink) {
    if !matches!(statement, b"<previously logged>" | b"<not logged>") {
        mention(statement, Step::Audit, source, sink);
    }
}

fn mention(statement: &[u8], step: Step, source: Source, sink: &mut Sink) {
    if sink.repeats.is_new(step, statement, source) {
        sink.statement(statement, step.mention(), source);
    }
}

/// Says whether it is a message of the kind that holds a statement.
fn read_statement(message: &[u8], source: Source, sink: &mut Sink) -> bool {
    let timed = after_duration(message);
    let message = timed.unwrap_or(message);
    // Without a duration, these words begin somebody's prose.
    if timed.is_none()
        && [&b"parse "[..], b"bind ", b"plan:"].iter().any(|word| message.starts_with(word))
    {
        return false;
    }
    if let Some(statement) = message.strip_prefix(b"statement:") {
        sink.statement(statement.strip_prefix(b" ").unwrap_or(statement), Mention::Ran, source);
    } else if let Some((step, statement)) = protocol_step(message) {
        mention(statement, step, source, sink);
    } else if let Some(plan) = message.strip_prefix(b"plan:") {
        match plan::statement(plan) {
            Some(statement) => mention(&statement, Step::Plan, source, sink),
            None => sink.damage("the end of the statement in auto_explain's plan was not found"),
        }
    } else if let Some(audit) = message.strip_prefix(b"AUDIT: ") {
        let mut fields = Vec::with_capacity(10);
        csvlog::split(audit, true, &mut fields);
        match fields.get(AUDITED_STATEMENT) {
            Some(field) => audited(&csvlog::value(&audit[field.clone()]), source, sink),
            None => sink.damage("the pgaudit record has no statement"),
        }
    } else {
        return false;
    }
    true
}

/// Whether the text begins as a message with a statement does, so that it can be no prefix.
pub fn holds_statement(text: &[u8]) -> bool {
    pattern!(r"\A(duration:|statement:|execute|AUDIT:) ").is_match(text)
}

fn after_duration(message: &[u8]) -> Option<&[u8]> {
    let timed = message.strip_prefix(b"duration: ")?;
    let unit = &timed[timed.iter().position(|&byte| byte == b' ')?..];
    Some(unit.strip_prefix(b" ms")?.trim_ascii_start())
}

fn protocol_step(message: &[u8]) -> Option<(Step, &[u8])> {
    let steps = [
        (&b"execute fetch from "[..], Step::Fetch),
        (b"execute ", Step::Execute),
        (b"bind ", Step::Bind),
        (b"parse ", Step::Parse),
    ];
    let (step, named) =
        steps.iter().find_map(|&(word, step)| Some((step, message.strip_prefix(word)?)))?;
    let end = memchr::memchr_iter(b':', named).find(|&at| named.get(at + 1) == Some(&b' '))?;
    Some((step, &named[end + 2..]))
}

/// Whether it may be the translation of a message that holds a statement. In any encoding, the other
/// languages' words have a byte outside ASCII, or a question mark for it.
fn is_translated(message: &[u8]) -> bool {
    pattern!(
        r"\A((Anweisung|Dauer|Ausfuehren|sentencia|ejecutar|instruction|duree|istruzione|durata",
        r"|esecuzione di|sats|varaktighet|comando|executar|czas trwania|wykonanie|durasi)\b",
        r"|[a-zA-Z]{0,6}[\x80-\xff?])[^\n]*(:\s|\xef\xbc\x9a)",
    )
    .is_match(message)
}

/// How to take the statement that stands beside this error.
fn failure(message: &[u8]) -> Mention {
    // The server's lexer and grammar end each of their messages so.
    let is_syntax = pattern!(r#" at (or near "|end of input)"#).is_match(message);
    if is_syntax { Mention::Unparsed } else { Mention::Failed }
}
