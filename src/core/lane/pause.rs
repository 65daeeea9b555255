//! While the lanes are paused no lane and no round starts, and checks, reviews and landings go on. The person pauses
//! them, and so does a daily budget.

use super::room::{DAY, Overspending, Pause};
use super::{Board, Lanes};
use crate::api::wire::{Budget, LanesPause};
use crate::base::error::{Code, Error, Result};
use crate::base::time::Time;
use crate::core::session::{Caller, Effect};

impl Lanes {
    pub fn pause_view(&self) -> LanesPause {
        let pauses_at = if let Some(Pause::From(at)) = self.pause { Some(at) } else { None };
        let of_person = self
            .is_paused_by_person()
            .then(|| Error::new(Code::LanePaused, "the lanes are paused").hint("lanemux lane resume"));
        LanesPause { reason: of_person.or(self.overspending.as_ref().map(Overspending::reason)), pauses_at }
    }

    pub(super) fn is_paused_by_person(&self) -> bool {
        self.pause == Some(Pause::Begun)
    }

    /// With no lane, nothing depends on the time.
    pub(super) fn next_change_of_pause(&self) -> Option<Time> {
        let begins = self.pause_view().pauses_at;
        begins.into_iter().chain(self.overspending.as_ref().map(|over| over.until)).min().filter(|_| !self.is_empty())
    }
}

impl Board<'_, '_> {
    /// With no time, the pause begins at once.
    pub fn pause_all(&mut self, caller: Caller, at: Option<Time>) -> Result<()> {
        self.step.core().require_person(caller, "pause the lanes")?;
        self.set_pause(Some(at.map_or(Pause::Begun, Pause::From)))
    }

    pub fn resume_all(&mut self, caller: Caller) -> Result<()> {
        self.step.core().require_person(caller, "resume the lanes")?;
        self.set_pause(None)
    }

    fn set_pause(&mut self, pause: Option<Pause>) -> Result<()> {
        (self.lanes.pause, self.has_news) = (pause, true);
        self.records.save_pause(pause)
    }

    /// Follows the time, and a change of the budget.
    pub(super) fn update_pause(&mut self) -> Result<()> {
        let over = self.lanes.overspending.as_ref();
        if over.is_some_and(|over| over.budget != self.lanes.room.daily_budget || self.is_due(over.until, DAY)) {
            (self.lanes.overspending, self.has_news) = (None, true);
        }
        match self.lanes.pause {
            Some(Pause::From(at)) if at <= self.step.now() => self.set_pause(Some(Pause::Begun)),
            _ => Ok(()),
        }
    }

    /// Call it only when a lane or a round is about to start, since it may read a day's spending.
    pub(super) fn is_paused(&mut self) -> Result<bool> {
        if self.lanes.is_paused_by_person() || self.lanes.overspending.is_some() {
            return Ok(true);
        }
        let budget = self.lanes.room.daily_budget;
        if budget == Budget::default() {
            return Ok(false);
        }
        let Some(over) = Overspending::of(budget, &self.records.spending_since(self.step.now() - DAY)?) else {
            return Ok(false);
        };
        let env = self.lanes.open.keys().find_map(|id| self.env(*id));
        self.step.effects.push(Effect::Notify {
            name: String::new(),
            env,
            event: "budget",
            text: over.reason().message,
        });
        (self.lanes.overspending, self.has_news) = (Some(over), true);
        Ok(true)
    }
}
