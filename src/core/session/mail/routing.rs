//! Where a message goes.

use super::{Kind, MAX_BACKLOG, Place, Priority, attachments, holding, queue, reports, wording};
use crate::api::wire::Manner::{self, Interrupt, Plain, Steer, SteerOnly};
use crate::api::wire::{MAX_MESSAGE_BYTES, MessageId, SendMessage, SessionId, check_attachments, message_too_long};
use crate::base::error::{Code, Error, Result};
use crate::core::session::access::Standing::{self, Ancestor, Peer, Person};
use crate::core::session::access::{authority, permits};
use crate::core::session::process::Agent;
use crate::core::session::turns::{Cancel, cancelling, steering};
use crate::core::session::{Caller, Step, lanes};

const MAX_LABEL_BYTES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Route {
    Task,
    /// Cancel the running turn, then run next.
    Interrupt,
    /// Into the running turn, else a task.
    Steer,
    /// Into the running turn, else an error.
    SteerOnly,
    /// A turn of its own, behind the review.
    Talk,
    Inbox,
    /// A peer has asked to interrupt.
    Refuse,
}

struct Case {
    sender: Standing,
    manner: Manner,
    /// The sender asked for a task, in so many words or with a command.
    task: bool,
    review_box: bool,
    /// The sender's policy and rules allow as much as the session's do.
    within_reach: bool,
    /// This is the session's first message, or it is an ancestor's and no turn runs or waits.
    opening: bool,
}

/// The first row that matches decides. Only the person steers with `Steer`: from an agent, it counts as `Plain`. No
/// agent interrupts a review box: its message waits behind the review.
#[rustfmt::skip]
fn route(case: Case) -> Route {
    match case {
        Case { manner: SteerOnly, .. }                                   => Route::SteerOnly,
        Case { sender: Person, manner: Plain, .. }                       => Route::Task,
        Case { sender: Person, manner: Steer, .. }                       => Route::Steer,
        Case { sender: Person, manner: Interrupt, .. }                   => Route::Interrupt,

        Case { review_box: true, opening: true, within_reach: true, .. } => Route::Task,
        Case { review_box: true, sender: Ancestor, task: true, .. }      => Route::Task,
        Case { review_box: true, .. }                                    => Route::Talk,

        Case { sender: Ancestor, manner: Interrupt, .. }                 => Route::Interrupt,
        Case { sender: Peer, manner: Interrupt, .. }                     => Route::Refuse,
        Case { opening: true, within_reach: true, .. }                   => Route::Task,
        Case { task: true, .. }                                          => Route::Task,
        Case { .. }                                                      => Route::Inbox,
    }
}

fn check_text_and_labels(send: &SendMessage) -> Result<()> {
    if send.text.len() > MAX_MESSAGE_BYTES {
        return Err(message_too_long());
    }
    check_attachments(&send.attachments)?;
    if send.text.trim().is_empty() && send.attachments.is_empty() {
        return Err(Error::usage("the message is empty"));
    }
    for (flag, label) in [("--thread", &send.thread), ("--id", &send.id)] {
        let fits = |label: &String| (1..=MAX_LABEL_BYTES).contains(&label.len()) && !label.contains(['\n', '\r']);
        if let Some(label) = label
            && !fits(label)
        {
            return Err(Error::limit(format!("{flag} takes one line of 1 to {MAX_LABEL_BYTES} bytes")));
        }
    }
    Ok(())
}

pub fn send(step: &mut Step, caller: Caller, send: &SendMessage) -> Result<MessageId> {
    let session = step.core.find(&send.name)?;
    let id = session.id;
    check_text_and_labels(send)?;
    if let Some(first) = repeat_of(step, id, send)? {
        return Ok(first);
    }
    if session.process.leaving {
        return Err(Error::new(Code::SessionNotFound, format!("`{}` is being removed", send.name)));
    }
    session.require_not_used_up()?;
    if session.mail.counts.queued_or_held() + session.mail.counts.unread >= MAX_BACKLOG {
        let full = format!("`{}` has {MAX_BACKLOG} messages waiting or unread, which is the limit", send.name);
        return Err(Error::limit(full).hint(format!("lanemux queue {0}; lanemux inbox {0}", send.name)));
    }

    let (route, raw) = choose_route(step, caller, id, send)?;
    if route != Route::Inbox {
        step.core.require_room_to_start(id)?;
    }
    let kind = match route {
        Route::Inbox => Kind::Mail,
        Route::Talk | Route::SteerOnly => Kind::Talk,
        _ => Kind::Task,
    };
    if route == Route::Interrupt {
        // This may send a report, and messages are stored in the order of their ids.
        cancelling::cancel_turn(step, id, Cancel::Asked)?;
    }
    let mut message = queue::compose(step, id, kind, step.core.sender(caller, id), &send.text)?;
    attachments::attach(step, &mut message, &send.attachments)?;
    message.raw = raw;
    if kind != Kind::Mail && !(raw && send.text.starts_with('/')) {
        lanes::note_words_for(step, id, caller, &send.text);
    }
    message.steer_only = route == Route::SteerOnly;
    message.class = send.class.unwrap_or_default();
    message.thread = send.thread.clone().unwrap_or(message.thread);
    if route == Route::Interrupt {
        message.priority = Priority::Interrupt;
    }
    let session = step.edit(id);
    session.mail.written_to = true;
    if caller == Caller::Person {
        session.mail.waking.by_peers.clear();
    }

    let steers = route == Route::SteerOnly || (route == Route::Steer && steering::check(step, id, false).is_ok());
    if steers {
        message.place = Place::Steering;
    }
    let message = queue::accept(step, message, &send.text, send.id.as_deref())?;
    if steers {
        steering::steer(step, &message, Place::Queued)?;
    }
    Ok(message.id)
}

fn repeat_of(step: &Step, id: SessionId, send: &SendMessage) -> Result<Option<MessageId>> {
    let Some(key) = &send.id else { return Ok(None) };
    let Some(message) = step.ledger.message_with_key(id, key)? else { return Ok(None) };
    let first = message.id;
    if step.ledger.text(first)? != send.text || step.ledger.attachments(&message)? != send.attachments {
        return Err(Error::new(Code::UsageIdReused, format!("--id {key} was already used for other text, as {first}"))
            .hint("give a new --id to a new message"));
    }
    Ok(Some(first))
}

/// The route, and whether the text goes to the agent bare.
fn choose_route(step: &Step, caller: Caller, id: SessionId, send: &SendMessage) -> Result<(Route, bool)> {
    let session = step.get(id);
    if session.process.agent == Agent::External {
        return Ok((Route::Inbox, false));
    }
    let sender = step.core.standing(caller, id);
    let command = wording::is_slash_command(&send.text);
    // A peer's message is quoted, so its slash runs no command. It is refused only if it would start a task.
    let raw = send.raw || (command && sender != Peer);
    let rules_reach = if sender == Peer { permits::require_rules_reach_peer(step, caller, id) } else { Ok(()) };
    let within_reach = session.settings.confirmed.policy <= step.core.reach(caller) && rules_reach.is_ok();
    let route = route(Case {
        sender,
        manner: send.manner,
        task: send.task || raw,
        review_box: step.is_review_box(id),
        within_reach,
        opening: !session.mail.written_to || (sender == Ancestor && session.is_quiet()),
    });
    if route == Route::SteerOnly {
        steering::check(step, id, sender != Person)?;
    }
    if raw || (command && route == Route::Task) {
        authority::require_authority_outside_review(step, caller, id, "send a slash command or --raw to")?;
    }
    if route == Route::Refuse {
        return Err(step.core.lack_of_authority(caller, session.name(), "interrupt"));
    }
    if raw || matches!(route, Route::Task | Route::Interrupt) {
        let policy = session.settings.confirmed.policy;
        step.core.require_reach(caller, policy, &format!("give a task to `{}`, which has `{policy}`", send.name))?;
        rules_reach?;
    }
    Ok((route, raw))
}

/// Puts a waiting message into the running turn if that can be steered, and otherwise at the front of the queue.
pub fn send_now(step: &mut Step, caller: Caller, id: SessionId, message: MessageId) -> Result<()> {
    step.core.require_person(caller, "use Send now")?;
    let mut message = holding::waiting_message(step, id, message)?;
    step.edit(id).mail.waking.by_peers.clear();
    reports::retract(step, message.id)?;
    // A review needs a verdict, which a turn that is mere conversation does not give.
    let suits_turn = !message.review || step.get(id).turn().is_some_and(|turn| turn.review);
    if suits_turn && message.cut_short.is_none() && steering::check(step, id, false).is_ok() {
        let back = message.place;
        queue::place(step, &mut message, Place::Steering)?;
        return steering::steer(step, &message, back);
    }
    message.priority = Priority::Interrupt;
    queue::place(step, &mut message, Place::Queued)
}
