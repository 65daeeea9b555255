//! Lanes under random histories: verdicts, check results, conflicts, usage limits, outside pushes and hub kills. They run
//! on the sessions' simulated world, with a model of git in place of jobs. For a long run:
//!
//! ```sh
//! PROPTEST_CASES=5000 PROPTEST_RNG_SEED=$RANDOM cargo test --bin lanemux lane::simulation
//! ```

mod host;
mod invariants;
mod repository;
mod world;

use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::select;

use crate::session::Caller;
use crate::session::protocol::{Ending, Resets};
use crate::session::simulation::agent::{Move, Words, failure};
use crate::session::simulation::config;
use crate::wire::{LaneRetry, LaneStage, SendMessage};
use repository::{Flaw, Luck};
use world::LaneWorld;

const MAX_LANES: usize = 6;

/// Lanes, errands and sessions are picked by a number that wraps, so that a history stays valid as it is shrunk.
#[derive(Clone, Debug)]
enum Deed {
    Add {
        reviewers: usize,
        has_check: bool,
        hold: bool,
        after: Option<usize>,
    },
    FinishErrand(usize, Luck),
    /// Every errand ends well, and every agent says that it is done, or says SHIP.
    AllGoWell,
    /// A session that is in a turn ends it with these words.
    EndTurn(usize, Words),
    MeetLimit(usize),
    Die(usize),
    /// The worker's files change, with or without a turn. The flaw is that of the new change.
    Edit(usize, Flaw),
    Commit(usize, Flaw),
    PushToTarget(Flaw),
    Send(usize),
    Stop(usize),
    RemoveWorker(usize),
    Cancel(usize),
    Retry(usize),
    Land(usize),
    Pass(u64),
    KillHub,
    Reboot,
}

fn deed() -> impl Strategy<Value = Deed> {
    use prop::bool::weighted;
    let any = || 0..60usize;
    let flaw = || select(&[Flaw::None, Flaw::None, Flaw::Broken, Flaw::Left, Flaw::Right, Flaw::Conflicting][..]);
    let luck = select(&[Luck::Good, Luck::Good, Luck::Good, Luck::Bad, Luck::Lost][..]);
    let words = select(&[Words::Done, Words::Ship, Words::Block, Words::Block, Words::Question, Words::Chat][..]);
    prop_oneof![
        8 => (0..3usize, weighted(0.8), weighted(0.2), prop::option::weighted(0.3, any()))
            .prop_map(|(reviewers, has_check, hold, after)| Deed::Add { reviewers, has_check, hold, after }),
        20 => (any(), luck).prop_map(|(which, luck)| Deed::FinishErrand(which, luck)),
        30 => Just(Deed::AllGoWell),
        10 => (any(), words).prop_map(|(which, words)| Deed::EndTurn(which, words)),
        10 => (any(), flaw()).prop_map(|(which, flaw)| Deed::Edit(which, flaw)),
        2 => (any(), flaw()).prop_map(|(which, flaw)| Deed::Commit(which, flaw)),
        4 => flaw().prop_map(Deed::PushToTarget),
        2 => any().prop_map(Deed::MeetLimit),
        1 => any().prop_map(Deed::Die),
        2 => any().prop_map(Deed::Send),
        1 => any().prop_map(Deed::Stop),
        1 => any().prop_map(Deed::RemoveWorker),
        1 => any().prop_map(Deed::Cancel),
        6 => any().prop_map(Deed::Retry),
        3 => any().prop_map(Deed::Land),
        3 => select(&[1, 20][..]).prop_map(Deed::Pass),
        4 => Just(Deed::KillHub),
        1 => Just(Deed::Reboot),
    ]
}

impl LaneWorld {
    /// Being refused is one of the things that happen.
    fn undergo(&mut self, deed: Deed, fault: Option<u8>) {
        self.fault = fault;
        let person = Caller::Person;
        match deed {
            Deed::Add { .. } if self.names.len() >= MAX_LANES => {}
            Deed::Add { reviewers, has_check, hold, after } => self.add(reviewers, has_check, hold, after),
            Deed::FinishErrand(which, luck) => self.finish_errand(which, luck),
            Deed::AllGoWell => self.let_all_go_well(),
            Deed::EndTurn(which, words) => self.play(which, vec![Move::Say(words), Move::End(Ending::Finished)]),
            Deed::MeetLimit(which) => self.play(which, vec![Move::End(Ending::Limited(failure(), Resets::Unknown))]),
            Deed::Die(which) => self.play(which, vec![Move::Die]),
            Deed::Edit(which, flaw) => self.repository.edit(&self.name(which), flaw),
            Deed::Commit(which, flaw) => {
                self.repository.edit(&self.name(which), flaw);
                self.repository.commit(&self.name(which));
            }
            Deed::PushToTarget(flaw) => self.repository.push(flaw),
            Deed::Send(which) => {
                self.with_worker(which, |world, id| world.send(person, id, SendMessage::default()).map(drop))
            }
            Deed::Stop(which) => self.with_worker(which, |world, id| world.change(|step| step.stop(person, id))),
            Deed::RemoveWorker(which) => {
                self.with_worker(which, |world, id| world.change(|step| step.remove(person, id, true)))
            }
            Deed::Cancel(which) => self.command(which, |board, name| board.cancel(person, name)),
            Deed::Retry(which) => self.retry(which),
            Deed::Land(which) => self.command(which, |board, name| board.land(person, name, Default::default())),
            Deed::Pass(seconds) => self.sessions.pass(Duration::from_secs(seconds)),
            Deed::KillHub => self.replace_hub(false),
            Deed::Reboot => self.replace_hub(true),
        }
        self.fault = None;
        self.react();
    }

    fn retry(&mut self, which: usize) {
        self.command(which, |board, name| {
            let retry = LaneRetry { name: Some(name.into()), ..LaneRetry::default() };
            board.retry(Caller::Person, &retry, Default::default()).map(drop)
        });
    }

    /// The target is mended, workers do good work, and the person retries and lands whatever needs it.
    fn finish(&mut self) {
        self.repository.mend();
        for _ in 0..200 {
            if self.lanes.is_empty() {
                return;
            }
            for which in 0..self.names.len() {
                match self.lane(which).stage() {
                    LaneStage::Ready => self.undergo(Deed::Land(which), None),
                    LaneStage::Stuck | LaneStage::Cancelled => {
                        self.repository.edit(&self.name(which), Flaw::None);
                        self.undergo(Deed::Retry(which), None);
                    }
                    _ => {}
                }
            }
            self.undergo(Deed::AllGoWell, None);
            self.undergo(Deed::Pass(30), None);
        }
        let views = self.lanes.views(self.lanes.open(), &self.sessions.core);
        panic!("these never land: {views:#?}");
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn nothing_lands_unchecked_and_nothing_is_left_idle(
        history in prop::collection::vec((deed(), prop::option::weighted(0.05, 0..6u8)), 0..150),
    ) {
        let mut world = LaneWorld::new();
        for (deed, fault) in history {
            world.undergo(deed, fault);
        }
        world.finish();
        invariants::check_the_end(&world);
    }
}
