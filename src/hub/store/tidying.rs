//! Forgetting what nobody can still ask for, and giving free pages back to the disk, a little at a time.

use std::time::Duration;

use super::usage::EXACT_SPAN;
use super::{Store, number, signed};
use crate::api::wire::{Seq, SessionId, request_key_at};
use crate::base::error::Result;
use crate::base::time::Time;

/// How long receipts, and the events of removed sessions, are kept.
const RETENTION: Duration = Duration::from_secs(7 * 24 * 3600);

const ROWS_PER_STEP: u32 = 500;

/// These two keep a step well within the reserve, which is all that it may have on a full disk.
const PAGES_PER_STEP: u32 = 128;
const PURGED_ROWS_PER_STEP: u32 = 100;

/// Less free space than this is left for new rows to use.
const FREE_BYTES_KEPT: u64 = 512 << 10;

/// The value of SQLite's `auto_vacuum` under which pages can be given back in steps.
const INCREMENTAL: u64 = 2;

/// The counter that the migration to format 3 sets.
const MUST_REWRITE: &str = "must_rewrite";

impl Store {
    /// Says whether there may be more.
    pub fn expire_some_receipts(&self, now: Time) -> Result<bool> {
        let sql = "DELETE FROM receipts WHERE key IN (SELECT key FROM receipts WHERE key < ? LIMIT ?)";
        self.delete_some(sql, (request_key_at(now - RETENTION, 0), ROWS_PER_STEP))
    }

    /// Says whether there may be more. The sums by day are kept for good.
    pub fn expire_some_usage(&self, now: Time) -> Result<bool> {
        let sql = "DELETE FROM usage_moments WHERE at IN (SELECT at FROM usage_moments WHERE at < ? LIMIT ?)";
        self.delete_some(sql, ((now - EXACT_SPAN).0, ROWS_PER_STEP))
    }

    fn delete_some(&self, sql: &str, params: impl rusqlite::Params) -> Result<bool> {
        self.with_reserve(|| self.run(sql, params).map(|()| self.db.changes() > 0))
    }

    /// Looks at the next events after this position. Gives the position that it has reached, if later ones may be old too.
    pub fn expire_some_events(&self, now: Time, after: Seq) -> Result<Option<Seq>> {
        let before = (now - RETENTION).0;
        let sql = "SELECT seq, at FROM events WHERE seq > ? ORDER BY seq LIMIT 1";
        let next = self.one(sql, [signed(after)], |row| Ok((number(row, 0)?, row.get::<_, i64>(1)?)))?;
        let Some((first, _)) = next.filter(|(_, at)| *at < before) else { return Ok(None) };
        let last = first + u64::from(ROWS_PER_STEP);
        let sql = "DELETE FROM events WHERE seq BETWEEN ? AND ? AND at < ? AND session NOT IN (SELECT id FROM sessions)
             AND seq NOT IN (SELECT body ->> '$.about.result' FROM messages WHERE about IS NOT NULL)";
        self.with_reserve(|| self.run(sql, (signed(first), signed(last), before)))?;
        Ok(Some(last))
    }

    /// Deletes some of a removed session's rows, where the disk has no room to delete them all in one transaction. Says
    /// whether there may be more.
    pub fn purge_some(&self, id: SessionId) -> Result<bool> {
        let statements = [
            "DELETE FROM attachments WHERE message IN
             (SELECT message FROM attachments WHERE message IN (SELECT id FROM messages WHERE session = ?) LIMIT ?)",
            "DELETE FROM texts WHERE message IN
             (SELECT message FROM texts WHERE message IN (SELECT id FROM messages WHERE session = ?) LIMIT ?)",
            "DELETE FROM messages WHERE id IN (SELECT id FROM messages WHERE session = ? LIMIT ?)",
        ];
        self.with_reserve(|| {
            if self.delete_records(id, PURGED_ROWS_PER_STEP.into())? {
                self.vacuum_some()?;
                return Ok(true);
            }
            for sql in statements {
                self.run(sql, (id, PURGED_ROWS_PER_STEP))?;
                if self.db.changes() > 0 {
                    // A database that has outgrown its file cannot be checkpointed until it has shrunk.
                    self.vacuum_some()?;
                    return Ok(true);
                }
            }
            self.purge_session(id)?;
            Ok(false)
        })
    }

    /// Whether over a tenth of the file is free, or any of it while the disk is nearly full.
    pub fn has_much_free_space(&self) -> Result<bool> {
        let free_pages = self.pragma("freelist_count")?;
        if free_pages > 0 && self.is_nearly_full() {
            return Ok(true);
        }
        Ok(free_pages * self.page_bytes > FREE_BYTES_KEPT && free_pages * 10 > self.pragma("page_count")?)
    }

    /// Says whether there is more. A database of an earlier format is rewritten whole, once, since its pages may hold
    /// what was deleted from them. One of format 1 cannot shrink in steps until then.
    pub fn give_back_some_space(&self) -> Result<bool> {
        let must_rewrite = self.counter(MUST_REWRITE)? > 0 && !self.is_nearly_full();
        if must_rewrite {
            self.count_down(MUST_REWRITE, 1)?;
        }
        if must_rewrite || self.pragma("auto_vacuum")? != INCREMENTAL {
            self.batch("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")?;
            return Ok(false);
        }
        self.with_reserve(|| self.vacuum_some())?;
        Ok(self.pragma("freelist_count")? > 0)
    }

    fn vacuum_some(&self) -> Result<()> {
        // It frees one page for each row that is read from it.
        self.all(&format!("PRAGMA incremental_vacuum({PAGES_PER_STEP})"), [], |_| Ok(()))?;
        Ok(())
    }
}
