//! Hands out the backends' questions to the scorer's threads, and passes the answers back.
//!
//! A backend's bit in `Shared::waiting` stays set until its question is answered, so a scorer that
//! ends leaves nothing lost. A backend is on the agenda or with one thread, so each mailbox has one
//! reader at a time. Nothing that can raise a server error is called here.

use std::sync::atomic::Ordering::SeqCst;

use sqlguard_detect::{Assessment, Question};
use sqlguard_state::Agenda;

use crate::shared::{self, Counter};

pub struct Request {
    pub backend: usize,
    number: u64,
    pub questions: Vec<Question>,
}

pub struct Desk {
    agenda: Agenda<usize>,
    /// A bit for each backend that is on the agenda or with a thread.
    taken: Vec<u64>,
}

impl Desk {
    pub const fn new() -> Self {
        Self { agenda: Agenda::new(), taken: Vec::new() }
    }

    pub fn has_backlog(&self) -> bool {
        !self.agenda.is_empty()
    }

    /// The next request, and more for as long as they have fewer than `tokens` tokens.
    pub fn take(&mut self, tokens: usize) -> Vec<Request> {
        self.collect();
        let (mut requests, mut total) = (Vec::new(), 0);
        while (requests.is_empty() || total < tokens)
            && let Some(backend) = self.agenda.take()
        {
            match shared::get().mailboxes[backend].questions() {
                Some((number, questions)) => {
                    total += questions.iter().map(|one| one.features.len()).sum::<usize>();
                    requests.push(Request { backend, number, questions });
                }
                None => self.release(backend),
            }
        }
        requests
    }

    fn collect(&mut self) {
        let shared = shared::get();
        self.taken.resize(shared.waiting.len(), 0);
        for (word, bits) in shared.waiting.iter().enumerate() {
            let mut new = bits.load(SeqCst) & !self.taken[word];
            self.taken[word] |= new;
            while new != 0 {
                let backend = word * 64 + new.trailing_zeros() as usize;
                let (role, tokens) = shared.mailboxes[backend].glance().unwrap_or_default();
                self.agenda.add(backend, role, tokens);
                new &= new - 1;
            }
        }
    }

    /// No assessments mean that the model failed. The caller then wakes the backend.
    pub fn reply(&mut self, request: &Request, assessments: Option<&[Assessment]>) {
        let shared = shared::get();
        shared.count(Counter::ModelRuns, assessments.map_or(0, |all| all.len() as u64));
        shared.mailboxes[request.backend].reply(request.number, assessments);
        self.release(request.backend);
    }

    /// If the backend has an unanswered question, that is collected again.
    pub fn release(&mut self, backend: usize) {
        let (shared, word, bit) = (shared::get(), backend / 64, 1 << (backend % 64));
        self.taken[word] &= !bit;
        shared.waiting[word].fetch_and(!bit, SeqCst);
        if shared.mailboxes[backend].glance().is_some() {
            shared.waiting[word].fetch_or(bit, SeqCst);
        }
    }
}
