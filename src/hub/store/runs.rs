//! What the hub must know of a live agent to take up its connection again.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Store, json, number, signed};
use crate::api::wire::RunId;
use crate::base::error::Result;

impl Store {
    pub fn load_run<T: DeserializeOwned>(&self, run: RunId) -> Result<Option<T>> {
        self.one_json("SELECT body FROM runs WHERE id = ?", [run])
    }

    pub fn save_run(&self, run: RunId, state: &impl Serialize) -> Result<()> {
        self.run("INSERT OR REPLACE INTO runs VALUES (?, ?)", (run, json(state)?))
    }

    pub fn load_session_meta(&self, run: RunId) -> Result<Option<Value>> {
        self.one_json("SELECT body FROM session_meta WHERE run = ?", [run])
    }

    pub fn save_session_meta(&self, run: RunId, meta: &Value) -> Result<()> {
        self.run("INSERT OR REPLACE INTO session_meta VALUES (?, ?)", (run, json(meta)?))
    }

    pub fn delete_run(&self, run: RunId) -> Result<()> {
        self.run("DELETE FROM runs WHERE id = ?", [run])?;
        self.run("DELETE FROM session_meta WHERE run = ?", [run])?;
        self.run("DELETE FROM outbox WHERE run = ?", [run])?;
        self.run("DELETE FROM calls WHERE run = ?", [run])
    }

    pub fn post(&self, run: RunId, seq: u64, frame: &impl Serialize) -> Result<()> {
        self.run("INSERT INTO outbox VALUES (?, ?, ?)", (run, signed(seq), json(frame)?))
    }

    pub fn next_posted(&self, run: RunId, after: u64) -> Result<Option<(u64, String)>> {
        let sql = "SELECT seq, frame FROM outbox WHERE run = ? AND seq > ? ORDER BY seq LIMIT 1";
        self.one(sql, (run, signed(after)), |row| Ok((number(row, 0)?, row.get(1)?)))
    }

    pub fn delivered(&self, run: RunId, seq: u64) -> Result<()> {
        self.run("DELETE FROM outbox WHERE run = ? AND seq = ?", (run, signed(seq)))
    }

    pub fn load_call<T: DeserializeOwned>(&self, run: RunId, id: &str) -> Result<Option<T>> {
        self.one_json("SELECT body FROM calls WHERE run = ? AND id = ?", (run, id))
    }

    pub fn save_call(&self, run: RunId, id: &str, call: &impl Serialize) -> Result<()> {
        self.run("INSERT OR REPLACE INTO calls VALUES (?, ?, ?)", (run, id, json(call)?))
    }
}
