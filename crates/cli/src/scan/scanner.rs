//! Judges a log's statements, each shape once.

use std::collections::HashMap;

use sqlguard_detect::{Finding, MAX_SHAPE, Score, Unjudged, identify, score_text};
use sqlguard_logs::{Entry, Mention, Prefix};
use sqlguard_shape::{Dialect, Fingerprint, GuardUse, Outline, normalise};

use super::baseline::BaselineFile;
use super::{FlaggedShapes, Group, Reading};
use crate::judge::{self, Judge, MAX_CACHED};
use crate::output::text;

/// How many statements back a log may have mentioned the same execution.
const RECENT: usize = 1024;

#[derive(Clone, Copy)]
enum Verdict {
    Passed,
    Flagged(Fingerprint),
    /// By both of the models that are compared.
    FlaggedAlike,
}

pub struct Scanner {
    pub judge: Judge,
    /// The model to compare with.
    pub other: Option<Judge>,
    pub baseline: Option<BaselineFile>,
    pub findings: FlaggedShapes,
    dialect: Dialect,
    prefix: Prefix,
    only_database: Option<String>,
    redacts: bool,
    verdicts: HashMap<u64, Verdict>,
    /// A key, the count of statements when it last came, and the ways in which it has been mentioned.
    recent: Vec<(u64, u64, u8)>,
}

impl Scanner {
    pub fn new(judging: &judge::Options, reading: &Reading) -> anyhow::Result<Self> {
        Ok(Self {
            judge: judging.judge()?,
            other: None,
            baseline: None,
            findings: FlaggedShapes::default(),
            dialect: judging.dialect(),
            prefix: reading.prefix()?,
            only_database: reading.only_database.clone(),
            redacts: !reading.no_redact,
            verdicts: HashMap::new(),
            recent: vec![(0, 0, 0); RECENT],
        })
    }

    pub fn add(&mut self, entry: &Entry, file: &str, line: u64) -> anyhow::Result<()> {
        if self
            .only_database
            .as_ref()
            .is_some_and(|name| entry.session(&self.prefix).database != name.as_bytes())
        {
            return Ok(());
        }
        let dialect = self.dialect.fitting(entry.statement);
        let key = self.judge.keyer.text(entry.statement, dialect);
        if self.is_repeat(key, entry.mention) {
            return Ok(());
        }
        self.findings.judged += 1;
        let verdict = match self.verdicts.get(&key) {
            Some(&known) => known,
            None => self.judge_anew(entry, dialect, key, (file, line))?,
        };
        match (verdict, &mut self.baseline) {
            (Verdict::Flagged(fingerprint), _) => {
                self.findings.count(fingerprint, &entry.session(&self.prefix))
            }
            (Verdict::Passed, Some(baseline))
                if matches!(entry.mention, Mention::Ran | Mention::Audited) =>
            {
                baseline.add(entry.statement, dialect, &entry.session(&self.prefix))?;
            }
            _ => {}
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

    fn judge_anew(
        &mut self,
        entry: &Entry,
        dialect: Dialect,
        key: u64,
        (file, line): (&str, u64),
    ) -> anyhow::Result<Verdict> {
        let sql = entry.statement;
        // Most statements pass, and need no fingerprint.
        let (verdict, is_lasting) = match score_text(sql, dialect, &mut self.judge) {
            Ok((score, summary))
                if !self.judge.flags(score)
                    && summary.guard_use == GuardUse::None
                    && self.other.is_none() =>
            {
                (Verdict::Passed, !summary.read_data)
            }
            Err(Unjudged::Unavailable(why)) => anyhow::bail!("the model failed: {why}"),
            scored => {
                let is_lasting = scored.is_ok_and(|(_, summary)| !summary.read_data);
                (self.look_closely(entry, dialect, file, line), is_lasting)
            }
        };
        if self.verdicts.len() == MAX_CACHED {
            self.verdicts.clear();
        }
        if is_lasting {
            self.verdicts.insert(key, verdict);
        }
        Ok(verdict)
    }

    fn look_closely(&mut self, entry: &Entry, dialect: Dialect, file: &str, line: u64) -> Verdict {
        let sql = entry.statement;
        let identity = identify(sql, dialect);
        let own = self.judge.examine(sql, dialect, &identity);
        let other = self.other.as_mut().map(|other| other.examine(sql, dialect, &identity));
        let flags = |finding: &Result<Finding, _>| {
            finding.as_ref().map_or(true, |finding| self.judge.flags(finding.score))
        };
        let finding = match (flags(&own), &other) {
            (true, Some(other)) if flags(other) => return Verdict::FlaggedAlike,
            (true, _) => &own,
            (false, Some(other)) if flags(other) => other,
            (false, _) => return Verdict::Passed,
        };
        // In text that does not parse, data can lex as names.
        let is_broken = entry.mention == Mention::Unparsed
            || identity.summary.is_ok_and(|summary| summary.unclosed);
        let (statement, evidence) = match finding {
            _ if is_broken && self.redacts => (masked(sql, dialect), Vec::new()),
            Err(why) => (identity.shape.clone(), why.to_string().into()),
            Ok(finding) if self.redacts => {
                (identity.shape.clone(), finding.quote(|piece| &piece.excerpt))
            }
            Ok(finding) => (sql.to_vec(), finding.quote(|piece| &sql[piece.span.clone()])),
        };
        let score = |finding: &Result<Finding, _>| {
            finding.as_ref().ok().map(|finding| Score::value(finding.score))
        };
        let clipped = |bytes: &[u8]| text(&bytes[..bytes.len().min(MAX_SHAPE)]);
        self.findings.introduce(identity.fingerprint, || Group {
            fingerprint: identity.fingerprint.to_string(),
            cause: match () {
                _ if finding.is_err() => "unjudged",
                _ if is_broken => "probe",
                _ if identity.guard_use(false).is_tampering() => "tamper",
                _ => "model",
            },
            kind: finding.as_ref().ok().map(|finding| finding.kind.name()),
            summary: finding
                .as_ref()
                .map_or("The statement could not be judged.", |finding| finding.kind.sentence()),
            score: score(&own),
            other_score: other.as_ref().and_then(score),
            statement: clipped(&statement),
            evidence: clipped(&evidence),
            file: file.into(),
            line,
            specimen: identity.specimen.clone().filter(|_| !is_broken),
            ..Group::default()
        });
        Verdict::Flagged(identity.fingerprint)
    }
}

fn masked(sql: &[u8], dialect: Dialect) -> Vec<u8> {
    let mut outline = Outline::masked(MAX_SHAPE);
    let _ = normalise(sql, dialect, &mut |window| outline.add(window));
    outline.finish().0
}
