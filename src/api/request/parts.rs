//! The fields of a request that are rewritten on its way to a handler. A row of the table names them with these methods.

use std::path::PathBuf;

use crate::api::wire::{
    AnswerWhen, Beginning, Env, Equipment, Files, McpServers, NewSession, RuleChange, ServersOf, Strings,
    conceal_servers,
};
use crate::base::time::Time;

#[derive(Default)]
pub struct Parts<'a> {
    /// The sessions and lanes that it names. The first says which machine it is for.
    pub names: Vec<&'a mut String>,
    /// When its wait is to end.
    pub deadline: Option<&'a mut Time>,
    /// How far back it looks.
    since: Option<&'a mut Time>,
    /// When it is to take effect.
    later: Option<&'a mut Time>,
    /// It asks to be told of later changes too, so it is more than a look.
    pub is_watch: bool,
    /// What `--env` gave.
    variables: Option<&'a mut Env>,
    /// An editor's.
    servers: Option<&'a mut McpServers>,
    equipment: Option<&'a mut Equipment>,
    /// These four hold paths as the person typed them.
    pub cwd: Option<&'a mut PathBuf>,
    pub files: Option<&'a mut Files>,
    pub origin: Option<&'a mut Option<PathBuf>>,
    pub rules: Option<&'a mut RuleChange>,
}

impl<'a> Parts<'a> {
    pub(super) fn names(mut self, names: &'a mut impl Strings) -> Self {
        self.names.extend(names.strings());
        self
    }

    pub(super) fn deadline(self, deadline: &'a mut Option<Time>) -> Self {
        Self { deadline: deadline.as_mut(), ..self }
    }

    pub(super) fn since(self, since: &'a mut Option<Time>) -> Self {
        Self { since: since.as_mut(), ..self }
    }

    pub(super) fn later(self, at: &'a mut Option<Time>) -> Self {
        Self { later: at.as_mut(), ..self }
    }

    pub(super) fn cwd(self, cwd: &'a mut PathBuf) -> Self {
        Self { cwd: Some(cwd), ..self }
    }

    pub(super) fn watch(self, is_watch: &mut bool) -> Self {
        Self { is_watch: *is_watch, ..self }
    }

    pub(super) fn variables(self, variables: &'a mut Env) -> Self {
        Self { variables: Some(variables), ..self }
    }

    pub(super) fn servers(self, servers: &'a mut McpServers) -> Self {
        Self { servers: Some(servers), ..self }
    }

    pub(super) fn files(self, files: &'a mut Files) -> Self {
        Self { files: Some(files), ..self }
    }

    pub(super) fn origin(self, origin: &'a mut Option<PathBuf>) -> Self {
        Self { origin: Some(origin), ..self }
    }

    pub(super) fn rules(self, rules: &'a mut RuleChange) -> Self {
        Self { rules: Some(rules), ..self }
    }

    pub(super) fn new_session(mut self, new: &'a mut NewSession) -> Self {
        if let Beginning::Fork(original) = &mut new.beginning {
            self.names.push(original);
        }
        if let AnswerWhen::Ready { deadline } = &mut new.answer_when {
            self.deadline = deadline.as_mut();
        }
        self.cwd = Some(&mut new.cwd);
        self.equipment = Some(&mut new.equipment);
        self.names(&mut new.name).variables(&mut new.variables).rules(&mut new.rules)
    }

    /// Takes out what must not be stored: the values that `--env` gave, and those of an editor's MCP servers.
    pub fn take_variables(mut self, now: Time) -> Env {
        let mut variables = self.variables.map(std::mem::take).unwrap_or_default();
        if let Some(equipment) = self.equipment {
            equipment.note_given(&variables, now);
            self.servers = Some(&mut equipment.editors_servers);
        }
        if let Some(servers) = self.servers {
            variables.extend(&conceal_servers(servers, ServersOf::Editor));
        }
        variables
    }

    /// Restates the request's times for a clock that shows `now` where the sender's showed `sent_at`.
    pub fn follow_clock(self, sent_at: Time, now: Time) {
        for until in self.deadline.into_iter().chain(self.later) {
            *until = now + until.since(sent_at);
        }
        if let Some(since) = self.since {
            *since = now - sent_at.since(*since);
        }
    }
}
