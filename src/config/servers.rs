//! The `[mcp.NAME]` tables: MCP servers that a session or a harness may name.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Map, json};

use super::program::with_home;
use super::{Config, Profile, locate};
use crate::api::wire::{Env, McpServer, McpServers, Transport};
use crate::base::error::{Code, Error, Result};
use crate::base::text::clip;

impl Profile {
    pub fn takes_mcp_servers(&self) -> bool {
        self.transport == Transport::Acp && !self.ignores_mcp
    }

    /// The arguments that point the agent at `file`, and the text that has to be there when it starts. Of two servers with
    /// one name, the later counts. A secret from `held` is put in `additions`, and the text names its variable.
    pub fn hand_over_servers<'a>(
        &self,
        servers: impl Iterator<Item = (&'a String, &'a McpServer)>,
        file: &Path,
        held: &Env,
        additions: &mut Env,
    ) -> Option<(Vec<String>, String)> {
        if self.mcp_args.is_empty() {
            return None;
        }
        let mut count = 0;
        let mut written = |value: &String| {
            let Some(secret) = held.held(value) else { return value.clone() };
            count += 1;
            let variable = format!("LANEMUX_MCP_{count}");
            additions.set(&variable, secret);
            format!("${{{variable}}}")
        };
        let mut programs = Map::new();
        for (name, McpServer { command, args, env, .. }) in servers.filter(|(_, server)| server.command.is_some()) {
            let args: Vec<_> = args.iter().map(&mut written).collect();
            let env: BTreeMap<_, _> = env.iter().map(|(name, value)| (name, written(value))).collect();
            programs.insert(name.clone(), json!({ "command": command, "args": args, "env": env }));
        }
        let arguments = self.mcp_args.iter().map(|argument| argument.replace("{file}", &file.to_string_lossy()));
        Some((arguments.collect(), json!({ "mcpServers": programs }).to_string()))
    }
}

impl Config {
    /// The harness's servers and these, each with the whole path of its program, as ACP asks for.
    pub fn servers_for(&self, profile: &Profile, names: &[String], env: &Env, cwd: &Path) -> Result<McpServers> {
        let mut servers = McpServers::new();
        for name in profile.mcp.iter().chain(names) {
            let mut server = self.server(name)?.clone();
            if !profile.takes_mcp_servers() {
                let why = format!("this agent takes no MCP servers from lanemux, so it cannot be given `{name}`");
                return Err(Error::new(Code::SettingInvalid, why));
            }
            if let Some(command) = &mut server.command {
                let missing = format!("the MCP server `{name}` cannot run: {command} was not found");
                let program = locate(command, env, cwd).ok_or_else(|| Error::new(Code::SettingInvalid, missing))?;
                *command = program.to_string_lossy().into();
            }
            for argument in &mut server.args {
                *argument = with_home(argument, env);
            }
            servers.insert(name.clone(), server);
        }
        Ok(servers)
    }

    fn server(&self, name: &str) -> Result<&McpServer> {
        if let Some(server) = self.mcp.get(name) {
            return Ok(server);
        }
        let defined: Vec<_> = self.mcp.keys().map(|name| name.get_ref().as_str()).collect();
        let defined = if defined.is_empty() { "none".into() } else { defined.join(", ") };
        let name = clip(name, 80);
        let why = format!("there is no MCP server `{name}`; the configuration has: {defined}");
        let hint = format!("define it in config.toml, as [mcp.{name}] with a `command`");
        Err(Error::new(Code::ConfigUnknownServer, why).hint(hint))
    }
}
