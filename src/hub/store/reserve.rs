//! Space that the database holds in reserve, so that agents can be stopped and sessions removed on a full disk.
//!
//! The reserve is allocated to the database's own two files, past their ends. It is never handed back to the disk to be
//! used, so a program that fills every free block cannot take it. An ordinary transaction is refused unless the whole
//! reserve is left after it. Only one that calls [`Store::use_reserve`] may write into it.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;

use rusqlite::TransactionState;

use super::{Store, disk_full};
use crate::base::error::Result;
use crate::base::platform;

/// Room in the write-ahead log for some fifty small transactions.
const LOG_RESERVE: u64 = 2 << 20;

/// Room in the database for the rows that those add.
const DATABASE_RESERVE: u64 = 256 << 10;

/// With less free space than this, the disk counts as nearly full.
const AMPLE_BYTES: u64 = 8 << 20;

/// The write-ahead log is cut back to this length whenever it starts again.
pub(super) const LOG_LIMIT: u64 = 16 << 20;

impl Store {
    /// Lets the present transaction write into the reserve. Call it before anything that can fail.
    pub fn use_reserve(&self) {
        self.uses_reserve.set(true);
        if self.is_nearly_full() {
            // The log has no room to overwrite each page that is freed. Those pages are cut off the file afterwards.
            let _ = self.batch("PRAGMA secure_delete = FAST");
        }
    }

    /// Whether the present transaction, or else the last one, may write into the reserve.
    pub fn is_using_reserve(&self) -> bool {
        self.uses_reserve.get()
    }

    /// Runs `work` as one transaction that may write into the reserve.
    pub(super) fn with_reserve<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.transaction(|| {
            self.use_reserve();
            work()
        })
    }

    pub fn is_nearly_full(&self) -> bool {
        let free = self.files.as_ref().and_then(|files| platform::free_bytes(&files.database).ok());
        free.is_some_and(|free| free < AMPLE_BYTES)
    }

    /// Fails if the present transaction would leave less than the whole reserve.
    pub(super) fn require_room(&self) -> Result<()> {
        if self.uses_reserve.get() || self.check(self.db.transaction_state(None::<&str>))? != TransactionState::Write {
            return Ok(());
        }
        // The log's length shows what the transaction needs only once its pages have been written there.
        self.check(self.db.cache_flush())?;
        self.fill_reserve()
    }

    /// Allocates what is missing of the reserve. The database gets room for every page that is still in the log too, so
    /// that a checkpoint does not need the disk's free space.
    pub(super) fn fill_reserve(&self) -> Result<()> {
        let Some(files) = &self.files else { return Ok(()) };
        let database_bytes = self.pragma("page_count")? * self.page_bytes;
        if allocate_past(&files.log, 0, LOG_RESERVE) && allocate_past(&files.database, database_bytes, DATABASE_RESERVE)
        {
            return Ok(());
        }
        Err(disk_full(&self.path))
    }

    /// After a transaction that may have used the reserve. If the disk cannot make that good, a checkpoint has the next
    /// transaction write over the log from its start.
    pub(super) fn renew_reserve(&self) {
        if self.fill_reserve().is_err() {
            let _ = self.batch("PRAGMA wal_checkpoint(RESTART)");
            let _ = self.fill_reserve();
        }
    }

    /// A large transaction that is rolled back leaves the log as long as it made it, which may be all of a small disk.
    pub(super) fn shorten_log_if_crowding(&self) {
        let length = self.files.as_ref().and_then(|files| files.log.metadata().ok()).map_or(0, |log| log.len());
        if length > 2 * LOG_RESERVE && self.is_nearly_full() {
            let _ = self.empty_log();
        }
    }

    /// Moves the write-ahead log into the database. A file that is cut loses what was allocated past its end, so on a
    /// disk that is nearly full the log keeps the length of its reserve.
    pub fn empty_log(&self) -> Result<()> {
        self.batch("PRAGMA wal_checkpoint(RESTART)")?;
        if self.is_nearly_full() {
            self.shorten_log()?;
        } else {
            self.batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
        }
        let _ = self.fill_reserve();
        Ok(())
    }

    /// SQLite applies the limit at the first write after a checkpoint, so this makes one that changes nothing.
    fn shorten_log(&self) -> Result<()> {
        let version = self.pragma("user_version")?;
        let written =
            self.batch(&format!("PRAGMA journal_size_limit = {LOG_RESERVE}; PRAGMA user_version = {version}"));
        self.batch(&format!("PRAGMA journal_size_limit = {LOG_LIMIT}"))?;
        written
    }
}

/// Has the disk hold `reserve` bytes for the file past `content_bytes`, or past its end if that is later. Gives false
/// only if the disk is full. A file system that cannot allocate ahead goes without a reserve.
fn allocate_past(file: &File, content_bytes: u64, reserve: u64) -> bool {
    let Ok(metadata) = file.metadata() else { return true };
    let wanted = content_bytes.max(metadata.len()) + reserve;
    if metadata.blocks() * 512 >= wanted {
        return true;
    }
    match platform::allocate_ahead(file, &metadata, wanted) {
        Ok(()) => true,
        Err(error) => !matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded),
    }
}
