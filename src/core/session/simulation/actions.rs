//! All that can happen to a world, and how likely each thing is.

use std::collections::BTreeMap;
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::select;

use super::agent::{Move, PUSH, Temper, Words, failure};
use super::commands::{HARNESSES, destination};
use super::driver::Driver;
use super::world::World;
use crate::api::wire::{
    AskTimeout, Cap, Choice, Class, Manner, MessageId, NewSession, OnLimit, Policy, Program, RuleChange, Rules,
    SendMessage, SessionId, SpendingChange, Workplace,
};
use crate::base::error::Result;
use crate::core::session::process::Agent;
use crate::core::session::protocol::{Ending, Resets, SteerOutcome};
use crate::core::session::{self, Awaited, Caller, Ledger, Place};

const MAX_SESSIONS: usize = 6;

/// Sessions and messages are picked by a number that wraps, so that a history stays valid as it is shrunk.
#[derive(Clone, Debug)]
pub struct Action {
    /// `None` is the person.
    by: Option<usize>,
    on: usize,
    deed: Deed,
    /// The ledger call that fails.
    fault: Option<u8>,
}

#[derive(Clone, Debug)]
enum Deed {
    New {
        review: bool,
        task: bool,
        single_use: bool,
        policy: Policy,
        harness: &'static str,
    },
    Send {
        manner: Manner,
        task: bool,
        class: Class,
        wait: bool,
        long: bool,
    },
    SendNow(usize),
    Withdraw(usize),
    Digest,
    ReadInbox,
    AwaitMail,
    /// Waits for the latest tasks of this session and the next.
    Harvest {
        any: bool,
    },
    HangUp,
    Answer(Choice),
    DenyWithReason,
    Choose,
    /// Adds the deny rule, or removes it.
    Forbid(bool),
    AskTimeout(u64),
    /// Marks it as a review box, for so many seconds or for good.
    Tag(Option<u64>),
    Untag,
    Set(Policy),
    Cancel,
    Reset,
    Stop,
    Resume,
    Remove {
        force: bool,
    },
    Used(SpendingChange),
    Retry,
    HandOff(&'static str),
    /// Its turn meets a usage limit that resets in so many seconds, or at an unknown time.
    MeetLimit(Option<u64>),
    Become(Temper),
    ChangeDriver(Driver),
    /// Unless it is `heard`, what the agent reports waits in its spool.
    Play {
        moves: Vec<Move>,
        heard: bool,
    },
    Signal(Words),
    /// Signals with the nonce of a turn that is over.
    SignalLate,
    Work,
    Pass(u64),
    Restart,
    Reboot,
    StopHub,
}

fn words() -> impl Strategy<Value = Words> {
    select(&[Words::Chat, Words::Done, Words::Question, Words::Ship, Words::Ship, Words::Block][..])
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let outcomes = &[SteerOutcome::Taken, SteerOutcome::Declined, SteerOutcome::Declined, SteerOutcome::OwnTurn][..];
    let endings = vec![Ending::Finished, Ending::Cancelled, Ending::Failed(failure())];
    let rare =
        vec![Move::Echo, Move::Dialog, Move::Withdraw, Move::Refuse, Move::Restart, Move::Type, Move::Die, Move::Die];
    prop_oneof![
        6 => Just(vec![Move::Proceed]),
        2 => words().prop_map(|words| vec![Move::Say(words)]),
        4 => words().prop_map(|words| vec![Move::Say(words), Move::End(Ending::Finished)]),
        2 => select(endings).prop_map(|ending| vec![Move::End(ending)]),
        2 => select(outcomes).prop_map(|outcome| vec![Move::AnswerSteer(outcome)]),
        3 => select(&["read", "edit", "execute", "execute", PUSH, "question"][..]).prop_map(|kind| vec![Move::Ask(kind)]),
        1 => Just(vec![Move::Ask(PUSH), Move::End(Ending::Cancelled)]),
        1 => Just(vec![Move::Ask("execute"), Move::Refuse]),
        1 => select(vec![Move::Replay, Move::Doubt, Move::FailToResume, Move::Drift]).prop_map(|step| vec![step]),
        2 => (any::<bool>(), words()).prop_map(|(is_told, words)| vec![Move::Wake(is_told), Move::Say(words)]),
        2 => select(vec![Move::SettleEarlier, Move::EndWake]).prop_map(|step| vec![step]),
        1 => select(vec![Move::RunLow, Move::StartBackgroundProcess, Move::End(Ending::Limited(failure(), Resets::Never))])
            .prop_map(|step| vec![step]),
        2 => Just(vec![Move::Spend(60)]),
        3 => select(rare).prop_map(|step| vec![step]),
    ]
}

fn driver() -> impl Strategy<Value = Driver> {
    prop_oneof![
        3 => Just(Driver::Forwarding),
        2 => select(&[Driver::Confirming, Driver::Restarting][..]),
        2 => Just(Driver::Refusing),
        1 => Just(Driver::Unlaunchable),
    ]
}

fn spending() -> impl Strategy<Value = SpendingChange> {
    let on_limit = select(&[OnLimit::Wait, OnLimit::Wait, OnLimit::Wait, OnLimit::Fail][..]);
    let tokens = select(&[Cap::At(50), Cap::At(150), Cap::None][..]);
    (on_limit, prop::option::weighted(0.4, tokens)).prop_map(|(on_limit, tokens)| SpendingChange {
        on_limit: Some(on_limit),
        cost: None,
        tokens,
    })
}

fn deed() -> impl Strategy<Value = Deed> {
    use prop::bool::weighted;
    let policy = || select(&[Policy::Ask, Policy::Ask, Policy::ReadOnly, Policy::Edits, Policy::All][..]);
    let manners =
        &[Manner::Plain, Manner::Plain, Manner::Steer, Manner::Steer, Manner::SteerOnly, Manner::Interrupt][..];
    let classes = &[Class::Result, Class::Result, Class::Block, Class::Fyi][..];
    let tempers = &[Temper::Sound, Temper::Basic, Temper::Broken, Temper::Fleeting, Temper::Mute][..];
    let controls = vec![
        Deed::Untag,
        Deed::SignalLate,
        Deed::Cancel,
        Deed::Reset,
        Deed::Stop,
        Deed::Resume,
        Deed::Digest,
        Deed::ReadInbox,
        Deed::HangUp,
        Deed::Answer(Choice::Allow),
        Deed::Answer(Choice::Deny),
        Deed::DenyWithReason,
        Deed::Choose,
        Deed::Harvest { any: true },
        Deed::Harvest { any: false },
    ];
    let upsets =
        vec![Deed::Reboot, Deed::StopHub, Deed::AwaitMail, Deed::Remove { force: true }, Deed::Remove { force: false }];
    prop_oneof![
        30 => (select(manners), weighted(0.3), select(classes), weighted(0.3), weighted(0.05))
            .prop_map(|(manner, task, class, wait, long)| Deed::Send { manner, task, class, wait, long }),
        32 => (moves(), weighted(0.8)).prop_map(|(moves, heard)| Deed::Play { moves, heard }),
        18 => select(controls),
        3 => weighted(0.8).prop_map(Deed::Forbid),
        1 => select(&[0, 2, 60][..]).prop_map(Deed::AskTimeout),
        7 => select(&[1, 2, 3, 11, 61, 301, 601][..]).prop_map(Deed::Pass),
        2 => (weighted(0.3), weighted(0.7), weighted(0.2), policy(), select(&HARNESSES[..]))
            .prop_map(|(review, task, single_use, policy, harness)| Deed::New { review, task, single_use, policy, harness }),
        5 => select(&[None, Some(2), Some(100)][..]).prop_map(Deed::MeetLimit),
        4 => spending().prop_map(Deed::Used),
        2 => Just(Deed::Retry),
        2 => select(&HARNESSES[..]).prop_map(Deed::HandOff),
        3 => (0..3usize).prop_map(Deed::SendNow),
        1 => (0..3usize).prop_map(Deed::Withdraw),
        2 => select(&[None, Some(2), Some(30)][..]).prop_map(Deed::Tag),
        4 => policy().prop_map(Deed::Set),
        2 => driver().prop_map(Deed::ChangeDriver),
        1 => select(tempers).prop_map(Deed::Become),
        2 => words().prop_map(Deed::Signal),
        2 => Just(Deed::Work),
        2 => Just(Deed::Restart),
        2 => select(upsets),
    ]
}

/// Some histories dwell on a few sessions, since the rare states lie many steps deep in one.
pub fn history() -> impl Strategy<Value = Vec<Action>> {
    let action =
        (prop::option::weighted(0.55, 0..MAX_SESSIONS), 0..60usize, deed(), prop::option::weighted(0.06, 0..24u8));
    (1..=MAX_SESSIONS, 0..MAX_SESSIONS, prop::collection::vec(action, 0..120)).prop_map(|(spread, first, actions)| {
        actions.into_iter().map(|(by, on, deed, fault)| Action { by, on: first + on % spread, deed, fault }).collect()
    })
}

impl World {
    /// A lead with a worker and a review box below it, and an outside agent.
    pub fn populated() -> Self {
        let mut world = Self::new();
        let new = |name: &str, is_review_box| NewSession { name: name.into(), is_review_box, ..NewSession::default() };
        let lead = Caller::Agent(world.create(Caller::Person, new("lead", false)).unwrap());
        world.create(lead, new("worker", false)).unwrap();
        world.create(lead, new("box", true)).unwrap();
        world.change(|step| session::create_external(step, "outside")).unwrap();
        world.work();
        world
    }

    pub fn undergo(&mut self, Action { by, on, deed, fault }: Action) {
        let ids: Vec<_> = self.core.sessions().map(|session| session.id).collect();
        let pick = |number: usize| ids.get(number.checked_rem(ids.len())?).copied();
        let Some(id) = pick(on) else { return };
        self.fault = fault;
        // Being refused is one of the things that happen.
        let _ =
            self.apply(by.and_then(pick).map_or(Caller::Person, Caller::Agent), id, pick(on + 1).unwrap_or(id), deed);
        self.react();
        self.fault = None;
    }

    fn apply(&mut self, caller: Caller, id: SessionId, next: SessionId, deed: Deed) -> Result<()> {
        let first_request = self.session(id).process.requests().next().map(|request| request.id);
        match deed {
            Deed::New { .. } if self.core.sessions.len() >= MAX_SESSIONS => {}
            Deed::New { review, task, single_use, policy, harness } => {
                let (name, text) = (format!("s{}", self.serial()), task.then(|| self.witness.new_text(caller)));
                let workplace = if single_use { Workplace::Snapshot(Default::default()) } else { Workplace::Directory };
                let new = NewSession {
                    name,
                    text,
                    is_review_box: review,
                    program: Program::Harness(harness.into()),
                    workplace,
                    policy: Some(policy),
                    ..NewSession::default()
                };
                self.create(caller, new)?;
            }
            Deed::Send { manner, task, class, wait, long } => {
                let (text, wait) = ("x".repeat(if long { 5000 } else { 0 }), wait && self.can_wait(caller));
                self.send(
                    caller,
                    id,
                    SendMessage { text, manner, task, class: Some(class), wait, ..Default::default() },
                )?;
            }
            Deed::SendNow(which) => self.send_now(caller, id, self.waiting_message(id, which))?,
            Deed::Withdraw(which) => {
                let message = self.waiting_message(id, which);
                self.change(|step| session::withdraw(step, caller, id, message))?;
            }
            Deed::Digest => drop(self.rouse(caller, id, |step| session::digest(step, caller, id, None, false))?),
            Deed::ReadInbox => self.read_inbox(id)?,
            Deed::AwaitMail | Deed::Harvest { .. } if !self.can_wait(caller) => {}
            Deed::AwaitMail => self.wait(caller, |_| Ok(Awaited::Mail))?,
            Deed::Harvest { any } => {
                let task = |id| Some((id, self.session(id).turns.task.as_ref()?.message));
                let tasks: Vec<_> = [id, next].into_iter().filter_map(task).collect();
                let on = if any && !tasks.is_empty() { Awaited::Any(tasks) } else { Awaited::All(tasks) };
                self.wait(caller, |_| Ok(on))?;
            }
            Deed::HangUp => self.hang_up(|wait| wait.waiter == caller),
            Deed::Answer(choice) => {
                self.change(|step| session::answer_request(step, caller, id, first_request, choice, None))?;
            }
            Deed::DenyWithReason => {
                self.change(|step| {
                    session::answer_request(step, caller, id, first_request, Choice::Deny, Some("not now"))
                })?;
            }
            Deed::Choose => {
                self.change(|step| session::answer_question(step, caller, id, first_request, &["1".into()]))?;
            }
            Deed::Forbid(is_added) => {
                let deny = if is_added { vec![PUSH.parse().unwrap()] } else { Vec::new() };
                let change =
                    RuleChange { clears_deny: true, add: Rules { allow: Vec::new(), deny }, ..RuleChange::default() };
                self.change(|step| session::set(step, caller, id, &BTreeMap::new(), &change))?;
            }
            Deed::AskTimeout(seconds) => {
                let ask_timeout = Some(AskTimeout::After(Duration::from_secs(seconds)));
                self.change(|step| {
                    session::set(
                        step,
                        caller,
                        id,
                        &BTreeMap::new(),
                        &RuleChange { ask_timeout, ..RuleChange::default() },
                    )
                })?;
            }
            Deed::Tag(ttl) => {
                let tags = BTreeMap::from([("review.pr".into(), "1".into())]);
                self.change(|step| session::tag(step, caller, id, (&tags, ttl.map(Duration::from_secs)), &[]))?;
            }
            Deed::Untag => {
                self.change(|step| session::tag(step, caller, id, (&BTreeMap::new(), None), &["review.pr".into()]))?
            }
            Deed::Set(policy) => self.set_policy(caller, id, policy)?,
            Deed::Cancel => drop(self.change(|step| session::cancel(step, caller, id))?),
            Deed::Reset => self.change(|step| session::reset(step, caller, id))?,
            Deed::Stop => self.stop(caller, id)?,
            Deed::Resume => self.resume(caller, id)?,
            Deed::Remove { force } => self.change(|step| session::remove(step, caller, id, force))?,
            Deed::Used(change) => self.change_spending(caller, id, change)?,
            Deed::Retry => self.retry(caller, id)?,
            Deed::HandOff(harness) => {
                self.rouse(caller, id, |step| session::hand_off(step, caller, id, destination(harness)))?
            }
            Deed::MeetLimit(seconds) => {
                let resets =
                    seconds.map_or(Resets::Unknown, |seconds| Resets::At(self.now + Duration::from_secs(seconds)));
                self.play(id, Move::End(Ending::Limited(failure(), resets)));
                self.hear(id);
            }
            Deed::Become(temper) => drop(self.tempers.insert(id, temper)),
            Deed::ChangeDriver(driver) => {
                self.drivers.insert(id, driver);
            }
            Deed::Play { moves, heard } => {
                moves.into_iter().for_each(|step| self.play(id, step));
                if heard {
                    self.hear(id);
                }
            }
            Deed::Signal(words) => self.signal(id, words),
            Deed::SignalLate => self.signal_late(id)?,
            Deed::Work => self.work(),
            Deed::Pass(seconds) => self.pass(Duration::from_secs(seconds)),
            Deed::Restart => self.restart(),
            Deed::Reboot => self.reboot(),
            Deed::StopHub => {
                self.suspend_all()?;
                self.work();
                assert!(self.agents.is_empty(), "`hub stop` would wait for ever");
                self.reboot();
            }
        }
        Ok(())
    }

    /// An agent that lanemux runs gives its commands from inside a turn.
    fn can_wait(&self, caller: Caller) -> bool {
        caller.session().is_none_or(|id| {
            self.session(id).process.agent == Agent::External
                || self.run_of(id).is_some_and(|run| self.agents[&run].turn.is_some())
        })
    }

    fn waiting_message(&self, id: SessionId, which: usize) -> MessageId {
        let waiting = [Place::Queued, Place::Held].map(|place| self.ledger.messages_in(id, place).unwrap()).concat();
        which.checked_rem(waiting.len()).map_or(MessageId(1), |which| waiting[which].id)
    }
}
