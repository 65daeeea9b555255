//! The store as the lanes' records.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Store, json, number, parsed, signed};
use crate::error::{Code, Error, Result};
use crate::lane::{Lane, Queue, Records};
use crate::wire::{LaneId, LaneRecord};

impl Records for Store {
    fn next_number(&self) -> Result<u64> {
        self.next("lane")
    }

    fn add_lane(&self, lane: &Lane, ticket: &str) -> Result<()> {
        self.run("INSERT INTO tickets VALUES (?, ?)", (signed(lane.id.0), ticket))?;
        self.run("INSERT INTO lanes VALUES (?, ?, 1, ?)", (signed(lane.id.0), &lane.name, json(lane)?))
    }

    fn save_lane(&self, lane: &Lane) -> Result<()> {
        self.must_sync.set(true);
        self.run(
            "UPDATE lanes SET is_open = ?, body = ? WHERE id = ?",
            (!lane.is_closed(), json(lane)?, signed(lane.id.0)),
        )
    }

    fn delete_lane(&self, id: LaneId) -> Result<()> {
        self.must_sync.set(true);
        for sql in [
            "DELETE FROM lanes WHERE id = ?",
            "DELETE FROM tickets WHERE lane = ?",
            "DELETE FROM lane_history WHERE lane = ?",
        ] {
            self.run(sql, [signed(id.0)])?;
        }
        Ok(())
    }

    fn find_lane(&self, name: &str) -> Result<Option<Lane>> {
        self.one_json("SELECT body FROM lanes WHERE name = ?", [name])
    }

    fn ticket(&self, id: LaneId) -> Result<String> {
        let ticket = self.one("SELECT text FROM tickets WHERE lane = ?", [signed(id.0)], |row| row.get(0))?;
        ticket.ok_or_else(|| Error::new(Code::StoreDamaged, "the ticket of a lane is missing"))
    }

    fn add_to_history(&self, id: LaneId, record: &LaneRecord) -> Result<()> {
        self.run("INSERT INTO lane_history VALUES (NULL, ?, ?)", (signed(id.0), json(record)?))
    }

    fn save_queues(&self, queues: &BTreeMap<u64, Rc<Queue>>) -> Result<()> {
        self.run("DELETE FROM landing_queues", [])?;
        for (number, queue) in queues {
            self.run("INSERT INTO landing_queues VALUES (?, ?)", (signed(*number), json(queue)?))?;
        }
        Ok(())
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
        self.all_json("SELECT body FROM lane_history WHERE lane = ? ORDER BY seq", [signed(id.0)])
    }

    pub fn landing_queues(&self) -> Result<BTreeMap<u64, Rc<Queue>>> {
        let queues =
            self.all("SELECT number, body FROM landing_queues", [], |row| Ok((number(row, 0)?, parsed(row, 1)?)))?;
        Ok(queues.into_iter().collect())
    }
}
