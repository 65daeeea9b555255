//! What the core shows of itself. Nothing here changes anything.

use super::mail::{Message, Place};
use super::protocol::{EFFORT, Offer};
use super::{Caller, Core, Ledger, Session};
use crate::api::wire::{
    AgentDetails, Budget, Details, MessageId, MessageView, OptionView, Pending, SessionView, State, Status, TurnResult,
};
use crate::base::error::{Code, Error, Result};
use crate::base::time::Time;

impl Core {
    pub fn view(&self, session: &Session, now: Time) -> SessionView {
        let state = session.state();
        let task = session.harvestable(now);
        let option = |key: &str| {
            let offer = session.settings.offers.iter().find(|offer| offer.key == key && !offer.current.is_empty());
            let offered = offer.map(|offer| &offer.current);
            let chosen = session.settings.confirmed.options.get(key);
            let shown = if session.run().is_none() { chosen.or(offered) } else { offered.or(chosen) };
            shown.cloned()
        };
        let is_run_by_lanemux = session.policy().is_some();
        let paused_until =
            self.pause_of(session).map(|(_, pause)| pause.until).filter(|until| is_run_by_lanemux && *until > now);
        let has_met_pause = paused_until.is_some() && paused_until == session.limit.announced_until;
        let waiting = match (&session.waiting, session.process.failed_start()) {
            (Some(why), _) => Some(why.clone()),
            (None, Some(error)) => Some(error.to_string()),
            (None, None) if has_met_pause && state == State::Idle => Some(self.pause_wording(session)),
            (None, None) => None,
        };
        SessionView {
            name: session.spec.name.clone(),
            host: None,
            harness: session.spec.harness.clone(),
            transport: session.spec.transport,
            state,
            review_box: session.is_review_box(now),
            status: match task.map_or(Status::None, |task| task.status) {
                Status::Running if state == State::Blocked => Status::Blocked,
                status => status,
            },
            summary: task.and_then(|task| task.summary.clone()),
            verdict: task.and_then(|task| task.verdict),
            updated_at: session.updated_at,
            since: session.published.1,
            heard_at: session.turn().map(|turn| turn.heard_at).or(session.process.wake().map(|wake| wake.heard_at)),
            queued: session.mail.counts.queued_or_held(),
            held: session.mail.counts.held,
            unread: session.mail.counts.unread,
            waiting,
            tags: session.live_tags(now),
            cwd: session.spec.cwd.clone(),
            parent: session.parent.and_then(|id| Some(self.sessions.get(&id)?.spec.name.clone())),
            pid: session.run().and_then(|run| run.pid),
            policy: session.policy(),
            model: option("model"),
            mode: option("mode"),
            branch: session.spec.worktree.as_ref().and_then(|worktree| worktree.branch.clone()),
            usage: session.spending.usage.clone(),
            last_review: session.reviews.last_verdict(),
            subject: session.reviews.subject.clone(),
            limited_until: session.limit.until.or(paused_until),
            on_limit: if is_run_by_lanemux { Some(session.on_limit()) } else { None },
            budget: if session.spending.budget == Budget::default() { None } else { Some(session.spending.budget) },
            parked: session.process.is_parked(),
            sandbox: session.spec.is_confined,
        }
    }

    pub fn details(&self, session: &Session, now: Time) -> Details {
        Details {
            session: self.view(session, now),
            worktree: session.spec.worktree.clone(),
            rules: self.rules_in_force(session, session.is_review_box(now)),
            project: session.spec.project.clone(),
            options_for_editors: session.options_for_editors(now),
            agent: agent_details(session),
        }
    }

    /// The message's result, or how it stands until it has one.
    pub fn result_of(&self, ledger: &dyn Ledger, message: &Message) -> Result<TurnResult> {
        let session = self.session(message.session);
        let request = session.as_ref().ok().and_then(|session| request_blocking(session, message)).cloned();
        if message.result.is_some() && request.is_none() {
            return self.stored_result(ledger, message);
        }
        let status = if request.is_some() { Status::Blocked } else { message.open_status().unwrap_or(Status::None) };
        let session = session?;
        Ok(TurnResult {
            turn: message.turn,
            request,
            error: if status == Status::Held { self.exceeded_budget(session.id) } else { None },
            limited_until: if status == Status::Queued { session.limit.until } else { None },
            ..TurnResult::new(session.name(), Some(message.id), status)
        })
    }

    /// The result of a message that has one.
    pub(super) fn stored_result(&self, ledger: &dyn Ledger, message: &Message) -> Result<TurnResult> {
        let stored = message.result.map(|seq| ledger.result(seq)).transpose()?.flatten();
        stored.ok_or_else(|| Error::new(Code::StoreDamaged, format!("the result of {} is missing", message.id)))
    }

    /// The request that holds up the turn which this message is queued behind.
    pub fn request_ahead_of(&self, message: &Message) -> Option<Pending> {
        if message.place != Place::Queued {
            return None;
        }
        self.sessions.get(&message.session)?.process.requests().next().cloned()
    }

    pub fn message_view(ledger: &dyn Ledger, message: &Message) -> Result<MessageView> {
        Ok(MessageView {
            id: message.id,
            from: message.sender_name().map(String::from),
            class: message.class,
            thread: message.thread.clone(),
            text: ledger.text(message.id)?,
            at: message.at,
            result: match message.about {
                Some(about) => ledger.result(about.result)?,
                None => message.result_elsewhere.as_deref().cloned(),
            },
            read: message.place == Place::Read,
            held: message.place == Place::Held,
        })
    }

    /// While a review box's turn runs, its own inbox is empty.
    pub fn hides_mail(&self, caller: Caller, session: &Session, now: Time) -> bool {
        caller == Caller::Agent(session.id) && session.is_review_box(now) && session.turn().is_some()
    }

    /// The caller's reports of this result, which it need not read once it has the result itself.
    pub fn reports_of(
        &self,
        ledger: &dyn Ledger,
        caller: Caller,
        about: MessageId,
        result: &TurnResult,
    ) -> Result<Vec<MessageId>> {
        let Some(reader) = caller.session() else { return Ok(Vec::new()) };
        let reports = ledger.reports_about(about)?.into_iter().filter(|report| {
            let told = report.about.is_some_and(|about| !about.ended || Some(about.result) <= result.seq);
            // A visitor's report counts as read once its own hub has a copy, which may well be unread.
            let may_be_unread =
                report.place != Place::Read || self.session(reader).is_ok_and(|own| own.remote.visitor.is_some());
            report.session == reader && may_be_unread && told
        });
        Ok(reports.map(|report| report.id).collect())
    }
}

pub(super) fn option_views(session: &Session) -> Vec<OptionView> {
    let option = |offer: &Offer| {
        let chosen = &session.settings.confirmed.options;
        let chosen = chosen.get(&offer.key).or(chosen.get(EFFORT).filter(|_| offer.is_effort));
        let value = chosen.filter(|_| session.run().is_none()).unwrap_or(&offer.current).clone();
        OptionView { key: offer.key.clone(), value, choices: offer.choices.clone(), is_effort: offer.is_effort }
    };
    session.settings.offers.iter().map(option).collect()
}

/// The hub adds what only the configuration knows.
fn agent_details(session: &Session) -> AgentDetails {
    let equipment = &session.spec.equipment;
    AgentDetails {
        agent_session: session.context.id.clone().filter(|_| session.context.inheritance.is_none()),
        open_command: None,
        options: option_views(session),
        mcp: equipment.mcp.iter().chain(equipment.editors_servers.keys()).cloned().collect(),
        env: equipment.variable_names.clone(),
        add_dirs: session.rules.add_dirs.clone(),
    }
}

/// The request that blocks the turn which this message is part of. A task that already has a result is blocked too,
/// while the turn that continues it is.
fn request_blocking<'a>(session: &'a Session, message: &Message) -> Option<&'a Pending> {
    let turn = session.turn()?;
    let has_joined = turn.joined.iter().any(|(joined, _)| *joined == message.id);
    let is_in_turn = turn.message == message.id || turn.continues == Some(message.id) || has_joined;
    if is_in_turn { session.process.requests().next() } else { None }
}
