//! A log whose lines were tagged by `docker compose logs`, `docker logs --timestamps`,
//! `kubectl logs --prefix`, a Kubernetes node, `aws logs tail` or CloudWatch's export.

use regex::bytes::Captures;

use crate::sink::Sink;
use crate::stream::Streams;
use crate::{Parser, Place, line_length, pattern, without_line_end};

const COLOUR: &str = r"(?:\x1b\[[\d;]*m)*";

#[derive(Default)]
pub struct Container {
    streams: Streams,
    /// An untagged line belongs to the container before it.
    name: Vec<u8>,
}

/// Every part is optional, so an untagged line gives an empty match.
fn tag(line: &[u8]) -> Option<Captures<'_>> {
    let tag = pattern!(
        r"\A(?:",
        COLOUR,
        r"(?<service>[a-zA-Z][\w.@-]*) +\|",
        COLOUR,
        " ?",
        COLOUR,
        r"|\[(?<pod>pod/[^\]\s]+)\] )?",
        r"(?:(?<time>\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)?)(?: std(?:out|err) (?<end>[PF]))? ?)?",
    );
    tag.captures(line).filter(|found| !found[0].is_empty())
}

pub fn untagged(line: &[u8]) -> Option<&[u8]> {
    tag(line).map(|found| &line[found[0].len()..])
}

impl Parser for Container {
    fn take(&mut self, text: &[u8], is_last: bool, sink: &mut Sink) -> Option<usize> {
        let line = &text[..line_length(text, is_last)?];
        let mut inner = line;
        if let Some(found) = tag(line) {
            let part = |name| found.name(name).map(|part| part.as_bytes());
            self.name = part("service").or(part("pod")).unwrap_or_default().into();
            sink.position = sink.position.at_time(part("time").unwrap_or_default());
            inner = &line[found[0].len()..];
            // A node splits long lines, and marks each piece but the last.
            if part("end") == Some(b"P") {
                inner = without_line_end(inner);
            }
        } else if is_compose_note(line) {
            return Some(line.len());
        }
        self.streams.push(&self.name, inner, sink);
        Some(line.len())
    }

    fn tick(&mut self, sink: &mut Sink) {
        self.streams.tick(sink);
    }

    fn first_held(&self) -> Option<Place> {
        self.streams.first_held()
    }

    fn finish(&mut self, sink: &mut Sink) {
        self.streams.finish(sink);
    }
}

fn is_compose_note(line: &[u8]) -> bool {
    let note = pattern!(
        r"\A(\r|\x1b\[[\d;]*[mK])*",
        r"(Attaching to [\w.-]|[\w.-]+ (exited with code \d|has been recreated))"
    );
    note.is_match(line)
}
