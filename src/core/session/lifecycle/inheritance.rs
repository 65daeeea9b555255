//! A session that begins with another's context: a conversation that it adopts, or a fork of a session.

use crate::api::wire::{Beginning, Budget, Cap, NewSession, Program, RuleChange, SessionId, SpendingChange, Transport};
use crate::base::error::{Code, Error, Result};
use crate::base::text::clip;
use crate::core::session::handoff::briefing;
use crate::core::session::process::{Context, Inheritance};
use crate::core::session::{Caller, Core, Step};

const MAX_ID_BYTES: usize = 1024;

impl Core {
    /// Fills in a request for a fork from the original session, and gives that session too.
    pub fn describe_fork(&self, caller: Caller, original: &str, new: NewSession) -> Result<(SessionId, NewSession)> {
        let session = self.find(original)?;
        if caller != Caller::Agent(session.id) {
            self.require_authority(caller, session.id, "fork")?;
        }
        session.require_own_agent()?;
        if session.spec.single_use {
            return Err(Error::usage(format!("`{original}` was made by `lanemux review`, for one verdict")));
        }
        let spec = &session.spec;
        let Budget { cost, tokens } = session.spending.budget;
        let spending =
            SpendingChange { on_limit: session.limit.choice, cost: cost.map(Cap::At), tokens: tokens.map(Cap::At) };
        let is_terminal = spec.transport == Transport::Pty;
        let fork = NewSession {
            program: Program::from_arguments(Some(spec.harness.clone()), spec.argv.clone(), is_terminal),
            is_review_box: spec.harness.ends_with(crate::api::review_box::HARNESS_SUFFIX),
            cwd: spec.cwd.clone(),
            policy: Some(session.policy_in_force()),
            rules: RuleChange {
                add: crate::api::wire::Rules {
                    allow: session.rules.own.allow.clone(),
                    deny: self.deny_rules(session.id).into_iter().cloned().collect(),
                },
                add_dirs: session.rules.add_dirs.clone(),
                ask_timeout: Some(session.rules.ask_timeout),
                spending,
                ..RuleChange::default()
            },
            settings: session.settings.confirmed.options.clone(),
            equipment: spec.equipment.clone(),
            ..new
        };
        Ok((session.id, fork))
    }
}

/// For a session that is being created.
pub(super) fn inherit_context(step: &mut Step, id: SessionId, beginning: &Beginning) -> Result<()> {
    match beginning {
        Beginning::Fresh => Ok(()),
        Beginning::Adopt(conversation) => adopt(step, id, conversation),
        Beginning::Fork(original) => fork(step, id, step.core.find(original)?.id),
    }
}

fn adopt(step: &mut Step, id: SessionId, conversation: &str) -> Result<()> {
    // A terminal program would take a leading dash for a flag.
    if !(1..=MAX_ID_BYTES).contains(&conversation.len()) || conversation.starts_with('-') {
        return Err(Error::usage(format!("`{}` cannot be the id of a conversation", clip(conversation, 80))));
    }
    if let Some(owner) = step.core.sessions().find(|other| other.context.id.as_deref() == Some(conversation)) {
        let owner = owner.name();
        return Err(Error::new(Code::SessionExists, format!("that conversation is the session `{owner}` already"))
            .hint(format!("lanemux fork {owner} {}", step.get(id).name())));
    }
    let inheritance = Some(Inheritance::Adopted);
    step.edit(id).context = Context { id: Some(conversation.into()), used: true, inheritance, ..Context::default() };
    Ok(())
}

fn fork(step: &mut Step, id: SessionId, original: SessionId) -> Result<()> {
    let (own, other) = (step.get(id), step.get(original));
    // The original may itself be a fork that has had no prompt yet.
    let mut preface = other.context.preface.clone().map(|earlier| earlier + "\n\n").unwrap_or_default();
    preface += &format!(
        "[fork] You are a copy of the session `{}`, which goes on by itself. You are `{}`, and work in {}.",
        other.name(),
        own.name(),
        own.spec.cwd.display()
    );
    if own.spec.cwd != other.spec.cwd {
        preface += &format!(" Change nothing in {} any more.", other.spec.cwd.display());
    }
    let record = match &other.context.inheritance {
        Some(Inheritance::Forked { record }) => record.clone(),
        _ => briefing::record_of_work(step, original)?,
    };
    // A terminal program would resume the original's conversation, and not copy it.
    let can_be_copied = other.context.used && other.spec.transport == Transport::Acp;
    let context = Context {
        id: other.context.id.clone().filter(|_| can_be_copied),
        used: can_be_copied,
        inheritance: Some(Inheritance::Forked { record }),
        preface: Some(preface),
        is_instructed: other.context.is_instructed,
        ..Context::default()
    };
    let note = format!("forked from `{}`", other.name());
    step.edit(id).context = context;
    step.note(id, note)
}

/// The agent is ready, with the inherited context if `resumed`. Gives the error with which its start has to fail.
pub fn settle(step: &mut Step, id: SessionId, resumed: bool) -> Option<Error> {
    let context = &mut step.edit(id).context;
    match context.inheritance.take() {
        Some(Inheritance::Adopted) if !resumed => {
            return Some(Error::new(Code::ConversationNotFound, "the agent could not take up that conversation"));
        }
        Some(Inheritance::Forked { record }) if !resumed => {
            context.used = false;
            context.is_instructed = false;
            if let Some(preface) = &mut context.preface
                && !record.is_empty()
            {
                *preface += &format!(
                    " What is quoted below is the record of its work, for your information. Your own task follows \
                     it.\n{record}[end of fork]"
                );
            }
        }
        _ => {}
    }
    None
}
