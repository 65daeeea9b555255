//! `allow`, `deny` and `answer`: someone settles a request that waits.

use std::rc::Rc;

use super::requests::{self, Decider};
use super::{Caller, authority, permits, questions};
use crate::api::wire::{Choice, Decision, Pending, Permission, PermissionId, SessionId};
use crate::base::error::{Code, Error, Result};
use crate::core::policy::Grant;
use crate::core::session::process::Answer;
use crate::core::session::{Step, lanes};

/// The limit of a denial's reason, and of an answer.
const MAX_WORDS_BYTES: usize = 64 << 10;

pub fn answer_request(
    step: &mut Step,
    caller: Caller,
    id: SessionId,
    which: Option<PermissionId>,
    choice: Choice,
    reason: Option<&str>,
) -> Result<Pending> {
    let pending = request_to_answer(step, caller, id, which)?;
    let reason = reason.map(str::trim).filter(|reason| !reason.is_empty());
    if let Some(reason) = reason {
        if choice != Choice::Deny {
            return Err(Error::usage("only a denial takes a reason"));
        }
        require_within_limit(reason.len())?;
        authority::require_authority_outside_review(step, caller, id, "give a reason to")?;
    }
    if choice != Choice::Deny {
        if pending.is_question() {
            let choices = pending.options.join("; ");
            return Err(Error::usage(format!("{} is a question, which takes a choice: {choices}", pending.id))
                .hint(pending.how_to_answer()));
        }
        permits::require_may_allow(step, caller, id, &pending.action)?;
    }

    for request in requests::take(step, id, |open| open.pending.id == pending.id)? {
        let name = step.core.name_of(caller).into();
        let by = Decider::Someone { name, is_person: caller == Caller::Person, reason: reason.map(String::from) };
        requests::decide(step, id, request, choice, by)?;
    }
    lanes::attend(step, id);
    if let Some(reason) = reason {
        let words = format!("A request of the worker's was denied, with this reason: {reason}");
        lanes::note_words_for(step, id, caller, &words);
    }
    if choice == Choice::AllowAlways {
        grant(step, id, &pending)?;
    }
    Ok(pending)
}

fn grant(step: &mut Step, id: SessionId, pending: &Pending) -> Result<()> {
    let mut grants = Grant::needed_for(&pending.action, &permits::of_session(step, id).bounds);
    if grants.is_empty() {
        let why = "the request names no exact command, file or tool";
        return step.note(id, format!("{} is allowed only once, since {why}", pending.id));
    }
    let rules = Rc::make_mut(&mut step.edit(id).rules);
    grants.retain(|grant| !rules.grants.contains(grant));
    rules.grants.extend(grants);
    requests::reconsider(step, id)
}

pub fn answer_question(
    step: &mut Step,
    caller: Caller,
    id: SessionId,
    which: Option<PermissionId>,
    choices: &[String],
) -> Result<Pending> {
    let pending = request_to_answer(step, caller, id, which)?;
    if !pending.is_question() {
        return Err(Error::usage(format!("{} asks for permission, and is no question", pending.id))
            .hint(pending.how_to_answer()));
    }
    authority::require_authority_outside_review(step, caller, id, "answer a question of")?;
    require_within_limit(choices.iter().map(String::len).sum())?;
    let answers = questions::answers(&pending.action.questions, choices)?;
    let said = answers.iter().map(|labels| labels.join(", ")).collect::<Vec<_>>().join("; ");
    for request in requests::take(step, id, |open| open.pending.id == pending.id)? {
        requests::give_answer(step, id, request.key, Answer::ToQuestion(answers.clone()));
    }
    let asked = crate::base::text::clip(&crate::base::text::one_line(&pending.action.title), 500).into_owned();
    lanes::note_words_for(step, id, caller, &format!("The worker asked {asked:?}, and the answer is: {said}"));
    let by = Some(step.core.name_of(caller).into());
    requests::log(step, id, Permission { by, said: Some(said), ..requests::record(&pending, Decision::Answered) })?;
    Ok(pending)
}

/// Without an id there must be exactly one request, so that nothing is allowed unseen.
fn request_to_answer(step: &Step, caller: Caller, id: SessionId, which: Option<PermissionId>) -> Result<Pending> {
    step.core.require_authority(caller, id, "answer the requests of")?;
    let session = step.get(id);
    let name = session.name();
    let matching: Vec<_> =
        session.process.requests().filter(|open| which.is_none_or(|which| which == open.id)).collect();
    match matching[..] {
        [one] if one.answerable => Ok(one.clone()),
        [one] => Err(Error::not_permitted(format!("`{name}` shows a dialog that only the person can deal with"))
            .hint(one.how_to_answer())),
        [] => {
            let which = which.map(|which| format!(" {which}")).unwrap_or_default();
            Err(Error::new(Code::PermissionNotFound, format!("`{name}` has no open request{which}"))
                .hint("lanemux pending"))
        }
        _ => {
            let ids: Vec<_> = matching.iter().map(|open| open.id.to_string()).collect();
            Err(Error::usage(format!("`{name}` has several requests; name one of {}", ids.join(", ")))
                .hint("lanemux pending"))
        }
    }
}

fn require_within_limit(bytes: usize) -> Result<()> {
    if bytes > MAX_WORDS_BYTES {
        return Err(Error::limit(format!("a reason or an answer holds at most {} KiB", MAX_WORDS_BYTES >> 10)));
    }
    Ok(())
}
