//! The operations that are under way, and the outcomes of those that have ended.

use serde::de::DeserializeOwned;

use super::{Store, json, parsed};
use crate::base::error::Result;
use crate::core::operation::{Next, Operation, Outcome};

impl Store {
    pub fn operations(&self) -> Result<Vec<(String, Operation)>> {
        self.all("SELECT key, body FROM operations ORDER BY key", [], |row| Ok((row.get(0)?, parsed(row, 1)?)))
    }

    /// It is synced, since the job that follows changes files, which only this record accounts for.
    pub fn save_operation(&self, key: &str, operation: &Operation) -> Result<()> {
        self.must_sync.set(true);
        if operation.removes_things() {
            self.use_reserve();
        }
        if let Next::Ended(outcome) = &operation.next {
            self.run("DELETE FROM operations WHERE key = ?", [key])?;
            return self.add_receipt(&outcome_key(key), outcome);
        }
        self.run("INSERT OR REPLACE INTO operations VALUES (?, ?)", (key, json(operation)?))
    }

    /// `T` is the type of its answer.
    pub fn outcome<T: DeserializeOwned>(&self, key: &str) -> Result<Option<Result<T>>> {
        self.receipt(&outcome_key(key))
    }

    /// For an operation that no command can ask about again. Its outcome may quote a ticket, so it is not kept.
    pub fn take_outcome(&self, key: &str) -> Result<Option<Outcome>> {
        let outcome = self.outcome(key)?;
        if outcome.is_some() {
            self.run("DELETE FROM receipts WHERE key = ?", [outcome_key(key)])?;
        }
        Ok(outcome)
    }
}

fn outcome_key(key: &str) -> String {
    format!("{key}.outcome")
}
