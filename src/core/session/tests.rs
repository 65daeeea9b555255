//! Single histories on the simulation's harness, which checks every invariant along the way.

use std::time::Duration;

use super::protocol::{Ending, SteerOutcome};
use super::simulation::agent::{Move, Temper, Words, failure};
use super::simulation::commands::STALL_TIMEOUT;
use super::simulation::driver::Driver;
use super::simulation::world::{LIMITS, World};
use super::{Awaited, Caller, EDITOR_RETURN_TIME, Ledger, Place, WaitId};
use crate::api::wire::{
    ChatId, Choice, Manner, MessageId, NewSession, Policy, SendMessage, SessionId, State, Status, Verdict, Workplace,
};
use crate::base::error::Code;
use crate::core::session;
use Caller::{Agent, Person};

const LEAD: SessionId = SessionId(1);
const WORKER: SessionId = SessionId(2);
const BOX: SessionId = SessionId(3);
const OUTSIDE: SessionId = SessionId(4);

impl World {
    fn task(&mut self, caller: Caller, to: SessionId) -> MessageId {
        self.send(caller, to, SendMessage { task: true, ..SendMessage::default() }).unwrap()
    }

    fn tell(&mut self, caller: Caller, to: SessionId, manner: Manner) -> MessageId {
        self.send(caller, to, SendMessage { manner, ..SendMessage::default() }).unwrap()
    }

    fn conclude(&mut self, id: SessionId, words: Words) {
        self.act(id, [Move::Say(words), Move::End(Ending::Finished)]);
    }

    fn child(&mut self, parent: Caller, name: &str) -> SessionId {
        self.create(parent, NewSession { name: name.into(), ..NewSession::default() }).unwrap()
    }

    fn place(&self, message: MessageId) -> Place {
        self.ledger.message(message).unwrap().place
    }
}

#[test]
fn an_agent_that_exits_as_soon_as_it_is_ready_is_not_started_for_ever() {
    let mut world = World::populated();
    world.act(WORKER, [Move::Die]);
    world.tempers.insert(WORKER, Temper::Fleeting);
    let [first, second] = [(); 2].map(|()| world.task(Person, WORKER));
    world.work();
    assert_eq!((world.status(first), world.status(second)), (Status::Failed, Status::Held));
}

#[test]
fn a_prompt_waits_for_a_pause_in_the_replay_but_not_for_ever() {
    for (replay_ticks, ticks_waited) in [(0, 3), (20, 23), (1000, 100)] {
        let mut world = World::new();
        let id = world.child(Person, "loads");
        let task = world.task(Person, id);
        world.act(id, [Move::Replay, Move::Proceed]);
        let waited = (1..1000).find(|tick| {
            world.pass(Duration::from_millis(100));
            world.act(id, (*tick <= replay_ticks).then_some(Move::Replay));
            world.place(task) == Place::Running
        });
        assert_eq!(waited, Some(ticks_waited));
        world.conclude(id, Words::Done);
        assert_eq!((world.status(task), world.core.next_alarm()), (Status::Done, None));
    }
}

#[test]
fn a_refused_command_lends_no_environment() {
    let mut world = World::populated();
    world.reboot();
    let steer = SendMessage { manner: Manner::SteerOnly, ..SendMessage::default() };
    assert_eq!(world.send(Person, LEAD, steer).unwrap_err().code, Code::SteerNoTurn);
    assert!(world.core.env(LEAD).is_none());
}

#[test]
fn a_repeated_command_brings_the_environment_for_a_start_that_the_hub_died_in() {
    let mut world = World::new();
    let id = world.child(Person, "new");
    let run = world.agents.pop_first().unwrap().0;
    world.restart();
    world.rouse(Person, id, |_| Ok(())).unwrap();
    world.change(|step| session::vanished(step, id, run, failure())).unwrap();
    assert_eq!(world.session(id).state(), State::Starting);
}

#[test]
fn a_steer_that_is_never_answered_does_not_share_a_success() {
    let mut world = World::populated();
    let task = world.task(Person, WORKER);
    let steer = world.tell(Person, WORKER, Manner::Steer);
    world.conclude(WORKER, Words::Done);
    world.pass(Duration::from_secs(10));
    world.work();
    assert_eq!((world.status(task), world.status(steer)), (Status::Done, Status::Failed));
}

#[test]
fn a_steer_declined_after_a_stop_is_cancelled_and_after_a_hub_stop_is_held() {
    for (hub_stops, status) in [(false, Status::Cancelled), (true, Status::Held)] {
        let mut world = World::populated();
        world.task(Person, WORKER);
        let steer = world.tell(Person, WORKER, Manner::Steer);
        if hub_stops { world.suspend_all() } else { world.stop(Person, WORKER) }.unwrap();
        world.act(WORKER, [Move::AnswerSteer(SteerOutcome::Declined), Move::Die]);
        assert_eq!((world.status(steer), world.session(WORKER).state()), (status, State::Stopped));
    }
}

#[test]
fn a_report_does_not_restart_a_review_box_that_is_being_stopped() {
    let mut world = World::populated();
    let helper = world.child(Agent(BOX), "helper");
    world.task(Agent(BOX), helper);
    world.suspend_all().unwrap();
    world.work();
    assert!(world.agents.is_empty());
}

#[test]
fn an_ancestors_stop_does_not_undo_the_persons() {
    let mut world = World::populated();
    world.task(Person, WORKER);
    world.stop(Person, WORKER).unwrap();
    world.stop(Agent(LEAD), WORKER).unwrap();
    let mail = world.tell(Agent(OUTSIDE), WORKER, Manner::Plain);
    world.run_for(Duration::from_secs(60));
    assert_eq!(world.place(mail), Place::Fresh);
}

#[test]
fn mail_steered_into_a_turn_that_broke_off_is_unread_again() {
    let taken = || Move::AnswerSteer(SteerOutcome::Taken);
    let failed = || Move::End(Ending::Failed(failure()));
    for (signals, moves) in [(false, [failed(), taken()]), (true, [taken(), failed()])] {
        let mut world = World::populated();
        world.task(Person, WORKER);
        if signals {
            world.signal(WORKER, Words::Done);
        }
        let mail = world.tell(Agent(OUTSIDE), WORKER, Manner::Plain);
        world.act(WORKER, moves);
        assert_eq!(world.place(mail), Place::Fresh);
    }
}

#[test]
fn a_blocked_report_about_a_continued_task_goes_when_the_request_is_answered() {
    let mut world = World::populated();
    let task = world.task(Agent(OUTSIDE), WORKER);
    world.conclude(WORKER, Words::Chat);
    world.read_inbox(OUTSIDE).unwrap();
    world.tell(Agent(BOX), WORKER, Manner::Plain);
    world.pass(Duration::from_secs(2));
    world.act(WORKER, [Move::Ask("execute")]);
    assert_eq!((world.status(task), world.session(OUTSIDE).mail.counts.unread), (Status::Blocked, 1));
    world.change(|step| session::answer_request(step, Person, WORKER, None, Choice::Allow, None)).unwrap();
    assert_eq!(world.session(OUTSIDE).mail.counts.unread, 0);
}

#[test]
fn a_held_report_goes_when_the_person_sends_the_task_now() {
    let mut world = World::populated();
    world.task(Person, WORKER);
    let task = world.task(Agent(OUTSIDE), WORKER);
    world.act(WORKER, [Move::Die]);
    assert_eq!((world.status(task), world.session(OUTSIDE).mail.counts.unread), (Status::Held, 1));
    world.send_now(Person, WORKER, task).unwrap();
    assert_eq!(world.session(OUTSIDE).mail.counts.unread, 0);
}

#[test]
fn a_result_read_from_the_spool_by_a_new_hub_waits_for_its_command_to_come_back() {
    let mut world = World::populated();
    world.task(Person, LEAD);
    let task = world.send(Agent(LEAD), WORKER, SendMessage { wait: true, ..SendMessage::default() }).unwrap();
    world.play(WORKER, Move::Proceed);
    world.restart();
    assert_eq!(world.ledger.reports_about(task).unwrap()[0].place, Place::Withheld);
    world.react();
    assert!(world.waiters.is_empty() && world.session(LEAD).run().unwrap().steering.is_empty());
}

#[test]
fn a_wait_is_refused_when_it_closes_the_last_way_out_of_a_wait_for_any() {
    let mut world = World::populated();
    let [_, first, second] = [LEAD, WORKER, BOX].map(|id| (id, world.task(Person, id)));
    world.wait(Agent(LEAD), |_| Ok(Awaited::Any(vec![first, second]))).unwrap();
    let waiting = || SendMessage { task: true, wait: true, ..SendMessage::default() };
    world.send(Agent(WORKER), LEAD, waiting()).unwrap();
    assert_eq!(world.send(Agent(BOX), LEAD, waiting()).unwrap_err().code, Code::Deadlock);
}

#[test]
fn a_boxs_conversation_never_becomes_a_review() {
    let mut world = World::populated();
    world.task(Agent(LEAD), BOX);
    world.conclude(BOX, Words::Ship);
    let talk = world.tell(Agent(WORKER), BOX, Manner::Plain);
    let steer = world.tell(Person, BOX, Manner::Steer);
    let review = world.task(Person, BOX);
    world.send_now(Person, BOX, review).unwrap();
    world.act(BOX, [Move::Proceed, Move::Proceed]);
    assert_eq!([talk, steer, review].map(|id| world.status(id)), [Status::Replied, Status::Replied, Status::Running]);
    world.conclude(BOX, Words::Block);
    assert_eq!(world.session(BOX).turns.task.as_ref().unwrap().verdict, Some(Verdict::Block));
}

#[test]
fn a_refused_setting_is_not_held_against_a_later_resume_or_stop() {
    for stops in [false, true] {
        let mut world = World::populated();
        world.set_policy(Person, WORKER, Policy::All).unwrap();
        world.act(WORKER, [Move::Refuse]);
        assert!(world.session(WORKER).process.error.is_some());
        if stops { world.stop(Person, WORKER) } else { world.resume(Person, WORKER) }.unwrap();
        world.work();
        assert_eq!(world.session(WORKER).process.error, None);
    }
}

#[test]
fn a_wider_policy_answers_an_open_request_only_if_the_driver_confirms_it() {
    for (driver, policy, state) in [
        (Driver::Forwarding, Policy::Ask, State::Blocked),
        (Driver::Refusing, Policy::Ask, State::Blocked),
        (Driver::Confirming, Policy::All, State::Running),
    ] {
        let mut world = World::populated();
        world.drivers.insert(WORKER, driver);
        world.task(Person, WORKER);
        world.act(WORKER, [Move::Ask("execute")]);
        world.set_policy(Person, WORKER, Policy::All).unwrap();
        world.react();
        assert_eq!((world.session(WORKER).policy(), world.session(WORKER).state()), (Some(policy), state));
    }
}

#[test]
fn a_steer_that_the_driver_declines_at_once_is_queued_in_the_same_step() {
    let mut world = World::populated();
    world.drivers.insert(WORKER, Driver::Refusing);
    world.task(Person, WORKER);
    let steer = world.tell(Person, WORKER, Manner::Steer);
    assert_eq!(world.place(steer), Place::Queued);
}

#[test]
fn a_drivers_wish_for_a_new_process_does_not_undo_a_stop() {
    let mut world = World::populated();
    world.change(|step| session::reset(step, Person, WORKER)).unwrap();
    world.stop(Person, WORKER).unwrap();
    world.act(WORKER, [Move::Restart, Move::Die]);
    assert_eq!(world.session(WORKER).state(), State::Stopped);
}

#[test]
fn a_single_use_session_that_is_used_up_answers_what_it_still_held() {
    let mut world = World::new();
    let once =
        NewSession { name: "once".into(), workplace: Workplace::Snapshot(Default::default()), ..NewSession::default() };
    let once = world.create(Person, once).unwrap();
    let [_, held] = [Person, Agent(once)].map(|sender| world.task(sender, once));
    world.act(once, [Move::Proceed]);
    world.act(once, [Move::Die]);
    world.task(Person, once);
    world.work();
    assert!(world.session(once).is_used_up());
    assert_eq!(world.status(held), Status::Cancelled);
}

#[test]
fn an_interruption_is_numbered_after_the_report_that_its_cancel_causes() {
    let mut world = World::populated();
    let task = world.task(Agent(LEAD), WORKER);
    world.act(WORKER, [Move::Dialog, Move::Ask("execute")]);
    let interruption = world.tell(Person, WORKER, Manner::Interrupt);
    assert!(world.ledger.reports_about(task).unwrap().iter().all(|report| report.id < interruption));
    world.work();
    assert_eq!((world.status(task), world.status(interruption)), (Status::Cancelled, Status::Replied));
}

#[test]
fn a_throttled_task_starts_in_time_although_a_parents_mail_wakes_nobody() {
    let mut world = World::populated();
    for _ in 0..LIMITS.wake_limit {
        world.task(Agent(OUTSIDE), WORKER);
        world.conclude(WORKER, Words::Done);
    }
    world.stop(Person, WORKER).unwrap();
    world.work();
    let throttled = world.task(Agent(OUTSIDE), WORKER);
    world.tell(Agent(LEAD), WORKER, Manner::Plain);
    assert!(world.session(WORKER).waiting.as_ref().is_some_and(|why| why.contains("wake_limit")));
    world.run_for(Duration::from_secs(601));
    assert_eq!(world.status(throttled), Status::Replied);
}

#[test]
fn a_notice_and_a_stall_come_on_time_after_the_clock_is_set_back() {
    let mut world = World::populated();
    world.pass(Duration::from_secs(7200));
    let task = world.task(Person, LEAD);
    world.tell(Person, WORKER, Manner::Plain);
    world.conclude(WORKER, Words::Chat);
    world.tell(Caller::Agent(OUTSIDE), WORKER, Manner::Plain);

    let hour = Duration::from_secs(3600);
    world.now = world.now - hour;
    world.core.woke(world.now);
    let followed = world.change(|step| {
        session::follow_clock_back(step, hour);
        Ok(())
    });
    followed.unwrap();

    assert!(world.session(WORKER).turn().is_none());
    world.pass(LIMITS.wake_delay);
    assert!(world.session(WORKER).turn().is_some(), "the notice is late");
    world.pass(STALL_TIMEOUT);
    world.work();
    assert_eq!(world.status(task), Status::Stalled);
}

#[test]
fn an_empty_chat_goes_if_its_editor_does_not_come_back_to_a_new_hub() {
    let mut world = World::new();
    let [forgotten, reopened, used] = ["forgotten", "reopened", "used"].map(|name| {
        let new = NewSession { name: name.into(), is_made_by_editor: true, ..NewSession::default() };
        let id = world.create(Person, new).unwrap();
        world.change(|step| session::open_chat(step, id, ChatId(1), WaitId(1))).unwrap();
        id
    });
    let plain = world.child(Person, "plain");
    world.task(Person, used);
    world.work();
    world.pass(EDITOR_RETURN_TIME * 2);
    world.reboot();
    world.change(|step| session::open_chat(step, reopened, ChatId(1), WaitId(2))).unwrap();
    let mut left_after = |span| {
        world.pass(span);
        world.work();
        [forgotten, reopened, used, plain].map(|id| world.core.session(id).is_ok())
    };
    assert_eq!(left_after(EDITOR_RETURN_TIME / 2), [true; 4]);
    assert_eq!(left_after(EDITOR_RETURN_TIME), [false, true, true, true]);
}
