//! Matching rules against a request. In doubt, a deny rule matches and an allow rule does not.

use std::cell::OnceCell;

use super::shell::{self, Reading};
use crate::api::wire::{Action, McpTool, Rule, ToolKind, is_plain_host};

/// A request, as rules see it. Its command is read when a rule first needs that.
pub struct Subject<'a> {
    action: &'a Action,
    reading: OnceCell<Reading>,
    /// `None` for an address whose host cannot be read.
    hosts: Vec<Option<String>>,
}

#[derive(PartialEq)]
pub enum Denial<'a> {
    By(&'a Rule),
    /// The request does not show enough to tell whether a deny rule applies.
    Possible,
    None,
}

impl<'a> Subject<'a> {
    pub fn new(action: &'a Action) -> Self {
        Self { action, reading: OnceCell::new(), hosts: action.urls.iter().map(|url| host_of(url)).collect() }
    }

    pub fn reading(&self) -> Option<&Reading> {
        let command = self.action.command.as_ref()?;
        Some(self.reading.get_or_init(|| shell::read(command)))
    }

    pub fn denial<'r>(&self, deny: &[&'r Rule]) -> Denial<'r> {
        if let Some(rule) = deny.iter().find(|rule| self.is_denied_by(rule)) {
            return Denial::By(rule);
        }
        if !deny.is_empty() && (self.is_unreadable() || deny.iter().any(|rule| self.may_be_denied_by(rule))) {
            return Denial::Possible;
        }
        Denial::None
    }

    fn is_denied_by(&self, rule: &Rule) -> bool {
        match rule {
            Rule::Command(words) => self.reading().is_some_and(|reading| reading.contains(words)),
            Rule::Mcp { .. } => self.calls(rule),
            Rule::Fetch(denied) => self.hosts.iter().flatten().any(|host| is_at_or_below(host, denied)),
        }
    }

    fn is_unreadable(&self) -> bool {
        match self.reading() {
            Some(reading) => self.action.truncated || reading.is_uncertain(),
            None => self.action.kind == ToolKind::Execute && self.action.mcp.is_none(),
        }
    }

    fn may_be_denied_by(&self, rule: &Rule) -> bool {
        match rule {
            Rule::Command(words) => self.reading().is_some_and(|reading| reading.may_contain(words)),
            Rule::Mcp { .. } => false,
            Rule::Fetch(_) if self.hosts.is_empty() => self.action.kind == ToolKind::Fetch,
            Rule::Fetch(_) => self.action.truncated || self.hosts.contains(&None),
        }
    }

    /// The rules that together allow all of a request that runs no command.
    pub fn allowance(&self, allow: &[&Rule]) -> Option<Vec<Rule>> {
        if self.action.mcp.is_some() {
            let is_for_it = |rule: &&&Rule| self.calls(rule) && !self.may_call_another_server(rule);
            return allow.iter().find(is_for_it).map(|rule| vec![Rule::clone(rule)]);
        }
        let mut used = Vec::new();
        for part in self.fetches()? {
            let rule = *allow.iter().find(|rule| covers(rule, &part))?;
            if !used.contains(rule) {
                used.push(rule.clone());
            }
        }
        if used.is_empty() { None } else { Some(used) }
    }

    /// A rule for each host that the request names, if fetching is all that it does.
    pub fn fetches(&self) -> Option<Vec<Rule>> {
        if self.action.kind.changes_files() || self.action.kind == ToolKind::Execute {
            return None;
        }
        self.hosts.iter().map(|host| host.clone().map(Rule::Fetch)).collect()
    }

    /// Under a rule for all of `db`, the name `db_admin_drop` may as well be the tool `drop` of a server `db_admin`.
    fn may_call_another_server(&self, rule: &Rule) -> bool {
        let Rule::Mcp { server, tool: None } = rule else { return false };
        match &self.action.mcp {
            Some(McpTool::Joined { joined }) => joined.bytes().skip(server.len() + 1).any(|byte| b"_-".contains(&byte)),
            Some(McpTool::Named { tool, .. }) => tool.contains("__"),
            None => false,
        }
    }

    fn calls(&self, rule: &Rule) -> bool {
        let (Rule::Mcp { server, tool }, Some(called)) = (rule, &self.action.mcp) else { return false };
        let names = match called {
            McpTool::Named { server, tool } => Some((server.as_str(), tool.as_str())),
            McpTool::Joined { joined } => joined
                .split_at_checked(server.len())
                .and_then(|(start, rest)| Some((start, rest.strip_prefix(['_', '-'])?))),
        };
        let Some((called_server, called_tool)) = names else { return false };
        is_same_name(server, called_server) && tool.as_ref().is_none_or(|tool| is_same_name(tool, called_tool))
    }
}

/// Whether the first rule matches all that the second does.
pub fn covers(wide: &Rule, narrow: &Rule) -> bool {
    match (wide, narrow) {
        (Rule::Command(wide), Rule::Command(narrow)) => narrow.starts_with(wide),
        (Rule::Mcp { server: wide, tool: None }, Rule::Mcp { server: narrow, .. }) => wide == narrow,
        _ => wide == narrow,
    }
}

/// Some agents put underscores in place of the punctuation in a server's or a tool's name.
fn is_same_name(written: &str, shown: &str) -> bool {
    let is_same = |(written, shown): (u8, u8)| written == shown || (shown == b'_' && written.is_ascii_punctuation());
    written.len() == shown.len() && written.bytes().zip(shown.bytes()).all(is_same)
}

fn is_at_or_below(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|before| before.is_empty() || before.ends_with('.'))
}

fn host_of(url: &str) -> Option<String> {
    let uri: http::Uri = url.parse().ok()?;
    let host = uri.host()?.trim_end_matches('.');
    if is_plain_host(host) { Some(host.to_ascii_lowercase()) } else { None }
}
