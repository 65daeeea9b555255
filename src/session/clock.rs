//! Keeping timers right when the wall clock is set back. One that is set forward looks like a machine that has slept.

use std::time::Duration;

use super::run::Phase;
use super::state::Agent;
use super::{Core, Session, Step};
use crate::time::Time;

impl Core {
    /// For a hub that is starting: how far the clock must at least have been set back since the last hub ran.
    pub fn clock_set_back_since_last_change(&self, now: Time) -> Duration {
        self.sessions().map(|session| session.updated_at.since(now)).max().unwrap_or_default()
    }
}

impl Step<'_> {
    /// Moves every timer back with the clock, so that each still has as long to run.
    pub fn follow_clock_back(&mut self, by: Duration) {
        let ids: Vec<_> = self.core.sessions.keys().copied().collect();
        for id in ids {
            for time in self.edit(id).timer_times() {
                *time = *time - by;
            }
        }
    }
}

impl Session {
    /// Every instant that a timer counts from or runs until.
    fn timer_times(&mut self) -> Vec<&mut Time> {
        let mut times = vec![&mut self.updated_at, &mut self.published.1, &mut self.waking.at];
        times.extend(&mut self.waking.by_peers);
        times.extend(self.tags.values_mut().filter_map(|tag| tag.expires.as_mut()));
        let Agent::Live(run) = &mut self.agent else { return times };
        times.extend(run.requests.iter_mut().map(|request| &mut request.pending.at));
        match &mut run.phase {
            Phase::Starting { since, retry_at, .. } => {
                times.push(since);
                times.extend(retry_at);
            }
            Phase::Replaying { since, heard_at } => times.extend([since, heard_at]),
            Phase::Idle { since } => times.push(since),
            Phase::Awake(wake) => {
                times.push(&mut wake.heard_at);
                times.extend(&mut wake.cancelled_at);
            }
            Phase::Turn(turn) => {
                times.push(&mut turn.heard_at);
                times.extend(turn.cancel.as_mut().map(|(_, at)| at));
            }
        }
        times
    }
}
