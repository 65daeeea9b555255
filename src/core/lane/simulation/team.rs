//! The same histories for lanes that open pull requests, with all that a forge and a team do besides.

use std::collections::BTreeSet;
use std::time::Duration;

use proptest::bool::weighted;
use proptest::prelude::*;

use super::world::LaneWorld;
use super::{CASES, Deed, MAX_LANES, any_one, config, deed, fault, invariants, plan};
use crate::base::error::{Code, Error, Result};
use crate::core::forge::{Approval, PullState, Reply, RunState, Words};
use crate::core::lane::Duty;

/// A request is picked among the open ones.
#[derive(Clone, Debug)]
enum TeamDeed {
    Other(Deed),
    /// The poller gets its reply, and makes its next call. So anything may happen between a call and its reply.
    Call {
        is_lost: bool,
    },
    /// A poll, and all calls that are due after it.
    Serve,
    RunCi(usize, bool),
    Demand(usize),
    Approve(usize),
    Push(usize),
    Merge(usize),
    Close(usize),
}

fn team_deed() -> impl Strategy<Value = TeamDeed> {
    // A team's target is protected, so nothing is dropped from it.
    let other = deed().prop_filter("", |deed| !matches!(deed, Deed::DropFromTarget));
    prop_oneof![
        60 => other.prop_map(TeamDeed::Other),
        15 => weighted(0.2).prop_map(|is_lost| TeamDeed::Call { is_lost }),
        15 => Just(TeamDeed::Serve),
        8 => (any_one(), weighted(0.7)).prop_map(|(which, passes)| TeamDeed::RunCi(which, passes)),
        2 => any_one().prop_map(TeamDeed::Demand),
        2 => any_one().prop_map(TeamDeed::Approve),
        2 => any_one().prop_map(TeamDeed::Push),
        1 => any_one().prop_map(TeamDeed::Merge),
        1 => any_one().prop_map(TeamDeed::Close),
    ]
}

/// What the hub's poller has in hand. It goes with the hub.
#[derive(Default)]
pub struct Poller {
    under_way: Option<(Duty, Result<Reply>)>,
    /// The lanes that have had a call since the last poll that failed, or that must not be repeated.
    skipped: Option<BTreeSet<crate::api::wire::LaneId>>,
}

impl LaneWorld {
    /// Says whether a poll is next.
    fn call_forge(&mut self, is_lost: bool) -> bool {
        use crate::core::forge::Call;
        if let Some((duty, reply)) = self.poller.under_way.take() {
            let (has_failed, is_poll) = (reply.is_err(), matches!(duty.call, Call::Poll(_)));
            let is_stored = self.change(|board| board.hear(&duty, reply, Duration::from_secs(30)), |_| {});
            match &mut self.poller.skipped {
                skipped if is_poll => *skipped = (is_stored && !has_failed).then(BTreeSet::new),
                Some(skipped) if has_failed || matches!(duty.call, Call::Merge(_) | Call::Retarget { .. }) => {
                    skipped.insert(duty.owner);
                }
                _ => {}
            }
            self.react();
        }
        let core = &self.sessions.core;
        let Some((poll, _)) = self.lanes.polls(core).pop() else { return true };
        let due = self
            .poller
            .skipped
            .as_ref()
            .and_then(|skipped| self.lanes.next_duty(core, &poll.repository, true, skipped));
        let (is_poll, duty) = (due.is_none(), due.unwrap_or(poll));
        let reply = self.perform(&duty.call);
        let reply = if is_lost { Err(Error::new(Code::ForgeUnreachable, "the answer was lost")) } else { reply };
        self.poller.under_way = Some((duty, reply));
        is_poll
    }

    fn serve_forge(&mut self) {
        for _ in 0..2 {
            assert!((0..200).any(|_| self.call_forge(false)), "calls are due without end");
        }
    }

    fn with_request(&mut self, which: usize, act: impl FnOnce(&mut Self, usize)) {
        let open = self.forge.open_numbers();
        which.checked_rem(open.len()).into_iter().zip([act]).for_each(|(index, act)| act(self, open[index]));
    }

    fn head_of(&self, number: usize) -> String {
        self.forge.branches[&self.forge.requests[number].branch].head.clone()
    }

    fn approve(&mut self, number: usize) {
        let approval = Approval { id: self.sessions.serial().to_string(), commit: self.head_of(number) };
        let request = &mut self.forge.requests[number];
        (request.objectors, request.approved) = (Vec::new(), vec![approval]);
    }

    fn undergo_with_team(&mut self, deed: TeamDeed) {
        match deed {
            TeamDeed::Other(deed) => self.undergo(deed, self.fault),
            TeamDeed::Call { is_lost } => _ = self.call_forge(is_lost),
            TeamDeed::Serve => self.serve_forge(),
            TeamDeed::RunCi(which, passes) => self.with_request(which, |world, number| {
                let head = world.head_of(number);
                world.forge.results.entry(head).or_insert(if passes { RunState::Passed } else { RunState::Failed });
            }),
            TeamDeed::Demand(which) => self.with_request(which, |world, number| {
                let id = format!("This is demand {}.", world.sessions.serial());
                let request = &mut world.forge.requests[number];
                request.demands.push(Words { id: id.clone(), by: "mate".into(), text: id });
                request.objectors = vec!["mate".into()];
            }),
            TeamDeed::Approve(which) => self.with_request(which, Self::approve),
            TeamDeed::Push(which) => self.with_request(which, |world, number| {
                world.teammate_pushes(&world.forge.requests[number].branch.clone())
            }),
            TeamDeed::Merge(which) => self.with_request(which, |world, number| _ = world.merge_request(number)),
            TeamDeed::Close(which) => {
                self.with_request(which, |world, number| world.forge.requests[number].state = PullState::Closed)
            }
        }
    }

    /// CI passes, everybody approves, and a teammate merges what lanemux has left to them.
    pub fn help_on_forge(&mut self) {
        for number in self.forge.open_numbers() {
            self.forge.results.insert(self.head_of(number), RunState::Passed);
            self.approve(number);
            let Some(lane) = self.open_lane(&self.forge.requests[number].branch) else { continue };
            if !lane.settings.auto_merge && self.lanes.view(&lane, &self.sessions.core).is_left_to_the_team() {
                self.merge_request(number);
            }
        }
        self.serve_forge();
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: CASES, ..config() })]

    #[test]
    fn only_what_has_passed_is_pushed_or_merged_and_every_request_gets_to_its_end(
        plans in prop::collection::vec((plan(), weighted(0.3)), 1..=MAX_LANES),
        history in prop::collection::vec((team_deed(), fault()), 0..300),
    ) {
        let mut world = LaneWorld::new();
        world.has_forge = true;
        for (position, (mut plan, is_stacked)) in plans.into_iter().enumerate() {
            plan.after = position.checked_sub(1).filter(|_| is_stacked).or(plan.after);
            world.undergo(Deed::Add(plan), None);
        }
        for (deed, fault) in history {
            world.fault = fault;
            world.undergo_with_team(deed);
        }
        world.finish();
        invariants::check_the_end(&world);
        assert_eq!(world.forge.open_numbers(), [0; 0], "a request is left open");
    }
}
