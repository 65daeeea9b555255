//! The MCP servers that an agent is given when it opens a session.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::OwnServer;
use crate::agent::acp::Connection;
use crate::api::wire::{Env, McpServer, McpServers, OWN_SERVER};
use crate::base::error::{Code, Error, Result};
use crate::core::session::protocol::Exchange;

impl OwnServer {
    pub fn to_server(&self) -> McpServer {
        let command = Some(self.command.to_string_lossy().into());
        McpServer { command, args: vec!["mcp".into()], env: self.env.clone(), ..McpServer::default() }
    }
}

impl Connection {
    /// Adds those of the editor's servers that the agent can use. It fails if the agent cannot use one of the session's.
    pub fn sort_out_servers(&mut self, takes_http: bool, out: &mut Exchange) -> Result<()> {
        let is_unusable = |server: &McpServer| server.url.is_some() && !takes_http;
        if let Some((name, _)) = self.setup.servers.iter().find(|(_, server)| is_unusable(server)) {
            let why = format!("the agent takes no MCP server over HTTP, as `{name}` is");
            return Err(Error::new(Code::SettingInvalid, why));
        }
        for (name, server) in std::mem::take(&mut self.setup.editors_servers) {
            if is_unusable(&server) {
                out.note(None, format!("the agent takes no MCP server over HTTP, so it is not given `{name}`"));
            } else {
                self.setup.servers.entry(name).or_insert(server);
            }
        }
        Ok(())
    }

    /// The servers in ACP's form, with lanemux's own first.
    pub fn server_list(&self) -> Vec<Value> {
        let own = McpServers::from([(OWN_SERVER.into(), self.setup.mcp_server.to_server())]);
        let describe = |(name, McpServer { command, args, env, url, headers }): (&String, &McpServer)| match url {
            Some(url) => json!({ "type": "http", "name": name, "url": url, "headers": pairs(headers) }),
            None => json!({ "name": name, "command": command, "args": args, "env": pairs(env) }),
        };
        own.iter().chain(&self.setup.servers).map(describe).collect()
    }
}

/// Puts the values back in place of the placeholders in a frame's list of servers, and nowhere else in it.
pub fn reveal_servers(frame: String, held: &Env) -> String {
    let Ok(mut parsed) = serde_json::from_str::<Value>(&frame) else { return frame };
    let Some(servers) = parsed.pointer_mut("/params/mcpServers") else { return frame };
    reveal(servers, held);
    parsed.to_string()
}

fn reveal(value: &mut Value, held: &Env) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| reveal(item, held)),
        Value::Object(fields) => fields.values_mut().for_each(|field| reveal(field, held)),
        Value::String(text) => {
            if let Some(secret) = held.held(text) {
                *text = secret.into();
            }
        }
        _ => {}
    }
}

fn pairs(map: &BTreeMap<String, String>) -> Value {
    map.iter().map(|(name, value)| json!({ "name": name, "value": value })).collect()
}
