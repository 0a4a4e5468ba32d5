//! Every way of reading a text as known statements with input in them, each with its features.

use std::ops::Range;
use std::rc::Rc;

use sqlguard_shape::Form;

use super::align::{Edit, Host, Suspect, align, common_end};
use super::entry::Entry;
use super::features::{EditFeatures, Follower, Surroundings};
use super::pieces::{Novelty, Piece, main_table, pieces};
use super::points::Filling;
use super::script::Script;
use super::terms::Terms;
use crate::finding::Submission;
use crate::role::{PROBATION, Role, Store};

/// Terms that may be compared for one text. An input cannot use them up: what it adds comes after
/// the place where it stands.
const WORK: usize = 1 << 20;
/// How many statements after a `;` are looked at one by one.
const FOLLOWERS: usize = 64;

pub struct Reading {
    pub(super) host: Rc<Host>,
    pub(super) edit: Edit,
    pub(super) entry: Entry,
    pub features: EditFeatures,
}

pub struct Readings<'a, S> {
    role: &'a Role<'a, S>,
    suspect: Suspect<'a>,
    baseline_is_finished: bool,
    novelty: Vec<Novelty>,
    /// For each statement, once its novelty has been looked up.
    followers: Vec<Option<Follower>>,
    work: usize,
    found: Vec<Reading>,
}

impl<'a, S: Store> Readings<'a, S> {
    pub fn of(
        script: &'a Script,
        submission: Submission<'a>,
        role: &'a Role<'a, S>,
        baseline_is_finished: bool,
    ) -> Vec<Reading> {
        let (owner, parts) = (role.owner, &script.parts);
        // For each statement: whether it is new, and whether it is new after the one before.
        let news: Vec<(bool, bool)> = role.store.read(|memory| {
            let is_new = |at: usize| {
                let sequel = parts[at].is_new_sequel
                    && !memory.has_seen_sequel(owner, parts[at - 1].id, parts[at].id);
                (!memory.has_seen(owner, parts[at].id), sequel)
            };
            (0..parts.len()).map(is_new).collect()
        });
        if news.iter().all(|&new| new == (false, false)) {
            return Vec::new();
        }
        let mut readings = Self {
            role,
            suspect: Suspect::new(script, submission),
            baseline_is_finished,
            novelty: vec![Novelty::default(); script.terms.len()],
            followers: vec![None; parts.len()],
            work: 0,
            found: Vec::new(),
        };
        readings.search(&news);
        // A host is looked up by its two ends. Without its tail it may be lost among the statements
        // that begin alike, and then one of those stands in for it.
        let explains_cut = |Reading { edit, .. }: &Reading| {
            !edit.cut.is_empty() && edit.point.filling <= Filling::Table
        };
        if readings.suspect.ends_in_commented_sql() && !readings.found.iter().any(explains_cut) {
            readings.suspect.presumes_cut = true;
            readings.search(&news);
        }
        if !readings.found.is_empty()
            && let Some(entry) = Entry::by_comment(&readings.suspect, role)
        {
            let weaker =
                readings.found.iter_mut().filter(|one| one.entry.swallowed < entry.swallowed);
            weaker.for_each(|reading| reading.entry = entry.clone());
        }
        readings.found
    }

    fn search(&mut self, news: &[(bool, bool)]) {
        let new_sequels: Vec<usize> = (0..news.len()).filter(|&at| news[at].1).collect();
        for (at, &(is_new, _)) in news.iter().enumerate() {
            if self.work > WORK {
                break;
            }
            if is_new {
                self.within(at);
            }
            if news.get(at + 1).is_some_and(|next| next.1) {
                self.across(at, &new_sequels[new_sequels.partition_point(|&next| next <= at)..]);
            }
        }
    }

    /// Pieces that inputs could have brought are familiar if they came before this. Nothing can be
    /// taught to a finished baseline.
    fn trusted_before(&self) -> i64 {
        if self.baseline_is_finished { i64::MAX } else { self.role.now - PROBATION }
    }

    fn terms_of(&self, part: usize) -> Range<usize> {
        self.suspect.script.parts[part].terms.clone()
    }

    fn hosts(&mut self, first: usize, last: usize) -> Vec<Rc<Host>> {
        let hashes = &self.suspect.script.terms.hashes;
        let (front, back) = (&hashes[self.terms_of(first)], &hashes[self.terms_of(last)]);
        self.work += front.len() + back.len();
        let packed = self.role.store.read(|memory| memory.hosts(self.role.owner, front, back));
        let unpack = |(id, terms): (u64, Vec<u8>)| {
            self.work += terms.len() / 8;
            Rc::new(Host::new(id, Terms::unpack(&terms, self.role.keyer)))
        };
        packed.into_iter().map(unpack).collect()
    }

    /// Inputs that stay inside this statement.
    fn within(&mut self, part: usize) {
        for host in self.hosts(part, part) {
            let edits = align(&self.suspect, self.terms_of(part), &host);
            self.describe(part, &host, edits, &[]);
        }
    }

    /// Inputs that end this statement early. The rest of the host then ends a later one, or is in a comment.
    fn across(&mut self, part: usize, new_sequels: &[usize]) {
        let script = self.suspect.script;
        let (own, last) = (self.terms_of(part), script.parts.len() - 1);
        let mut followers: Vec<Follower> =
            new_sequels.iter().take(FOLLOWERS).map(|&next| self.look_up(next)).collect();
        if new_sequels.len() > FOLLOWERS {
            followers.push(Follower::UNSEEN);
        }
        let mut hosts = self.hosts(part, last);
        if self.role.store.read(|memory| memory.knows(self.role.owner, script.parts[part].id))
            && hosts.iter().all(|host| host.id != script.parts[part].id)
        {
            let terms = Terms::unpack(&script.terms.pack(own.clone()), self.role.keyer);
            hosts.push(Rc::new(Host::new(script.parts[part].id, terms)));
        }
        for host in hosts {
            let fit = |&later: &usize| {
                let terms = self.terms_of(later);
                let before_end = script.terms.list[terms.end.saturating_sub(2)];
                let shared = common_end(&host.terms.hashes, &script.terms.hashes[terms]);
                (before_end.form == Form::Quoted && shared <= 2, shared)
            };
            let laters = || (part + 1..last).take(FOLLOWERS).chain([last]);
            let mut ends = vec![last];
            ends.extend(laters().max_by_key(|later| fit(later).1));
            ends.extend(laters().max_by_key(fit));
            ends.sort_unstable();
            ends.dedup();
            for end in ends {
                let range = own.start..self.terms_of(end).end;
                self.work += range.len();
                let mut edits = align(&self.suspect, range, &host);
                edits.retain(|edit| edit.input.start < own.end && edit.input.end >= own.end);
                self.describe(part, &host, edits, &followers);
            }
        }
    }

    /// Notes which of a statement's pieces are new to the role.
    fn look_up(&mut self, part: usize) -> Follower {
        if let Some(done) = self.followers[part] {
            return done;
        }
        let (script, range, owner) = (self.suspect.script, self.terms_of(part), self.role.owner);
        let (terms, hashes) =
            (&script.terms.list[range.clone()], &script.terms.hashes[range.clone()]);
        let trusted_before = self.trusted_before();
        let (novelty, id) = (&mut self.novelty[range], script.parts[part].id);
        let is_known = self.role.store.read(|memory| {
            pieces(terms, hashes, |at, piece, hash| {
                if !memory.is_familiar(owner, hash, trusted_before) {
                    novelty[at].add(piece);
                }
            });
            memory.has_seen(owner, id)
        });
        *self.followers[part].insert(Follower {
            id,
            verb: terms[0].word,
            table: main_table(terms, hashes),
            is_known,
            has_new_table: novelty.iter().any(|novelty| novelty.has(Piece::Table)),
        })
    }

    fn describe(&mut self, part: usize, host: &Rc<Host>, edits: Vec<Edit>, followers: &[Follower]) {
        if edits.is_empty() {
            return;
        }
        self.look_up(part);
        let (owner, trusted_before) = (self.role.owner, self.trusted_before());
        let is_new_batch = |first, before| {
            let has_batched = |memory: &crate::Memory| memory.has_batched(owner, first, before);
            !followers.is_empty() && !self.role.store.read(has_batched)
        };
        let surroundings = Surroundings {
            suspect: &self.suspect,
            host,
            part: self.terms_of(part),
            novelty: &self.novelty,
            followers,
            baseline_is_finished: self.baseline_is_finished,
            experience: self.role.store.read(|memory| memory.experience(owner)),
            first_batch: is_new_batch(None, i64::MAX),
            new_batching: is_new_batch(None, trusted_before),
            new_batching_of_host: is_new_batch(Some(host.id), trusted_before),
        };
        for edit in edits {
            self.work += host.terms.len() + surroundings.part.len();
            let features = surroundings.describe(&edit);
            let entry = Entry::of(&self.suspect, host, &edit);
            self.found.push(Reading { host: host.clone(), edit, entry, features });
        }
    }
}

impl Reading {
    /// Where the input would stand in the text.
    pub fn input_span(&self, script: &Script) -> Range<usize> {
        script.span(self.edit.input.clone())
    }

    pub fn host_shape(&self) -> Vec<u8> {
        self.host.terms.show(0..self.host.terms.len())
    }

    /// Keeps what the input would have brought from becoming familiar at once. At the less likely
    /// points nearly every statement reads as an edit of some other, so those do not count.
    pub fn mark_added(&self, script: &mut Script) {
        if self.edit.point.filling <= Filling::Options || self.features.stacks == 1 {
            let added = &mut script.terms.list[self.edit.added.clone()];
            added.iter_mut().for_each(|term| term.is_added = true);
        }
    }
}
