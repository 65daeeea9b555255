//! The records, and the operations that are under way. A copy is how they are rolled back.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::api::wire::{Env, LaneId, LaneRecord, Usage};
use crate::base::error::{Code, Error, Result};
use crate::base::time::Time;
use crate::core::job::{Job, Target};
use crate::core::lane::{
    Amendment, Fact, Finding, Fingerprint, Lane, LaneServices, Order, Pause, Records, Settings, SharedJob,
};
use crate::core::operation::{OperationKind, Outcome};
use crate::core::session::{Caller, Core, Step};

/// More calls than this in one change are a loop that never ends.
const MAX_CALLS: usize = 20_000;

/// It is kept as JSON, so that all which a new hub needs has to be stored.
pub struct StoredLane {
    pub name: String,
    pub is_closed: bool,
    pub json: String,
}

#[derive(Clone, Default)]
pub struct Tables {
    pub last_number: u64,
    pub lanes: BTreeMap<LaneId, Rc<StoredLane>>,
    shared_jobs: Option<Rc<str>>,
    findings: BTreeMap<Rc<str>, Rc<Finding>>,
    amendments: Vec<(LaneId, Rc<Amendment>)>,
    fingerprints: BTreeMap<LaneId, Option<Fingerprint>>,
    pub pause: Option<Pause>,
    /// An operation's key is its number.
    pub operations: BTreeMap<u64, Rc<OperationKind>>,
    pub outcomes: BTreeMap<u64, Rc<Outcome>>,
}

impl Tables {
    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.operations
            .values()
            .filter_map(|operation| if let OperationKind::OneJob(job) = &**operation { Some(&**job) } else { None })
    }

    pub fn is_running(&self, key: &str) -> bool {
        self.operations.contains_key(&key.parse().unwrap())
    }

    pub fn shared_jobs(&self) -> &str {
        self.shared_jobs.as_deref().unwrap_or("{}")
    }
}

#[derive(Default)]
pub struct MemoryServices {
    pub tables: RefCell<Tables>,
    calls: Cell<usize>,
    failing_call: Cell<Option<usize>>,
}

impl MemoryServices {
    pub fn begin_change(&self, failing_call: Option<usize>) {
        self.calls.set(0);
        self.failing_call.set(failing_call);
    }

    /// Says whether a call has failed.
    pub fn end_change(&self) -> bool {
        self.failing_call.take().is_some_and(|failing| failing < self.calls.replace(0))
    }

    fn call(&self) -> Result<RefMut<'_, Tables>> {
        let call = self.calls.replace(self.calls.get() + 1);
        assert!(call < MAX_CALLS, "the lanes spin within one change");
        if self.failing_call.get() == Some(call) {
            return Err(Error::new(Code::StoreFull, "the disk is full"));
        }
        Ok(self.tables.borrow_mut())
    }
}

impl LaneServices for MemoryServices {
    fn records(&self) -> &dyn Records {
        self
    }

    fn begin(&self, _: &mut Step, _: Caller, _: Option<Rc<Env>>, operation: OperationKind) -> Result<String> {
        let number = self.next_number()?;
        self.call()?.operations.insert(number, Rc::new(operation));
        Ok(number.to_string())
    }

    fn take_outcome(&self, key: &str) -> Result<Option<Outcome>> {
        Ok(self.call()?.outcomes.get(&key.parse().unwrap()).map(|outcome| Outcome::clone(outcome)))
    }

    fn detach(&self, _: &Core, _: (&Settings, &Target), env: Rc<Env>) -> (Rc<Env>, Vec<String>) {
        (env, Vec::new())
    }

    fn free_ports(&self, taken: &BTreeSet<u16>) -> Option<u16> {
        (0..).find(|first| !taken.contains(first))
    }
}

impl Records for MemoryServices {
    fn next_number(&self) -> Result<u64> {
        let mut tables = self.call()?;
        tables.last_number += 1;
        Ok(tables.last_number)
    }

    fn add_lane(&self, lane: &Lane, _: &str) -> Result<()> {
        self.save_lane(lane)
    }

    fn save_lane(&self, lane: &Lane) -> Result<()> {
        let json = serde_json::to_string(lane).unwrap();
        let stored = StoredLane { name: lane.name.clone(), is_closed: lane.is_closed(), json };
        self.call()?.lanes.insert(lane.id, Rc::new(stored));
        Ok(())
    }

    fn delete_lane(&self, id: LaneId) -> Result<()> {
        self.call()?.lanes.remove(&id);
        Ok(())
    }

    fn find_lane(&self, name: &str) -> Result<Option<Lane>> {
        let tables = self.call()?;
        Ok(tables.lanes.values().find(|lane| lane.name == name).map(|lane| serde_json::from_str(&lane.json).unwrap()))
    }

    fn ticket(&self, _: LaneId) -> Result<String> {
        self.call().map(|_| super::TICKET.into())
    }

    fn add_to_history(&self, _: LaneId, _: &LaneRecord) -> Result<()> {
        self.call().map(drop)
    }

    fn add_amendment(&self, id: LaneId, amendment: &Amendment) -> Result<()> {
        self.call()?.amendments.push((id, Rc::new(amendment.clone())));
        Ok(())
    }

    fn amendments(&self, id: LaneId) -> Result<Vec<Amendment>> {
        let tables = self.call()?;
        Ok(tables.amendments.iter().filter(|(lane, _)| *lane == id).map(|(_, one)| Amendment::clone(one)).collect())
    }

    fn save_assignment(&self, _: LaneId, _: &str) -> Result<()> {
        self.call().map(drop)
    }

    fn replace_ticket(&self, _: LaneId, _: &str) -> Result<()> {
        self.call().map(drop)
    }

    fn add_fact(&self, _: LaneId, _: Time, _: &Fact) -> Result<()> {
        self.call().map(drop)
    }

    fn facts(&self, _: LaneId) -> Result<Vec<(Time, Fact)>> {
        self.call().map(|_| Vec::new())
    }

    fn save_order(&self, _: LaneId, _: Option<&Order>) -> Result<()> {
        self.call().map(drop)
    }

    fn save_fingerprint(&self, id: LaneId, fingerprint: Option<&Fingerprint>) -> Result<()> {
        self.call()?.fingerprints.insert(id, fingerprint.cloned());
        Ok(())
    }

    fn fingerprint(&self, id: LaneId) -> Result<Option<Fingerprint>> {
        Ok(self.call()?.fingerprints.get(&id).cloned().flatten())
    }

    fn save_pause(&self, pause: Option<Pause>) -> Result<()> {
        self.call()?.pause = pause;
        Ok(())
    }

    fn spending_since(&self, _: Time) -> Result<Vec<(Time, Usage)>> {
        self.call().map(|_| Vec::new())
    }

    fn save_shared_jobs(&self, jobs: &BTreeMap<String, SharedJob>) -> Result<()> {
        self.call()?.shared_jobs = Some(serde_json::to_string(jobs).unwrap().into());
        Ok(())
    }

    fn finding(&self, key: &str) -> Result<Option<Finding>> {
        Ok(self.call()?.findings.get(key).map(|finding| Finding::clone(finding)))
    }

    fn save_finding(&self, key: &str, finding: &Finding) -> Result<()> {
        self.call()?.findings.insert(key.into(), Rc::new(finding.clone()));
        Ok(())
    }
}
