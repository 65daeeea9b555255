//! The store as the lanes' records.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use rusqlite::{Connection, OpenFlags};

use super::{Store, json, parsed};
use crate::api::wire::{LaneId, LaneRecord, Usage};
use crate::base::error::{Code, Error, Result};
use crate::base::time::Time;
use crate::core::lane::{Amendment, Fact, Finding, Fingerprint, Lane, MEMORY, Order, Pause, Records, SharedJob};

impl Records for Store {
    fn next_number(&self) -> Result<u64> {
        self.next("lane")
    }

    fn add_lane(&self, lane: &Lane, ticket: &str) -> Result<()> {
        self.run("INSERT INTO tickets VALUES (?, ?)", (lane.id, ticket))?;
        self.run("INSERT INTO lanes VALUES (?, ?, 1, ?)", (lane.id, &lane.name, json(lane)?))
    }

    fn save_lane(&self, lane: &Lane) -> Result<()> {
        self.must_sync.set(true);
        self.run("UPDATE lanes SET is_open = ?, body = ? WHERE id = ?", (!lane.is_closed(), json(lane)?, lane.id))
    }

    fn delete_lane(&self, id: LaneId) -> Result<()> {
        self.must_sync.set(true);
        self.run("DELETE FROM lanes WHERE id = ?", [id])?;
        for table in ["tickets", "lane_history", "amendments", "assignments", "lane_facts"] {
            self.run(&format!("DELETE FROM {table} WHERE lane = ?"), [id])?;
        }
        self.count_up(super::erasing::PURGES)
    }

    fn find_lane(&self, name: &str) -> Result<Option<Lane>> {
        self.one_json("SELECT body FROM lanes WHERE name = ?", [name])
    }

    fn ticket(&self, id: LaneId) -> Result<String> {
        let ticket = self.one("SELECT text FROM tickets WHERE lane = ?", [id], |row| row.get(0))?;
        ticket.ok_or_else(|| Error::new(Code::StoreDamaged, "the ticket of a lane is missing"))
    }

    fn replace_ticket(&self, id: LaneId, ticket: &str) -> Result<()> {
        self.run("UPDATE tickets SET text = ? WHERE lane = ?", (ticket, id))
    }

    fn add_to_history(&self, id: LaneId, record: &LaneRecord) -> Result<()> {
        self.run("INSERT INTO lane_history VALUES (NULL, ?, ?)", (id, json(record)?))
    }

    fn add_amendment(&self, id: LaneId, amendment: &Amendment) -> Result<()> {
        self.run("INSERT INTO amendments VALUES (NULL, ?, ?)", (id, json(amendment)?))
    }

    fn amendments(&self, id: LaneId) -> Result<Vec<Amendment>> {
        self.all_json("SELECT body FROM amendments WHERE lane = ? ORDER BY seq", [id])
    }

    fn save_assignment(&self, id: LaneId, text: &str) -> Result<()> {
        self.run("INSERT OR REPLACE INTO assignments VALUES (?, ?)", (id, text))
    }

    fn add_fact(&self, id: LaneId, at: Time, fact: &Fact) -> Result<()> {
        self.run("INSERT INTO lane_facts VALUES (NULL, ?, ?, ?)", (id, at.0, json(fact)?))
    }

    fn facts(&self, id: LaneId) -> Result<Vec<(Time, Fact)>> {
        self.all("SELECT at, body FROM lane_facts WHERE lane = ? ORDER BY seq", [id], |row| {
            Ok((Time(row.get(0)?), parsed(row, 1)?))
        })
    }

    fn save_order(&self, id: LaneId, order: Option<&Order>) -> Result<()> {
        self.must_sync.set(true);
        match order {
            Some(order) => self.run("INSERT OR REPLACE INTO orders VALUES (?, ?)", (id, json(order)?)),
            None => self.run("DELETE FROM orders WHERE id = ?", [id]),
        }
    }

    fn save_fingerprint(&self, id: LaneId, fingerprint: Option<&Fingerprint>) -> Result<()> {
        match fingerprint {
            Some(fingerprint) => {
                self.run("INSERT OR REPLACE INTO fingerprints VALUES (?, ?)", (id, json(fingerprint)?))
            }
            None => self.run("DELETE FROM fingerprints WHERE lane = ?", [id]),
        }
    }

    fn fingerprint(&self, id: LaneId) -> Result<Option<Fingerprint>> {
        self.one_json("SELECT body FROM fingerprints WHERE lane = ?", [id])
    }

    fn save_pause(&self, pause: Option<Pause>) -> Result<()> {
        self.must_sync.set(true);
        self.run("INSERT OR REPLACE INTO meta VALUES ('pause_of_lanes', ?)", [json(&pause)?])
    }

    fn spending_since(&self, since: Time) -> Result<Vec<(Time, Usage)>> {
        self.moments_of_lanes(since)
    }

    fn save_shared_jobs(&self, jobs: &BTreeMap<String, SharedJob>) -> Result<()> {
        self.run("DELETE FROM shared_jobs", [])?;
        for (key, job) in jobs {
            self.run("INSERT INTO shared_jobs VALUES (?, ?)", (key, json(job)?))?;
        }
        Ok(())
    }

    fn finding(&self, key: &str) -> Result<Option<Finding>> {
        self.one_json("SELECT body FROM findings WHERE key = ?", [key])
    }

    fn save_finding(&self, key: &str, finding: &Finding) -> Result<()> {
        self.run("DELETE FROM findings WHERE at < ?", [(finding.at - MEMORY).0])?;
        self.run("INSERT OR REPLACE INTO findings VALUES (?, ?, ?)", (key, finding.at.0, json(finding)?))
    }
}

impl Store {
    pub fn open_lanes(&self) -> Result<Vec<Lane>> {
        self.all_json("SELECT body FROM lanes WHERE is_open", [])
    }

    /// In the order in which they were added.
    pub fn all_lanes(&self) -> Result<Vec<Rc<Lane>>> {
        self.all_json("SELECT body FROM lanes ORDER BY id", [])
    }

    pub fn lane_names(&self) -> Result<Vec<String>> {
        self.all("SELECT name FROM lanes ORDER BY name", [], |row| row.get(0))
    }

    pub fn lane_history(&self, id: LaneId) -> Result<Vec<LaneRecord>> {
        self.all_json("SELECT body FROM lane_history WHERE lane = ? ORDER BY seq", [id])
    }

    pub fn pause_of_lanes(&self) -> Result<Option<Pause>> {
        Ok(self.one_json("SELECT value FROM meta WHERE name = 'pause_of_lanes'", [])?.flatten())
    }

    pub fn orders(&self) -> Result<Vec<Order>> {
        self.all_json("SELECT body FROM orders", [])
    }

    pub fn shared_jobs(&self) -> Result<BTreeMap<String, SharedJob>> {
        let jobs = self.all("SELECT key, body FROM shared_jobs", [], |row| Ok((row.get(0)?, parsed(row, 1)?)))?;
        Ok(jobs.into_iter().collect())
    }
}

/// Whether the database may have a lane or an order that a hub could take on. It changes nothing, and takes no hub's place.
pub fn may_have_waiting_lanes(database: &Path) -> bool {
    let look = || {
        let db = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_WRITE).ok()?;
        let mut open = db.prepare("SELECT body FROM lanes WHERE is_open").ok()?;
        let lanes = open.query_map([], |row| parsed::<Lane>(row, 0)).ok()?;
        // A lane that cannot be read has yet to be migrated.
        let has_lanes = Vec::from_iter(lanes).iter().any(|lane| lane.as_ref().map_or(true, Lane::has_use_for_env));
        Some(has_lanes || db.prepare("SELECT 1 FROM orders").and_then(|mut orders| orders.exists([])).unwrap_or(false))
    };
    database.exists() && look().unwrap_or(true)
}
