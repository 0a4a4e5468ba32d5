//! Looks up what a role has sent. The time that this takes does not grow with what is known.

use super::statements::{
    ANY_STATEMENT, HOSTS_OF_KEY, SIGHTINGS, lead, split_payload, starts, tails,
};
use super::{Address, Memory, Owner, Sort};
use crate::context::mix;

/// Of the places where a statement parts from known ones, this many of the oldest are tried, so that
/// no statement taught since can hide a host. So are this many of the innermost.
const OLDEST: usize = 16;
const INNERMOST: usize = 6;
const MAX_HOSTS: usize = 8;
/// Leads are looked up among this many terms at each end of a statement.
const LEAD_REACH: usize = 256;

/// The terms up to a position, or from it on, are those around a point of some host.
#[derive(Clone, Copy)]
struct Match {
    position: usize,
    hash: u64,
    /// The oldest such host.
    host: Address,
}

impl Memory {
    /// Whether the role has sent this statement, and it passed.
    pub fn has_seen(&self, owner: Owner, id: u64) -> bool {
        self.find(Sort::Statement.key(owner.packed(), id)).is_some()
    }

    pub fn knows(&self, owner: Owner, id: u64) -> bool {
        let found = self.find(Sort::Statement.key(owner.packed(), id));
        found.is_some_and(|address| self.head(address).count >= SIGHTINGS)
    }

    pub fn has_seen_sequel(&self, owner: Owner, first: u64, second: u64) -> bool {
        self.find(Sort::Sequel.key(owner.packed(), mix(first, second))).is_some()
    }

    /// A piece that an input could have brought counts only if it came before `trusted_before`.
    pub fn is_familiar(&self, owner: Owner, piece: u64, trusted_before: i64) -> bool {
        let follow = |sort: Sort| {
            let key = sort.key(owner.packed(), piece);
            self.shelves().into_iter().filter_map(move |at| Some((at, self.shelf(at).follow(key)?)))
        };
        follow(Sort::Piece).next().is_some()
            || follow(Sort::AddedPiece).any(|address| self.head(address).value < trusted_before)
    }

    /// Grows by one each time that the role's known statements take four times the room, up to
    /// some hundreds of them. The more is known, the more it means that a piece is new.
    pub fn experience(&self, owner: Owner) -> u8 {
        let words = self.account(Sort::Share, owner.packed()).value as u64;
        (words / 256).checked_ilog(4).map_or(0, |level| 3.min(level as u8 + 1))
    }

    /// Whether the role has sent anything after this statement in one text, or after any.
    pub fn has_batched(&self, owner: Owner, first: Option<u64>, trusted_before: i64) -> bool {
        self.is_familiar(owner, first.unwrap_or(ANY_STATEMENT), trusted_before)
    }

    /// The ids and packed terms of the known statements that begin as `front` does and end as `back`
    /// does around a point, and of a few that only begin or end so, or are most alike in between.
    pub fn hosts(&self, owner: Owner, front: &[u64], back: &[u64]) -> Vec<(u64, Vec<u8>)> {
        let owner = owner.packed();
        let shelves: Vec<usize> =
            self.shelves().into_iter().filter(|&at| self.shelf(at).usage().hosts > 0).collect();
        let follow = |sort: Sort, hash: u64| {
            let key = sort.key(owner, hash);
            shelves.iter().find_map(|&at| Some((at, self.shelf(at).follow(key)?)))
        };
        let all = |sort: Sort, hash: u64| {
            (0..HOSTS_OF_KEY).map_while(move |number| follow(sort, hash ^ number))
        };
        let matches = |sort: Sort, hashes: Vec<u64>| -> Vec<Match> {
            let found =
                |(position, hash)| Some(Match { position, hash, host: follow(sort, hash)? });
            hashes.into_iter().enumerate().filter_map(found).collect()
        };
        let starts = thinned(matches(Sort::Start, starts(front)));
        if starts.is_empty() {
            return Vec::new();
        }
        let mut tails = matches(Sort::Tail, tails(back));
        tails.reverse();
        let tails = thinned(tails);

        let is_one_statement = std::ptr::eq(front, back);
        let mut exact: Vec<(usize, Address)> = Vec::new();
        for start in &starts {
            for tail in
                tails.iter().filter(|tail| !is_one_statement || tail.position >= start.position)
            {
                let shared = start.position + back.len() - tail.position;
                exact.extend(
                    all(Sort::StartAndTail, mix(start.hash, tail.hash)).map(|host| (shared, host)),
                );
            }
        }
        exact.sort_unstable_by_key(|&(shared, host)| (std::cmp::Reverse(shared), host));
        let mut oldest: Vec<Address> = exact.iter().map(|&(_, host)| host).collect();
        oldest.sort_unstable();

        let mut hosts: Vec<Address> = Vec::new();
        let mut add = |found: &mut dyn Iterator<Item = Address>, most: usize| {
            let limit = hosts.len() + most;
            for host in found {
                if hosts.len() < limit && !hosts.contains(&host) {
                    hosts.push(host);
                }
            }
        };
        add(&mut exact.iter().map(|&(_, host)| host), MAX_HOSTS / 2);
        add(&mut oldest.into_iter(), MAX_HOSTS / 2);
        add(
            &mut starts.iter().rev().take(2).flat_map(|start| all(Sort::Start, start.hash)),
            MAX_HOSTS / 2,
        );
        add(&mut tails.last().map(|tail| tail.host).into_iter(), 1);
        // Inputs at two points, one near each end, leave only the middle to go by.
        let near_an_end = |&at: &usize| at < LEAD_REACH || front.len() - at < LEAD_REACH;
        let mut leads: Vec<u64> =
            (0..front.len()).filter(near_an_end).filter_map(|at| lead(front, at)).collect();
        leads.sort_unstable();
        leads.dedup();
        let mut votes: Vec<Address> =
            leads.into_iter().flat_map(|lead| all(Sort::Lead, lead)).collect();
        votes.sort_unstable();
        let mut alike: Vec<&[Address]> = votes.chunk_by(|one, other| one == other).collect();
        alike.sort_by_key(|votes| std::cmp::Reverse(votes.len()));
        add(&mut alike.into_iter().map(|votes| votes[0]).take(MAX_HOSTS / 2), MAX_HOSTS / 2);
        let copy = |(shelf, offset): Address| {
            let (id, terms) = split_payload(self.shelf(shelf).payload(offset));
            (id, terms.to_vec())
        };
        // A key of the index is short enough to lead astray once in billions of times.
        hosts.retain(|&host| Sort::Statement.is(self.head(host)) && self.head(host).owner == owner);
        hosts.into_iter().map(copy).collect()
    }
}

/// Keeps a bounded number of the matches, which come outermost first.
fn thinned(matches: Vec<Match>) -> Vec<Match> {
    if matches.len() <= OLDEST + INNERMOST {
        return matches;
    }
    // A statement parts from a host at one of the last points that it shares with it.
    let parts_soon =
        |at: &usize| matches.get(at + 3).is_none_or(|later| later.host != matches[*at].host);
    let outer = matches.len() - INNERMOST;
    let mut kept: Vec<usize> = (0..outer).filter(parts_soon).collect();
    kept.sort_by_key(|&at| matches[at].host);
    kept.truncate(OLDEST);
    kept.sort_unstable();
    kept.into_iter().chain(outer..matches.len()).map(|at| matches[at]).collect()
}
