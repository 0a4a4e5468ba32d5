//! The launcher's work on a standby, and just after its promotion.

use pgrx::bgworkers::BackgroundWorker;
use pgrx::pg_sys::{self, Datum, Oid};
use sqlguard_state::Ticket;

use crate::server::{self, report, settings};
use crate::shared::databases::Signal;
use crate::shared::record::{self, Record};
use crate::shared::{self, journal};

#[derive(Default)]
pub struct Standby {
    is_listening: bool,
    /// The queue's clock when the journal was last written.
    journalled_until: u64,
    has_complained: bool,
    /// What is left of the journal to hand to the writers.
    backlog: Option<Vec<(Ticket, Record)>>,
}

unsafe extern "C-unwind" fn on_invalidation(_: Datum, catalog: Oid) {
    if let Some(signal) = Signal::of(catalog) {
        // A primary counts its own changes.
        // SAFETY: only reads a variable, and raises no error.
        if unsafe { RecoveryInProgress() } {
            shared::get().databases.count(signal);
        }
    }
}

unsafe extern "C-unwind" {
    fn RecoveryInProgress() -> bool;
}

impl Standby {
    /// Hears of the primary's changes, and keeps what this server learns safe until it can be stored.
    pub fn keep_up(&mut self) {
        if server::in_recovery() {
            self.listen();
        } else if std::mem::take(&mut self.is_listening) {
            // The last changes may have been replayed after the last look.
            shared::get().databases.count(Signal::Change);
        }
        if settings::can_store() { self.hand_over() } else { self.write_journal() }
    }

    fn listen(&mut self) {
        if !std::mem::replace(&mut self.is_listening, true) {
            // SAFETY: the callback only adds to counters.
            unsafe { pg_sys::CacheRegisterRelcacheCallback(Some(on_invalidation), 0.into()) };
            // Nobody was listening until now.
            shared::get().databases.count(Signal::Change);
        }
        // The start of a transaction takes in the messages that have come.
        BackgroundWorker::transaction(|| ());
    }

    fn write_journal(&mut self) {
        self.backlog = None;
        let queue = &shared::get().queue;
        let clock = queue.read(|queue| queue.clock());
        if clock == self.journalled_until {
            return;
        }
        let batch = queue
            .read(|queue| queue.batch_by_content(|_, payload| record::is_for_journal(payload)));
        let records = record::unpack_all(&batch);
        match if records.is_empty() { Ok(()) } else { journal::append(&records) } {
            Ok(()) => {
                queue.write(|queue| queue.remove(&batch));
                (self.journalled_until, self.has_complained) = (clock, false);
            }
            Err(error) if !std::mem::replace(&mut self.has_complained, true) => {
                report::log(format!("could not write {}: {error}", journal::FILE));
            }
            Err(_) => {}
        }
    }

    /// Moves any journal to the queue as room comes free.
    fn hand_over(&mut self) {
        let backlog = self.backlog.get_or_insert_with(|| journal::read().collect());
        if backlog.is_empty() {
            return;
        }
        backlog.retain(|(ticket, record)| {
            !record::enqueue_for(ticket.database, record, 1, ticket.first_seen)
        });
        if backlog.is_empty()
            && let Err(error) = std::fs::remove_file(journal::FILE)
        {
            report::log(format!("could not remove {}: {error}", journal::FILE));
        }
    }
}
