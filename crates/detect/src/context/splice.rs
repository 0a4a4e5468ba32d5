//! The verdict of context: the reading in which an input most likely added SQL.

use std::cmp::Reverse;
use std::ops::Range;

use sqlguard_shape::{Dialect, Fingerprint, Form, Word};

use super::align::{Host, common_start, holds_in_order, words_of};
use super::points::{Filling, Point};
use super::readings::Reading;
use super::script::Script;
use super::terms::{Terms, mix};
use crate::assessment::{Score, Technique};
use crate::role::{Role, Store};

const MARKER: &[u8] = b"<<input>>";
/// A longer broken text is no work of a stray quote in a form field.
const MAX_BROKEN: usize = 1 << 20;

/// A known statement's shape with one point marked. What stands at the point makes no difference.
#[derive(Clone, Debug)]
pub struct MarkedPoint {
    pub statement: Vec<u8>,
    pub fingerprint: Fingerprint,
}

impl MarkedPoint {
    fn new(host: &Host, point: &Point) -> Self {
        let statement =
            host.terms.show_with(0..host.terms.len(), Some((point.terms.clone(), MARKER)));
        Self { fingerprint: Fingerprint::of_shape(&statement), statement }
    }
}

/// SQL that an input added to a known statement.
#[derive(Clone, Debug)]
pub struct Splice {
    pub score: Score,
    pub technique: Option<Technique>,
    /// The known statement's shape.
    pub known: Vec<u8>,
    pub point: MarkedPoint,
    /// The point was sealed already.
    pub is_sealed: bool,
    /// See `Reading::point_key`.
    pub(crate) point_key: u64,
    /// The input, as it stands in the shape and in the text.
    pub excerpt: Vec<u8>,
    pub span: Range<usize>,
}

impl Splice {
    /// The likeliest reading, if any is at a sealed point or scores at least `threshold`.
    pub fn find<S: Store>(
        readings: &[Reading],
        script: &Script,
        role: &Role<S>,
        threshold: f64,
    ) -> Option<Self> {
        let has_seals =
            !readings.is_empty() && role.store.read(|memory| memory.has_seals(role.owner));
        // A comment can mislead, so a seal at the point as it was read holds too.
        let seal = |reading: &Reading| {
            let Reading { entry, host, edit, .. } = reading;
            let is_moved = entry.host.id != host.id || entry.point.terms != edit.point.terms;
            let points = [(&entry.host, &entry.point), (host, &edit.point)];
            let is_sealed = |point: &MarkedPoint| {
                role.store
                    .read(|memory| memory.is_sealed(role.owner, point.fingerprint, role.keyer))
            };
            let tried = if has_seals && reading.breaks_a_seal(script) {
                1 + usize::from(is_moved)
            } else {
                0
            };
            points[..tried]
                .iter()
                .map(|(host, point)| MarkedPoint::new(host, point))
                .find(is_sealed)
        };
        let weighed = readings.iter().map(|reading| match seal(reading) {
            Some(point) => (reading, Score::CERTAIN, Some(point)),
            None => (reading, role.forest.score(&reading.features), None),
        });
        let weighed: Vec<_> = weighed.collect();
        let score = weighed
            .iter()
            .map(|&(_, score, _)| score)
            .max()
            .filter(|score| score.value() >= threshold)?;
        // The scores say whether it is an injection. Its comment is the better witness of where.
        let (reading, _, seal) =
            weighed.into_iter().min_by_key(|&(reading, score, ref seal)| {
                let swallowed = Reverse(reading.entry.swallowed.unwrap_or(0));
                (swallowed, score.value() < threshold, seal.is_none(), reading.strain())
            })?;
        let splice = reading.splice(script);
        Some(Self {
            score,
            is_sealed: seal.is_some(),
            point: seal.unwrap_or(splice.point),
            ..splice
        })
    }

    /// Where the text model's evidence came from, if an input could have brought it.
    pub fn locate(readings: &[Reading], script: &Script) -> Option<Self> {
        let likely = readings.iter().filter(|reading| reading.features.changes == 1);
        Some(likely.min_by_key(|reading| reading.strain())?.splice(script))
    }
}

impl Reading {
    /// Orders readings by how much they assume. The one that keeps most of its host is the likeliest.
    fn strain(&self) -> impl Ord {
        let kept = self.host.terms.len() - self.edit.point.terms.len();
        let is_unlikely = self.edit.point.filling >= Filling::End;
        let swallowed = Reverse(self.entry.swallowed);
        (self.edit.changes, swallowed, is_unlikely, Reverse(kept), self.edit.point.filling)
    }

    /// Stands for the point as its fingerprint does, but is quick to work out and never stored.
    pub(crate) fn point_key(&self) -> u64 {
        let (hashes, point) = (&self.host.terms.hashes, &self.edit.point.terms);
        let around = hashes[..point.start].iter().chain(&hashes[point.end..]);
        around.fold(point.start as u64, |key, &hash| mix(key, hash))
    }

    /// Whether the input is more than a value for the point.
    pub(crate) fn breaks_a_seal(&self, script: &Script) -> bool {
        use Word::*;
        let (features, filling) = (self.features, self.edit.point.filling);
        let mut added = script.terms.list[self.edit.added.clone()].iter();
        let is_value = added.all(|term| match filling {
            _ if term.form != Form::None || term.word.is_type() => true,
            Filling::SortKeys | Filling::Columns | Filling::Options => {
                term.word.is_name() || matches!(term.word, Comma | Direction | As | Maintenance)
            }
            Filling::Table | Filling::Name => term.word.is_name(),
            _ => matches!(term.word, Sign | Cast | Comma | Default),
        });
        let reaches_further = features.cuts + features.new_table + features.has_secret > 0;
        !is_value || reaches_further
    }

    fn splice(&self, script: &Script) -> Splice {
        let (features, input) = (self.features, self.edit.input.clone());
        let technique = match () {
            _ if features.stacks == 1 => Some(Technique::Stacked),
            _ if features.has_set_operation == 1 => Some(Technique::Union),
            _ if features.cuts == 1 && self.edit.added.is_empty() => Some(Technique::Truncation),
            _ => None,
        };
        // The comment that cut the host belongs to the term after the input.
        let with_comment = input.end + usize::from(!self.edit.cut.is_empty());
        let mut span = script.span(input.clone());
        span.end = span.end.max(script.places[with_comment.max(1) - 1].comments.end);
        Splice {
            score: Score::default(),
            technique,
            known: self.entry.host.terms.show(0..self.entry.host.terms.len()),
            point: MarkedPoint::new(&self.entry.host, &self.entry.point),
            is_sealed: false,
            point_key: self.point_key(),
            excerpt: match script.hides_names {
                true => Vec::new(),
                false => script.terms.show(input.start..with_comment),
            },
            span,
        }
    }
}

/// The point at which a stray quote broke a known statement, if that is why `text` does not parse.
pub fn broken_point<S: Store>(
    text: &[u8],
    dialect: Dialect,
    role: &Role<S>,
) -> Option<MarkedPoint> {
    let text = Some(text).filter(|text| text.len() <= MAX_BROKEN)?;
    let (script, summary) = Script::read(text, dialect, role.keyer);
    summary.filter(|summary| summary.unclosed)?;
    // What follows the quote is read as one string, or as several, up to the end of the text.
    let part = script.parts.last()?.terms.clone();
    let hashes = &script.terms.hashes[part.clone()];
    let hosts = role.store.read(|memory| memory.hosts(role.owner, hashes, &[]));
    let fit = |(id, packed): (u64, Vec<u8>)| {
        let host = Host::new(id, Terms::unpack(&packed, role.keyer));
        let shared = common_start(&host.terms.hashes, hashes).min(host.terms.len() - 1);
        let point = host.points.iter().rfind(|point| match point.filling {
            Filling::String => point.terms.end == shared,
            filling => {
                filling == Filling::List && (point.terms.start..=point.terms.end).contains(&shared)
            }
        })?;
        let place = script.places.get(part.start + point.terms.start)?;
        let rest = &text[place.span.start..];
        let tail: Vec<&[u8]> = words_of(&host.terms, point.terms.end..host.terms.len()).collect();
        (rest.contains(&b'\'') && holds_in_order(rest, &tail))
            .then(|| (tail.len(), MarkedPoint::new(&host, point)))
    };
    Some(hosts.into_iter().filter_map(fit).max_by_key(|(tail, _)| *tail)?.1)
}
