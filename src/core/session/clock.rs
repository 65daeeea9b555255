//! Keeping timers right when the wall clock jumps, or the hub cannot listen. A clock that is set forward looks like a
//! machine that has slept.

use std::rc::Rc;
use std::time::Duration;

use super::process::{Agent, Phase};
use super::{Core, Session, Step};
use crate::api::wire::SessionId;
use crate::base::time::Time;

impl Core {
    /// For a hub that is starting: how far the clock must at least have been set back since the last hub ran.
    pub fn clock_set_back_since_last_change(&self, now: Time) -> Duration {
        self.sessions().map(|session| session.updated_at.since(now)).max().unwrap_or_default()
    }

    /// The clock shows `now` where it should show `expected`. The next step has to follow it, forward or back.
    pub fn clock_jumped(&mut self, expected: Time, now: Time) {
        self.woke(self.watched_from + now.since(expected) - expected.since(now));
    }

    /// The hub has output from the agent that it cannot store yet, so the agent's silence counts from now. The time that
    /// it has to obey a cancel runs on. This is no step, and stores nothing.
    pub fn excuse_silence(&mut self, id: SessionId, now: Time) {
        let Some(run) = self.sessions.get_mut(&id).and_then(|own| Rc::make_mut(own).process.run_mut()) else { return };
        *run.phase.silent_since() = now;
        if let Phase::Replaying { heard_at, .. } = &mut run.phase {
            *heard_at = now;
        }
    }
}

/// Moves each agent's timeouts forward with the clock, so that the time in between does not count against it.
pub fn follow_clock_forward(step: &mut Step, by: Duration) {
    for id in step.core.ids_where(|session| session.run().is_some()) {
        for time in step.edit(id).process.agent.timer_times() {
            *time = *time + by;
        }
    }
}

/// Moves every timer back with the clock, so that each still has as long to run.
pub fn follow_clock_back(step: &mut Step, by: Duration) {
    for id in step.core.ids_where(|_| true) {
        for time in step.edit(id).timer_times() {
            *time = *time - by;
        }
    }
    for account in step.edit_accounts().values_mut() {
        if let Some(pause) = &mut account.pause {
            pause.until = pause.until - by;
            pause.ends_at = pause.ends_at.map(|at| at - by);
        }
        if let Some(window) = &mut account.window {
            window.expires = window.expires - by;
        }
    }
}

impl Session {
    /// Every instant that a timer counts from or runs until.
    fn timer_times(&mut self) -> Vec<&mut Time> {
        let mut times = vec![&mut self.updated_at, &mut self.published.1, &mut self.mail.waking.at];
        times.extend(&mut self.mail.waking.by_peers);
        times.extend(self.handoffs.brief.as_mut().map(|brief| &mut brief.asked_at));
        times.extend(self.tags.values_mut().filter_map(|tag| tag.expires.as_mut()));
        times.extend(self.process.agent.timer_times());
        times
    }
}

impl Agent {
    fn timer_times(&mut self) -> Vec<&mut Time> {
        let mut times = Vec::new();
        let Self::Live(run) = self else { return times };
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::wire::{SendMessage, Status};
    use crate::core::session::Caller;
    use crate::core::session::simulation::commands::STALL_TIMEOUT;
    use crate::core::session::simulation::world::World;

    #[test]
    fn a_stall_comes_neither_early_nor_late_when_the_clock_jumps() {
        let hour = Duration::from_secs(3600);
        for (forward, back) in [(hour, Duration::ZERO), (Duration::ZERO, hour)] {
            let mut world = World::populated();
            world.pass(2 * hour);
            let task = SendMessage { task: true, ..SendMessage::default() };
            let task = world.send(Caller::Person, SessionId(1), task).unwrap();
            world.pass(STALL_TIMEOUT / 2);

            let expected = world.now;
            world.now = expected + forward - back;
            world.core.clock_jumped(expected, world.now);
            let followed = world.change(|step| {
                follow_clock_forward(step, forward);
                follow_clock_back(step, back);
                Ok(())
            });
            followed.unwrap();

            world.pass(STALL_TIMEOUT / 4);
            assert!(world.session(SessionId(1)).turn().is_some_and(|turn| turn.cancel.is_none()), "it is early");
            world.pass(STALL_TIMEOUT / 2);
            world.work();
            assert_eq!(world.status(task), Status::Stalled);
        }
    }
}
