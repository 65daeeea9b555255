//! Leaving no word of a removed session in the database's files. Purging has deleted its rows. This takes its words out of
//! its events and of the search index, and gives the space back.

use super::{Store, json, number, parsed, signed};
use crate::api::wire::{Event, Seq, SessionId, TurnResult};
use crate::base::error::Result;
use crate::base::text::clip;
use crate::core::session::report_of;

/// These counters are 0 once there is nothing to do. The first counts the purges since the last erasure.
pub(super) const PURGES: &str = "purges";
pub(super) const DELETED_FROM_INDEX: &str = "deleted_from_index";

const EVENTS_PER_STEP: u32 = 100;
const BYTES_PER_STEP: usize = 1 << 20;

/// A prefix's summary may be all the rest of a reply, so only this much of one stays.
const SUMMARY_BYTES: usize = 1024;

impl Store {
    pub fn tie_receipt(&self, key: &str, session: SessionId) -> Result<()> {
        self.run("INSERT OR IGNORE INTO quoting_receipts VALUES (?, ?)", (session, key))
    }

    pub(super) fn count_up(&self, counter: &str) -> Result<()> {
        self.run("INSERT INTO counters VALUES (?, 1) ON CONFLICT DO UPDATE SET value = value + 1", [counter])
    }

    /// Lowers the counter by what it was when the work began, so that what has come since is still to do.
    pub(super) fn count_down(&self, counter: &str, done: u64) -> Result<()> {
        self.with_reserve(|| self.run("UPDATE counters SET value = value - ? WHERE name = ?", (signed(done), counter)))
    }

    pub fn unerased_purges(&self) -> Result<u64> {
        self.counter(PURGES)
    }

    pub fn note_erased(&self, purges: u64) -> Result<()> {
        self.count_down(PURGES, purges)
    }

    /// Says whether there may be more. An event stays whole for as long as an unread report brings its result.
    pub fn strip_some_events(&self) -> Result<bool> {
        let sql = "SELECT seq, body FROM events WHERE seq IN (
                SELECT seq FROM events INDEXED BY whole_events
                WHERE NOT is_stripped AND session NOT IN (SELECT id FROM sessions) AND seq NOT IN
                    (SELECT body ->> '$.about.result' FROM messages WHERE about IS NOT NULL AND place != 'read')
                LIMIT ?)";
        let read = |row: &rusqlite::Row| Ok((number(row, 0)?, parsed(row, 1)?, row.get_ref(1)?.as_bytes()?.len()));
        let events: Vec<(Seq, Event, usize)> = self.page(sql, [EVENTS_PER_STEP], BYTES_PER_STEP, read, |row| row.2)?;
        if events.is_empty() {
            return Ok(false);
        }
        self.with_reserve(|| events.into_iter().try_for_each(|(seq, event, _)| self.strip_event(seq, event)))?;
        Ok(true)
    }

    pub fn has_whole_events_of_removed(&self) -> Result<bool> {
        let sql = "SELECT 1 FROM events INDEXED BY whole_events
                   WHERE NOT is_stripped AND session NOT IN (SELECT id FROM sessions) LIMIT 1";
        Ok(self.one(sql, [], |_| Ok(()))?.is_some())
    }

    fn strip_event(&self, seq: Seq, mut event: Event) -> Result<()> {
        if let Some(result) = &mut event.result {
            strip(result);
            self.count_up(PURGES)?;
            let reports = "UPDATE texts SET text = ? WHERE message IN
                           (SELECT id FROM messages WHERE about = ? AND body ->> '$.about.result' = ?)";
            self.run(reports, (report_of(result), event.message, signed(seq)))?;
        }
        self.run("UPDATE events SET body = ?, is_stripped = 1 WHERE seq = ?", (json(&event)?, signed(seq)))
    }

    /// A deleted record's words stay in the index until all of that is rewritten. This begins the rewriting if it is
    /// due, which [`Self::compact_some_of_index`] goes on with. It gives what to tell [`Self::note_index_rewritten`].
    pub fn begin_rewriting_index(&self) -> Result<u64> {
        let deletions = self.counter(DELETED_FROM_INDEX)?;
        if deletions > 0 {
            self.with_reserve(|| self.run("INSERT INTO search (search, rank) VALUES ('merge', -16)", []))?;
        }
        Ok(deletions)
    }

    pub fn note_index_rewritten(&self, deletions: u64) -> Result<()> {
        if deletions == 0 { Ok(()) } else { self.count_down(DELETED_FROM_INDEX, deletions) }
    }
}

/// An error may quote the agent too.
fn strip(result: &mut TurnResult) {
    result.summary = result.summary.as_deref().map(|summary| clip(summary, SUMMARY_BYTES).into());
    result.reply = None;
    result.request = None;
    result.denied.clear();
    if let Some(error) = &mut result.error {
        error.message = result.summary.clone().unwrap_or_else(|| "the reason went with the session".into());
        error.hint = None;
    }
}
