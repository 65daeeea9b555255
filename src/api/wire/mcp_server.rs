//! An MCP server that an agent is given: a `[mcp.NAME]` table, or one that an editor names.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Env, HELD};
use crate::base::error::{Error, Result};

/// The name of lanemux's own server, whose tools need no approval.
pub const OWN_SERVER: &str = "lanemux";

/// It has either `command` or `url`. This shape is stored: add, with a default, and never rename.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    /// The program to start.
    pub command: Option<String>,
    /// Its arguments.
    pub args: Vec<String>,
    /// A table of variables for it.
    pub env: BTreeMap<String, String>,
    /// In place of a program, the address of a server over HTTP. The agent has to support that.
    pub url: Option<String>,
    /// A table of headers for that server.
    pub headers: BTreeMap<String, String>,
}

/// MCP servers by their names.
pub type McpServers = BTreeMap<String, McpServer>;

/// Agents join a server's name to its tools' names, so another server with such a name could pass for lanemux's.
pub fn is_reserved_server_name(name: &str) -> bool {
    name.to_lowercase().starts_with(OWN_SERVER)
}

#[derive(Clone, Copy, Debug)]
pub enum ServersOf {
    Editor,
    Configuration,
}

/// Any argument, variable, address or header may have a token in it. So each gets a placeholder, which may be stored,
/// and the environment that this gives holds the values.
pub fn conceal_servers(servers: &mut McpServers, origin: ServersOf) -> Env {
    let mut held = Env::default();
    for (name, McpServer { args, env, url, headers, .. }) in servers {
        let values = args.iter_mut().chain(env.values_mut()).chain(url).chain(headers.values_mut());
        for (number, value) in values.filter(|value| !value.is_empty()).enumerate() {
            *value = held.hold(&format!("{origin:?}_{number}_{name}"), std::mem::take(value));
        }
    }
    held
}

impl McpServer {
    /// Whether the environment has a value for each of its placeholders.
    pub fn is_held_in(&self, held: &Env) -> bool {
        let mut values = self.args.iter().chain(self.env.values()).chain(&self.url).chain(self.headers.values());
        values.all(|value| !value.starts_with(HELD) || held.held(value).is_some())
    }

    pub fn check(&self, name: &str) -> Result<()> {
        let why = match (&self.command, &self.url) {
            _ if is_reserved_server_name(name) => "has a name that starts with `lanemux`, which is reserved",
            (Some(command), None) if !command.is_empty() && self.headers.is_empty() => return Ok(()),
            (None, Some(url)) if !url.is_empty() && self.args.is_empty() && self.env.is_empty() => return Ok(()),
            _ => "needs either `command`, with any `args` and `env`, or `url`, with any `headers`",
        };
        Err(Error::usage(format!("the MCP server `{name}` {why}")))
    }
}
