//! The shared structures, under threads and under seeded sequences of calls.

use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::{zeroed_box, zeroed_slice_box};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sqlguard_detect::{Assessment, Question, Score};
use sqlguard_state::{Agenda, Cache, Mailbox, Queue, Ticket, WindowCounter};

fn ticket(key: u64, owner: u64) -> Ticket {
    Ticket { key, database: 1, owner, count: 1, first_seen: 0, last_seen: 0 }
}

#[test]
fn a_contended_cache_never_gives_another_keys_value() {
    let buckets = zeroed_slice_box(4);
    let cache = Cache(&buckets);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let mut hits = 0;
                for value in (1..20_u32).cycle().take(200_000) {
                    let key = u64::from(value).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                    match cache.get(key) {
                        Some(found) => {
                            assert_eq!(found, value);
                            hits += 1;
                        }
                        None => cache.put(key, value),
                    }
                }
                assert!(hits > 0);
            });
        }
    });
}

#[test]
fn an_abandoned_question_never_answers_the_next() {
    let (mailbox, done) = (zeroed_box::<Mailbox>(), AtomicBool::new(false));
    let assess = |question: &Question| Assessment {
        score: Score(question.features.as_flattened().iter().map(|&value| u32::from(value)).sum()),
        evidence: question.core.clone(),
        ..Assessment::default()
    };
    let wrong = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                match mailbox.questions() {
                    Some((number, questions)) => {
                        mailbox
                            .reply(number, Some(&questions.iter().map(assess).collect::<Vec<_>>()));
                    }
                    None => std::thread::yield_now(),
                }
            }
        });
        let wrong = (1..3000_usize).filter(|round| {
            let count = round % Mailbox::MAX_QUESTIONS + 1;
            let question = |at: usize| {
                let length = (round + at) % (512 / count) + 1;
                let token = std::array::from_fn(|channel| (round + at + channel) as u8);
                Question {
                    features: vec![token; length],
                    core: length / 2..length,
                    is_input: false,
                }
            };
            let questions: Vec<Question> = (0..count).map(question).collect();
            let number = mailbox.ask(&questions, 0);
            // Two questions in three are abandoned.
            round % 3 == 0
                && loop {
                    match mailbox.answers(number) {
                        Some(answers) => {
                            break answers != Some(questions.iter().map(assess).collect());
                        }
                        None => std::thread::yield_now(),
                    }
                }
        });
        let wrong = wrong.count();
        done.store(true, Ordering::Relaxed);
        wrong
    });
    assert_eq!(wrong, 0);
}

#[test]
fn a_burst_of_long_questions_delays_neither_another_role_nor_short_questions() {
    let mut agenda = Agenda::new();
    (0..200).for_each(|_| agenda.add("burst", 1, 500));
    for (name, role) in [("other role", 2), ("short", 1)].repeat(20) {
        assert_eq!(agenda.take(), Some("burst"));
        agenda.add(name, role, 40);
        assert_eq!(agenda.take(), Some(name));
    }
}

#[test]
fn busy_lanes_get_equal_shares_and_an_idle_one_saves_up_nothing() {
    let mut agenda = Agenda::new();
    (0..2000).for_each(|_| agenda.add(500, 1, 500));
    (0..1000).for_each(|_| assert!(agenda.take().is_some()));
    (0..10_000).for_each(|_| agenda.add(50, 2, 50));
    let turns: Vec<usize> = (0..1100).filter_map(|_| agenda.take()).collect();
    assert!((99..=101).contains(&turns.iter().filter(|&&tokens| tokens == 500).count()));
}

#[test]
fn a_flood_leaves_room_for_other_owners() {
    let mut queue = zeroed_box::<Queue>();
    let taken = (0..10_000).filter(|&key| queue.add(ticket(key, 1), b"flood", false)).count();
    assert_eq!(taken, 4096);
    assert!(queue.add(ticket(0, 1), b"a repeat needs no room", false));
    assert!(queue.add(ticket(10_001, 2), b"other", false));
}

#[test]
fn owners_that_are_held_up_leave_half_to_the_others() {
    let mut queue = zeroed_box::<Queue>();
    for key in 0..100_000 {
        queue.add(ticket(key, key % 50), b"held up", true);
    }
    let taken = (0..10_000).filter(|&key| queue.add(ticket(1 << 20 | key, 99), b"free", false));
    assert!(taken.count() >= 2048);
}

#[test]
fn a_flush_waits_only_for_what_came_before_it() {
    let mut queue = zeroed_box::<Queue>();
    queue.add(ticket(1, 1), b"a", false);
    let (clock, batch) = (queue.clock(), queue.batch(|_| true));
    queue.add(ticket(1, 1), b"a", false);
    assert!(queue.holds_any_from(1, clock));
    queue.remove(&batch);
    assert!(!queue.holds_any_from(1, clock));
    assert!(queue.holds_any_from(1, queue.clock()));
}

#[test]
fn a_window_counter_restarts_when_its_window_ends() {
    let counter = zeroed_box::<WindowCounter>();
    assert_eq!([100, 101, 109, 110].map(|now| counter.add(7, now, 10)), [1, 2, 3, 1]);
    assert_eq!(counter.add(8, 110, 10), 1);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_event_is_written_once_with_its_own_bytes(steps in prop::collection::vec(0..12_u8, 0..200)) {
        let mut queue = zeroed_box::<Queue>();
        let (mut added, mut written, mut in_flight) = (0, 0, None);
        let payload = |key: u64| vec![key as u8; key as usize * 3];
        for step in steps {
            match step {
                0 => in_flight = Some(queue.batch(|ticket| ticket.key % 2 == added % 2)),
                1 => if let Some(batch) = in_flight.take() {
                    written += batch.events();
                    queue.remove(&batch);
                },
                key => added += u64::from(queue.add(ticket(key.into(), 1), &payload(key.into()), false)),
            }
        }
        let rest = queue.batch(|_| true);
        prop_assert_eq!(added, written + rest.events());
        prop_assert!(rest.records.iter().all(|record| record.payload == payload(record.ticket.key)));
    }
}
