//! What must hold whenever the hub is at rest, and what must hold in the end. The rules about single orders are the
//! witness's.

use std::rc::Rc;
use std::time::Duration;

use super::agent::{PUSH, Words};
use super::ledger::Memory;
use super::witness::{CONTINUATION, Witness, tags};
use super::world::{LIMITS, World};
use crate::api::wire::{Class, Decision, Entry, EventKind, OnLimit, Policy, SessionId, Status, TurnResult, Verdict};
use crate::core::reply::footer;
use crate::core::session::mail::{Counts, Kind};
use crate::core::session::process::Agent;
use crate::core::session::process::Phase;
use crate::core::session::protocol::Order;
use crate::core::session::{self, Core, Ledger, Message, Place, Session, Step};

/// All of the core that a step which fails must leave as it was.
pub fn snapshot(core: &Core) -> impl PartialEq + use<> {
    let envs: Vec<_> = core.envs.all.iter().map(|(owner, env)| (owner.clone(), Rc::as_ptr(env))).collect();
    (core.sessions.clone(), core.accounts.clone(), core.names.clone(), core.alarms.clone(), envs)
}

pub fn check(world: &mut World) {
    let messages = world.ledger.tables.borrow().messages.clone();
    assert!(world.core.sessions.keys().eq(world.ledger.tables.borrow().sessions.keys()));
    assert_eq!(world.core.accounts, world.ledger.tables.borrow().accounts);
    for session in world.core.sessions() {
        let own: Vec<_> = messages.iter().map(|message| &**message).filter(|own| own.session == session.id).collect();
        it_is_stored(world, session);
        a_refused_policy_is_not_kept(world, session);
        deny_rules_are_kept(world, session);
        counts_match_the_ledger(session, &own);
        each_message_in_flight_is_held_by_the_run(session, &own);
        no_turn_goes_on_past_a_budget(world, session);
        waiting_work_is_started(world, session, &own);
        no_old_ship_shows(world, session, &own);
        own.iter().for_each(|message| stuck_reports_are_still_true(world, message));
    }
    for message in &messages {
        let Some(seq) = message.result else { continue };
        assert_eq!(message.place, Place::Ended, "{} has a result, and goes on", message.id);
        let earlier = world.fates.insert(message.id, seq);
        if earlier != Some(seq) {
            let result = |seq| world.ledger.result(seq).unwrap().unwrap();
            the_fate_is_earned(world, message, earlier.map(result), &result(seq));
        }
    }
    nothing_is_due_before_the_alarm(world);
}

/// When the agent was last heard counts from a hub's start anyway, so it need not be.
fn it_is_stored(world: &World, session: &Session) {
    let mut stored = Session::clone(&world.ledger.tables.borrow().sessions[&session.id]);
    let heard_at = session.turn().map(|turn| turn.heard_at).or(session.process.wake().map(|wake| wake.heard_at));
    if let Some((stored, heard_at)) = stored.process.run_mut().zip(heard_at) {
        *stored.phase.silent_since() = heard_at;
    }
    assert_eq!(stored, *session, "the ledger lags behind the core");
}

/// Half of "a refused command granted nothing". Whether the core or the agent refuses a `set`, the old policy stays.
fn a_refused_policy_is_not_kept(world: &World, session: &Session) {
    let Some(policies) = world.witness.policies.get(&session.id) else { return };
    assert_eq!(
        session.settings.confirmed.policy, policies.confirmed,
        "the policy is not the one that was last confirmed"
    );
    assert_eq!(session.policy(), Some(policies.in_force()), "the wrong policy is in force");
}

/// The other half. Any `set` that is unanswered may yet be refused, so nothing may be allowed on the strength of it:
/// not by the session's policy, and not by its agent for a descendant. One step can hold both a request and a
/// confirmation, so this is checked inside steps, after each report.
pub fn no_request_is_allowed_beyond_the_policy(core: &Core, ledger: &Memory, witness: &mut Witness) {
    let log = &ledger.tables.borrow().log;
    for record in &log[witness.records_checked..] {
        let (asker, piece) = &**record;
        let Entry::Permission(request) = &piece.entry else { continue };
        if request.decision != Decision::Allowed {
            continue;
        }
        assert_ne!(request.tool_kind, "question", "a question was allowed, and not answered");
        assert!(
            request.title != PUSH || !core.has_deny_rules(*asker),
            "{} was allowed against a deny rule",
            request.id
        );
        let granter = match request.by.as_deref().unwrap() {
            "person" => continue,
            "policy" => *asker,
            name => core.find(name).unwrap().id,
        };
        let Some(policies) = witness.policies.get(&granter) else { continue };
        let needed = match &*request.tool_kind {
            "read" => Policy::ReadOnly,
            "edit" => Policy::Edits,
            _ => Policy::All,
        };
        let in_force = policies.in_force();
        assert!(needed <= in_force, "{} was allowed under `{in_force}`", request.id);
    }
    witness.records_checked = log.len();
}

fn deny_rules_are_kept(world: &World, session: &Session) {
    if !world.core.has_deny_rules(session.id) {
        return;
    }
    assert!(
        session.process.requests().all(|open| open.action.title != PUSH),
        "a request that a rule denies is left open"
    );
    let is_settled = session.run().is_some() && !session.is_changing();
    assert!(
        !is_settled || session.settings.confirmed.must_ask,
        "an agent with deny rules may be in a mode that does not ask"
    );
}

fn counts_match_the_ledger(session: &Session, own: &[&Message]) {
    let mut counted = Counts::default();
    own.iter().for_each(|message| counted.tally(message, 1));
    assert_eq!(session.mail.counts, counted, "the counts have drifted from the ledger");
}

fn each_message_in_flight_is_held_by_the_run(session: &Session, own: &[&Message]) {
    let (turn, steers) = (session.turn(), session.run().map_or(&[][..], |run| &run.steering));
    let set_aside: Vec<_> = own.iter().filter(|message| message.cut_short.is_some()).collect();
    assert!(
        set_aside.iter().all(|message| message.is_queued_or_held() && session.turns.cut_short.contains(&message.id))
    );
    assert_eq!(set_aside.len(), session.turns.cut_short.len());
    let open_turns = set_aside.iter().map(|message| &message.cut_short.as_ref().unwrap().turn).chain(turn);
    for (place, mut held) in [
        (Place::Running, turn.iter().map(|turn| turn.message).collect::<Vec<_>>()),
        (Place::Joined, open_turns.flat_map(|turn| &turn.joined).map(|(message, _)| *message).collect()),
        (Place::Steering, steers.iter().map(|steer| steer.message).collect()),
    ] {
        held.sort();
        let placed = own.iter().filter(|message| message.place == place).map(|message| message.id);
        assert!(placed.eq(held), "a message is {place} in no turn");
    }
}

fn no_turn_goes_on_past_a_budget(world: &World, session: &Session) {
    let spent = |holder: &Session| -> u64 {
        [&holder.spending.usage, &holder.spending.descendants_usage]
            .into_iter()
            .flatten()
            .filter_map(|usage| usage.tokens)
            .sum()
    };
    if world
        .core
        .lineage(session.id)
        .any(|holder| holder.spending.budget.tokens.is_some_and(|most| spent(holder) > most))
    {
        let is_exiting = session.run().is_some_and(|run| run.is_exiting());
        assert!(is_exiting || session.turn().is_none_or(|turn| turn.cancel.is_some()), "a turn runs past a budget");
    }
}

/// A session that waits out limits begins nothing during a pause, and after one it begins only if no other is trying.
pub fn no_work_begins_in_a_pause(step: &Step, session: &Session, order: &Order) {
    let Order::Prompt { content, .. } = order else { return };
    let text = content.to_text();
    let begins_work = text.contains(CONTINUATION) || !(text.is_empty() || text.starts_with(footer::MARK));
    let Some((_, pause)) = step.core.pause_of(session).filter(|_| begins_work && session.on_limit() == OnLimit::Wait)
    else {
        return;
    };
    assert!(pause.until <= step.now, "work began during a pause");
    let began_after_pause = |id: &&SessionId| step.get(**id).turn().is_some_and(|turn| turn.heard_at == step.now);
    let waiters = pause.trying.iter().filter(began_after_pause).filter(|id| step.get(**id).on_limit() == OnLimit::Wait);
    assert!(waiters.count() <= 1 || pause.ends_at.is_none(), "several sessions try at one reset");
}

fn waiting_work_is_started(world: &World, session: &Session, own: &[&Message]) {
    let is_free = match &session.process.agent {
        Agent::External => false,
        Agent::Stopped(_) => world.core.env(session.id).is_some(),
        Agent::Live(run) => {
            let is_asking = !run.requests.is_empty() || !run.steering.is_empty();
            matches!(run.phase, Phase::Idle { .. }) && !session.is_changing() && !is_asking
        }
    };
    let is_throttled = session.mail.waking.by_peers.len() >= LIMITS.wake_limit;
    let account = world.core.accounts.get(session.account());
    let is_limited = account.is_some_and(|account| {
        account.pause.is_some() || account.window.as_ref().is_some_and(|window| window.expires > world.now)
    });
    let is_held_back = session.waiting.is_some()
        && (is_limited
            || session.handoffs.brief.is_some()
            || session.spending.over_budget.is_some()
            || session.process.lacks_place);
    for message in own.iter().filter(|message| message.place == Place::Queued) {
        let has_reason = is_held_back || (is_throttled && message.is_from_peer());
        assert!(!is_free || has_reason, "an idle session leaves {} waiting", message.id);
        assert!(session.waiting.is_some() || session.run().is_some(), "`ls` does not say why {} waits", message.id);
    }
    if is_free
        && !is_held_back
        && session.run().is_some()
        && session.mail.counts.waking > 0
        && !world.core.waits.is_reading_mail(session.id)
    {
        assert!(world.core.alarms.contains_key(&session.id), "an idle session will never hear of its mail");
    }
}

fn no_old_ship_shows(world: &World, session: &Session, own: &[&Message]) {
    let Some(task) = session.harvestable(world.now).filter(|task| task.verdict == Some(Verdict::Ship)) else { return };
    for later in own.iter().filter(|message| message.id > task.message && message.kind == Kind::Task) {
        let blocks = later.result.and_then(|seq| world.ledger.result(seq).unwrap()?.verdict) == Some(Verdict::Block);
        let is_open = later.is_queued_or_held() || later.place == Place::Running;
        // A steer shares the verdict of the review that it joined, which may be an earlier one.
        let host = later.carrier.map(|host| world.ledger.message(host).unwrap().kind);
        assert!(!is_open && (!blocks || host == Some(Kind::Task)), "a SHIP shows in spite of {}", later.id);
    }
}

fn stuck_reports_are_still_true(world: &World, report: &Message) {
    let Some(about) = report.about.filter(|_| report.is_unread() || report.place == Place::Withheld) else { return };
    let told = world.ledger.result(about.result).unwrap().unwrap().status;
    if matches!(told, Status::Blocked | Status::Held) {
        assert_eq!(world.status(about.message), told, "{} would wake its reader for nothing", report.id);
    }
}

fn the_fate_is_earned(world: &World, message: &Message, earlier: Option<TurnResult>, result: &TurnResult) {
    let id = message.id;
    if let Some(earlier) = earlier {
        let was_open = matches!(earlier.status, Status::Replied | Status::Question | Status::Review);
        assert!(was_open && result.channel.is_some(), "{id} has two fates");
    }
    if !result.status.is_failure() && !matches!(message.kind, Kind::Notice | Kind::Digest) {
        let had = tags(&world.ledger.text(id).unwrap()).iter().all(|tag| world.witness.received.contains(tag));
        assert!(had, "{id} is {} although its agent never had it", result.status);
    }

    let turn = (message.session, result.turn.unwrap_or(0));
    let stated = world.witness.stated.get(&turn).map_or(&[][..], Vec::as_slice);
    assert!(result.channel.is_none() || !stated.is_empty(), "{id} has an outcome that nobody stated");
    if result.verdict == Some(Verdict::Ship) {
        assert!(stated.contains(&Words::Ship), "{id} has a SHIP that its agent did not state");
        assert!(world.witness.finished.contains(&turn), "{id} has a SHIP from a turn that did not end well");
    }
    let is_latest_task =
        world.core.session(message.session).is_ok_and(|own| own.turns.task.iter().any(|t| t.message == id));
    if message.review && (is_latest_task || message.carrier.is_none()) && result.exit_code() == 0 {
        assert_eq!(result.verdict, Some(Verdict::Ship), "the review {id} passes with no SHIP");
    }

    let sender = message.from.as_ref().filter(|sender| world.core.session(sender.id).is_ok());
    if sender.is_some() && message.about.is_none() && !message.steer_only {
        let reports = world.ledger.reports_about(id).unwrap();
        let told = reports.iter().filter(|report| report.about.is_some_and(|about| Some(about.result) == result.seq));
        assert_eq!(told.count(), 1, "the sender of {id} was not told once");
    }
}

/// Advances every session at the last moment before the next alarm, and takes that back.
fn nothing_is_due_before_the_alarm(world: &mut World) {
    let quiet = world.core.next_alarm().map_or(Duration::from_secs(86_400), |at| at.since(world.now));
    let (tables, ids) = (world.ledger.tables.borrow().clone(), Vec::from_iter(world.core.sessions.keys().copied()));
    let mut step = world.core.step(&world.ledger, world.now + (quiet - Duration::from_millis(1)));
    ids.into_iter().for_each(|id| step.touch(id));
    let effects = session::settle(&mut step).unwrap();
    step.undo();
    let after = world.ledger.tables.replace(tables.clone());
    let is_same = after.events.len() == tables.events.len() && after.messages == tables.messages;
    let moved: Vec<_> = after.messages.iter().filter(|message| !tables.messages.contains(message)).collect();
    assert!(effects.is_empty() && is_same, "the core has something to do, and no alarm for it: {effects:?} {moved:?}");
}

/// For a world whose sessions have all been resumed, and left to finish.
pub fn check_the_end(world: &World) {
    assert!(world.waiters.is_empty(), "a sender still waits: {:?}", world.waiters);
    let tables = world.ledger.tables.borrow();
    for message in &tables.messages {
        let (id, session) = (message.id, world.core.session(message.session).ok());
        match message.place {
            Place::Ended if message.kind == Kind::Notice => {}
            Place::Ended => {
                assert!(message.result.is_some(), "{id} ended with no result");
                let ends = tables.events.iter().filter(|event| event.event == EventKind::Result);
                let own = ends.filter_map(|event| event.result.as_ref()).filter(|result| result.message == Some(id));
                assert!(own.skip(1).all(|later| later.channel.is_some()), "{id} has two fates");
            }
            Place::Read => {
                let had = tags(&world.ledger.text(id).unwrap()).iter().all(|tag| world.witness.received.contains(tag));
                assert!(had, "{id} counts as read although its agent never had it");
            }
            Place::Announced => {}
            Place::Fresh | Place::Withheld if session.is_none() => {}
            Place::Fresh if message.class == Class::Fyi => {}
            // Nobody can be woken in these.
            Place::Fresh if session.is_some_and(|own| own.process.agent == Agent::External || own.spec.single_use) => {}
            place => panic!("{id} has no fate: it is still {place}"),
        }
    }
}
