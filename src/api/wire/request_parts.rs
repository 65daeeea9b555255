//! The parts of a request that depend on where it is served, and what kind of request it is.

use super::{AnswerWhen, Beginning, Env, LaneRequest, Request, ServersOf, conceal_servers};
use crate::base::time::Time;

impl Request {
    /// The sessions and lanes that it names. The first says which machine it is for.
    pub fn names_mut(&mut self) -> Vec<&mut String> {
        use Request::*;
        match self {
            Create(new) => match &mut new.beginning {
                Beginning::Fork(original) => vec![original, &mut new.name],
                Beginning::Fresh | Beginning::Adopt(_) => vec![&mut new.name],
            },
            Search(search) => search.session.iter_mut().collect(),
            Gate(gate) => gate.session.iter_mut().collect(),
            Lane(lane) => lane.names_mut(),
            Send(send) => vec![&mut send.name],
            Log(query) => vec![&mut query.name],
            Inbox(query) => query.name.iter_mut().collect(),
            Harvest(query) => {
                let targets = query.targets.iter_mut().flatten().map(|target| &mut target.name);
                query.names.iter_mut().chain(targets).collect()
            }
            Digest { name, .. } | Pending { name } => name.iter_mut().collect(),
            Delete { names, .. } | RehearseDelete { names, .. } | Stop { names } | Resume { names, .. } => {
                names.iter_mut().collect()
            }
            Show { name }
            | Queue { name }
            | SendNow { name, .. }
            | Withdraw { name, .. }
            | Answer { name, .. }
            | Choose { name, .. }
            | Cancel { name }
            | CancelMessage { name, .. }
            | OpenChat { name, .. }
            | CloseChat { name, .. }
            | Equip { name, .. }
            | Reset { name }
            | Handoff { name, .. }
            | Tag { name, .. }
            | Set { name, .. }
            | Terminal { name, .. } => vec![name],
            List { .. } | Ls { .. } | Events { .. } | Usage(_) | MarkRead { .. } | Signalled { .. } => Vec::new(),
            Identify | HubStatus | HubRestart | HubStop | Lifeline => Vec::new(),
            Relayed(_) | Depart { .. } | VisitedHosts | Collect(_) | MarkCopiesRead { .. } => Vec::new(),
        }
    }

    /// Takes out what must not be stored: the values that `--env` gave, and those of an editor's MCP servers.
    pub fn take_variables(&mut self, now: Time) -> Env {
        let new = match self {
            Self::Create(new) => &mut **new,
            Self::Lane(LaneRequest::Add(lane)) => &mut lane.worker,
            Self::Lane(LaneRequest::Retry(retry)) => return std::mem::take(&mut retry.variables),
            Self::Resume { variables, .. } => return std::mem::take(variables),
            Self::Equip { servers, .. } => return conceal_servers(servers, ServersOf::Editor),
            _ => return Env::default(),
        };
        let mut variables = std::mem::take(&mut new.variables);
        new.equipment.note_given(&variables, now);
        variables.extend(&conceal_servers(&mut new.equipment.editors_servers, ServersOf::Editor));
        variables
    }

    /// When its wait is to end.
    pub fn deadline_mut(&mut self) -> Option<&mut Time> {
        match self {
            Self::Send(send) => send.until.as_mut(),
            Self::Harvest(query) => query.until.as_mut(),
            Self::Inbox(query) => query.until.as_mut(),
            Self::Lane(LaneRequest::Wait { until, .. }) => until.as_mut(),
            Self::Create(new) => match &mut new.answer_when {
                AnswerWhen::Ready { deadline } => deadline.as_mut(),
                AnswerWhen::Created => None,
            },
            _ => None,
        }
    }

    /// Restates its times for a clock that shows `now` where the sender's showed `sent_at`.
    pub fn follow_clock(&mut self, sent_at: Time, now: Time) {
        if let Some(until) = self.deadline_mut() {
            *until = now + until.since(sent_at);
        }
        if let Self::Usage(query) = self
            && let Some(since) = &mut query.since
        {
            *since = now - sent_at.since(*since);
        }
    }

    /// Its answer is the same whoever asks.
    pub fn is_open_to_all(&self) -> bool {
        use Request::*;
        matches!(
            self,
            List { .. }
                | Ls { .. }
                | Show { .. }
                | Log(_)
                | Search(_)
                | Events { .. }
                | Queue { .. }
                | Pending { .. }
                | Usage(_)
                | Lane(LaneRequest::List { .. } | LaneRequest::Show { .. })
                | Signalled { .. }
                | HubStatus
                | HubRestart
                | Lifeline
        )
    }

    /// It changes nothing and waits for nothing, so nothing is lost by giving up on it.
    pub fn is_single_look(&self) -> bool {
        match self {
            Self::List { watch } | Self::Lane(LaneRequest::List { watch }) => !watch,
            Self::Log(query) => !query.follow,
            Self::Events { .. } | Self::HubRestart => false,
            _ => self.is_open_to_all(),
        }
    }

    /// It may start an agent or a job.
    pub fn needs_env(&self) -> bool {
        use Request::*;
        match self {
            Create(_) | Send(_) | SendNow { .. } | Resume { .. } | Handoff { .. } | Digest { .. } | Terminal { .. } => {
                true
            }
            Delete { .. } | RehearseDelete { .. } | Gate(_) | HubRestart | Depart { .. } | Equip { .. } => true,
            Lane(lane) => {
                use LaneRequest::*;
                matches!(lane, Add(_) | Retry(_) | Remove { .. } | Land { .. })
            }
            _ => false,
        }
    }
}

impl LaneRequest {
    fn names_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Add(new) => std::iter::once(&mut new.worker.name).chain(&mut new.after).collect(),
            Self::Retry(retry) => retry.name.iter_mut().chain(retry.after.iter_mut().flatten()).collect(),
            Self::Show { name } => vec![name],
            Self::Wait { names, .. } | Self::Cancel { names } | Self::Remove { names, .. } | Self::Land { names } => {
                names.iter_mut().collect()
            }
            Self::List { .. } => Vec::new(),
        }
    }
}
