//! What can be known from outside the core: the texts that were sent, and the orders and reports that passed between it
//! and the agents. Each text carries a tag, `<7>`, by which it is recognised in whatever prompt it ends up in.

use std::collections::{BTreeMap, BTreeSet};

use super::agent::Words;
use crate::api::wire::{Entry, MessageId, Policy, RunId, SessionId};
use crate::base::time::Time;
use crate::core::reply::footer;
use crate::core::session::Priority;
use crate::core::session::protocol::{Ending, Order, Piece, Report, SteerOutcome};
use crate::core::session::{Caller, Message, Session, handoff::briefing};

pub type Tag = usize;

pub fn tags(text: &str) -> Vec<Tag> {
    text.split('<').skip(1).filter_map(|rest| rest.split_once('>')?.0.parse().ok()).collect()
}

pub const CONTINUATION: &str = "A usage limit cut your work short";

/// The brief of a handoff quotes earlier tasks, which is not to send them again.
fn without_brief(text: String) -> String {
    match text.split_once(&format!("\n{}\n\n", briefing::END)) {
        Some((_, prompt)) => prompt.into(),
        None => text,
    }
}

fn is_notice(text: &str) -> bool {
    text.starts_with("[inbox]")
}

/// The traffic with one agent process.
#[derive(Clone, Default)]
struct Line {
    is_ready: bool,
    turn: Option<u64>,
    /// Unanswered steers, each with the turn that it was meant for.
    offered: BTreeMap<MessageId, (String, Option<u64>)>,
    /// Mail put into the latest turn, with no word from the model since.
    unconfirmed: Vec<Tag>,
}

/// What the traffic says of a session's policy.
#[derive(Clone, Copy)]
pub struct Policies {
    /// The one that it was created with, was given while stopped, or whose change its agent confirmed.
    pub confirmed: Policy,
    /// The one that its agent has been asked to take, and has not answered about.
    wanted: Option<Policy>,
}

impl Policies {
    pub fn in_force(self) -> Policy {
        match self.wanted {
            Some(wanted) => wanted.min(self.confirmed),
            None => self.confirmed,
        }
    }
}

#[derive(Clone, Default)]
pub struct Witness {
    /// The sender of each text, by its tag.
    senders: Vec<Caller>,
    lines: BTreeMap<RunId, Line>,
    /// What an agent may have acted on, and must never be given again.
    delivered: BTreeSet<Tag>,
    /// What an agent has had, as far as anyone can tell.
    pub received: BTreeSet<Tag>,
    /// What each turn of each session has stated, and the turns whose latest prompt ended well.
    pub stated: BTreeMap<(SessionId, u64), Vec<Words>>,
    pub finished: BTreeSet<(SessionId, u64)>,
    /// The turns whose latest prompt ended at a usage limit.
    limited: BTreeSet<(SessionId, u64)>,
    /// The message that the person is putting into a turn with Send now.
    pub vouched: Option<MessageId>,
    /// Stopped by the person, and given nothing to run since.
    pub dormant: BTreeSet<SessionId>,
    pub launches: usize,
    /// External sessions have none.
    pub policies: BTreeMap<SessionId, Policies>,
    /// How many records of the transcript have been searched for allowed requests.
    pub records_checked: usize,
    /// The turn that each nonce was given to.
    nonces: BTreeMap<String, (SessionId, u64)>,
}

impl Witness {
    pub fn new_text(&mut self, sender: Caller) -> String {
        self.senders.push(sender);
        format!("<{}>", self.senders.len() - 1)
    }

    pub fn handed_over(&mut self, tags: Vec<Tag>) {
        self.delivered.extend(&tags);
        self.received.extend(tags);
    }

    /// The texts have been sent again with `retry`, by this caller.
    pub fn allow_again(&mut self, tags: &[Tag], sender: Caller) {
        for tag in tags {
            self.delivered.remove(tag);
            self.senders[*tag] = sender;
        }
    }

    /// Takes [`Self::allow_again`] back, for a retry that has made no message.
    pub fn forbid_again(&mut self, before: &Self, tags: &[Tag]) {
        for tag in tags {
            self.delivered.extend(before.delivered.get(tag));
            self.senders[*tag] = before.senders[*tag];
        }
    }

    /// The session has this policy with no agent to ask, because it is new or stopped.
    pub fn given_policy(&mut self, session: SessionId, policy: Policy) {
        self.policies.insert(session, Policies { confirmed: policy, wanted: None });
    }

    fn set_wanted_policy(&mut self, session: SessionId, wanted: Option<Policy>) {
        if let Some(policies) = self.policies.get_mut(&session) {
            policies.wanted = wanted;
        }
    }

    pub fn launched(&mut self, session: SessionId, run: RunId) {
        assert!(!self.dormant.contains(&session), "a session that the person stopped was started again");
        self.lines.insert(run, Line::default());
        self.launches += 1;
    }

    /// `running` is the message of the session's turn.
    pub fn ordered(&mut self, session: &Session, running: &Option<Message>, run: RunId, order: &Order, now: Time) {
        let Some(line) = self.lines.get_mut(&run) else { return };
        let text = match order {
            Order::Prompt { turn, content, nonce, .. } => {
                let text = without_brief(content.to_text());
                let was_limited = self.limited.remove(&(session.id, *turn));
                assert_eq!(text.contains(CONTINUATION), was_limited, "only a turn that a limit cut short goes on so");
                self.nonces.extend(nonce.map(|nonce| (nonce.to_string(), (session.id, *turn))));
                assert!(line.turn.replace(*turn).is_none(), "two prompts are in flight");
                assert!(line.is_ready, "a prompt went to an agent that is not ready");
                self.finished.remove(&(session.id, *turn));
                // The question on a verdict is more of the same turn, and a typed turn was not the core's to start.
                if text.starts_with(footer::MARK) {
                    return;
                }
                line.unconfirmed.clear();
                if !text.is_empty() {
                    assert!(line.offered.is_empty(), "a turn began while a steer was unanswered");
                    let is_first = running
                        .as_ref()
                        .is_some_and(|own| matches!(own.priority, Priority::Interrupt | Priority::Person));
                    assert!(is_first || session.mail.counts.persons == 0, "a message ran ahead of the person's");
                }
                text
            }
            Order::Steer { content, message } => {
                let text = content.to_text();
                assert!(
                    line.turn.is_some() && session.process.requests().next().is_none(),
                    "no turn could take this steer"
                );
                let is_persons =
                    !is_notice(&text) && tags(&text).iter().any(|tag| self.senders[*tag] == Caller::Person);
                if !is_persons && self.vouched != Some(*message) {
                    assert!(!session.is_review_box(now), "another agent's words went into a review box's turn");
                    assert_eq!(session.mail.counts.persons, 0, "an agent steered ahead of the person");
                }
                text
            }
            Order::Reset(_) => {
                assert!(line.turn.is_none(), "a reset was begun under a running turn");
                return line.is_ready = false;
            }
            Order::Configure(settings) => return self.set_wanted_policy(session.id, Some(settings.policy)),
            Order::Kill => return self.set_wanted_policy(session.id, None),
            _ => return,
        };
        let text = &text;
        for tag in tags(text) {
            let is_out =
                line.unconfirmed.contains(&tag) || line.offered.values().any(|(text, _)| tags(text).contains(&tag));
            assert!(!is_out && !self.delivered.contains(&tag), "<{tag}> was delivered twice");
        }
        match order {
            Order::Steer { message, .. } => drop(line.offered.insert(*message, (text.clone(), line.turn))),
            _ if is_notice(text) => line.unconfirmed = tags(text),
            _ => self.handed_over(tags(text)),
        }
    }

    pub fn signalled(&mut self, session: SessionId, run: RunId, turn: u64, words: Words) {
        self.stated.entry((session, turn)).or_default().push(words);
        self.received.extend(&self.lines[&run].unconfirmed);
    }

    pub fn reported(&mut self, session: SessionId, run: RunId, report: &Report) {
        if let Report::Record(Piece { entry: Entry::Reply { text }, .. }) = report {
            for (_, turn) in self.nonces.iter().filter(|(nonce, _)| text.contains(*nonce)) {
                self.stated.entry(*turn).or_default().push(Words::Done);
            }
        }
        let Some(line) = self.lines.get_mut(&run) else { return };
        match report {
            Report::Ready { .. } => line.is_ready = true,
            Report::Configured => {
                if let Some(wanted) = self.policies[&session].wanted {
                    self.given_policy(session, wanted);
                }
            }
            Report::Refused(_) => self.set_wanted_policy(session, None),
            Report::Record(Piece { turn: Some(turn), entry: Entry::Reply { text }, .. })
                if line.turn == Some(*turn) =>
            {
                let all = [Words::Done, Words::Review, Words::Question, Words::Ship, Words::Block];
                let words = all.into_iter().find(|words| words.text() == text);
                self.stated.entry((session, *turn)).or_default().extend(words);
                let mail = std::mem::take(&mut line.unconfirmed);
                self.handed_over(mail);
            }
            Report::Steered { message, outcome } => {
                let (text, turn) = line.offered.remove(message).unwrap_or_default();
                match outcome {
                    SteerOutcome::Declined => {}
                    SteerOutcome::Taken if is_notice(&text) && line.turn == turn => {
                        line.unconfirmed.extend(tags(&text))
                    }
                    SteerOutcome::Taken if is_notice(&text) => self.received.extend(tags(&text)),
                    SteerOutcome::Taken | SteerOutcome::OwnTurn => self.handed_over(tags(&text)),
                }
            }
            Report::Ended { turn, ending, .. } if line.turn == Some(*turn) => {
                line.turn = None;
                if matches!(ending, Ending::Limited(..)) {
                    self.limited.insert((session, *turn));
                }
                if *ending == Ending::Finished {
                    self.finished.insert((session, *turn));
                    self.received.extend(&line.unconfirmed);
                }
            }
            Report::Exited(_) => {
                let unanswered = line.offered.values().filter(|(text, _)| !is_notice(text));
                self.delivered.extend(unanswered.flat_map(|(text, _)| tags(text)));
                self.lines.remove(&run);
                self.set_wanted_policy(session, None);
            }
            _ => {}
        }
    }
}
