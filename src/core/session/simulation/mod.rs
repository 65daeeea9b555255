//! The core under random histories, with model agents, a simulated clock, and a ledger that fails.
//!
//! The seed is fixed, so a run can be repeated. A history that fails is shrunk and printed. For a long run:
//!
//! ```sh
//! PROPTEST_CASES=5000 PROPTEST_RNG_SEED=$RANDOM cargo test --bin lanemux simulation
//! ```

mod actions;
pub mod agent;
pub mod commands;
pub mod driver;
mod invariants;
pub mod ledger;
mod outside;
mod witness;
pub mod world;

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Awaited, Caller};
use crate::api::wire::{Cap, SpendingChange};
use world::World;

const HOUR: Duration = Duration::from_secs(3600);

/// With pauses that double from five seconds, an hour holds about this many tries to deliver a session's mail.
const TRIES_PER_HOUR: usize = 12;

impl World {
    /// Agents answer at once, and the clock jumps from alarm to alarm.
    pub fn run_for(&mut self, span: Duration) {
        let end = self.now + span;
        self.work();
        while let Some(alarm) = self.core.next_alarm().filter(|at| *at <= end) {
            self.pass(alarm.since(self.now));
            self.work();
        }
    }

    /// Whatever is wrong with its agents, a world that is left alone does no more than its messages call for.
    fn leave_alone(&mut self) {
        self.hang_up(|wait| matches!(wait.on, Awaited::Mail));
        let owed = |session: &super::Session| TRIES_PER_HOUR + 2 * (session.mail.counts.queued + 1);
        let allowed = self.witness.launches + self.core.sessions().map(owed).sum::<usize>();
        self.run_for(HOUR);
        assert!(self.witness.launches <= allowed, "the core spins: it keeps starting agents");
    }

    /// The agents are mended, and the person resumes every session, until all that was accepted has run.
    fn finish(&mut self) {
        self.tempers.clear();
        self.drivers.clear();
        self.run_for(HOUR);
        for id in Vec::from_iter(self.core.sessions.keys().copied()) {
            if self.session(id).spending.budget.tokens.is_some() {
                let no_budget = SpendingChange { tokens: Some(Cap::None), ..SpendingChange::default() };
                self.change_spending(Caller::Person, id, no_budget).unwrap();
                self.work();
            }
        }
        for id in Vec::from_iter(self.core.sessions.keys().copied()) {
            assert!(self.resume(Caller::Person, id).is_ok() || self.session(id).is_used_up());
        }
        self.run_for(24 * HOUR);
        assert_eq!(self.core.next_alarm(), None, "the core never comes to rest");
    }
}

pub fn config() -> ProptestConfig {
    let config = ProptestConfig { failure_persistence: None, max_shrink_iters: 3000, ..ProptestConfig::default() };
    let is_unseeded = config.rng_seed == RngSeed::Random;
    ProptestConfig { rng_seed: if is_unseeded { RngSeed::Fixed(1) } else { config.rng_seed }, ..config }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn no_history_loses_doubles_or_invents_anything(history in actions::history()) {
        let mut world = World::populated();
        history.into_iter().for_each(|action| world.undergo(action));
        world.leave_alone();
        world.finish();
        invariants::check_the_end(&world);
    }
}
