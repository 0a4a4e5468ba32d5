//! The one policy: what becomes of a text. The extension, the command and the evaluation all call
//! [`decide`].

use sqlguard_shape::{DataRead, GuardUse, Summary, normalise_for_model};

use crate::assessment::{Question, Score};
use crate::context::{Readings, Script, ScriptReader, Splice};
use crate::finding::{Identity, Scorer, Submission, Unjudged, examine, identify, score_text};
use crate::role::{Lesson, Need, PrivateStore, Role, Store};
use crate::verdict::{Cause, Flag, Ground, Pass, Verdict};

/// Under `compare` and `strict`, `sqlguard.threshold` is for the text model alone.
const COMPARE_THRESHOLD: f64 = 0.5;

/// The values of `sqlguard.baseline`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BaselineMode {
    Auto,
    Off,
    Learn,
    Compare,
    Strict,
}

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// Scores at or above it are flagged.
    pub threshold: f64,
    pub baseline: BaselineMode,
}

/// The verdict on the text alone, with no role's statements or exceptions.
pub fn decide_alone(submission: Submission, threshold: f64, scorer: &mut impl Scorer) -> Verdict {
    let policy = Policy { threshold, baseline: BaselineMode::Off };
    decide(submission, policy, None::<&Role<PrivateStore>>, scorer)
}

/// Changes nothing. The caller passes a lesson to [`Role::learn`], and a flag to [`Flag::strike`].
pub fn decide<S: Store>(
    submission: Submission,
    policy: Policy,
    role: Option<&Role<S>>,
    scorer: &mut impl Scorer,
) -> Verdict {
    let mut inquiry = Inquiry { submission, policy, role, identity: None };
    match inquiry.weigh(scorer) {
        Ok(pass) => Verdict::Pass(pass),
        Err(cause) => match inquiry.excuse(&cause) {
            Some(pass) => Verdict::Pass(pass),
            None => Verdict::Flag(Box::new(Flag { identity: inquiry.into_identity(), cause })),
        },
    }
}

struct Inquiry<'a, S> {
    submission: Submission<'a>,
    policy: Policy,
    role: Option<&'a Role<'a, S>>,
    /// Most texts pass without one, so it is worked out when it is first needed.
    identity: Option<Identity>,
}

/// What one pass over the text gives.
struct Survey {
    summary: Summary,
    score: Result<Score, Unjudged>,
    /// If the role's statements are to be learned or compared.
    script: Option<Script>,
}

impl<'a, S: Store> Inquiry<'a, S> {
    fn identity(&mut self) -> &Identity {
        let Submission { text, dialect, .. } = self.submission;
        self.identity.get_or_insert_with(|| identify(text, dialect))
    }

    fn into_identity(self) -> Identity {
        self.identity.unwrap_or_else(|| identify(self.submission.text, self.submission.dialect))
    }

    fn flags(&self, score: Score) -> bool {
        score.value() >= self.policy.threshold
    }

    fn weigh(&mut self, scorer: &mut impl Scorer) -> Result<Pass, Cause> {
        use BaselineMode::*;
        let baseline = self.policy.baseline;
        let role = self.role.filter(|_| baseline != Off);
        if let Some(role) = role.filter(|_| matches!(baseline, Compare | Strict)) {
            let summary =
                self.identity().summary.map_err(|excess| Cause::Unjudged(excess.into()))?;
            if let Some(pass) = self.apply_fixed_rule(summary, None)? {
                return Ok(pass);
            }
            role.store.prepare(Need::Rules).map_err(Cause::Unjudged)?;
            let fingerprint = self.identity().fingerprint;
            if role.store.read(|memory| memory.has_in_baseline(role.owner, fingerprint, role.keyer))
            {
                return Ok(Pass::new(Ground::Baseline, None, summary));
            }
        }

        let Survey { summary, mut score, mut script } = self.survey(role, scorer)?;
        if let Some(pass) = self.apply_fixed_rule(summary, score.clone().ok())? {
            return Ok(pass);
        }
        let (mut splice, mut context) = (None, Ok(()));
        if let Some((role, read)) = role.zip(script.as_mut()).filter(|_| baseline != Learn) {
            context = role.store.prepare(Need::Statements);
            score = score.and_then(|score| self.without_batch_effect(score, read, role, scorer));
            let is_flagged = score.as_ref().is_ok_and(|&score| self.flags(score));
            // A known statement needs no context, and outlasts an outage of the model.
            if baseline == Auto
                && context.is_ok()
                && !is_flagged
                && role.store.read(|memory| memory.is_settled(role.owner, read))
            {
                let pass = Pass::new(Ground::Baseline, score.clone().ok(), summary);
                return Ok(Pass { holds_for: pass.holds_for.filter(|_| score.is_ok()), ..pass });
            }
            splice = self.find_splice(role, read, is_flagged).map(Box::new);
        }

        let Submission { text, dialect, .. } = self.submission;
        match (score, context) {
            (Ok(score), _) if self.flags(score) => Err(match examine(text, dialect, scorer) {
                Ok(finding) => Cause::Model(finding, splice),
                // The score stands, though its reasons could not be had.
                Err(_) => Cause::Model(crate::Finding { score, ..Default::default() }, splice),
            }),
            (score, _) if splice.is_some() || baseline == Strict => {
                Err(Cause::Baseline(score.ok(), splice))
            }
            (Err(reason), _) | (_, Err(reason)) => Err(Cause::Unjudged(reason)),
            (Ok(score), Ok(())) => {
                let is_urgent = baseline == Learn;
                let script = script.filter(|script| {
                    let is_fit =
                        !script.hides_names && !script.is_abridged && !script.parts.is_empty();
                    is_urgent || (baseline == Auto && is_fit)
                });
                let lesson = script.map(|script| Lesson::new(script, is_urgent));
                let mut pass = Pass::new(Ground::Score, Some(score), summary);
                // Context searches strings and comments for a host's words, until the text is known.
                if role.is_some() && lesson.is_none() {
                    pass.holds_for = pass.holds_for.map(|_| DataRead::everything());
                }
                Ok(Pass { lesson, ..pass })
            }
        }
    }

    fn survey(&self, role: Option<&Role<S>>, scorer: &mut impl Scorer) -> Result<Survey, Cause> {
        let Submission { text, dialect, .. } = self.submission;
        let mut reader = role.map(|role| ScriptReader::new(text, role.keyer));
        let (mut question, mut score) = (Question::default(), Ok(Score::default()));
        let keyer = self.role.map(|role| role.keyer);
        let summary = normalise_for_model(text, dialect, scorer.view(), keyer, &mut |window| {
            let own = score.clone().and_then(|_| scorer.score(question.about(window)));
            if let Some(reader) = &mut reader {
                reader.add(window, own.clone().unwrap_or_default());
            }
            score = own.map(|own| own.max(score.clone().unwrap_or_default()));
        });
        let summary = summary.map_err(|excess| Cause::Unjudged(excess.into()))?;
        Ok(Survey { summary, score, script: reader.map(ScriptReader::finish) })
    }

    /// A command that only sets the guard's settings always passes, since it is the way out of a
    /// lock-out. Any other change to the guard never does.
    fn apply_fixed_rule(
        &mut self,
        summary: Summary,
        score: Option<Score>,
    ) -> Result<Option<Pass>, Cause> {
        let is_dynamic = self.submission.is_dynamic;
        match summary.guard_use.of_text(is_dynamic) {
            GuardUse::None | GuardUse::LoneRemoval => Ok(None),
            GuardUse::LoneSetting | GuardUse::LoneResetAll => {
                Ok(Some(Pass::new(Ground::GuardCommand, score, summary)))
            }
            GuardUse::Removal | GuardUse::Setting => {
                Err(Cause::Tamper(self.identity().tampering()))
            }
        }
    }

    /// The text model suspects a statement for following another. One that the role also sends
    /// alone is scored as it would be alone, and the edit model weighs the `;` before it.
    fn without_batch_effect(
        &self,
        score: Score,
        script: &Script,
        role: &Role<S>,
        scorer: &mut impl Scorer,
    ) -> Result<Score, Unjudged> {
        if !self.flags(score) || script.parts.len() < 2 || !self.begins_as_known(script, role) {
            return Ok(score);
        }
        script.parts.iter().try_fold(script.other_score, |worst, part| {
            let is_known = || role.store.read(|memory| memory.knows(role.owner, part.id));
            if !self.flags(part.score) || !is_known() {
                return Ok(worst.max(part.score));
            }
            let text = &self.submission.text[script.span(part.terms.clone())];
            Ok(worst.max(score_text(text, self.submission.dialect, scorer)?.0))
        })
    }

    /// Otherwise there would be no host against which to weigh the `;`.
    fn begins_as_known(&self, script: &Script, role: &Role<S>) -> bool {
        let before_suspects = script.parts.windows(2).filter(|pair| self.flags(pair[1].score));
        role.store.read(|memory| {
            before_suspects.into_iter().all(|pair| memory.knows(role.owner, pair[0].id))
        })
    }

    /// Also marks the terms that an input could have added.
    fn find_splice(&self, role: &Role<S>, script: &mut Script, is_flagged: bool) -> Option<Splice> {
        let baseline_is_finished = self.policy.baseline != BaselineMode::Auto;
        let readings = Readings::of(script, self.submission, role, baseline_is_finished);
        let threshold =
            if baseline_is_finished { COMPARE_THRESHOLD } else { self.policy.threshold };
        let splice = Splice::find(&readings, script, role, threshold);
        for reading in &readings {
            reading.mark_added(script);
            if reading.breaks_a_seal(script) {
                script.grown_at.push(reading.point_key());
            }
        }
        splice.or_else(|| is_flagged.then(|| Splice::locate(&readings, script)).flatten())
    }

    fn excuse(&mut self, cause: &Cause) -> Option<Pass> {
        let role = self.role.filter(|_| !matches!(cause, Cause::Tamper(_)))?;
        // Past a limit the fingerprint covers only the start of the text.
        let (summary, fingerprint) = (self.identity().summary.ok()?, self.identity().fingerprint);
        let look_up = |need| {
            role.store.prepare(need).ok()?;
            role.store.read(|memory| memory.exception_expiry(role.owner, fingerprint, role.keyer))
        };
        // Only an exception that might have been revoked is worth a wait.
        let expiry = look_up(Need::Statements).and_then(|_| look_up(Need::Rules));
        let expiry = expiry.filter(|&expiry| expiry > role.now)?;
        Some(Pass::new(Ground::Exception { expiry }, cause.score(), summary))
    }
}
