//! Beginning a turn, and prompting the agent again within one.

use super::{CutBy, Turn, Unconfirmed};
use crate::api::wire::{Entry, MessageId, Prompt, Rule, SessionId};
use crate::base::error::Result;
use crate::base::text;
use crate::core::reply::footer::{self, MARK};
use crate::core::session::Step;
use crate::core::session::handoff::briefing;
use crate::core::session::limits::accounts;
use crate::core::session::mail::{Kind, Message, Place, attachments, queue, wording};
use crate::core::session::process::Phase;
use crate::core::session::protocol::{Content, Order};

/// A task's footer names this many deny rules.
const MAX_LISTED_RULES: usize = 20;

/// The sender of lanemux's own prompts, in a transcript.
const LANEMUX: &str = "lanemux";

pub(super) fn prompt_record(step: &Step, message: &Message) -> Result<Prompt> {
    let from = match message.sender_name() {
        Some(sender) => Some(sender.into()),
        None if message.is_from_lane || matches!(message.kind, Kind::Notice | Kind::Digest) => Some(LANEMUX.into()),
        None => None,
    };
    let attachments = step.ledger.attachments(message)?.into_iter().map(|attachment| attachment.uri).collect();
    Ok(Prompt { message: message.id, from, text: step.ledger.text(message.id)?, attachments })
}

/// `continues` is the task whose outcome a notice's turn may state.
pub fn begin_turn(step: &mut Step, message: &mut Message, continues: Option<MessageId>) -> Result<()> {
    let id = message.session;
    let mut text = wording::for_agent(message, step.ledger.text(message.id)?);
    if !(message.raw && wording::is_slash_command(&text)) {
        text = briefing::put_before(step, id, text)?;
    }
    let turn = open_turn(step, message, continues)?;
    let (content, footer) = (attachments::content(step, message, text)?, footer(step, id, &turn));
    step.order(id, Order::Prompt { turn: turn.number, content, footer, nonce: turn.nonce });
    Ok(())
}

fn footer(step: &Step, id: SessionId, turn: &Turn) -> Option<String> {
    let footer = if turn.review { footer::for_review(turn.nonce?) } else { footer::for_task(turn.nonce?) };
    Some(footer + &warning_of_deny_rules(step, id))
}

/// A turn that the person started in the agent's own interface is a task without a footer.
pub fn typed(step: &mut Step, id: SessionId, text: String) -> Result<()> {
    if !step.get(id).run().is_some_and(|run| matches!(run.phase, Phase::Idle { .. }) && !run.is_exiting()) {
        return step.note(id, format!("the person typed: {text}"));
    }
    let message = Message { raw: true, ..queue::compose(step, id, Kind::Task, None, &text)? };
    let mut message = queue::accept(step, message, &text, None)?;
    let session = step.edit(id);
    session.mail.written_to = true;
    session.mail.waking.by_peers.clear();
    let turn = open_turn(step, &mut message, None)?;
    step.order(id, Order::Prompt { turn: turn.number, content: Content::default(), footer: None, nonce: None });
    Ok(())
}

fn open_turn(step: &mut Step, message: &mut Message, continues: Option<MessageId>) -> Result<Turn> {
    let id = message.session;
    let now = step.now;
    let is_task = message.kind == Kind::Task;
    let wants_footer = step.get(id).settings.harness.footer && !message.raw && (is_task || continues.is_some());
    let nonce = if wants_footer { Some(step.nonce()) } else { None };
    if let Some(nonce) = nonce {
        step.ledger.open_signal(step.get(id).name(), nonce)?;
    }
    let number = step.get(id).turns.count + 1;
    let record = prompt_record(step, message)?;
    let is_command = message.raw && wording::is_slash_command(&record.text);
    let prompted = step.log(id, Some(number), Entry::Prompt(record))?;
    message.turn = Some(number);
    message.nonce = nonce;
    queue::place(step, message, Place::Running)?;

    let review = message.review || (is_task && step.is_review_box(id));
    let session = step.edit(id);
    let turn = Turn {
        number,
        message: message.id,
        kind: message.kind,
        review,
        nonce,
        continues,
        context_lost: session.context.lost,
        prompted,
        heard_at: now,
        is_command,
        ..Turn::default()
    };
    session.turns.count = number;
    enter_turn(step, id, turn.clone());
    Ok(turn)
}

/// Makes it the session's running turn, whether it is new or goes on after it was cut short.
fn enter_turn(step: &mut Step, id: SessionId, turn: Turn) {
    let asks_the_model = !turn.is_command;
    let session = step.edit(id);
    session.reviews.forget_ship();
    session.handoffs.failed.clear();
    session.context.used = true;
    if turn.kind == Kind::Task {
        session.context.lost = false;
    }
    if let Some(run) = session.process.run_mut() {
        run.phase = Phase::Turn(Box::new(turn));
        run.prompted = true;
    }
    if asks_the_model {
        accounts::begin_try(step, id);
    }
}

pub(super) fn continue_turn(step: &mut Step, message: &mut Message, mut turn: Turn) -> Result<()> {
    let id = message.session;
    if let Some(nonce) = turn.nonce {
        step.ledger.open_signal(step.get(id).name(), nonce)?;
    }
    let cause = match turn.cut_by {
        CutBy::Limit => "A usage limit",
        CutBy::Outage => "An outage of your provider",
        CutBy::Reboot => "A restart of the machine",
    };
    let mut text = format!(
        "{MARK} {cause} cut your work short. You had been given this:\n\n{}",
        wording::quote(&wording::for_agent(message, step.ledger.text(message.id)?))
    );
    for (joined, _) in &turn.joined {
        let steer = wording::for_agent(&step.ledger.message(*joined)?, step.ledger.text(*joined)?);
        text += &format!("\n\nAnd then this:\n\n{}", wording::quote(&steer));
    }
    text += "\n\nGo on from where the work stands. Check what is done already, and do not do that again.";

    let briefed = briefing::put_before(step, id, text.clone())?;
    let content = attachments::content(step, message, briefed)?;
    record_further_prompt(step, id, &mut turn, text)?;
    turn.questions = 0;
    turn.context_lost |= step.get(id).context.lost;
    queue::place(step, message, Place::Running)?;
    let order = Order::Prompt { turn: turn.number, content, footer: footer(step, id, &turn), nonce: turn.nonce };
    enter_turn(step, id, turn);
    step.order(id, order);
    Ok(())
}

/// The question is part of the same turn, so nothing that is queued can come between.
pub(super) fn ask_for_verdict(step: &mut Step, id: SessionId, mut turn: Turn, ship: Option<Unconfirmed>) -> Result<()> {
    let text = if turn.questions == 0 { footer::question() } else { footer::repeated_question(turn.nonce) };
    record_further_prompt(step, id, &mut turn, text.clone())?;
    turn.questions += 1;
    turn.is_answering = true;
    turn.unconfirmed = turn.unconfirmed.or(ship);
    step.order(id, Order::Prompt { turn: turn.number, content: text.into(), footer: None, nonce: turn.nonce });
    step.set_phase(id, Phase::Turn(Box::new(turn)));
    Ok(())
}

/// The end of a task's footer, which spares the model a try at what it will be denied.
fn warning_of_deny_rules(step: &Step, id: SessionId) -> String {
    let mut listed: Vec<&Rule> = Vec::new();
    for rule in step.core.deny_rules(id) {
        if listed.len() < MAX_LISTED_RULES && !listed.contains(&rule) {
            listed.push(rule);
        }
    }
    if listed.is_empty() {
        return String::new();
    }
    let listed: Vec<_> = listed.iter().map(|rule| format!("`{}`", text::clip(&rule.to_string(), 120))).collect();
    format!(" The person's deny rules forbid these, in any form: {}.", listed.join(", "))
}

/// Puts a prompt of lanemux's own in the transcript, as more of this turn.
pub(super) fn record_further_prompt(step: &mut Step, id: SessionId, turn: &mut Turn, text: String) -> Result<()> {
    let record = Prompt { message: turn.message, from: Some(LANEMUX.into()), text, attachments: Vec::new() };
    let prompted = step.log(id, Some(turn.number), Entry::Prompt(record))?;
    turn.prompt_again(prompted, step.now);
    Ok(())
}
