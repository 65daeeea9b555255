//! Lanes under random histories: verdicts, check results, conflicts, concerns, broken targets, usage limits, the person's
//! commits and commands, lost jobs, store faults, pauses, hub kills and reboots. They run on the sessions' simulated world, with a model of
//! git in place of jobs. For a long run:
//!
//! ```sh
//! PROPTEST_CASES=5000 PROPTEST_RNG_SEED=$RANDOM cargo test --bin lanemux lane::simulation
//! ```

mod forge;
mod invariants;
mod operations;
mod repository;
mod services;
mod team;
mod witness;
mod world;

use std::time::Duration;

use proptest::bool::weighted;
use proptest::prelude::*;
use proptest::sample::select;

use super::phase::Phase;
use crate::base::error::Code;
use crate::core::session::protocol::{Ending, Resets};
use crate::core::session::simulation::agent::{Move, Words, failure};
use crate::core::session::simulation::config;
use crate::core::session::{self, Caller};
use operations::Luck;
use repository::{Kind, Obstacle};
use world::{Fault, LaneWorld};

/// The histories are long, so a default run has few. `PROPTEST_CASES` overrides this.
const CASES: u32 = 64;

const MAX_LANES: usize = 6;
const TICKET: &str = "a ticket";

/// A lane that is to be added.
#[derive(Clone, Debug)]
struct Plan {
    has_setup: bool,
    has_configured_check: bool,
    has_own_check: bool,
    hooks: bool,
    reviewers: usize,
    rounds: u32,
    hold: bool,
    mend: bool,
    /// It matters only in a world with a forge.
    auto_merge: bool,
    after: Option<usize>,
    first_draft: Kind,
}

/// How workers and reviewers end their turns.
#[derive(Clone, Copy, Debug)]
struct Replies {
    outcome: Words,
    verdict: Words,
    /// A worker that has been sent back makes its change sound.
    fixes: bool,
}

const GOOD_REPLIES: Replies = Replies { outcome: Words::Done, verdict: Words::Ship, fixes: true };

/// Lanes, operations and sessions are picked by a number that wraps, so that a history stays valid as it is shrunk.
#[derive(Clone, Debug)]
enum Deed {
    Add(Plan),
    FinishOperation(usize, Luck),
    FinishMove(Luck),
    /// All goes on by one step, except that the target does not move. So a queue builds up.
    Proceed(Replies),
    /// A session that is in a turn ends it with these words.
    EndTurn(usize, Words),
    MeetLimit(usize),
    Die(usize),
    /// The worker's files change, with or without a turn.
    Edit(usize, Kind),
    CommitInFolder(usize, Kind),
    CommitOnBranch(usize, Kind),
    CommitOnTarget(Kind),
    CherryPick(usize),
    DropFromTarget,
    MendTarget,
    /// The person edits the file of this lane in their checkout.
    EditCheckout(usize),
    BeginRebase,
    TidyCheckout,
    Send(usize),
    Stop(usize),
    RemoveWorker(usize),
    Cancel(usize),
    Retry {
        which: usize,
        has_advice: bool,
    },
    Land(usize),
    Pass(u64),
    /// `lane set`, which releases the hold too.
    Prioritise(usize, i32),
    SetPause(bool),
    KillHub,
    Reboot,
    /// `env_command` ends, and says whether it has worked.
    OfferEnv(bool),
}

fn any_one() -> impl Strategy<Value = usize> {
    0..60usize
}

fn kind() -> impl Strategy<Value = Kind> {
    use Kind::*;
    prop_oneof![
        1 => Just(Sound),
        7 => select(&[Left, Right, EditsText, EditsBinary][..]),
        3 => select(&[Broken, Feature, WeakensTests, Unformatted, Secret, Protected][..]),
        1 => select(&[BreaksSetUp, NeedsFeature, EditsTests, NeverFormatted, Rejected, NeedsMessage, Stashed][..]),
    ]
}

fn plan() -> impl Strategy<Value = Plan> {
    let commands = (weighted(0.3), weighted(0.7), weighted(0.4), weighted(0.8));
    let gates = (select(&[0, 0, 1, 2][..]), 0..3u32, weighted(0.15), weighted(0.1), weighted(0.7));
    (commands, gates, prop::option::weighted(0.15, any_one()), kind()).prop_map(
        |(
            (has_setup, has_configured_check, has_own_check, hooks),
            (reviewers, rounds, hold, mend, auto_merge),
            after,
            first_draft,
        )| {
            Plan {
                has_setup,
                has_configured_check,
                has_own_check,
                hooks,
                reviewers,
                rounds,
                hold,
                mend,
                auto_merge,
                after,
                first_draft,
            }
        },
    )
}

fn replies() -> impl Strategy<Value = Replies> {
    (weighted(0.07), weighted(0.25), weighted(0.4)).prop_map(|(wants_review, blocks, fixes)| Replies {
        outcome: if wants_review { Words::Review } else { Words::Done },
        verdict: if blocks { Words::Block } else { Words::Ship },
        fixes,
    })
}

fn deed() -> impl Strategy<Value = Deed> {
    use Kind::*;
    let luck = || select(&[Luck::Good, Luck::Good, Luck::Bad, Luck::Bad, Luck::Lost, Luck::LostLate][..]);
    let words = select(&[Words::Review, Words::Ship, Words::Block, Words::Block, Words::Question, Words::Chat][..]);
    let pushed = select(&[Sound, Broken, BreaksSetUp, NeedsFeature, Left, EditsText, EditsBinary][..]);
    prop_oneof![
        4 => plan().prop_map(Deed::Add),
        12 => (any_one(), luck()).prop_map(|(which, luck)| Deed::FinishOperation(which, luck)),
        10 => Just(Deed::FinishMove(Luck::Good)),
        6 => luck().prop_map(Deed::FinishMove),
        80 => replies().prop_map(Deed::Proceed),
        4 => (any_one(), words).prop_map(|(which, words)| Deed::EndTurn(which, words)),
        2 => any_one().prop_map(Deed::MeetLimit),
        1 => any_one().prop_map(Deed::Die),
        4 => (any_one(), kind()).prop_map(|(which, kind)| Deed::Edit(which, kind)),
        1 => (any_one(), kind()).prop_map(|(which, kind)| Deed::CommitInFolder(which, kind)),
        1 => (any_one(), kind()).prop_map(|(which, kind)| Deed::CommitOnBranch(which, kind)),
        4 => pushed.prop_map(Deed::CommitOnTarget),
        1 => any_one().prop_map(Deed::CherryPick),
        1 => Just(Deed::DropFromTarget),
        3 => Just(Deed::MendTarget),
        2 => any_one().prop_map(Deed::EditCheckout),
        1 => Just(Deed::BeginRebase),
        2 => Just(Deed::TidyCheckout),
        3 => any_one().prop_map(Deed::Send),
        1 => any_one().prop_map(Deed::Stop),
        1 => any_one().prop_map(Deed::RemoveWorker),
        1 => any_one().prop_map(Deed::Cancel),
        8 => (any_one(), weighted(0.3)).prop_map(|(which, has_advice)| Deed::Retry { which, has_advice }),
        10 => any_one().prop_map(Deed::Land),
        6 => select(&[1, 1, 20, 20, 20, 60, 300, 25 * 3600][..]).prop_map(Deed::Pass),
        4 => Just(Deed::KillHub),
        2 => Just(Deed::Reboot),
        8 => weighted(0.7).prop_map(Deed::OfferEnv),
        3 => (any_one(), -1..2).prop_map(|(which, priority)| Deed::Prioritise(which, priority)),
        4 => weighted(0.3).prop_map(Deed::SetPause),
    ]
}

fn fault() -> impl Strategy<Value = Option<Fault>> {
    prop::option::weighted(0.1, prop_oneof![(0..6u8).prop_map(Fault::Ledger), (0..40usize).prop_map(Fault::Records)])
}

impl LaneWorld {
    /// Being refused is one of the things that happen.
    fn undergo(&mut self, deed: Deed, fault: Option<Fault>) {
        self.fault = fault;
        let person = Caller::Person;
        match deed {
            Deed::Add(_) if self.names.len() >= MAX_LANES => {}
            Deed::Add(plan) => self.add(&plan),
            Deed::FinishOperation(which, luck) => {
                let numbers = self.operations(false);
                if let Some(index) = which.checked_rem(numbers.len()) {
                    self.finish_operation(numbers[index], luck);
                }
            }
            Deed::FinishMove(luck) => {
                self.operations(true).into_iter().for_each(|number| self.finish_operation(number, luck))
            }
            Deed::Proceed(replies) => self.proceed(replies),
            Deed::EndTurn(which, words) => self.play(which, vec![Move::Say(words), Move::End(Ending::Finished)]),
            Deed::MeetLimit(which) => self.play(which, vec![Move::End(Ending::Limited(failure(), Resets::Unknown))]),
            Deed::Die(which) => self.play(which, vec![Move::Die]),
            Deed::Edit(which, kind) => self.repository.edit(&self.name(which), kind),
            Deed::CommitInFolder(which, kind) => {
                self.repository.edit(&self.name(which), kind);
                self.repository.commit_in_folder(&self.name(which));
            }
            Deed::CommitOnBranch(which, kind) => self.repository.commit_on_branch(&self.name(which), kind),
            Deed::CommitOnTarget(kind) => self.repository.push(kind),
            Deed::CherryPick(which) => self.repository.cherry_pick(&self.name(which)),
            Deed::DropFromTarget => self.drop_tip(),
            Deed::MendTarget => self.repository.mend(),
            Deed::EditCheckout(which) => self.repository.obstacle = Some(Obstacle::Edit(self.name(which))),
            Deed::BeginRebase => self.repository.obstacle = Some(Obstacle::Rebase),
            Deed::TidyCheckout => self.repository.obstacle = None,
            Deed::Send(which) => self.send(&self.name(which)),
            Deed::Stop(which) => {
                self.with_worker(&self.name(which), |world, id| world.change(|step| session::stop(step, person, id)))
            }
            Deed::RemoveWorker(which) => self.with_worker(&self.name(which), |world, id| {
                world.change(|step| session::remove(step, person, id, true))
            }),
            Deed::Cancel(which) => self.cancel(&self.name(which)),
            Deed::Retry { which, has_advice } => self.retry(&self.resting_name(which), has_advice),
            Deed::Land(which) => self.send_to_land(&self.resting_name(which)),
            Deed::Pass(seconds) => self.sessions.pass(Duration::from_secs(seconds)),
            Deed::Prioritise(which, priority) => self.prioritise(&self.name(which), priority),
            Deed::SetPause(is_paused) => self.set_pause(is_paused),
            Deed::OfferEnv(works) => self.offer_env(works),
            Deed::KillHub => self.replace_hub(false),
            Deed::Reboot => self.replace_hub(true),
        }
        self.react();
    }

    /// The target is mended, workers do good work, and the person retries and lands whatever needs it. A lane that waits
    /// for the target has to go on by itself.
    fn finish(&mut self) {
        (self.repository.obstacle, self.fault) = (None, None);
        self.undergo(Deed::SetPause(false), None);
        self.undergo(Deed::OfferEnv(true), None);
        for _ in 0..400 {
            if self.lanes.is_empty() {
                return;
            }
            self.repository.mend();
            for name in self.names.clone() {
                let Some(lane) = self.open_lane(&name) else { continue };
                let has_worker = lane.worker_in(&self.sessions.core).is_some();
                match &lane.phase {
                    Phase::Stuck { watch: Some(_), .. } => continue,
                    Phase::Stuck { reason, .. } if reason.code == Code::LaneNeedsReview && has_worker => {
                        self.send_to_land(&name)
                    }
                    Phase::Ready => self.send_to_land(&name),
                    Phase::Stuck { .. } | Phase::Cancelled => {
                        self.repository.edit(&name, Kind::Sound);
                        self.retry(&name, false);
                    }
                    _ => continue,
                }
                self.react();
            }
            self.operations(true).into_iter().for_each(|number| self.finish_operation(number, Luck::Good));
            self.proceed(GOOD_REPLIES);
            self.react();
            self.help_on_forge();
            if self.services.tables.borrow().operations.is_empty() {
                self.undergo(Deed::Pass(30), None);
            }
        }
        let views = self.lanes.views(self.lanes.open(), &self.sessions.core);
        panic!("these never land: {views:#?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: CASES, ..config() })]

    #[test]
    fn nothing_lands_unchecked_and_nothing_is_left_idle(
        plans in prop::collection::vec(plan(), 1..=MAX_LANES),
        history in prop::collection::vec((deed(), fault()), 0..200),
    ) {
        let mut world = LaneWorld::new();
        for (deed, fault) in plans.into_iter().map(|plan| (Deed::Add(plan), None)).chain(history) {
            world.undergo(deed, fault);
        }
        world.finish();
        invariants::check_the_end(&world);
    }
}
