//! The SQLite database, which only the hub opens.
//!
//! Every commit survives the hub's death. One that accepts or moves a message is also synced, and so survives the
//! machine's. Streamed output is not, since a turn that the machine died in has failed whatever it said.

mod erasing;
mod files;
mod format;
mod lanes;
mod ledger;
mod operations;
mod reserve;
mod runs;
mod search;
mod sessions;
#[cfg(test)]
mod tests;
mod tidying;
mod transcript;
mod usage;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, ErrorCode, OptionalExtension, Params, Row};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::error::{Code, Context, Error, Result};
use crate::work::signals::Signals;
pub use lanes::may_have_waiting_lanes;
pub use transcript::ReplyCursor;
pub use usage::Label;

pub struct Store {
    db: Connection,
    path: PathBuf,
    /// A database in memory has none. They come after `db`, so that they are closed after it.
    files: Option<Files>,
    page_bytes: u64,
    must_sync: Cell<bool>,
    uses_reserve: Cell<bool>,
    /// The counters that this transaction has advanced.
    counters: RefCell<BTreeMap<&'static str, u64>>,
    pub signals: Signals,
}

struct Files {
    /// This is never closed while the connection is open, since that would release SQLite's lock on the file.
    database: File,
    log: File,
}

impl Store {
    pub fn open(path: &Path, signals: Signals) -> Result<Self> {
        let db = Connection::open(path).map_err(|error| failure(path, error))?;
        let mut store = Self {
            db,
            path: path.into(),
            files: None,
            page_bytes: 0,
            must_sync: false.into(),
            uses_reserve: false.into(),
            counters: Default::default(),
            signals,
        };
        store.migrate()?;
        if path.exists() {
            let open = |path: &Path| File::options().write(true).open(path);
            let log = open(&wal_of(path)).context("open the database's write-ahead log")?;
            // The last hub may have died between a commit and its sync, and this one will acknowledge that commit.
            log.sync_data().context("sync the database's write-ahead log")?;
            store.files = Some(Files { database: open(path).context("open the database")?, log });
            store.page_bytes = store.pragma("page_size")?;
            // A hub must start on a full disk too, with whatever reserve the last one has left.
            let _ = store.fill_reserve();
        }
        Ok(store)
    }

    pub fn begin(&self) -> Result<()> {
        self.must_sync.set(false);
        if self.uses_reserve.replace(false) {
            self.batch("PRAGMA secure_delete = ON")?;
        }
        self.counters.borrow_mut().clear();
        self.run("BEGIN", [])
    }

    /// After an error here nothing was stored, and the caller rolls back.
    pub fn commit(&self) -> Result<()> {
        for (name, value) in self.counters.take() {
            self.run("INSERT OR REPLACE INTO counters VALUES (?, ?)", (name, value as i64))?;
        }
        self.require_room()?;
        self.run("COMMIT", [])?;
        if self.uses_reserve.get() {
            self.renew_reserve();
        }
        Ok(())
    }

    /// Makes the last commit survive the machine's death, if it included a write that must survive it.
    pub fn sync(&self) -> Result<()> {
        if let Some(files) = &self.files
            && self.must_sync.take()
        {
            files.log.sync_data().context(format_args!("sync {}", self.path.display()))?;
        }
        Ok(())
    }

    /// A job for another thread, which leaves the next checkpoint little to wait for. It opens the log anew, so that a
    /// failure is still reported to the syncs that count.
    pub fn sync_ahead(&self) -> impl FnOnce() + use<> {
        let wal = wal_of(&self.path);
        move || {
            if let Ok(wal) = File::open(wal) {
                let _ = wal.sync_data();
            }
        }
    }

    pub fn rollback(&self) {
        // SQLite has often rolled back by itself, and then this has nothing to do.
        let _ = self.run("ROLLBACK", []);
        self.shorten_log_if_crowding();
    }

    /// Runs `work` as one transaction, for a change that is no step of the core.
    pub fn transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.begin()?;
        work().and_then(|value| self.commit().map(|()| value)).inspect_err(|_| self.rollback())
    }

    pub fn receipt<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.one_json("SELECT body FROM receipts WHERE key = ?", [key])
    }

    pub fn add_receipt(&self, key: &str, given: &impl Serialize) -> Result<()> {
        self.must_sync.set(true);
        self.run("INSERT INTO receipts VALUES (?, ?)", (key, json(given)?))
    }

    fn next(&self, counter: &'static str) -> Result<u64> {
        let advanced = self.counters.borrow().get(counter).copied();
        let next = advanced.map_or_else(|| self.counter(counter), Ok)? + 1;
        self.counters.borrow_mut().insert(counter, next);
        Ok(next)
    }

    fn counter(&self, name: &str) -> Result<u64> {
        self.one_number("SELECT value FROM counters WHERE name = ?", [name])
    }

    fn pragma(&self, name: &str) -> Result<u64> {
        self.one_number(&format!("PRAGMA {name}"), [])
    }

    fn check<T>(&self, result: rusqlite::Result<T>) -> Result<T> {
        result.map_err(|error| failure(&self.path, error))
    }

    fn batch(&self, sql: &str) -> Result<()> {
        self.check(self.db.execute_batch(sql))
    }

    fn run(&self, sql: &str, params: impl Params) -> Result<()> {
        let mut statement = self.check(self.db.prepare_cached(sql))?;
        self.check(statement.execute(params)).map(drop)
    }

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        let mut statement = self.check(self.db.prepare_cached(sql))?;
        self.check(statement.query_row(params, read).optional())
    }

    /// The first column of the first row, or 0 if there is no row.
    fn one_number(&self, sql: &str, params: impl Params) -> Result<u64> {
        Ok(self.one(sql, params, |row| number(row, 0))?.unwrap_or(0))
    }

    fn all<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> rusqlite::Result<T>) -> Result<Vec<T>> {
        self.page(sql, params, usize::MAX, read, |_| 0)
    }

    /// Reads rows until their sizes add up to `bytes`.
    fn page<T>(
        &self,
        sql: &str,
        params: impl Params,
        bytes: usize,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
        size: impl Fn(&T) -> usize,
    ) -> Result<Vec<T>> {
        let mut statement = self.check(self.db.prepare_cached(sql))?;
        let mut page = Vec::new();
        let mut total = 0;
        for row in self.check(statement.query_map(params, read))? {
            let row = self.check(row)?;
            total += size(&row);
            page.push(row);
            if total >= bytes {
                break;
            }
        }
        Ok(page)
    }

    fn one_json<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        self.one(sql, params, |row| parsed(row, 0))
    }

    fn all_json<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.all(sql, params, |row| parsed(row, 0))
    }
}

fn wal_of(database: &Path) -> PathBuf {
    database.with_extension("db-wal")
}

fn number(row: &Row, column: usize) -> rusqlite::Result<u64> {
    row.get::<_, i64>(column).map(|number| number as u64)
}

/// SQLite's integers are signed, and a position past their end is simply past everything.
fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

fn parsed<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_slice(row.get_ref(column)?.as_bytes()?)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, error.into()))
}

fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).context("write a value as JSON")
}

fn disk_full(path: &Path) -> Error {
    Error::new(Code::StoreFull, format!("cannot write {}: the disk is full", path.display()))
        .hint("free some space and try again; what was stored before is intact")
}

fn failure(database: &Path, error: rusqlite::Error) -> Error {
    let path = database.display();
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => disk_full(database),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) | None => {
            Error::new(Code::StoreDamaged, format!("{path} is damaged: {error}"))
                .hint("lanemux has not deleted it; restore it, or move it and its -wal file aside to start afresh")
        }
        Some(_) => Error::new(Code::StoreFailed, format!("cannot use {path}: {error}"))
            .hint("check that its disk has space and can be written to"),
    }
}
