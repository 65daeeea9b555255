//! The records, and the errands that are under way. A copy is how they are rolled back.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::error::Result;
use crate::lane::{Errand, Host, Lane, Queue, Records};
use crate::operation::Outcome;
use crate::session::{Caller, Step};
use crate::wire::{Env, LaneId, LaneRecord};

#[derive(Clone, Default)]
pub struct Tables {
    last_number: u64,
    /// As JSON, so that all which a new hub needs has to be stored.
    lanes: BTreeMap<LaneId, Rc<str>>,
    queues: Option<Rc<str>>,
    pub errands: BTreeMap<String, Rc<Errand>>,
    pub outcomes: BTreeMap<String, Rc<Outcome>>,
}

#[derive(Default)]
pub struct MemoryHost(pub RefCell<Tables>);

impl MemoryHost {
    pub fn lanes(&self) -> Vec<Lane> {
        self.0.borrow().lanes.values().map(|lane| serde_json::from_str(lane).unwrap()).collect()
    }

    pub fn queues(&self) -> BTreeMap<u64, Rc<Queue>> {
        self.0.borrow().queues.as_ref().map(|queues| serde_json::from_str(queues).unwrap()).unwrap_or_default()
    }
}

impl Host for MemoryHost {
    fn records(&self) -> &dyn Records {
        self
    }

    fn begin(&self, _: &mut Step, _: Caller, _: Option<Rc<Env>>, errand: Errand) -> Result<String> {
        let key = format!("{:06}", self.next_number()?);
        self.0.borrow_mut().errands.insert(key.clone(), Rc::new(errand));
        Ok(key)
    }

    fn outcome(&self, key: &str) -> Result<Option<Outcome>> {
        Ok(self.0.borrow().outcomes.get(key).map(|outcome| Outcome::clone(outcome)))
    }
}

impl Records for MemoryHost {
    fn next_number(&self) -> Result<u64> {
        self.0.borrow_mut().last_number += 1;
        Ok(self.0.borrow().last_number)
    }

    fn add_lane(&self, lane: &Lane, _: &str) -> Result<()> {
        self.save_lane(lane)
    }

    fn save_lane(&self, lane: &Lane) -> Result<()> {
        self.0.borrow_mut().lanes.insert(lane.id, serde_json::to_string(lane).unwrap().into());
        Ok(())
    }

    fn delete_lane(&self, id: LaneId) -> Result<()> {
        self.0.borrow_mut().lanes.remove(&id);
        Ok(())
    }

    fn find_lane(&self, name: &str) -> Result<Option<Lane>> {
        Ok(self.lanes().into_iter().find(|lane| lane.name == name))
    }

    fn ticket(&self, _: LaneId) -> Result<String> {
        Ok("a ticket".into())
    }

    fn add_to_history(&self, _: LaneId, _: &LaneRecord) -> Result<()> {
        Ok(())
    }

    fn save_queues(&self, queues: &BTreeMap<u64, Rc<Queue>>) -> Result<()> {
        self.0.borrow_mut().queues = Some(serde_json::to_string(queues).unwrap().into());
        Ok(())
    }
}
