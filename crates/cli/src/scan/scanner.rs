//! Counts each execution in a log once, has it judged, and keeps what is flagged.

use std::cell::LazyCell;
use std::path::Path;
use std::rc::Rc;
use std::time::UNIX_EPOCH;

use foldhash::HashMap;
use sqlguard_detect::{Cause, Flag, MAX_SHAPE, Owner, Score, Submission, Unjudged, identify};
use sqlguard_logs::{Entry, Mention, Prefix, Session};
use sqlguard_shape::{Dialect, Keyer, Outline, normalise};

use super::baseline::BaselineFile;
use super::findings::clipped;
use super::judge::{Judge, Ruling};
use super::{FlaggedShapes, Group, Reading};
use crate::judge::Options;
use crate::output::Unread;

/// How many statements back a log may have mentioned the same execution.
const RECENT: usize = 1024;
const MAX_SENDERS: usize = 100_000;

pub struct Scanner {
    pub judge: Judge,
    /// With the model to compare with.
    other: Option<Judge>,
    pub baseline: Option<BaselineFile>,
    pub findings: FlaggedShapes,
    pub unread: Unread,
    dialect: Dialect,
    pub prefix: Rc<Prefix>,
    pub only_database: Option<String>,
    redacts: bool,
    keyer: Rc<Keyer>,
    /// Picking a line's prefix apart is slow. Senders in other databases have no owner.
    owners: HashMap<u64, Option<Owner>>,
    /// A key, the count of statements when it last came, and the ways in which it has been mentioned.
    recent: Vec<(u64, u64, u8)>,
}

impl Scanner {
    pub fn new(judging: &Options, reading: &Reading) -> anyhow::Result<Self> {
        let keyer = Rc::new(Keyer::new(fastrand::u128(..)));
        Ok(Self {
            judge: Judge::new(judging.model()?, judging.threshold, keyer.clone()),
            other: None,
            baseline: None,
            findings: FlaggedShapes::default(),
            unread: Unread::default(),
            dialect: judging.dialect(),
            prefix: reading.prefix()?.into(),
            only_database: reading.only_database.clone(),
            redacts: !reading.no_redact,
            keyer,
            owners: HashMap::default(),
            recent: vec![(0, 0, 0); RECENT],
        })
    }

    pub fn compare_with(&mut self, judging: &Options, model: &Path) -> anyhow::Result<()> {
        self.other =
            Some(Judge::new(judging.open(Some(model))?, judging.threshold, self.keyer.clone()));
        Ok(())
    }

    pub fn add(&mut self, entry: &Entry, file: &str, line: u64) -> anyhow::Result<()> {
        let prefix = self.prefix.clone();
        let session = LazyCell::new(|| entry.session(&prefix));
        if self.owners.len() == MAX_SENDERS {
            self.owners.clear();
        }
        let owner = *self.owners.entry(entry.sender()).or_insert_with(|| {
            let is_wanted =
                self.only_database.as_ref().is_none_or(|name| session.database == name.as_bytes());
            is_wanted.then(|| Judge::owner(&session))
        });
        let Some(owner) = owner else { return Ok(()) };
        let dialect = self.dialect.fitting(entry.statement);
        let submission = Submission::from_client(entry.statement, dialect);
        let mut broken_point = None;
        if entry.mention == Mention::Unparsed {
            let sender = (owner, microseconds(&session));
            broken_point = self.judge.note_broken(submission, sender);
            if let Some(other) = &self.other {
                other.note_broken(submission, sender);
            }
        }
        let key = self.keyer.text(entry.statement, dialect);
        if self.is_repeat(key, entry.mention) {
            return Ok(());
        }
        self.findings.judged += 1;
        let rule = |judge: &mut Judge| {
            let ruling = judge.recall(owner, key);
            match ruling.unwrap_or_else(|| {
                judge.rule(submission, key, entry.mention, (owner, microseconds(&session)))
            }) {
                Ruling::Flagged(ref flag)
                    if let Cause::Unjudged(Unjudged::Unavailable(why)) = &flag.cause =>
                {
                    anyhow::bail!("the model failed: {why}")
                }
                ruling => Ok(ruling),
            }
        };
        let (own, other) = (rule(&mut self.judge)?, self.other.as_mut().map(rule).transpose()?);
        match (&own, &other) {
            (Ruling::Flagged(_), Some(Ruling::Flagged(_))) => {}
            (Ruling::Flagged(flag), _) | (_, Some(Ruling::Flagged(flag))) => {
                let (score, other_score) = (own.score(), other.as_ref().and_then(Ruling::score));
                self.findings.introduce(flag.identity.fingerprint, || Group {
                    score: score.map(Score::value),
                    other_score: other_score.map(Score::value),
                    file: file.into(),
                    line,
                    ..describe(flag, submission, entry.mention, self.redacts)
                });
                self.findings.count(flag.identity.fingerprint, &session);
                let splice = flag.cause.splice().filter(|_| !is_broken(flag, entry.mention));
                if let Some(point) = broken_point.as_ref().or(splice.map(|splice| &splice.point)) {
                    let point = (point, self.judge.is_sealed(owner, point));
                    self.findings.count_attempt(flag.identity.fingerprint, point, &session);
                }
            }
            // A customer named D'Arcy reveals the point before any attacker does.
            (_, None) if let Some(point) = &broken_point => {
                let fingerprint = identify(entry.statement, dialect).fingerprint;
                self.findings.introduce(fingerprint, || Group {
                    fingerprint: fingerprint.to_string(),
                    cause: "probe",
                    summary: "A stray quote broke a statement that the role is known to send.",
                    statement: match self.redacts {
                        true => clipped(&masked(entry.statement, dialect)),
                        false => clipped(entry.statement),
                    },
                    file: file.into(),
                    line,
                    ..Group::default()
                });
                self.findings.count(fingerprint, &session);
                self.findings.count_attempt(fingerprint, (point, true), &session);
            }
            _ => {
                if let Some(baseline) = &mut self.baseline
                    && matches!(entry.mention, Mention::Ran | Mention::Audited)
                {
                    baseline.add(entry.statement, dialect, &session)?;
                }
            }
        }
        Ok(())
    }

    /// `log_statement`, pgaudit and an error can each mention one execution. The error comes last.
    fn is_repeat(&mut self, key: u64, mention: Mention) -> bool {
        let (known, since, mentions) = &mut self.recent[key as usize % RECENT];
        let this = 1 << mention as u8;
        let has_ended = *mentions >= 1 << Mention::Failed as u8;
        let is_recent = *known == key && self.findings.judged - *since < RECENT as u64;
        let is_repeat = is_recent && !has_ended && *mentions & this == 0;
        (*known, *since, *mentions) =
            (key, self.findings.judged, if is_repeat { *mentions | this } else { this });
        is_repeat
    }
}

/// A log without times stands still.
fn microseconds(session: &Session) -> i64 {
    let moment = session.time().and_then(|time| humantime::parse_rfc3339_weak(&time).ok());
    moment
        .and_then(|moment| moment.duration_since(UNIX_EPOCH).ok())
        .map_or(0, |since| since.as_micros() as i64)
}

/// In text that does not parse, data can lex as names.
fn is_broken(flag: &Flag, mention: Mention) -> bool {
    mention == Mention::Unparsed || flag.identity.summary.is_ok_and(|summary| summary.unclosed)
}

fn describe(flag: &Flag, submission: Submission, mention: Mention, redacts: bool) -> Group {
    let Flag { identity, cause } = flag;
    let is_broken = is_broken(flag, mention);
    let shown = (!redacts).then_some(submission.text);
    let (statement, evidence) = match shown {
        None if is_broken => (masked(submission.text, submission.dialect), None),
        _ => (shown.unwrap_or(&identity.shape).to_vec(), cause.evidence(shown)),
    };
    Group {
        fingerprint: identity.fingerprint.to_string(),
        cause: if is_broken && !matches!(cause, Cause::Unjudged(_)) {
            "probe"
        } else {
            cause.name()
        },
        kind: cause.kind(),
        summary: cause.sentence(),
        statement: clipped(&statement),
        evidence: clipped(&evidence.unwrap_or_default()),
        specimen: identity.specimen.clone().filter(|_| !is_broken && cause.finding().is_some()),
        ..Group::default()
    }
}

fn masked(sql: &[u8], dialect: Dialect) -> Vec<u8> {
    let mut outline = Outline::masked(MAX_SHAPE);
    let _ = normalise(sql, dialect, &mut |window| outline.add(window));
    outline.finish().0
}
