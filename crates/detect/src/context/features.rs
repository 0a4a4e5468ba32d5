//! What the edit model is told about one edit.
//!
//! Most features say whether something occurs at all, so padding an input cannot lower them. None
//! describes style, which an attacker would copy.

use std::collections::HashSet;
use std::ops::Range;

use sqlguard_shape::{Clause, Form, Word};

use super::align::{Edit, Host, Suspect};
use super::pieces::{Novelty, Piece, main_table};
use super::points::{Filling, is_table};
use super::terms::Term;

const MAX_REPEATED_CONDITIONS: usize = 32;

macro_rules! features {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Clone, Copy, Debug, Default)]
        pub struct EditFeatures { $($(#[$doc])* pub $name: u8,)* }

        impl EditFeatures {
            pub const NAMES: &[&str] = &[$(stringify!($name),)*];

            pub fn values(&self) -> [u8; Self::NAMES.len()] {
                [$(self.$name,)*]
            }
        }
    };
}

features! {
    /// The role is under `compare` or `strict`.
    baseline_is_finished,
    /// How much the role is known to send: see `Memory::experience`.
    experience,
    /// The point's `Filling`, as a number.
    filling,
    in_filter,
    in_assignment,
    in_output,
    in_limit,
    /// The host binds the value before the point.
    follows_parameter,
    /// Brackets that are open at the point.
    depth,
    has_tail,
    host_reads,
    host_writes,
    host_reads_catalog,
    host_has_table,
    host_binds,
    changes,
    /// With none of the host's names left, any statement would fit it.
    kept_names,
    /// The input begins with what stood at the point.
    keeps_start,
    has_comment,
    /// The host's text after the point is in a comment or a string.
    cuts,
    /// The input closes brackets that it did not open.
    closes,
    is_unbalanced,
    /// It goes on with a JOIN or a WHERE, as a query builder does where a clause ends.
    begins_clause,
    /// An OR outside the input's own brackets.
    widens,
    /// That OR undoes an AND of the host's.
    undoes_and,
    /// The input only offers further values for the host's own test, and undoes no AND.
    repeats_test,
    has_or,
    has_and,
    has_constant_condition,
    has_set_operation,
    has_select,
    has_clause,
    has_case,
    has_arithmetic,
    has_comparison,
    has_comma,
    has_function,
    has_name,
    has_catalog,
    has_secret,
    has_table,
    /// `t AS u (a, b)`, by which any table can pose as another.
    renames_columns,
    /// A table or a name that the host does not have.
    other_table,
    other_name,
    /// These are new to the role: see `Piece`.
    new_table,
    new_table_company,
    new_table_phrase,
    new_name,
    new_function,
    new_phrases,
    new_joiner,
    new_joiner_company,
    new_joiner_phrase,
    /// The input ends the statement. The rest describe the statements that follow.
    stacks,
    next_reads,
    next_writes,
    next_defines,
    next_is_unknown,
    next_has_other_shape,
    next_has_other_verb,
    next_has_other_table,
    next_has_new_table,
    /// The role has sent no batches, or none in which this host was followed by anything.
    new_batching,
    new_batching_of_host,
    /// It has sent none even lately.
    first_batch,
}

/// A statement that follows the edited one, in a way that the role is not known to send.
#[derive(Clone, Copy)]
pub struct Follower {
    pub id: u64,
    pub verb: Word,
    pub table: u64,
    pub is_known: bool,
    pub has_new_table: bool,
}

impl Follower {
    /// Stands for statements that were not looked at, and is as suspicious as any.
    pub const UNSEEN: Self =
        Self { id: 0, verb: Word::Drop, table: 1, is_known: false, has_new_table: true };
}

/// What is known besides the edit itself.
pub struct Surroundings<'a> {
    pub suspect: &'a Suspect<'a>,
    pub host: &'a Host,
    /// The edited statement's terms.
    pub part: Range<usize>,
    /// For each of the script's terms.
    pub novelty: &'a [Novelty],
    pub followers: &'a [Follower],
    pub baseline_is_finished: bool,
    pub experience: u8,
    pub first_batch: bool,
    pub new_batching: bool,
    pub new_batching_of_host: bool,
}

fn is_read(verb: Word) -> bool {
    matches!(verb, Word::Select | Word::With | Word::Open | Word::Explain | Word::Table)
}

fn is_write(verb: Word) -> bool {
    matches!(verb, Word::Insert | Word::Update | Word::Delete)
}

fn raise(feature: &mut u8, holds: bool) {
    *feature |= u8::from(holds);
}

impl Surroundings<'_> {
    pub fn describe(&self, edit: &Edit) -> EditFeatures {
        let mut features = self.describe_point(edit);
        let within = |range: &Range<usize>| range.start..range.end.min(self.part.end - 1);
        let host_terms: HashSet<u64> = self.host.terms.hashes.iter().copied().collect();
        for added in [&edit.added].into_iter().chain(&edit.added_elsewhere) {
            self.describe_terms(within(added), &host_terms, &mut features);
        }
        self.describe_logic(edit, within(&edit.added), &mut features);
        if edit.input.end >= self.part.end {
            self.describe_followers(&mut features);
        }
        features
    }

    fn describe_point(&self, edit: &Edit) -> EditFeatures {
        let (host, script) = (&self.host.terms.list, self.suspect.script);
        let point = &edit.point.terms;
        let clause = host[point.start].clause;
        let rest = edit.input.start..(edit.input.end + 1).max(self.part.end);
        let has_comment = self.suspect.has_comment(rest) || !edit.cut.is_empty();
        let tables = || (0..host.len()).filter(|&at| is_table(host, at));
        let depth: i32 = host[..point.start].iter().map(|term| term.nesting()).sum();
        EditFeatures {
            baseline_is_finished: self.baseline_is_finished.into(),
            experience: self.experience,
            filling: edit.point.filling as u8,
            in_filter: matches!(clause, Clause::Where | Clause::On | Clause::Having).into(),
            in_assignment: matches!(clause, Clause::Set | Clause::Values).into(),
            in_output: (clause == Clause::Select).into(),
            in_limit: (clause == Clause::Limit).into(),
            follows_parameter: (host[point.start.max(1) - 1].form == Form::Bound).into(),
            depth: depth.clamp(0, 4) as u8,
            has_tail: (point.end + 1 < host.len()).into(),
            host_reads: is_read(host[0].word).into(),
            host_writes: is_write(host[0].word).into(),
            host_reads_catalog: tables().any(|at| host[at].word.is_catalog()).into(),
            host_has_table: tables().next().is_some().into(),
            host_binds: host.iter().any(|term| term.form == Form::Bound).into(),
            changes: edit.changes as u8,
            kept_names: edit.kept_names.min(4) as u8,
            keeps_start: (edit.added.start > edit.input.start || point.is_empty()).into(),
            has_comment: has_comment.into(),
            cuts: (!edit.cut.is_empty()).into(),
            begins_clause: script.terms.list[edit.added.clone()]
                .first()
                .is_some_and(|first| {
                    matches!(first.word, Word::Join | Word::JoinKind | Word::Where)
                })
                .into(),
            ..EditFeatures::default()
        }
    }

    fn describe_terms(
        &self,
        added: Range<usize>,
        host: &HashSet<u64>,
        features: &mut EditFeatures,
    ) {
        use Word::*;
        let terms = &self.suspect.script.terms;
        for at in added {
            let (word, novelty) = (terms.list[at].word, self.novelty[at]);
            let is_other = !host.contains(&terms.hashes[at]);
            let has = match word {
                Or | OrConstant => &mut features.has_or,
                And | AndConstant => &mut features.has_and,
                Union | Except => &mut features.has_set_operation,
                Update if terms.list[at - 1].word == For => &mut features.has_clause,
                Select | Table | Insert | Delete | Update => &mut features.has_select,
                Where | Join | Group | Order | Having | Limit | Offset => &mut features.has_clause,
                Case => &mut features.has_case,
                Concatenate | Sign | Divide | Cast | CastKeyword => &mut features.has_arithmetic,
                Equal | NotEqual | Ordering | Like | Match | In | Is => {
                    &mut features.has_comparison
                }
                Comma => &mut features.has_comma,
                _ if word.is_function() => &mut features.has_function,
                _ if word.is_name() => &mut features.has_name,
                _ => &mut 0,
            };
            *has = 1;
            if word.is_function() && terms.list[at].clause == Clause::From {
                let before = terms.list[at - 1].word;
                raise(
                    &mut features.renames_columns,
                    before.is_name() || matches!(before, As | Close),
                );
            }
            // What was left out could be anything.
            if terms.list[at].follows_gap {
                (features.has_select, features.has_table, features.other_table) = (1, 1, 1);
                (features.new_table, features.new_table_company, features.has_or) = (1, 1, 1);
            }
            raise(&mut features.has_constant_condition, matches!(word, OrConstant | AndConstant));
            raise(&mut features.has_catalog, word.is_catalog());
            raise(&mut features.has_secret, matches!(word, Secret | SecretAgain | Sensitive));
            if is_table(&terms.list[self.part.clone()], at - self.part.start) {
                features.has_table = 1;
                raise(&mut features.other_table, is_other);
                raise(&mut features.new_table, novelty.has(Piece::Table));
                raise(&mut features.new_table_company, novelty.has(Piece::Company));
                raise(&mut features.new_table_phrase, novelty.has(Piece::Phrase));
            } else if word.is_name() || word.is_function() {
                let new = if word.is_name() {
                    &mut features.new_name
                } else {
                    &mut features.new_function
                };
                raise(new, novelty.has(Piece::Term));
                raise(&mut features.other_name, is_other && word.is_name());
                features.new_phrases =
                    3.min(features.new_phrases + u8::from(novelty.has(Piece::Phrase)));
            } else {
                raise(&mut features.new_joiner, novelty.has(Piece::Term));
                raise(&mut features.new_joiner_company, novelty.has(Piece::Company));
                raise(&mut features.new_joiner_phrase, novelty.has(Piece::Phrase));
            }
        }
    }

    /// How the added terms bear on the host's own conditions.
    fn describe_logic(&self, edit: &Edit, added: Range<usize>, features: &mut EditFeatures) {
        let list = &self.suspect.script.terms.list;
        let (mut depth, mut lowest, mut widest) = (0, 0, None);
        let mut open_cases = 0_usize;
        for term in list.get(added.clone()).unwrap_or_default() {
            open_cases += usize::from(term.word == Word::Case);
            open_cases = open_cases.saturating_sub((term.word == Word::EndKeyword).into());
            depth += term.nesting();
            lowest = depth.min(lowest);
            if matches!(term.word, Word::Or | Word::OrConstant)
                && depth == lowest
                && open_cases == 0
            {
                widest = Some(-lowest);
            }
        }
        // The host's own END could close a CASE that is left open.
        widest = widest.or((open_cases > 0 && features.has_or == 1).then_some(-lowest));
        features.closes = (-lowest).min(3) as u8;
        features.is_unbalanced = (depth != 0).into();
        features.repeats_test = self.repeats_test(edit, added).into();
        let Some(levels_out) = widest else { return };
        let (host, point) = (&self.host.terms.list, &edit.point.terms);
        features.widens = 1;
        features.undoes_and = (edit.point.filling == Filling::Connector
            || meets_and(host[..point.start].iter().rev(), -1, levels_out)
            || meets_and(host[point.end..].iter(), 1, levels_out))
        .into();
        features.repeats_test &= !features.undoes_and;
    }

    /// Whether `a = ?` became `a = ? or a = ?`, brackets aside. Each value could be sent alone.
    fn repeats_test(&self, edit: &Edit, added: Range<usize>) -> bool {
        use Word::*;
        let (terms, host) = (&self.suspect.script.terms, &self.host.terms);
        let added: Vec<usize> = added.filter(|&at| terms.list[at].nesting() == 0).collect();
        let before: Vec<usize> =
            (0..edit.point.terms.end).filter(|&at| host.list[at].nesting() == 0).collect();
        let Some(&joiner) = added.first() else { return false };
        let widens = terms.list[joiner].word == Or;
        let is_joint = |at: usize| matches!(host.list[at].word, Or | And | Where | On | Having);
        let repeats = |start: usize| {
            let test = &before[start..];
            // Two negations of different values let every row through.
            let is_negated = test.iter().any(|&at| matches!(host.list[at].word, Not | NotEqual));
            let copy =
                || [terms.hashes[joiner]].into_iter().chain(test.iter().map(|&at| host.hashes[at]));
            added.len().is_multiple_of(test.len() + 1)
                && !(widens && is_negated)
                && added
                    .chunks(test.len() + 1)
                    .all(|run| run.iter().map(|&at| terms.hashes[at]).eq(copy()))
        };
        let starts =
            (0..before.len()).rev().filter(|&start| start == 0 || is_joint(before[start - 1]));
        (widens || terms.list[joiner].word == And || terms.spelling(joiner) == b"intersect")
            && starts.take(MAX_REPEATED_CONDITIONS).any(repeats)
    }

    fn describe_followers(&self, features: &mut EditFeatures) {
        let host = &self.host.terms;
        let table = main_table(&host.list, &host.hashes);
        features.stacks = 1;
        features.first_batch = self.first_batch.into();
        features.new_batching = self.new_batching.into();
        features.new_batching_of_host = self.new_batching_of_host.into();
        let left_out = self.suspect.script.is_abridged.then_some(&Follower::UNSEEN);
        for next in self.followers.iter().chain(left_out) {
            if matches!(next.verb, Word::Begin | Word::Commit | Word::Rollback | Word::Savepoint) {
                continue;
            }
            raise(&mut features.next_reads, is_read(next.verb));
            raise(&mut features.next_writes, is_write(next.verb));
            raise(&mut features.next_defines, !is_read(next.verb) && !is_write(next.verb));
            // Being known alone does not vouch for a write after a query, if the role never batches.
            let is_out_of_place =
                self.new_batching && is_read(host.list[0].word) && is_write(next.verb);
            raise(&mut features.next_is_unknown, !next.is_known || is_out_of_place);
            raise(&mut features.next_has_other_shape, next.id != self.host.id);
            raise(&mut features.next_has_other_verb, next.verb != host.list[0].word);
            raise(&mut features.next_has_other_table, next.table != table);
            raise(&mut features.next_has_new_table, next.has_new_table);
        }
    }
}

/// Walks away from a point through its clause, and looks for an AND that binds tighter than an OR
/// which stands `levels_out` brackets further out.
fn meets_and<'a>(terms: impl Iterator<Item = &'a Term>, direction: i32, levels_out: i32) -> bool {
    let mut depth = levels_out;
    for term in terms {
        depth += direction * term.nesting();
        match term.word {
            _ if depth < 0 => break,
            Word::And if depth == 0 => return true,
            Word::Or | Word::Where | Word::On | Word::Having | Word::Union if depth == 0 => break,
            _ => {}
        }
    }
    false
}
