//! Where a message goes.

use super::access::Standing::{self, Ancestor, Peer, Person};
use super::message::{Kind, Place, Priority};
use super::run::Cancel;
use super::state::Agent;
use super::{Caller, Step};
use crate::api::wire::Manner::{self, Interrupt, Plain, Steer, SteerOnly};
use crate::api::wire::{MAX_MESSAGE_BYTES, MessageId, SendMessage, SessionId, check_attachments, message_too_long};
use crate::base::error::{Code, Error, Result};

/// A session may have this many waiting and unread messages. Reports are exempt, because nobody could be told that one
/// was refused.
pub const MAX_BACKLOG: usize = 100_000;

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

/// `/compact` is a slash command, and `/etc/hosts is wrong` is not.
pub(super) fn is_slash_command(text: &str) -> bool {
    let word = text.strip_prefix('/').and_then(|rest| rest.split(char::is_whitespace).next());
    word.is_some_and(|word| word.starts_with(char::is_alphabetic) && !word.contains(['/', '.']))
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

impl Step<'_> {
    pub fn send(&mut self, caller: Caller, send: &SendMessage) -> Result<MessageId> {
        let session = self.core.find(&send.name)?;
        let id = session.id;
        check_text_and_labels(send)?;
        if let Some(first) = self.repeat_of(id, send)? {
            return Ok(first);
        }
        if session.leaving {
            return Err(Error::new(Code::SessionNotFound, format!("`{}` is being removed", send.name)));
        }
        session.require_not_used_up()?;
        if session.counts.queued_or_held() + session.counts.unread >= MAX_BACKLOG {
            let full = format!("`{}` has {MAX_BACKLOG} messages waiting or unread, which is the limit", send.name);
            return Err(Error::limit(full).hint(format!("lanemux queue {0}; lanemux inbox {0}", send.name)));
        }

        let (route, raw) = self.choose_route(caller, id, send)?;
        if route != Route::Inbox {
            self.core.require_room_to_start(id)?;
        }
        let kind = match route {
            Route::Inbox => Kind::Mail,
            Route::Talk | Route::SteerOnly => Kind::Talk,
            _ => Kind::Task,
        };
        if route == Route::Interrupt {
            // This may send a report, and messages are stored in the order of their ids.
            self.cancel_turn(id, Cancel::Asked)?;
        }
        let mut message = self.compose(id, kind, self.core.sender(caller, id), &send.text)?;
        self.attach(&mut message, &send.attachments)?;
        message.raw = raw;
        if kind != Kind::Mail && !(raw && send.text.starts_with('/')) {
            self.note_words_for(id, caller, &send.text);
        }
        message.steer_only = route == Route::SteerOnly;
        if let Some(class) = send.class {
            message.class = class;
        }
        if let Some(thread) = &send.thread {
            message.thread = thread.clone();
        }
        if route == Route::Interrupt {
            message.priority = Priority::Interrupt;
        }
        let session = self.edit(id);
        session.written_to = true;
        if caller == Caller::Person {
            session.waking.by_peers.clear();
        }

        let steers = route == Route::SteerOnly || (route == Route::Steer && self.check_steer(id, false).is_ok());
        if steers {
            message.place = Place::Steering;
        }
        let message = self.accept(message, &send.text, send.id.as_deref())?;
        if steers {
            self.steer(&message, Place::Queued)?;
        }
        Ok(message.id)
    }

    fn repeat_of(&self, id: SessionId, send: &SendMessage) -> Result<Option<MessageId>> {
        let Some(key) = &send.id else { return Ok(None) };
        let Some(message) = self.ledger.message_with_key(id, key)? else { return Ok(None) };
        let first = message.id;
        if self.ledger.text(first)? != send.text || self.ledger.attachments(&message)? != send.attachments {
            return Err(Error::new(
                Code::UsageIdReused,
                format!("--id {key} was already used for other text, as {first}"),
            )
            .hint("give a new --id to a new message"));
        }
        Ok(Some(first))
    }

    /// The route, and whether the text goes to the agent bare.
    fn choose_route(&self, caller: Caller, id: SessionId, send: &SendMessage) -> Result<(Route, bool)> {
        let session = self.get(id);
        if session.agent == Agent::External {
            return Ok((Route::Inbox, false));
        }
        let sender = self.core.standing(caller, id);
        let command = is_slash_command(&send.text);
        // Quoting makes a peer's slash harmless, so that is refused only where it would start a task.
        let raw = send.raw || (command && sender != Peer);
        let rules_reach = if sender == Peer { self.require_rules_reach_peer(caller, id) } else { Ok(()) };
        let within_reach = session.settings.policy <= self.core.reach(caller) && rules_reach.is_ok();
        let route = route(Case {
            sender,
            manner: send.manner,
            task: send.task || raw,
            review_box: self.is_review_box(id),
            within_reach,
            opening: !session.written_to || (sender == Ancestor && session.is_quiet()),
        });
        if route == Route::SteerOnly {
            self.check_steer(id, sender != Person)?;
        }
        if raw || (command && route == Route::Task) {
            self.require_authority_outside_review(caller, id, "send a slash command or --raw to")?;
        }
        if route == Route::Refuse {
            return Err(self.core.lack_of_authority(caller, session.name(), "interrupt"));
        }
        if raw || matches!(route, Route::Task | Route::Interrupt) {
            let policy = session.settings.policy;
            self.core.require_reach(
                caller,
                policy,
                &format!("give a task to `{}`, which has `{policy}`", send.name),
            )?;
            rules_reach?;
        }
        Ok((route, raw))
    }
}
