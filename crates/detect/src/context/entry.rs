//! Where an input came in, which may not be where its text first differs from a host.
//!
//! An input can write the host's next words itself, and put the real ones into a comment. The text
//! then reads as an edit at a later point, or of a similar host. The comment shows what was cut off.
//! This decides only which point is reported, struck and sealed. It changes no score.

use std::cmp::Reverse;
use std::rc::Rc;

use sqlguard_shape::Dialect;

use super::align::{Edit, Host, Suspect, common_start, holds_in_order, words_of};
use super::points::{Filling, Point};
use super::script::Script;
use super::terms::Terms;
use crate::role::{Role, Store};

/// Only so many of a host's points are tried, and only so much of a comment is read.
const MAX_POINTS: usize = 64;
const MAX_COMMENT: usize = 16 * 1024;

#[derive(Clone)]
pub struct Entry {
    pub host: Rc<Host>,
    pub point: Point,
    /// How many words of the host follow the point, if the comment holds them all.
    pub swallowed: Option<usize>,
}

/// The `--` comment that ends the text, if it could have cut SQL off.
fn last_comment<'a>(suspect: &Suspect<'a>) -> Option<&'a [u8]> {
    let (end, place) = suspect.script.terms.list.last().zip(suspect.script.places.last())?;
    let comment = &suspect.text[place.comments.clone()];
    (end.follows_line_comment && end.comment.is_telling())
        .then(|| &comment[comment.len().saturating_sub(MAX_COMMENT)..])
}

/// The host's points up to its term `until` whose tails are in the comment, the latest first.
fn cut_points(host: &Rc<Host>, until: usize, comment: &[u8]) -> impl Iterator<Item = Entry> {
    let is_candidate =
        move |point: &&Point| point.terms.start <= until && point.filling != Filling::Connector;
    host.points.iter().rev().filter(is_candidate).take(MAX_POINTS).filter_map(move |point| {
        let tail: Vec<&[u8]> = words_of(&host.terms, point.terms.end..host.terms.len()).collect();
        holds_in_order(comment, &tail).then(|| Entry {
            host: host.clone(),
            point: point.clone(),
            swallowed: Some(tail.len()),
        })
    })
}

impl Entry {
    pub fn of(suspect: &Suspect, host: &Rc<Host>, edit: &Edit) -> Self {
        let is_as_read = |entry: &Self| entry.point.terms == edit.point.terms;
        // Any comment holds a tail of no words, so that speaks only for a value.
        let is_telling = |entry: &Self| {
            entry.swallowed > Some(0) || entry.point.filling <= Filling::List || is_as_read(entry)
        };
        let rank = |entry: &Self| {
            let stays = is_as_read(entry) && edit.point.filling < Filling::End;
            (Reverse(entry.swallowed), !stays, entry.point.filling)
        };
        last_comment(suspect)
            .and_then(|comment| {
                cut_points(host, edit.point.terms.start, comment)
                    .filter(is_telling)
                    .min_by_key(rank)
            })
            .unwrap_or_else(|| Self {
                host: host.clone(),
                point: edit.point.clone(),
                swallowed: None,
            })
    }

    /// Looks up the known statement that begins as the text does and ends as its comment does. Among
    /// many that begin alike, no reading may have had it for its host.
    pub fn by_comment<S: Store>(suspect: &Suspect, role: &Role<S>) -> Option<Self> {
        let comment = last_comment(suspect)?;
        let front = &suspect.script.terms.hashes[suspect.script.parts.first()?.terms.clone()];
        // The tail begins after the dashes, or after the quote that the application added.
        let after_dashes = memchr::memmem::rfind(comment, b"--").map(|at| at + 2);
        let after_quote = memchr::memchr2(b'\'', b'"', comment).map(|at| at + 1);
        let hosts = after_dashes.into_iter().chain(after_quote).flat_map(|start| {
            let tail = [b"SELECT ", &comment[start..]].concat();
            let back = Script::read(&tail, Dialect::default(), role.keyer).0.terms.hashes;
            role.store.read(|memory| memory.hosts(role.owner, front, &back))
        });
        let entries = hosts.flat_map(|(id, terms)| {
            let host = Rc::new(Host::new(id, Terms::unpack(&terms, role.keyer)));
            cut_points(&host, common_start(&host.terms.hashes, front), comment).collect::<Vec<_>>()
        });
        entries
            .filter(|entry| entry.swallowed > Some(0))
            .min_by_key(|entry| (Reverse(entry.swallowed), entry.point.filling))
    }
}
