//! Forgetting what nobody can still ask for, and giving free pages back to the disk, a little at a time.

use std::time::Duration;

use super::{Store, number, signed};
use crate::error::Result;
use crate::time::Time;
use crate::wire::{Seq, request_key_at};

/// How long receipts, and the events of removed sessions, are kept.
const RETENTION: Duration = Duration::from_secs(7 * 24 * 3600);

const ROWS_PER_STEP: u32 = 500;
const PAGES_PER_STEP: u32 = 256;

/// Less free space than this is left for new rows to use.
const FREE_BYTES_KEPT: u64 = 512 << 10;

/// The value of SQLite's `auto_vacuum` under which pages can be given back in steps.
const INCREMENTAL: u64 = 2;

impl Store {
    /// Says whether there may be more.
    pub fn expire_some_receipts(&self, now: Time) -> Result<bool> {
        let sql = "DELETE FROM receipts WHERE key IN (SELECT key FROM receipts WHERE key < ? LIMIT ?)";
        self.run(sql, (request_key_at(now - RETENTION, 0), ROWS_PER_STEP))?;
        Ok(self.db.changes() > 0)
    }

    /// Looks at the next events after this position. Gives the position that it has reached, if later ones may be old too.
    pub fn expire_some_events(&self, now: Time, after: Seq) -> Result<Option<Seq>> {
        let before = (now - RETENTION).0;
        let sql = "SELECT seq, at FROM events WHERE seq > ? ORDER BY seq LIMIT 1";
        let next = self.one(sql, [signed(after)], |row| Ok((number(row, 0)?, row.get::<_, i64>(1)?)))?;
        let first = match next {
            Some((first, at)) if at < before => first,
            _ => return Ok(None),
        };
        let last = first + u64::from(ROWS_PER_STEP);
        self.run(
            "DELETE FROM events WHERE seq BETWEEN ? AND ? AND at < ? AND session NOT IN (SELECT id FROM sessions)
             AND seq NOT IN (SELECT body ->> '$.about.result' FROM messages WHERE about IS NOT NULL)",
            (signed(first), signed(last), before),
        )?;
        Ok(Some(last))
    }

    /// Whether over a tenth of the file is free.
    pub fn has_much_free_space(&self) -> Result<bool> {
        let free_pages = self.pragma("freelist_count")?;
        Ok(free_pages * self.pragma("page_size")? > FREE_BYTES_KEPT && free_pages * 10 > self.pragma("page_count")?)
    }

    /// Says whether there is more. A database that lanemux 0.1.0 made cannot shrink in steps, so it is rewritten whole,
    /// once, in a form that can.
    pub fn give_back_some_space(&self) -> Result<bool> {
        if self.pragma("auto_vacuum")? != INCREMENTAL {
            self.batch("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")?;
            return Ok(false);
        }
        // It frees one page for each row that is read from it.
        self.all(&format!("PRAGMA incremental_vacuum({PAGES_PER_STEP})"), [], |_| Ok(()))?;
        Ok(self.pragma("freelist_count")? > 0)
    }

    /// Moves the write-ahead log into the database, which is then the only file with any content.
    pub fn empty_log(&self) -> Result<()> {
        self.batch("PRAGMA wal_checkpoint(TRUNCATE)")
    }

    fn pragma(&self, name: &str) -> Result<u64> {
        Ok(self.one(&format!("PRAGMA {name}"), [], |row| number(row, 0))?.unwrap_or(0))
    }
}
